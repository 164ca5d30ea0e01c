"""What the table of jobs shows of a job. It is made at each checkpoint, so it merges no runs."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from poolwatch.model.ids import is_address
from poolwatch.model.job import JobState
from poolwatch.state.jobs.final import decoded
from poolwatch.state.jobs.number import JobNumber
from poolwatch.state.jobs.queued import QueuedJob
from poolwatch.state.jobs.view import views_without_queue


class JobListing(Struct, frozen=True, array_like=True, gc=False):
    place: int
    """Its cluster and process in one number, to sort by."""
    job: str
    schedd: str
    owner: str
    state: JobState | Literal["unknown"]
    machine: str
    starts: int
    submitted: datetime | None
    changed: datetime


def job_listings(job: str, number: JobNumber) -> list[JobListing]:
    """Of the jobs that have the number now."""
    place = _place(job)
    if not number.queues:
        return [
            JobListing(
                place, job, view.schedd, view.owner, "unknown", view.runs[-1].machine,
                sum(view.totals.runs.values()), None, view.runs[-1].time,
            )
            for view in views_without_queue(job, number, {})
            if view.runs
        ]  # fmt: skip
    return [
        JobListing(
            place, job, schedd, queued.owner or _owner(number, queued), queued.state,
            _machine(queued), queued.starts(), queued.submitted, queued.changed,
        )
        for schedd, queued in number.queues.items()
    ]  # fmt: skip


def _place(job: str) -> int:
    cluster, _, process = job.partition(".")
    try:
        return (int(cluster) % 2**31) << 32 | int(process) % 2**32
    except ValueError:
        return 0


def _owner(number: JobNumber, queued: QueuedJob) -> str:
    if queued.description and queued.description.owner:
        return queued.description.owner
    runs, doubtful = number.startd_runs_of(queued) if number.startd_runs else ([], set())
    return next((run.owner for n, run in enumerate(runs) if n not in doubtful), "")


def _machine(queued: QueuedJob) -> str:
    """That of its last run, by name if some log has one."""
    runs = [log.runs[-1] for log in queued.logs.values() if log.runs and log.runs[-1].machine]
    latest = None
    for run in runs:
        if latest is None or run.start > latest.start:
            latest = run
    if latest is None:
        return decoded(queued.final[-1:])[0].machine if queued.final else ""
    if is_address(latest.machine):
        for run in runs:
            if not is_address(run.machine) and (run.end is None or run.end > latest.start):
                return run.machine
    return latest.machine
