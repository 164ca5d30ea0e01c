"""All that is known under one job number. Several schedds may each have a job of that number."""

from bisect import insort
from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model import changes
from poolwatch.model.changes import Woken
from poolwatch.model.evidence import Evidence
from poolwatch.model.facts import StartdRun
from poolwatch.model.history import BEGINNING, FOREVER
from poolwatch.model.job import Run
from poolwatch.model.usage import Usage
from poolwatch.state.detector_state import DetectorState
from poolwatch.state.histories import INSTANT
from poolwatch.state.jobs.pairing import OUT_OF_REACH
from poolwatch.state.jobs.queued import QueuedJob
from poolwatch.state.jobs.runs import STARTER_FAILED, run_by_startd
from poolwatch.state.jobs.tally import Tally
from poolwatch.state.notes import Filing, Notes

_LOSSES = frozenset({"lease_expired", "starter_died", STARTER_FAILED})
_CAUSE = attrgetter("cause")
_MOST_CHECKPOINTS = 32


class JobCheckpoint(Struct, frozen=True, array_like=True, gc=False):
    """The last one of a run, by the execute host's StarterLog and clock."""

    began: datetime
    line: Evidence


class JobNumber(Struct, array_like=True, gc=False):
    queues: dict[str, QueuedJob] = {}
    """By schedd, the job that has the number now."""
    startd_runs: list[StartdRun] = []
    past_startd_runs: dict[str, Tally] = {}
    """By the submit host's address. It matters only where that host's logs are not read."""
    detector_states: dict[str, dict[str, DetectorState]] = {}
    """By submit host and detector, while the job is in no known queue."""
    notes: Notes = {}
    earlier: list[QueuedJob] = []
    """Jobs that had the number before, oldest first."""
    filings: list[Filing] = []
    """Notes for keys that wait for more to be known of their job."""
    checkpoints: list[JobCheckpoint] = []
    """They matter only where the submit host's logs are not read."""

    def jobs(self) -> Collection[QueuedJob]:
        return [*self.earlier, *self.queues.values()] if self.earlier else self.queues.values()

    def job_at(self, schedd: str, time: datetime) -> QueuedJob | None:
        """The job that had the number at that time."""
        own = (job for job in self.jobs() if job.schedd == schedd)
        return next((job for job in own if job.since <= time < job.until), None)

    def add_job(self, job: QueuedJob) -> None:
        """It has the number until the next job that is known to have been submitted."""
        own = (other for other in self.jobs() if other.schedd == job.schedd)
        job.replaced = job.replaced or min(
            (other.submitted for other in own if other.submitted and other.since > job.changed),
            default=None,
        )
        if job.replaced:
            insort(self.earlier, job, key=lambda known: known.until)
        else:
            if before := self.queues.get(job.schedd):
                insort(self.earlier, before, key=lambda known: known.until)
            self.queues[job.schedd] = job

    def detector_states_by_job(self) -> list[dict[str, DetectorState]]:
        return [*self.detector_states.values(), *(job.detector_states for job in self.jobs())]

    def whole_since(self, queued: QueuedJob | None) -> datetime:
        """The time from which no run or hold has been dropped."""
        if queued:
            return queued.horizon + INSTANT if queued.horizon else BEGINNING
        return FOREVER if self.past_startd_runs else BEGINNING

    def add_startd_run(self, startd_run: StartdRun) -> Woken:
        insort(
            self.startd_runs,
            startd_run,
            key=lambda known: (known.start, known.machine, known.cause),
        )
        return changes.RunLost if startd_run.cause in _LOSSES else changes.RunEvicted

    def add_checkpoint(self, line: Evidence, seconds: float) -> Woken:
        known = [*self.checkpoints, JobCheckpoint(line.time - timedelta(seconds=seconds), line)]
        known.sort(key=lambda each: (each.began, each.line.host, each.line.time))
        last_of_run = {(each.began, each.line.host): each for each in known}
        self.checkpoints = list(last_of_run.values())[-_MOST_CHECKPOINTS:]
        return changes.RunEvicted if self.startd_runs and not self.queues else changes.Change

    def run_of(self, startd_run: StartdRun) -> Run:
        """As the execute host alone tells it, with the work that its checkpoints saved."""
        run = run_by_startd(startd_run)
        for each in self.checkpoints:
            during = startd_run.start <= each.began <= each.line.time <= startd_run.end
            if during and each.line.host.lower() == startd_run.line.host.lower():
                saved = (each.line.time - each.began).total_seconds()
                run = replace(run, usage=Usage(committed_seconds=saved))
        return run

    def may_have_lost_a_run(self) -> bool:
        return not _LOSSES.isdisjoint(map(_CAUSE, self.startd_runs))

    def is_longer_than(self, most: int) -> bool:
        for queued in self.jobs():  # noqa: SIM110 (a generator costs more than the test)
            if queued.longest() > most:
                return True
        return False

    def last_line_from_elsewhere(self) -> Evidence:
        """Of its startd runs, checkpoints and notes: all that is known of a job with no queue."""
        lines = [startd_run.line for startd_run in self.startd_runs]
        lines += [checkpoint.line for checkpoint in self.checkpoints]
        lines += [known[-1][-1].line for known in self.notes.values()]
        return max(lines, key=lambda line: line.time)

    def finalise(self, queued: QueuedJob, runs: tuple[Run, ...]) -> None:
        """Also drops startd runs that came too late to be paired, as they only slow the rest."""
        queued.finalise(runs, self.startd_runs)
        if self.startd_runs and queued.final_until:
            too_old = queued.final_until - OUT_OF_REACH
            self.startd_runs = [
                startd_run
                for startd_run in self.startd_runs
                if not queued.since <= startd_run.end < too_old
                or self._queue_named_by(startd_run) != queued.schedd
            ]

    def trim_startd_runs(self, keep: int) -> None:
        """Keep the latest of each submit host, so that one's loop does not push out another's."""
        left = Counter(startd_run.submitter_address for startd_run in self.startd_runs)
        kept = []
        for startd_run in self.startd_runs:
            address = startd_run.submitter_address
            if left[address] <= keep:
                kept.append(startd_run)
                continue
            left[address] -= 1
            past = self.past_startd_runs.setdefault(address, Tally())
            past.add_runs([self.run_of(startd_run)])
        self.startd_runs = kept

    def startd_runs_of(self, queued: QueuedJob) -> tuple[list[StartdRun], set[int]]:
        """The startd runs that may be this job's, and the indexes of those in doubt.

        An address that differs proves little, as hosts have several and NAT hides them.
        """
        startd_runs: list[StartdRun] = []
        doubtful: set[int] = set()
        schedd, own, candidates = queued.schedd, queued.address, self.startd_runs
        if self.earlier:
            since, until = queued.since - OUT_OF_REACH, queued.until + OUT_OF_REACH
            candidates = [
                startd_run for startd_run in candidates if since <= startd_run.start < until
            ]
        for startd_run in candidates:
            named = self._queue_named_by(startd_run)
            if named in (schedd, None):
                if named is None and (
                    startd_run.submitter_name or (own and startd_run.submitter_address)
                ):
                    doubtful.add(len(startd_runs))
                startd_runs.append(startd_run)
        return startd_runs, doubtful

    def _queue_named_by(self, startd_run: StartdRun) -> str | None:
        for schedd, queued in self.queues.items():
            if schedd.lower() == startd_run.submitter_name:
                return schedd
            if queued.address and queued.address == startd_run.submitter_address:
                return schedd
        return None
