"""Builds the view of a job that detectors get."""

from collections.abc import Mapping

from poolwatch.model.facts import StartdRun
from poolwatch.model.history import BEGINNING, FOREVER, History, Note
from poolwatch.model.ids import group_of
from poolwatch.model.job import Job, Run
from poolwatch.model.usage import NO_RESOURCES, Resources
from poolwatch.model.watermarks import HostWatermark, read_or_stand_in
from poolwatch.state.jobs.hold_reasons import explained
from poolwatch.state.jobs.number import JobNumber
from poolwatch.state.jobs.queued import Description, QueuedJob
from poolwatch.state.jobs.runs import STARTER_FAILED
from poolwatch.state.jobs.tally import Tally
from poolwatch.state.notes import Notes, notes_of_job, notes_view, schedds_named

_NO_NOTES: Mapping[str, History[Note]] = notes_view({})


def job_view(
    job: str, number: JobNumber, queued: QueuedJob, watermarks: Mapping[str, HostWatermark]
) -> Job:
    read = watermarks.get(queued.schedd)
    startd_runs, doubtful = number.startd_runs_of(queued) if number.startd_runs else ([], set())
    runs = queued.runs(startd_runs, doubtful)
    holds, total_holds = queued.holds()
    described = queued.description
    owner = queued.owner or (described.owner if described else "")
    owner = owner or next((v.owner for n, v in enumerate(startd_runs) if n not in doubtful), "")
    # The schedd logs the name that a job is charged to. Only custom tells a group from `ada.king`.
    group = group_of(owner) if owner.startswith("group_") else ""
    return Job(
        job,
        queued.schedd,
        owner,
        queued.state,
        max(queued.changed, read.time) if read else queued.changed,
        tuple(runs),
        tuple([explained(hold, runs) for hold in holds]) if holds else (),
        queued.tally(runs).totals(total_holds),
        notes_view(job_notes(number, queued.schedd, queued)) if number.notes else _NO_NOTES,
        _requested(runs, described),
        (described.accounting_group if described else "") or group,
        queued.suspensions(),
    )


def _requested(runs: list[Run], described: Description | None) -> Resources:
    by_ad = described.requested if described else NO_RESOURCES
    for run in reversed(runs):
        if run.usage and run.usage.requested != NO_RESOURCES:
            newer = described and described.time > run.time and by_ad != NO_RESOURCES
            return by_ad if newer else run.usage.requested
    return by_ad


def job_views(job: str, number: JobNumber, watermarks: Mapping[str, HostWatermark]) -> list[Job]:
    """Of the jobs that have the number now."""
    if not number.queues:
        return views_without_queue(job, number, watermarks)
    return [job_view(job, number, queued, watermarks) for queued in number.queues.values()]


def job_notes(number: JobNumber, schedd: str, queued: QueuedJob | None = None) -> Notes:
    # With one job known, a note is its own even if that host's clock puts it before the submit.
    since, until = (
        (queued.since, queued.until) if queued and number.earlier else (BEGINNING, FOREVER)
    )
    return notes_of_job(number.notes, schedd, since, until)


def views_without_queue(
    job: str, number: JobNumber, watermarks: Mapping[str, HostWatermark]
) -> list[Job]:
    """The jobs of this number as execute hosts saw them, for when no submit host's log is read."""
    by_address: dict[str, list[StartdRun]] = {}
    for startd_run in number.startd_runs:
        if startd_run.cause != STARTER_FAILED:
            by_address.setdefault(startd_run.submitter_address, []).append(startd_run)
    views = []
    if number.notes and not by_address:
        last = number.last_line_from_elsewhere()
        now = max(read_or_stand_in(last.host.lower(), watermarks) or BEGINNING, last.time)
        empty = Tally().totals(0)
        return [
            Job(job, name, "", "idle", now, (), (), empty, notes_view(job_notes(number, name)))
            for name in schedds_named(number.notes) or ["unknown"]
        ]
    for address, startd_runs in sorted(by_address.items()):
        runs = [number.run_of(startd_run) for startd_run in startd_runs]
        tally = Tally()
        tally.include(number.past_startd_runs.get(address, Tally()))
        tally.add_runs(runs)
        name = max(startd_run.submitter_name for startd_run in startd_runs) or address or "unknown"
        now = max(read_or_stand_in(startd_runs[-1].machine, watermarks) or BEGINNING, runs[-1].time)
        totals, notes = tally.totals(0), notes_view(job_notes(number, name))
        views.append(
            Job(job, name, startd_runs[-1].owner, "idle", now, tuple(runs), (), totals, notes)
        )
    return views
