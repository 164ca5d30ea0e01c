"""One run from all reports of it: how it ended, and why."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model.evidence import Evidence
from poolwatch.model.facts import Visit
from poolwatch.model.job import CAUSES, Confidence, Run
from poolwatch.state.align import Sighting
from poolwatch.state.job_log import Report
from poolwatch.state.pairing import Span, is_address, pair

STARTER_FAILED = "starter_failed"
_BAD = ("evicted", "lost", "exception", "held")
EVICTION_CAUSES = CAUSES["evicted"]
# Logs say "evicted" of a hold, a removal, a retry and a lost connection too, so the log that
# says anything more particular is right.
_ENDINGS = ("unknown", "evicted", "exception", "completed", "lost", "requeued", "removed", "held")
_RANK = {"running": 0} | {outcome: rank for rank, outcome in enumerate(_ENDINGS, 2)}
_SILENT_RANK, _STATED_RANK = 1, 20


def merged_runs(sightings: list[Sighting], visits: list[Visit], doubtful: set[int]) -> list[Run]:
    """`doubtful` are the indexes of visits that may be another schedd's."""
    told = [_told(sighting) for sighting in sightings]
    last = len(told) - 1
    if not visits:
        return [_run(run, None, None, number == last) for number, run in enumerate(told)]
    spans = {number: _span(run) for number, run in enumerate(told) if run.ending.outcome in _BAD}
    of_startd = {n: visit for n, visit in enumerate(visits) if visit.cause != STARTER_FAILED}
    paired, failed = pair(spans, of_startd, doubtful), {}
    if len(of_startd) < len(visits):
        of_starter = {n: visit for n, visit in enumerate(visits) if n not in of_startd}
        begun = {number: span._replace(exact=False, end=None) for number, span in spans.items()}
        failed = pair(begun, of_starter, doubtful)
    return [_run(run, paired.get(n), failed.get(n), n == last) for n, run in enumerate(told)]


def slimmed(run: Run) -> Run:
    """The run with one line each for its start, its end and its cause."""
    ending = next((line for line in run.evidence if line.time == run.ended), run.evidence[0])
    return replace(run, evidence=tuple(dict.fromkeys((run.evidence[0], ending, run.evidence[-1]))))


class _Told(Struct, gc=False):
    """A run by the submit host's logs alone."""

    sighting: Sighting
    ending: Report
    start: datetime
    machine: str
    slot: str


def _told(sighting: Sighting) -> _Told:
    best, start, machine, slot = -1, None, "", ""
    for report in sighting.values():
        if report.silent:
            rank = _SILENT_RANK
        elif report.cause and report.outcome == "evicted":
            rank = _STATED_RANK
        else:
            rank = _RANK[report.outcome]
        if rank > best:
            best, ending = rank, report
        if start is None and report.began:
            start = report.start
        if not machine or (report.slot and report.machine != machine and is_address(machine)):
            machine = report.machine or machine
        slot = slot or report.slot
    return _Told(sighting, ending, start or ending.start, machine, slot)


def _span(run: _Told) -> Span:
    logged, taken = run.sighting.get("events"), run.sighting.get("shadow")
    # The schedd names only the parent of a dynamic slot.
    slot = run.slot if (logged and logged.slot) or (taken and taken.slot) else ""
    end = run.ending.end if run.ending.outcome != "lost" else None
    if taken and taken.began:
        return Span(run.machine, slot, taken.start, True, end)
    first = logged or run.sighting.get("schedd")
    return Span(run.machine, slot, first.start if first and first.began else None, not logged, end)


def _run(told: _Told, visit: Visit | None, failure: Visit | None, is_last: bool) -> Run:
    """`visit` is from the machine's StartLog, and `failure` from its StarterLog."""
    sighting, ending, machine, slot = told.sighting, told.ending, told.machine, told.slot
    logged, status, reason = sighting.get("events"), ending, ending.reason
    outcome, end, cause = ending.outcome, ending.end, ""
    exception = outcome == "exception"
    lines: list[Evidence] = []
    for report in sighting.values():
        lines += report.lines
        reason, exception = reason or report.reason, exception or report.exception
        if status.exit_code is None and status.signal is None:
            status = report
    seen = visit.cause if visit else ""
    confidence: Confidence = "unknown"
    if outcome == "evicted":
        if ending.cause or seen in EVICTION_CAUSES:
            cause, confidence = ending.cause or seen, "confirmed"
        elif seen == "hold" and not logged:
            outcome = "held"
        elif seen in ("lease_expired", "starter_died"):
            outcome = "lost"
        elif (shadow := sighting.get("shadow")) and shadow.hint == "vacating":
            cause, confidence = "vacate_command", "likely"
    elif outcome == "running":
        outcome, end = ("running", None) if is_last else ("unknown", told.start)
    if outcome == "lost":
        end = min(report.end for report in sighting.values() if report.end)
        cause, confidence = _why_lost(sighting, seen, failure is not None)
    for there in visit, failure:
        if there:
            lines.append(there.line)
            reason, slot = there.reason or reason, there.slot or slot
            if machine != there.machine and (not machine or is_address(machine)):
                machine = there.machine
    return Run(
        told.start,
        told.start if end and end < told.start else end,
        outcome,
        machine,
        slot,
        cause,
        confidence,
        reason,
        status.exit_code,
        status.signal,
        logged.began if logged else outcome in ("completed", "requeued"),
        logged is not None and logged.checkpointed,
        exception,
        exception
        and (reason.startswith("Error from") or ending.hint == "starter_error" or bool(failure)),
        tuple(lines),
    )


def run_of_visit(visit: Visit) -> Run:
    """A run of which only the execute host's log tells."""
    known = visit.cause in EVICTION_CAUSES or visit.cause == "starter_died"
    return Run(
        visit.start,
        visit.end,
        "evicted" if visit.cause in EVICTION_CAUSES else "lost" if known else "unknown",
        visit.machine,
        visit.slot,
        visit.cause if known else "",
        "confirmed" if known else "unknown",
        visit.reason,
        None,
        None,
        False,
        False,
        False,
        False,
        (visit.line,),
    )


def _why_lost(sighting: Sighting, told: str, starter_failed: bool) -> tuple[str, Confidence]:
    if told == "starter_died" or starter_failed:
        return "starter_died", "confirmed"
    for cause in CAUSES["lost"]:
        if witnesses := [report for report in sighting.values() if report.cause == cause]:
            stated = any(not report.silent for report in witnesses) and cause != "starter_died"
            return cause, "confirmed" if stated or told == "lease_expired" else "likely"
        if cause == told:
            return cause, "confirmed" if "schedd" in sighting else "likely"
    return "", "unknown"
