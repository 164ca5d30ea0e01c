"""Builds the view of a job that detectors get."""

from collections.abc import Mapping
from datetime import datetime

from poolwatch.model.facts import Visit
from poolwatch.model.history import BEGINNING, FOREVER, History, Note
from poolwatch.model.job import Job
from poolwatch.state.job_state import JobNumber
from poolwatch.state.notes import Notes, notes_of_job, notes_view, schedds_named
from poolwatch.state.queued_job import QueuedJob
from poolwatch.state.runs import STARTER_FAILED, run_of_visit
from poolwatch.state.subject import Progress
from poolwatch.state.tally import Tally

_NO_NOTES: Mapping[str, History[Note]] = notes_view({})


def job_view(job: str, number: JobNumber, queued: QueuedJob, read_until: datetime | None) -> Job:
    visits, doubtful = number.visits_of(queued) if number.visits else ([], set())
    runs = queued.runs(visits, doubtful)
    holds, total_holds = queued.holds()
    return Job(
        job,
        queued.schedd,
        queued.owner or next((v.owner for n, v in enumerate(visits) if n not in doubtful), ""),
        queued.state,
        max(queued.changed, read_until or queued.changed),
        tuple(runs),
        tuple(holds),
        queued.tally(runs).totals(total_holds),
        notes_view(job_notes(number, queued.schedd, queued)) if number.notes else _NO_NOTES,
    )


def job_notes(number: JobNumber, schedd: str, queued: QueuedJob | None = None) -> Notes:
    # With one job known, a note is its own even if that host's clock puts it before the submit.
    since, until = (
        (queued.since, queued.until) if queued and number.earlier else (BEGINNING, FOREVER)
    )
    return notes_of_job(number.notes, schedd, since, until)


def views_without_queue(job: str, number: JobNumber, progress: Mapping[str, Progress]) -> list[Job]:
    """The jobs of this number as execute hosts saw them, for when no submit host's log is read."""
    by_address: dict[str, list[Visit]] = {}
    for visit in number.visits:
        if visit.cause != STARTER_FAILED:
            by_address.setdefault(visit.submitter_address, []).append(visit)
    views = []
    if number.notes and not by_address:
        now = number.last_line_from_elsewhere().time
        empty = Tally().totals(0)
        return [
            Job(job, name, "", "idle", now, (), (), empty, notes_view(job_notes(number, name)))
            for name in schedds_named(number.notes) or ["unknown"]
        ]
    for address, visits in sorted(by_address.items()):
        runs = [run_of_visit(visit) for visit in visits]
        tally = Tally()
        tally.include(number.past_visits.get(address, Tally()))
        tally.add_runs(runs)
        name = max(visit.submitter_name for visit in visits) or address or "unknown"
        read = progress.get(visits[-1].machine)
        now = max(read.time, runs[-1].time) if read else runs[-1].time
        totals, notes = tally.totals(0), notes_view(job_notes(number, name))
        views.append(Job(job, name, visits[-1].owner, "idle", now, tuple(runs), (), totals, notes))
    return views
