"""The job stage: runs and holds by job number.

One eviction reaches it in several records, from several logs. Detectors' answers are seen only
at a checkpoint, so they wait for it and look once. What gives facts cannot wait, as a replay must
give the same facts however its checkpoints fall.
"""

from datetime import datetime, timedelta
from sys import intern

from poolwatch.engine.installed import WAKES
from poolwatch.engine.job_books import JobBooks
from poolwatch.engine.stage import WEEK, Context, Stage, summarise
from poolwatch.engine.store import Entry, Saved
from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.findings import Brief, Record
from poolwatch.model.job import Job
from poolwatch.model.routing import SUBMIT_LOGS
from poolwatch.state.job_accounts import add_causes
from poolwatch.state.job_state import JobNumber
from poolwatch.state.job_view import job_view, views_without_queue
from poolwatch.state.notes import add_note
from poolwatch.state.queued_job import QueuedJob
from poolwatch.state.runs import STARTER_FAILED

SETTLE = timedelta(seconds=15)
"""A run's outcome is counted once its submit host has logged nothing more of it for this long."""
_UNFINISHED = 4 * WEEK
_SLACK_RUNS = 4
_NOTHING_TO_SETTLE = (e.JobSubmitted, e.JobReleased)
_GAUGES = {state: ((f"jobs|{state}", 1.0),) for state in ("idle", "running", "held")}


