"""Runs job detectors on the jobs of one number."""

from datetime import datetime
from sys import intern

from msgspec.structs import replace

from poolwatch.engine.detectors.checks import ids_in, periods
from poolwatch.engine.detectors.episodes import Scope
from poolwatch.engine.detectors.installed import Installed
from poolwatch.engine.handler import Workspace
from poolwatch.model.job import Job
from poolwatch.model.watermarks import STAND_IN
from poolwatch.state import histories
from poolwatch.state.jobs.episodes import episodes_of
from poolwatch.state.jobs.number import JobNumber
from poolwatch.state.jobs.queued import QueuedJob
from poolwatch.state.jobs.view import job_notes, job_view, views_without_queue
from poolwatch.state.notes import notes_view


class JobChecks:
    def __init__(self, work: Workspace[JobNumber]) -> None:
        self._store, self._checks = work.store, work.checks
        self._any_sends_notes = any(d.sends_notes for d in work.context.runner.of_kind["job"])

    def cannot_wait(self, number: JobNumber, woken: int) -> bool:
        """Whether the changes wake a detector that may send notes."""
        return self._any_sends_notes and any(
            found.sends_notes
            for queued in number.jobs()
            for found in self._checks.due("job", queued.detector_states, woken, queued.schedd)
        )

    def run(
        self, key: str, number: JobNumber, woken: int, news: datetime, at_checkpoint: bool = False
    ) -> None:
        """Detectors that send notes never run at a checkpoint, where a replay might have none."""
        watermarks = self._store.watermarks
        for view in () if number.queues else views_without_queue(key, number, watermarks):
            detector_states = number.detector_states.setdefault(view.schedd, {})
            clock = clock_of(view, number)
            clock = clock if clock in watermarks else STAND_IN
            for found in self._checks.due("job", detector_states, woken, clock):
                self._run_one(found, view, number, None, woken, news)
        for queued in number.jobs():
            own = woken if queued.replaced is None or news <= queued.replaced else 0
            detectors = self._checks.due("job", queued.detector_states, own, queued.schedd)
            if at_checkpoint and self._any_sends_notes:
                detectors = [found for found in detectors if not found.sends_notes]
            if detectors:
                view = job_view(key, number, queued, watermarks)
                for found in detectors:
                    self._run_one(found, view, number, queued, own, news)
                self._checks.expire(queued.detector_states, view.now)
        for known in number.notes.values():
            histories.trim(known)

    def _run_one(
        self,
        found: Installed,
        view: Job,
        number: JobNumber,
        queued: QueuedJob | None,
        woken: int,
        news: datetime,
    ) -> None:
        detector_states = queued.detector_states if queued else number.detector_states[view.schedd]
        views, whole_since = [view], number.whole_since(queued)
        if trouble := found.detector.episodes_of:
            views = episodes_of(view, trouble, queued.trimmed.get(trouble) if queued else None)
        elif number.notes:
            notes = job_notes(number, view.schedd, queued)
            restarts = [time for known in notes.values() for time in histories.restarts(known)]
            began, ends = periods(restarts, news, detector_states.get(found.name))
            views = [replace(view, notes=notes_view(notes, end)) for end in ends]
            whole_since = max(whole_since, began, *map(histories.whole_since, notes.values()))
        scope = Scope(
            news=news,
            whole_since=whole_since,
            exact=True,
            ids_in_use=lambda: ids_in(
                v for vs in number.detector_states_by_job() for v in vs.values()
            ),
            ids_forgotten=self._store.ledger.has_forgotten,
        )
        subject = {"job": view.id, "schedd": intern(view.schedd)}
        self._checks.run(found, views, subject, detector_states, woken, scope)


def clock_of(job: Job, number: JobNumber) -> str:
    """Where no queue is known, a job's timers go by its last machine, or by its last note's."""
    return job.runs[-1].machine if job.runs else number.last_line_from_elsewhere().host.lower()
