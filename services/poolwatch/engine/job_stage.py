"""The job stage: runs and holds by job number.

One eviction reaches it in several records, from several logs. Detectors' answers are seen only
at a checkpoint, so they wait for it and look once. What gives facts cannot wait, as a replay must
give the same facts however its checkpoints fall.
"""

from datetime import datetime, timedelta
from sys import intern

from msgspec.structs import replace

from poolwatch.engine.checks import ids_in, periods, summarise
from poolwatch.engine.episodes import Scope
from poolwatch.engine.installed import WAKES, Installed
from poolwatch.engine.job_books import JobBooks
from poolwatch.engine.stage import WEEK, Context, Stage
from poolwatch.engine.store import Entry, Saved
from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.findings import Brief
from poolwatch.model.history import BEGINNING, FOREVER
from poolwatch.model.job import Job
from poolwatch.model.routing import SUBMIT_LOGS
from poolwatch.state import histories
from poolwatch.state.job_accounts import add_causes
from poolwatch.state.job_episodes import episodes_of, note_trimmed
from poolwatch.state.job_state import JobNumber
from poolwatch.state.job_view import job_notes, job_view, views_without_queue
from poolwatch.state.notes import add_note, notes_view
from poolwatch.state.queued_job import QueuedJob
from poolwatch.state.runs import STARTER_FAILED
from poolwatch.state.subject import Verdict