class JobStage(Stage[JobNumber]):
    name = "jobs"
    state_type = JobNumber
    unpacked = 700

    def __init__(self, partition: int, context: Context, saved: Saved | None = None) -> None:
        super().__init__(partition, context, saved)
        self._books = JobBooks(self.count)
        self._unchecked: dict[str, tuple[int, float]] = {}
        """What has happened to each job since its detectors looked, and when that arrived."""
        self._any_may_tell = any(found.may_tell for found in context.runner.of_kind["job"])

    def records(self, key: str) -> list[Record]:
        number = self.store.saved_state(key) or JobNumber()
        verdicts = [verdict for by_name in number.verdicts.values() for verdict in by_name.values()]
        return [record for verdict in verdicts for record in verdict.findings]

    def views(self, job: str, number: JobNumber) -> list[Job]:
        if not number.queues:
            return views_without_queue(job, number, self.store.progress)
        return [self._view(job, number, schedd) for schedd in number.queues]

    def _fold(self, event: e.Event) -> None:
        if isinstance(event, e.JobEvent):
            if type(event) is e.JobOther:
                return
            key, schedd = event.job, event.host.lower()
            number = self._touched.get(key) or self._number(key)
            queued = number.queues.get(schedd) or self._queue(number, schedd, event.time)
            if type(event) is e.JobSubmitted and queued.is_replaced_by(event):
                self._take_leave(key, number, schedd, event.time)
            woken = queued.apply(event)
            if woken is changes.RunStarted:
                if number.visits and number.may_have_lost_a_run():
                    woken = changes.RunLost
            elif not isinstance(event, _NOTHING_TO_SETTLE):
                self._unsettle(queued, schedd, event.time)
        elif isinstance(event, f.VisitEnded | e.StarterFailed):
            key = event.job
            number = self._number(key)
            woken = number.add_visit(_visit_of(event))
            for queued in number.queues.values():
                queued.settle_at = queued.settle_at or queued.changed
        elif isinstance(event, e.Noted):
            key, woken = event.subject, changes.Noted
            number = self._number(key)
            # A note makes no queue, as that would change the job that other detectors see.
            add_note(number.notes, event)
        else:
            return
        self._woken[key] |= WAKES[woken]

    def _number(self, key: str) -> JobNumber:
        number = self._touch(key)
        if number is None:
            number = self._touched[key] = JobNumber()
            self._woken[key] = 0
        return number

    def _queue(self, number: JobNumber, schedd: str, time: datetime) -> QueuedJob:
        if schedd not in number.queues:
            forgotten = self.store.ledger.forgotten.get(schedd)
            number.queues[schedd] = QueuedJob(
                time, counted_before=bool(forgotten and time <= forgotten)
            )
        return number.queues[schedd]

    def _take_leave(self, key: str, number: JobNumber, schedd: str, replaced: datetime) -> None:
        """The last look at a job whose number now belongs to another."""
        waiting = self._unchecked[key][0] if key in self._unchecked else 0
        with self.context.runner.guard:
            self._check(key, number, waiting | self._woken[key], tellers=True)
        self._books.close(self._view(key, number, schedd), number.queues[schedd], replaced)

    def _unsettle(self, queued: QueuedJob, schedd: str, time: datetime) -> None:
        # Old logs that are fed to a live shipper must wait too, so the host's clock counts.
        progress = self.store.progress.get(schedd)
        if progress and progress.basis == "clock" and progress.time > time:
            time = progress.time
        calm = time + SETTLE
        if queued.calm_from is None or calm > queued.calm_from:
            queued.calm_from = calm
        if queued.settle_at is None:
            queued.settle_at = calm

    def _finish_all(self) -> None:
        super()._finish_all()
        self._facts += self._books.take_facts()

    def _finish(self, key: str, state: JobNumber, woken: int) -> Entry:
        before = self.store.entries.get(key)
        waiting, arrived = self._unchecked.pop(key, (0, before.arrived if before else 0.0))
        waiting, arrived = waiting | woken, self._arrived if woken else arrived
        too_long = bool(woken) and state.is_longer_than(self.context.history + _SLACK_RUNS)
        crowded = len(state.visits) > 3 * self.context.history
        # Detectors must see what is about to be trimmed.
        if too_long or crowded or not state.queues or self._must_check(state, woken):
            self._check(key, state, waiting, tellers=True)
            before = None
        else:
            self._unchecked[key] = waiting, arrived
        for schedd, queued in state.queues.items():
            self._advance(key, state, schedd, queued, woken, too_long)
            if before and queued.settle_at and (schedd, queued.settle_at) not in before.due:
                before = None
        if crowded:
            state.trim_visits(2 * self.context.history)
        # An entry that has the timer which facts hang on can do until the checkpoint.
        return before or self._entry(key, state, arrived)

    def _must_check(self, number: JobNumber, woken: int) -> bool:
        if self.context.runner.watcher:
            return True
        return self._any_may_tell and any(
            found.may_tell
            for schedd in number.queues
            for found in self._woken_detectors("job", number.verdicts.get(schedd), woken, schedd)
        )

    def _catch_up(self) -> None:
        unchecked, self._unchecked = self._unchecked, {}
        with self.context.runner.guard:
            for key, (woken, arrived) in unchecked.items():
                if number := self.store.get(key):
                    try:
                        self._check(key, number, woken, tellers=False)
                        self._keep(key, number, self._entry(key, number, arrived))
                    except Exception:
                        self._fault(key)

    def _check(self, key: str, number: JobNumber, woken: int, tellers: bool) -> None:
        if not number.queues:
            self._check_without_queue(key, number, woken)
        for schedd, queued in number.queues.items():
            detectors = self._woken_detectors("job", number.verdicts.get(schedd), woken, schedd)
            if self._any_may_tell and not tellers:
                detectors = [found for found in detectors if not found.may_tell]
            if detectors:
                self._run(
                    detectors,
                    self._view(key, number, schedd),
                    {"job": key, "schedd": intern(schedd)},
                    number.verdicts.setdefault(schedd, {}),
                    woken,
                    queued.has_trimmed,
                )

    def _check_without_queue(self, key: str, number: JobNumber, woken: int) -> None:
        for view in self.views(key, number):
            verdicts = number.verdicts.setdefault(view.schedd, {})
            if detectors := self._woken_detectors("job", verdicts, woken, _clock_of(view)):
                subject = {"job": key, "schedd": view.schedd}
                self._run(
                    detectors, view, subject, verdicts, woken, lambda _: bool(number.past_visits)
                )

    def _advance(
        self, key: str, number: JobNumber, schedd: str, queued: QueuedJob, woken: int, trim: bool
    ) -> None:
        """Count what has settled, and keep the history short."""
        if woken:
            self._books.count_starts(queued)
        trim = trim and queued.longest() > self.context.history + _SLACK_RUNS
        settle = trim or (queued.settle_at and self._is_settled(schedd, queued.settle_at))
        if not (settle or (woken and number.visits and queued.has_started_again())):
            return
        view = self._view(key, number, schedd)
        if not (trim or self.context.every_line):
            number.finalise(schedd, view.runs)
        # Once all but the present run are final, there is nothing left to wait for.
        closed = len(view.runs) == len(queued.final) + 1 and queued.is_running()
        if settle or (closed and queued.settle_at):
            calm = closed or queued.calm_from is None or self._is_settled(schedd, queued.calm_from)
            queued.settle_at = None if calm else queued.calm_from
            self._books.settle(view, queued, calm)
        if trim:
            queued.trim(self.context.history)
            kept = self._view(key, number, schedd)
            runs, holds = len(view.runs) - len(kept.runs), len(view.holds) - len(kept.holds)
            add_causes(queued.past_causes, view.runs[:runs], view.holds[:holds])

    def _entry(self, key: str, number: JobNumber, arrived: float) -> Entry:
        due: list[tuple[str, datetime]] = []
        gauges: tuple[tuple[str, float], ...] = ()
        briefs: tuple[Brief, ...] = ()
        clocks: dict[str, str] = {}
        host, changed = "", None
        for schedd, queued in number.queues.items():
            schedd = clocks[schedd] = intern(schedd)
            if queued.settle_at:
                due.append((schedd, queued.settle_at))
            gauges += _GAUGES.get(queued.state, ())
            if changed is None or queued.changed > changed:
                host, changed = schedd, queued.changed
        keep = _UNFINISHED if gauges else self.context.finished_jobs
        if changed is None:
            clocks = {view.schedd: _clock_of(view) for view in self.views(key, number)}
            last = number.last_line_from_elsewhere()
            host, changed, keep = last.host.lower(), last.time, WEEK / 7
        for schedd, verdicts in list(number.verdicts.items()):
            if verdicts and schedd in clocks:
                found, measured = summarise(verdicts.values(), clocks[schedd], due)
                briefs, gauges = briefs + found, gauges + measured
            else:
                del number.verdicts[schedd]
        if briefs:
            keep = max(keep, self.context.findings)
        return Entry(host, changed, arrived, keep, tuple(due), gauges, briefs)

    def _view(self, key: str, number: JobNumber, schedd: str) -> Job:
        progress = self.store.progress.get(schedd)
        return job_view(key, number, schedd, progress.time if progress else None)

    def _is_settled(self, schedd: str, time: datetime) -> bool:
        progress = self.store.progress.get(schedd)
        if progress is None:
            return False
        if progress.basis == "end":
            # A log's last line need not be its latest, so the mark settles all that came before it.
            return schedd in self._just_marked or progress.time >= time - SETTLE
        return progress.time >= time

    def _dropping(self, key: str, entry: Entry) -> None:
        forgotten = self.store.ledger.forgotten
        progress = self.store.progress.get(entry.host)
        if progress and not SUBMIT_LOGS.isdisjoint(progress.logs):
            forgotten[entry.host] = max(entry.changed, forgotten.get(entry.host, entry.changed))


def _visit_of(event: f.VisitEnded | e.StarterFailed) -> f.Visit:
    if isinstance(event, f.VisitEnded):
        return event.visit
    time, machine = event.time, event.host.lower()
    return f.Visit(
        machine, "", time, time, time, STARTER_FAILED, event.quote(), reason=event.reason
    )


def _clock_of(job: Job) -> str:
    """Where no submit host's log is read, a job's timers go by its last machine."""
    return job.runs[-1].machine if job.runs else ""
