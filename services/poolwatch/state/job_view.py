"""Builds the view of a job that detectors get."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from types import MappingProxyType

from poolwatch.model.facts import Visit
from poolwatch.model.history import History, Note
from poolwatch.model.job import Job, Totals
from poolwatch.state.job_state import JobNumber
from poolwatch.state.notes import job_notes_view, notes_view, schedds_named
from poolwatch.state.runs import STARTER_FAILED, run_of_visit
from poolwatch.state.subject import Progress
from poolwatch.state.tally import Tally

_NO_NOTES: Mapping[str, History[Note]] = notes_view({})


def job_view(job: str, number: JobNumber, schedd: str, read_until: datetime | None) -> Job:
    queued = number.queues[schedd]
    visits, doubtful = number.visits_of(schedd) if number.visits else ([], set())
    runs = queued.runs(visits, doubtful)
    holds, total_holds = queued.holds()
    return Job(
        job,
        schedd,
        queued.owner or next((v.owner for n, v in enumerate(visits) if n not in doubtful), ""),
        queued.state,
        max(queued.changed, read_until or queued.changed),
        tuple(runs),
        tuple(holds),
        _totals(queued.tally(runs), total_holds),
        job_notes_view(number.notes, schedd) if number.notes else _NO_NOTES,
    )


def views_without_queue(job: str, number: JobNumber, progress: Mapping[str, Progress]) -> list[Job]:
    """The jobs of this number as execute hosts saw them, for when no submit host's log is read."""
    by_address: dict[str, list[Visit]] = {}
    for visit in number.visits:
        if visit.cause != STARTER_FAILED:
            by_address.setdefault(visit.submitter_address, []).append(visit)
    views = []
    if number.notes and not by_address:
        now = max(history[-1].time for history in number.notes.values())
        empty = _totals(Tally(), 0)
        return [
            Job(job, name, "", "idle", now, (), (), empty, job_notes_view(number.notes, name))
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
        totals, notes = _totals(tally, 0), job_notes_view(number.notes, name)
        views.append(Job(job, name, visits[-1].owner, "idle", now, tuple(runs), (), totals, notes))
    return views


def _totals(tally: Tally, holds: int) -> Totals:
    lost = {outcome: timedelta(seconds=seconds) for outcome, seconds in tally.lost.items()}
    read_only = MappingProxyType
    return Totals(
        read_only(tally.runs),
        read_only(lost),
        read_only(tally.first),
        read_only(tally.exceptions),
        holds,
    )