SETTLE = timedelta(seconds=15)
"""A run's outcome is counted once its submit host has logged nothing more of it for this long."""
_UNFINISHED = 4 * WEEK
_SLACK_RUNS = 4
_EARLIER_JOBS_KEPT = 2
_ANYTHING = WAKES[changes.RunEvicted] | WAKES[changes.RunLost] | WAKES[changes.RunFailed]
_ANYTHING |= WAKES[changes.RunStarted] | WAKES[changes.JobHeld] | WAKES[changes.Noted]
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

    def views(self, job: str, number: JobNumber) -> list[Job]:
        """Of the jobs that have the number now."""
        if not number.queues:
            return views_without_queue(job, number, self.store.progress)
        return [self._view(job, number, queued) for queued in number.queues.values()]

    def _verdicts(self, state: JobNumber) -> list[dict[str, Verdict]]:
        return state.verdicts_by_job()

    def _fold(self, event: e.Event) -> None:
        time = event.time
        if isinstance(event, e.JobEvent):
            if type(event) is e.JobOther:
                return
            key, schedd = event.job, event.host.lower()
            number = self._touched.get(key) or self._number(key)
            queued = number.queues.get(schedd)
            if queued is None or (queued.submitted and time < queued.submitted):
                queued = number.job_at(schedd, time) or self._queue(number, schedd, time)
            if type(event) is e.JobSubmitted and queued.began_before(time):
                queued = self._replace(key, number, queued, time)
            woken = queued.apply(event)
            if woken is changes.RunStarted:
                if number.visits and number.may_have_lost_a_run():
                    woken = changes.RunLost
            elif not isinstance(event, _NOTHING_TO_SETTLE):
                self._unsettle(queued, time)
        elif isinstance(event, f.VisitEnded | e.StarterFailed):
            key = event.job
            number = self._number(key)
            woken = number.add_visit(_visit_of(event))
            for queued in number.jobs():
                queued.settle_at = queued.settle_at or queued.changed
        elif isinstance(event, e.Noted):
            key, woken = event.subject, changes.Noted
            number = self._number(key)
            # A note makes no queue, as that would change the job that other detectors see.
            add_note(number.notes, event)
        else:
            return
        self._woken[key] |= WAKES[woken]
        if time < self._news.get(key, FOREVER):
            self._news[key] = time

    def _number(self, key: str) -> JobNumber:
        number = self._touch(key)
        if number is None:
            number = self._touched[key] = JobNumber()
            self._woken[key] = 0
        return number

    def _queue(self, number: JobNumber, schedd: str, time: datetime) -> QueuedJob:
        queued = QueuedJob(schedd, time, counted_before=self._was_forgotten(schedd, time))
        queued.verdicts = number.verdicts.pop(schedd, {})
        number.add_job(queued)
        return queued

    def _was_forgotten(self, schedd: str, time: datetime) -> bool:
        return time <= self.store.ledger.forgotten.get(schedd, BEGINNING)

    def _replace(
        self, key: str, number: JobNumber, earlier: QueuedJob, submitted: datetime
    ) -> QueuedJob:
        """A later submit begins a new job, though other logs may have told of that already."""
        later = earlier.split(submitted)
        later.counted_before = self._was_forgotten(later.schedd, submitted)
        number.add_job(later)
        if later.logs:
            self._books.hand_over(self._view(key, number, earlier), earlier, later)
            later.reported, self._news[key] = earlier.reported, BEGINNING
            self._woken[key] |= _ANYTHING
        earlier.settle_at, earlier.calm_from = earlier.changed, None
        return later

    def _unsettle(self, queued: QueuedJob, time: datetime) -> None:
        # Old logs that are fed to a live shipper must wait too, so the host's clock counts.
        progress = self.store.progress.get(queued.schedd)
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
        reused = len(state.earlier) > _EARLIER_JOBS_KEPT
        # Detectors must see what is about to be trimmed.
        if too_long or crowded or reused or not state.queues or self._must_check(state, woken):
            self._check(key, state, waiting, tellers=True)
            before = None
        else:
            self._unchecked[key] = waiting, arrived
        for queued in state.jobs():
            self._advance(key, state, queued, woken, too_long)
            if before and queued.settle_at and (queued.schedd, queued.settle_at) not in before.due:
                before = None
        if crowded:
            state.trim_visits(2 * self.context.history)
        if reused:
            self._drop_earlier_jobs(state)
        # An entry that has the timer which facts hang on can do until the checkpoint.
        return before or self._entry(key, state, arrived)

    def _must_check(self, number: JobNumber, woken: int) -> bool:
        if self.context.runner.watcher:
            return True
        return self._any_may_tell and any(
            found.may_tell
            for queued in number.jobs()
            for found in self._checks.due("job", queued.verdicts, woken, queued.schedd)
        )

    def _drop_earlier_jobs(self, number: JobNumber) -> None:
        latest = number.earlier[-1].until
        for queued in number.earlier[:-_EARLIER_JOBS_KEPT]:
            findings = ids_in(queued.verdicts.values())
            kept = findings and (latest - queued.until).total_seconds() <= self.context.findings
            if not (kept or queued.settle_at):
                number.earlier.remove(queued)
                self.store.ledger.has_forgotten |= bool(findings)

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
        news = self._news.pop(key, FOREVER)
        for view in () if number.queues else self.views(key, number):
            verdicts = number.verdicts.setdefault(view.schedd, {})
            for found in self._checks.due("job", verdicts, woken, _clock_of(view)):
                self._run(found, view, number, None, woken, news)
        for queued in number.jobs():
            own = woken if queued.replaced is None or news <= queued.replaced else 0
            detectors = self._checks.due("job", queued.verdicts, own, queued.schedd)
            if self._any_may_tell and not tellers:
                detectors = [found for found in detectors if not found.may_tell]
            if detectors:
                view = self._view(key, number, queued)
                for found in detectors:
                    self._run(found, view, number, queued, own, news)
                self._checks.expire(queued.verdicts, view.now)
        for known in number.notes.values():
            histories.trim(known)

    def _run(
        self,
        found: Installed,
        view: Job,
        number: JobNumber,
        queued: QueuedJob | None,
        woken: int,
        news: datetime,
    ) -> None:
        verdicts = queued.verdicts if queued else number.verdicts[view.schedd]
        views, whole_since = [view], number.whole_since(queued)
        if trouble := found.detector.episodes_of:
            views = episodes_of(view, trouble, queued.trimmed.get(trouble) if queued else None)
        elif number.notes:
            notes = job_notes(number, view.schedd, queued)
            restarts = [time for known in notes.values() for time in histories.restarts(known)]
            began, ends = periods(restarts, news, verdicts.get(found.name))
            views = [replace(view, notes=notes_view(notes, end)) for end in ends]
            whole_since = max(whole_since, began, *map(histories.whole_since, notes.values()))
        scope = Scope(
            news=news,
            whole_since=whole_since,
            exact=True,
            ids_in_use=lambda: ids_in(v for vs in number.verdicts_by_job() for v in vs.values()),
            ids_forgotten=self.store.ledger.has_forgotten,
        )
        subject = {"job": view.id, "schedd": intern(view.schedd)}
        self._checks.run(found, views, subject, verdicts, woken, scope)

    def _advance(
        self, key: str, number: JobNumber, queued: QueuedJob, woken: int, trim: bool
    ) -> None:
        """Count what has settled, and keep the history short."""
        schedd = queued.schedd
        if woken:
            self._books.count_starts(queued)
        trim = trim and queued.longest() > self.context.history + _SLACK_RUNS
        settle = trim or (queued.settle_at and self._is_settled(schedd, queued.settle_at))
        if not (settle or (woken and number.visits and queued.has_started_again())):
            return
        view = self._view(key, number, queued)
        if not (trim or self.context.every_line):
            number.finalise(queued, view.runs)
        # Once all but the present run are final, there is nothing left to wait for.
        closed = len(view.runs) == len(queued.final) + 1 and queued.is_running()
        if settle or (closed and queued.settle_at):
            calm = closed or queued.calm_from is None or self._is_settled(schedd, queued.calm_from)
            queued.settle_at = None if calm else queued.calm_from
            self._books.settle(view, queued, calm)
        if trim:
            queued.trim(self.context.history)
            kept = self._view(key, number, queued)
            runs, holds = len(view.runs) - len(kept.runs), len(view.holds) - len(kept.holds)
            add_causes(queued.past_causes, view.runs[:runs], view.holds[:holds])
            note_trimmed(queued.trimmed, view, runs, holds)

    def _entry(self, key: str, number: JobNumber, arrived: float) -> Entry:
        due: list[tuple[str, datetime]] = []
        gauges: tuple[tuple[str, float], ...] = ()
        briefs: tuple[Brief, ...] = ()
        host, changed = "", None
        for queued in number.jobs():
            schedd = intern(queued.schedd)
            if queued.settle_at:
                due.append((schedd, queued.settle_at))
            gauges += _GAUGES.get(queued.state, ())
            if changed is None or queued.changed > changed:
                host, changed = schedd, queued.changed
        keep = _UNFINISHED if gauges else self.context.finished_jobs
        said = [(job.verdicts, intern(job.schedd)) for job in number.jobs() if job.verdicts]
        if changed is None:
            clocks = {view.schedd: _clock_of(view) for view in self.views(key, number)}
            number.verdicts = {name: vs for name, vs in number.verdicts.items() if name in clocks}
            said = [(verdicts, clocks[name]) for name, verdicts in number.verdicts.items()]
            last = number.last_line_from_elsewhere()
            host, changed, keep = last.host.lower(), last.time, WEEK / 7
        else:
            number.verdicts.clear()
        for verdicts, clock in said:
            found, measured = summarise(verdicts.values(), clock, due)
            briefs, gauges = briefs + found, gauges + measured
        if briefs:
            keep = max(keep, self.context.findings)
        return Entry(host, changed, arrived, keep, tuple(due), gauges, briefs)

    def _view(self, key: str, number: JobNumber, queued: QueuedJob) -> Job:
        progress = self.store.progress.get(queued.schedd)
        return job_view(key, number, queued, progress.time if progress else None)

    def _is_settled(self, schedd: str, time: datetime) -> bool:
        progress = self.store.progress.get(schedd)
        if progress is None:
            return False
        if progress.basis == "end":
            # A log's last line need not be its latest, so the mark settles all that came before it.
            return schedd in self._just_marked or progress.time >= time - SETTLE
        return progress.time >= time

    def _let_go(self, key: str) -> bool:
        entry, forgotten = self.store.entries[key], self.store.ledger.forgotten
        progress = self.store.progress.get(entry.host)
        if progress and not SUBMIT_LOGS.isdisjoint(progress.logs):
            forgotten[entry.host] = max(entry.changed, forgotten.get(entry.host, entry.changed))
        return True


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
