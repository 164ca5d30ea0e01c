"""One run from all reports of it: how it ended, and why."""

from datetime import datetime

from poolwatch.model.facts import Visit
from poolwatch.model.job import Confidence, Run
from poolwatch.state.align import Sighting
from poolwatch.state.job_log import Report
from poolwatch.state.pairing import Span, is_address

EVICTION_CAUSES = frozenset(
    {
        "machine_rank",
        "user_priority",
        "preempt_policy",
        "drain",
        "startd_shutdown",
        "vacate_command",
    }
)
# Logs say "evicted" of a hold, a removal, a retry and a lost connection too, so the log that
# says anything more particular is right.
_ENDINGS = ("unknown", "evicted", "exception", "completed", "lost", "requeued", "removed", "held")
_RANK = {"running": 0} | {outcome: rank for rank, outcome in enumerate(_ENDINGS, 2)}
_SILENT_RANK, _STATED_RANK = 1, 20
_LOSSES = ("schedd_down", "shadow_died", "lease_expired", "starter_died")


def span_of(sighting: Sighting) -> Span:
    machine, slot = _place(sighting)
    # The schedd names only the parent of a dynamic slot.
    slot = slot if _names_slot(sighting) else ""
    taken = sighting.get("shadow")
    exact = taken is not None and taken.began
    starter = taken if taken and exact else sighting.get("events") or sighting.get("schedd")
    ending = _ending(sighting)
    end = ending.end if ending.outcome not in ("lost", "running") else None
    start = starter.start if starter and starter.began else None
    return Span(machine, slot, start, exact or "events" not in sighting, end)


def merged_run(
    sighting: Sighting, visit: Visit | None, failure: Visit | None, next_start: datetime | None
) -> Run:
    """`visit` is from the machine's StartLog, and `failure` from its StarterLog."""
    reports, ending = sighting.values(), _ending(sighting)
    logged = sighting.get("events")
    executed = logged.began if logged else ending.outcome in ("completed", "requeued")
    start = next((report.start for report in reports if report.began), ending.start)
    machine, slot = _place(sighting)
    outcome, end = ending.outcome, ending.end
    if outcome == "running":
        outcome, end = ("unknown", start) if next_start else ("running", None)
    elif outcome == "lost":
        end = min(report.end for report in reports if report.end)
    reason = ending.reason or next((report.reason for report in reports if report.reason), "")
    cause = ""
    confidence: Confidence = "unknown"
    told = visit.cause if visit else ""
    if outcome == "evicted" and not ending.cause:
        if told == "hold" and not logged:
            outcome = "held"
        elif told in ("lease_expired", "starter_died"):
            outcome = "lost"
    if outcome == "evicted":
        if ending.cause or told in EVICTION_CAUSES:
            cause, confidence = ending.cause or told, "confirmed"
        elif any(report.hint == "vacating" for report in reports):
            cause, confidence = "vacate_command", "likely"
    elif outcome == "lost":
        cause, confidence = _why_lost(sighting, told, failure is not None)
    lines = [line for report in reports for line in report.lines]
    for seen in visit, failure:
        if seen:
            lines.append(seen.line)
            reason = seen.reason or reason
            machine = seen.machine if is_address(machine) or not machine else machine
            slot = seen.slot or slot
    status = next((r for r in reports if r.exit_code is not None or r.signal is not None), ending)
    exception = outcome == "exception" or any(report.exception for report in reports)
    return Run(
        start,
        end and max(end, start),
        outcome,
        machine,
        slot,
        cause,
        confidence,
        reason,
        status.exit_code,
        status.signal,
        executed,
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


def _ending(sighting: Sighting) -> Report:
    return max(sighting.values(), key=_rank)


def _rank(report: Report) -> int:
    if report.silent:
        return _SILENT_RANK
    return _STATED_RANK if report.cause and report.outcome == "evicted" else _RANK[report.outcome]


def _place(sighting: Sighting) -> tuple[str, str]:
    machine = slot = ""
    for report in sighting.values():
        if report.machine and (not machine or (is_address(machine) and report.slot)):
            machine = report.machine
        slot = slot or report.slot
    return machine, slot


def _names_slot(sighting: Sighting) -> bool:
    return any(report.slot for kind, report in sighting.items() if kind != "schedd")


def _why_lost(sighting: Sighting, told: str, starter_failed: bool) -> tuple[str, Confidence]:
    if told == "starter_died" or starter_failed:
        return "starter_died", "confirmed"
    # A lease expires whenever the submit side is gone, so the reason that it was gone comes first.
    for cause in _LOSSES:
        if witnesses := [report for report in sighting.values() if report.cause == cause]:
            stated = any(not report.silent for report in witnesses) and cause != "starter_died"
            return cause, "confirmed" if stated or told == "lease_expired" else "likely"
        if cause == told:
            return cause, "confirmed" if "schedd" in sighting else "likely"
    return "", "unknown"
