"""One run from all that the logs say of it: how it ended, and why."""

from collections.abc import Sequence

from msgspec.structs import replace

from poolwatch.model.causes import EVICTION_CAUSES, LOSS_CAUSES
from poolwatch.model.evidence import Evidence
from poolwatch.model.facts import StartdRun
from poolwatch.model.ids import is_address
from poolwatch.model.job import Confidence, Run
from poolwatch.state.jobs.align import AlignedRun
from poolwatch.state.jobs.pairing import Span, pair

STARTER_FAILED = "starter_failed"
_BAD = ("evicted", "lost", "exception", "held")
_Why = tuple[str, Confidence, Evidence | None]
"""A cause, how sure it is, and the line that shows it."""
_UNKNOWN: _Why = "", "unknown", None


def merged_runs(
    aligned: list[AlignedRun], startd_runs: list[StartdRun], doubtful: set[int]
) -> list[Run]:
    """`doubtful` are the indexes of `startd_runs` that may be another schedd's."""
    last = len(aligned) - 1
    if not startd_runs:
        return [_run(run, None, None, n == last) for n, run in enumerate(aligned)]
    spans = {n: _span(run) for n, run in enumerate(aligned) if run.ending.outcome in _BAD}
    of_startd = {n: run for n, run in enumerate(startd_runs) if run.cause != STARTER_FAILED}
    paired, failed = pair(spans, of_startd, doubtful), {}
    if len(of_startd) < len(startd_runs):
        of_starter = {n: run for n, run in enumerate(startd_runs) if n not in of_startd}
        begun = {n: span._replace(exact=False, end=None) for n, span in spans.items()}
        failed = pair(begun, of_starter, doubtful)
    return [_run(run, paired.get(n), failed.get(n), n == last) for n, run in enumerate(aligned)]


def slimmed(run: Run) -> Run:
    """The run with one line each for its start, its end and its cause."""
    ending, cause = run.ending_line, run.cause_line
    lines = tuple(dict.fromkeys(filter(None, (run.evidence[0], ending, cause, run.evidence[-1]))))
    return replace(
        run, evidence=lines, ending_index=_index(lines, ending), cause_index=_index(lines, cause)
    )


def run_by_startd(run: StartdRun) -> Run:
    """A run of which only the execute host's log tells."""
    known = run.cause in EVICTION_CAUSES or run.cause == "starter_died"
    return Run(
        started=run.start,
        ended=run.end,
        outcome="evicted" if run.cause in EVICTION_CAUSES else "lost" if known else "unknown",
        machine=run.machine,
        slot=run.slot,
        cause=run.cause if known else "",
        confidence="confirmed" if known else "unknown",
        reason=run.reason,
        exit_code=None,
        signal=None,
        executed=False,
        checkpointed=False,
        exception=False,
        starter_erred=False,
        evidence=(run.line,),
        ending_index=0,
        cause_index=0 if known else None,
    )


def _span(run: AlignedRun) -> Span:
    logged, taken = run.by_log.get("events"), run.by_log.get("shadow")
    # The schedd names only the parent of a dynamic slot.
    slot = run.slot if (logged and logged.slot) or (taken and taken.slot) else ""
    end = run.ending.end if run.ending.outcome != "lost" else None
    if taken and taken.began:
        return Span(run.machine, slot, taken.start, True, end)
    first = logged or run.by_log.get("schedd")
    return Span(run.machine, slot, first.start if first and first.began else None, not logged, end)


def _run(run: AlignedRun, seen: StartdRun | None, failure: StartdRun | None, is_last: bool) -> Run:
    """`seen` is from the machine's StartLog, and `failure` from its StarterLog."""
    by_log, ending, machine, slot = run.by_log, run.ending, run.machine, run.slot
    logged, status, reason = by_log.get("events"), ending, ending.reason
    outcome, end = ending.outcome, ending.end
    exception = outcome == "exception"
    lines: list[Evidence] = []
    ending_index = None
    for each in by_log.values():
        lines += each.lines
        # A log's last line of a run is its ending, if that log saw one.
        if ending_index is None and each.until and not each.silent and each.lines:
            ending_index = len(lines) - 1 if lines[-1].time == each.until else None
        reason, exception = reason or each.reason, exception or each.exception
        if status.exit_code is None and status.signal is None:
            status = each
    why = _UNKNOWN
    if outcome == "evicted":
        stated = seen.cause if seen and not ending.cause else ""
        if stated == "hold" and not logged:
            outcome = "held"
        elif stated in ("lease_expired", "starter_died"):
            outcome = "lost"
        else:
            why = _why_evicted(run, seen)
    elif outcome == "running":
        outcome, end = ("running", None) if is_last else ("unknown", run.start)
    if outcome == "lost":
        end = min(each.end for each in by_log.values() if each.end)
        why = _why_lost(run, seen, failure)
    for there in seen, failure:
        if there:
            lines.append(there.line)
            reason, slot = there.reason or reason, there.slot or slot
            if machine != there.machine and (not machine or is_address(machine)):
                machine = there.machine
    starter_erred = exception and (
        reason.startswith("Error from") or ending.hint == "starter_error" or bool(failure)
    )
    # Positional, as this is the hot loop of a storm.
    return Run(
        run.start,
        run.start if end and end < run.start else end,
        outcome,
        machine,
        slot,
        why[0],
        why[1],
        reason,
        status.exit_code,
        status.signal,
        logged.began if logged else outcome in ("completed", "requeued"),
        logged is not None and logged.checkpointed,
        exception,
        starter_erred,
        tuple(lines),
        ending_index,
        _index(lines, why[2] or (failure.line if failure else None)),
        logged.usage if logged else None,
        logged is not None and logged.failed_start and outcome not in ("completed", "requeued"),
    )


def _why_evicted(run: AlignedRun, seen: StartdRun | None) -> _Why:
    stated = run.ending.cause
    if seen and seen.cause in EVICTION_CAUSES and stated in ("", seen.cause):
        return seen.cause, "confirmed", seen.line
    if stated:
        return stated, "confirmed", run.ending.lines[-1]
    if (shadow := run.by_log.get("shadow")) and shadow.hint == "vacating":
        return "vacate_command", "likely", shadow.hint_line
    return _UNKNOWN


def _why_lost(run: AlignedRun, seen: StartdRun | None, failure: StartdRun | None) -> _Why:
    by_startd = seen.cause if seen else ""
    if proof := failure or (seen if by_startd == "starter_died" else None):
        return "starter_died", "confirmed", proof.line
    for cause in LOSS_CAUSES:
        if witnesses := [each for each in run.by_log.values() if each.cause == cause]:
            stated = cause != "starter_died" and any(not each.silent for each in witnesses)
            sure = stated or by_startd == "lease_expired"
            best = min(witnesses, key=lambda each: each.silent)
            line = best.hint_line if best.silent else best.lines[-1]
            return cause, "confirmed" if sure else "likely", line
        if seen and cause == by_startd:
            return cause, "confirmed" if "schedd" in run.by_log else "likely", seen.line
    return _UNKNOWN


def _index(lines: Sequence[Evidence], line: Evidence | None) -> int | None:
    if line is None:
        return None
    return len(lines) - 1 if line is lines[-1] else lines.index(line)
