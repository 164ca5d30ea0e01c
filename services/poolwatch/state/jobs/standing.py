"""What has become of a job, as far as its logs show."""

import re
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model.evidence import Evidence
from poolwatch.model.job import Hold, Job, Removal, Run
from poolwatch.model.outcomes import SUCCESS, Example, JobEnding, JobOutcome
from poolwatch.model.usage import NO_USAGE
from poolwatch.state.jobs.hold_reasons import limit_named
from poolwatch.state.jobs.tally import gist

_NO_STATUS = JobEnding("completed", "no_status")
# The schedd adds "(by user NAME)" to whatever reason a person gives.
_REMOVED_BY = [
    ("dag", re.compile(r"OtherJobRemoveRequirements|^removed because|^DAG (?:Abort|Removed)")),
    ("requested", re.compile(r"\(by user|via condor_rm|Python-initiated")),
]
_NUMBER = re.compile(r"\d+")
_SIZE = r"(\d{1,12}) ?(?:megabytes|M[Bb]|MiB)"
_MEMORY_USED = re.compile(rf"(?:[Uu]sage|used):? {_SIZE}")
_MEMORY_LIMIT = re.compile(rf"limit of {_SIZE}")


class Standing(Struct, frozen=True, array_like=True, gc=False):
    """The sum that the job is counted in."""

    ending: JobEnding
    time: datetime
    owner: str
    machine: str


def standing_of(
    job: Job, removal: Removal | None, changed: datetime
) -> tuple[Standing | None, Example | None]:
    """None for a job that runs, or that waits with nothing amiss."""
    run = job.runs[-1] if job.runs else None
    hold = job.holds[-1] if job.holds else None
    time, machine = (run.time, run.machine) if run else (changed, "")
    example: Example | None
    if job.state == "completed" and run:
        ending, example = _completed(job, run)
    elif job.state == "held":
        ending, example = JobEnding("held", "unknown"), Example(job.id, None)
        if hold:
            ending = JobEnding("held", hold.cause, _hold_detail(hold))
            example, time, machine = _of_hold(job, hold, ""), hold.time, hold.machine
    elif job.state == "removed":
        ending, example = _removed(job, run, removal)
        time = removal.time if removal else time
    elif job.state == "idle" and run and (failed := _failure(run, "waiting")):
        ending, example = failed, _of_run(job, run)
    else:
        return None, None
    return Standing(ending, time, job.owner, machine), example


def _completed(job: Job, run: Run) -> tuple[JobEnding, Example | None]:
    if run.exit_code is None and run.signal is None:
        return _NO_STATUS, None
    if run.exit_code != 0 and (failed := _failure(run, "failed")):
        return failed, _of_run(job, run)
    for hold in reversed(job.holds):
        if not hold.deliberate:
            return JobEnding("completed", "", _hold_detail(hold), hold.cause), _of_hold(
                job, hold, ""
            )
    for earlier in job.runs[-2::-1]:
        if failed := _failure(earlier, "waiting"):
            return JobEnding("completed", "", failed.detail, failed.cause), _of_run(job, earlier)
    return SUCCESS, None


def _failure(run: Run, outcome: JobOutcome) -> JobEnding | None:
    if run.outcome in ("completed", "requeued") and (run.signal or run.exit_code):
        cause = "signal" if run.signal else "exit_code"
        return JobEnding(outcome, cause, str(run.signal or run.exit_code))
    if run.outcome not in ("exception", "lost"):
        return None
    return JobEnding(
        outcome, "cannot_start" if run.failed_start else run.outcome, _words(run.reason)
    )


def _removed(job: Job, run: Run | None, removal: Removal | None) -> tuple[JobEnding, Example]:
    if removal is None:
        by_shadow = run is not None and run.outcome == "removed"
        reason, line = (run.reason, _last_line(run)) if run and by_shadow else ("", None)
        cause = _remover(reason) if by_shadow else "replaced"
    else:
        reason, line, cause = removal.reason, removal.line, _remover(removal.reason)
    detail = _words(reason) if cause == "policy" else ""
    # People remove what is held, and the hold is then the story.
    hold = job.holds[-1] if job.holds else None
    if hold and not hold.deliberate and not (run and run.started > hold.time and run.executed):
        ending = JobEnding("removed", cause, detail or _hold_detail(hold), hold.cause)
        return ending, _of_hold(job, hold, reason, line)
    limit = limit_named(reason) if cause == "policy" else ""
    seconds = run.duration.total_seconds() if run and run.outcome == "removed" else None
    if cause != "policy" and run and (failed := _failure(run, "waiting")):
        ending = JobEnding("removed", cause, failed.detail, failed.cause)
        return ending, Example(job.id, line, run.reason)
    example = replace(_example(job, run, limit, line, reason), seconds=seconds)
    return JobEnding("removed", cause, detail), example


def _remover(reason: str) -> str:
    by = (cause for cause, words in _REMOVED_BY if words.search(reason))
    return next(by, "policy" if reason else "unknown")


def _hold_detail(hold: Hold) -> str:
    if hold.fault:
        # The advice for a full disk names the machine.
        place = hold.machine if hold.disk_full and hold.side == "execute" else ""
        return f"{hold.side} {hold.fault} {place}"
    if hold.deliberate or (hold.cause in ("memory", "disk") and "expression" not in hold.reason):
        return ""
    return _words(hold.reason.replace(hold.machine, "") if hold.machine else hold.reason)


def _words(reason: str) -> str:
    return _NUMBER.sub("…", gist(reason))


def _of_run(job: Job, run: Run) -> Example:
    seconds = run.duration.total_seconds() if run.executed else None
    return replace(_example(job, run, "memory", _last_line(run), run.reason), seconds=seconds)


def _last_line(run: Run) -> Evidence | None:
    return run.ending_line or (run.evidence[-1] if run.evidence else None)


def _of_hold(job: Job, hold: Hold, reason: str, line: Evidence | None = None) -> Example:
    run = next((run for run in reversed(job.runs) if run.started <= hold.time), None)
    example = replace(_example(job, run, hold.cause, line or hold.line, reason), hold=hold)
    if hold.cause == "memory":
        # The reason has the last measure, which a table may have missed.
        if stated := _MEMORY_USED.search(hold.reason):
            example = replace(example, used=max(example.used or 0, int(stated[1])))
        if limit := _MEMORY_LIMIT.search(hold.reason):
            example = replace(example, allocated=int(limit[1]))
    return example


def _example(
    job: Job, run: Run | None, resource: str, line: Evidence | None, reason: str
) -> Example:
    if resource not in ("memory", "disk"):
        return Example(job.id, line, reason)
    usage = (run.usage if run else None) or NO_USAGE
    return Example(
        job.id,
        line,
        reason,
        used=getattr(usage.used, resource),
        requested=getattr(usage.requested, resource) or getattr(job.requested, resource),
        allocated=getattr(usage.allocated, resource),
    )
