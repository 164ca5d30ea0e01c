"""The job stage: runs and holds by job number.

One eviction reaches it in several records, from several logs. Findings are shown only from
checkpoints, so detectors wait for the next one and run once. Code that sends facts or notes cannot
wait, as a replay must send the same ones wherever its checkpoints fall.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from sys import intern

from poolwatch.engine.context import DAY, NEVER, WEEK
from poolwatch.engine.detectors.checks import summarise
from poolwatch.engine.detectors.installed import WAKES
from poolwatch.engine.handler import Handler, Workspace
from poolwatch.engine.handlers.job_checks import JobChecks, clock_of
from poolwatch.engine.handlers.job_counters import JobCounters
from poolwatch.engine.handlers.job_notes import JobNotes, without_key
from poolwatch.engine.handlers.job_outcomes import JobOutcomes
from poolwatch.engine.subjects import Subjects
from poolwatch.engine.timers import stand_ins
from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.findings import FindingHeader
from poolwatch.model.history import BEGINNING, FOREVER
from poolwatch.model.job import Job
from poolwatch.model.routing import SUBMIT_LOGS
from poolwatch.state.detector_state import DetectorState
from poolwatch.state.jobs.accounts import add_causes
from poolwatch.state.jobs.episodes import note_trimmed
from poolwatch.state.jobs.full_disks import disks_found_full
from poolwatch.state.jobs.listing import JobListing, job_listings
from poolwatch.state.jobs.number import JobNumber
from poolwatch.state.jobs.overruling import AHEAD, overrule
from poolwatch.state.jobs.queued import QueuedJob
from poolwatch.state.jobs.runs import STARTER_FAILED
from poolwatch.state.jobs.view import job_view, views_without_queue
from poolwatch.state.notes import add_note
from poolwatch.storage.checkpoint import IndexEntry

SETTLE = timedelta(seconds=15)
"""A run's outcome is counted once its submit host has logged nothing more of it for this long."""
_UNFINISHED = 4 * WEEK
_SLACK_RUNS = 4
_EARLIER_JOBS_KEPT = 2
_ANYTHING = WAKES[changes.RunEvicted] | WAKES[changes.RunLost] | WAKES[changes.RunFailed]
_ANYTHING |= WAKES[changes.RunStarted] | WAKES[changes.JobHeld] | WAKES[changes.Noted]
_ANYTHING |= WAKES[changes.RunRequeued] | WAKES[changes.JobSuspended]
_NOTHING_TO_SETTLE = {e.JobSubmittedEvent, e.JobDescribedEvent, e.JobSuspendedEvent}
_GAUGES = {state: ((f"jobs|{state}", 1.0),) for state in ("idle", "running", "held")}


class JobHandler(Handler[JobNumber]):
    state_type = JobNumber
    unpacked = 700

    def __init__(self, work: Workspace[JobNumber]) -> None:
        self._work, self._store, self._context = work, work.store, work.context
        self._subjects, self._checks = Subjects(work), JobChecks(work)
        self._counters = JobCounters(work.store.count)
        self._outcomes = JobOutcomes()
        self._dropped_clusters: dict[tuple[str, str], datetime] | None = (
            {} if work.context.findings >= NEVER else None
        )
        """Saved logs may be joined in any order, and there is room to know which jobs went."""
        self._notes = JobNotes(work)
        self._advanced: Collection[str] = ()
        self._unchecked: dict[str, tuple[int, float]] = {}
        """What has happened to each job since its detectors looked, and when that arrived."""

    def detector_states(self, state: JobNumber) -> list[dict[str, DetectorState]]:
        return state.detector_states_by_job()

    def listing(self, key: str, state: JobNumber) -> list[JobListing]:
        return job_listings(key, state)

    def fold(self, event: e.Event) -> None:
        time = event.time
        if isinstance(event, e.JobEvent):
            if type(event) is e.JobOtherEvent:
                return
            key, schedd = event.job, event.host.lower()
            number = self._subjects.touched.get(key) or self._number(key)
            queued = number.queues.get(schedd)
            if queued is None or (queued.submitted and time < queued.submitted):
                queued = number.job_at(schedd, time) or self._queue(key, number, schedd, time)
            if type(event) is e.JobSubmittedEvent and queued.is_other_than(event):
                queued = self._replace(key, number, queued, time)
            woken = queued.apply(event)
            if type(event) is e.JobHeldEvent:
                self._work.facts += disks_found_full(event)
            if woken is changes.RunStarted:
                if number.startd_runs and number.may_have_lost_a_run():
                    woken = changes.RunLost
                if queued.standing:
                    self._unsettle(queued, time)
            elif type(event) not in _NOTHING_TO_SETTLE:
                self._unsettle(queued, time)
        elif isinstance(event, (f.StartdRunEnded, e.StarterFailedEvent)):
            key = event.job
            number = self._number(key)
            woken = number.add_startd_run(_startd_run_of(event))
            for queued in number.jobs():
                queued.settle_at = queued.settle_at or queued.changed
        elif isinstance(event, e.StarterCheckpointedEvent):
            key = event.job
            woken = self._number(key).add_checkpoint(event.quote(), event.seconds or 0)
        elif isinstance(event, e.NotedEvent):
            key, woken = event.subject, changes.Noted
            number = self._number(key)
            # A note makes no queue, as that would change the job that other detectors see.
            add_note(number.notes, event)
        elif isinstance(event, e.JobLineEvent):
            key, woken = event.job, changes.Change
            self._notes.fold(self._number(key), event)
        else:
            return
        self._subjects.woken[key] |= WAKES[woken]
        if time < self._subjects.news.get(key, FOREVER):
            self._subjects.news[key] = time

    def heeds(self, watermark: e.Watermark) -> bool:
        """A submit host's other logs must not move its jobs' clock while theirs are unread."""
        return not (
            SUBMIT_LOGS.isdisjoint(watermark.logs) and self._submits(watermark.host.lower())
        )

    def _submits(self, host: str) -> bool:
        return (known := self._store.watermarks.get(host)) is not None and known.of_submit_host

    def _number(self, key: str) -> JobNumber:
        return self._subjects.touch(key) or self._subjects.add(key, JobNumber())

    def _queue(self, key: str, number: JobNumber, schedd: str, time: datetime) -> QueuedJob:
        queued = QueuedJob(schedd, time, counted_before=self._was_forgotten(key, schedd, time))
        queued.detector_states = number.detector_states.pop(schedd, {})
        if number.notes:
            queued.woken_without_owner = WAKES[changes.Noted]
        number.add_job(queued)
        self._outcomes.count_new(key, queued, time)
        return queued

    def _was_forgotten(self, key: str, schedd: str, time: datetime) -> bool:
        if self._dropped_clusters is not None:
            return time <= self._dropped_clusters.get((schedd, key.partition(".")[0]), BEGINNING)
        return time <= self._store.ledger.forgotten.get(schedd, BEGINNING)

    def _replace(
        self, key: str, number: JobNumber, earlier: QueuedJob, submitted: datetime
    ) -> QueuedJob:
        """Begin a new job at a later submit. Other logs may already have told of that job."""
        later = earlier.split(submitted)
        later.counted_before = self._was_forgotten(key, later.schedd, submitted)
        number.add_job(later)
        self._outcomes.count_new(key, later, submitted)
        if later.logs:
            self._counters.hand_over(self._view(key, number, earlier), earlier, later)
            later.reported, self._subjects.news[key] = earlier.reported, BEGINNING
            self._subjects.woken[key] |= _ANYTHING
        earlier.settle_at, earlier.calm_from = earlier.changed, None
        return later

    def _unsettle(self, queued: QueuedJob, time: datetime) -> None:
        # A live shipper may be reading old lines, so wait by the host's clock and not the line's.
        watermark = self._store.watermarks.get(queued.schedd)
        if watermark and watermark.basis == "clock":
            time = watermark.time if watermark.time > time else time
            if queued.settle_at and queued.settle_at - time > AHEAD:
                queued.settle_at = None  # A line from the future must not put off the others.
        calm = time + SETTLE
        if queued.calm_from is None or calm > queued.calm_from:
            queued.calm_from = calm
        if queued.settle_at is None:
            queued.settle_at = calm

    def end_record(self, advanced: Collection[str]) -> None:
        self._advanced = advanced
        self._subjects.finish(advanced, self._finish)
        self._work.facts += self._counters.take_facts()
        self._work.facts += self._outcomes.take_facts()

    def _finish(self, key: str, state: JobNumber, woken: int) -> IndexEntry:
        for queued in state.queues.values():
            if not queued.owner:
                queued.woken_without_owner |= woken
            elif queued.woken_without_owner:
                woken, queued.woken_without_owner = woken | queued.woken_without_owner, 0
        if woken and self._notes.detectors:
            self._notes.file(key, state, woken)
        before = self._store.entries.get(key)
        waiting, arrived = self._unchecked.pop(key, (0, before.arrived if before else 0.0))
        waiting, arrived = waiting | woken, self._work.arrived if woken else arrived
        too_long = bool(woken) and state.is_longer_than(self._context.history + _SLACK_RUNS)
        crowded = len(state.startd_runs) > 3 * self._context.history
        reused = len(state.earlier) > _EARLIER_JOBS_KEPT
        # Detectors must see what is about to be trimmed.
        trimming = too_long or crowded or reused
        if trimming or not state.queues or self._checks.cannot_wait(state, woken):
            self._checks.run(key, state, waiting, self._subjects.news.pop(key, FOREVER))
            before = None
        else:
            self._unchecked[key] = waiting, arrived
        for queued in state.jobs():
            self._advance(key, state, queued, woken, too_long)
            if before and queued.settle_at and (queued.schedd, queued.settle_at) not in before.due:
                before = None
        if crowded:
            state.trim_startd_runs(2 * self._context.history)
        if reused:
            self._drop_earlier_jobs(state)
        # Reuse the old entry if it has the settle timer; the checkpoint rebuilds it.
        return before or self._entry(key, state, arrived)

    def _drop_earlier_jobs(self, number: JobNumber) -> None:
        latest = number.earlier[-1].until
        for queued in number.earlier[:-_EARLIER_JOBS_KEPT]:
            findings = [
                found for said in queued.detector_states.values() for found in said.findings
            ]
            kept = findings and (latest - queued.until).total_seconds() <= self._context.findings
            if not (kept or queued.settle_at):
                number.earlier.remove(queued)
                self._store.ledger.has_forgotten |= bool(findings)
                self._work.checks.dropped += findings

    def catch_up(self) -> None:
        self._subjects.timers.tidy()
        unchecked, self._unchecked = self._unchecked, {}
        with self._context.runner.guard:
            for key, (woken, arrived) in unchecked.items():
                if number := self._store.get(key):
                    try:
                        news = self._subjects.news.pop(key, FOREVER)
                        self._checks.run(key, number, woken, news, at_checkpoint=True)
                        self._subjects.put(key, number, self._entry(key, number, arrived))
                    except Exception:
                        self._work.fault(key)

    def _advance(
        self, key: str, number: JobNumber, queued: QueuedJob, woken: int, trim: bool
    ) -> None:
        """Count what has settled, and keep the history short."""
        schedd = queued.schedd
        if woken:
            self._counters.count_starts(queued)
        trim = trim and queued.longest() > self._context.history + _SLACK_RUNS
        due = queued.settle_at and self._is_settled(schedd, queued.settle_at)
        mark, settle = self._store.watermarks.get(schedd) if due else None, trim or due
        # Of a job that was dropped, the daemons' lines have been forgotten.
        if mark and mark.covered and not queued.counted_before and overrule(queued, mark):
            self._subjects.news[key], trim = BEGINNING, trim and bool(queued.logs)
            self._unchecked[key] = _ANYTHING | WAKES[changes.RunEnded], self._work.arrived
        if not (settle or (woken and number.startd_runs and queued.has_started_again())):
            return
        view = self._view(key, number, queued)
        if not (trim or self._context.every_line):
            number.finalise(queued, view.runs)
        # Once all but the present run are final, there is nothing left to wait for.
        closed = len(view.runs) == len(queued.final) + 1 and queued.is_running()
        if settle or (closed and queued.settle_at):
            calm = closed or queued.calm_from is None or self._is_settled(schedd, queued.calm_from)
            queued.settle_at = None if calm else queued.calm_from
            self._counters.settle(view, queued, calm)
            if (calm or not view.finished) and not queued.counted_before:
                self._outcomes.settle(view, queued)
        if trim:
            queued.trim(self._context.history)
            kept = self._view(key, number, queued)
            runs, holds = len(view.runs) - len(kept.runs), len(view.holds) - len(kept.holds)
            add_causes(queued.past_causes, view.runs[:runs], view.holds[:holds])
            note_trimmed(queued.trimmed, view, runs, holds)

    def _entry(self, key: str, number: JobNumber, arrived: float) -> IndexEntry:
        due: list[tuple[str, datetime]] = []
        gauges: tuple[tuple[str, float], ...] = ()
        doubts: tuple[tuple[str, float], ...] = ()
        headers: tuple[FindingHeader, ...] = ()
        host, changed = "", None
        for queued in number.jobs():
            schedd = intern(queued.schedd)
            if queued.settle_at:
                due.append((schedd, queued.settle_at))
            if queued.overruled:
                doubts += tuple(
                    (f"overruled|{line.file}", 1.0) for line in queued.overruled.values()
                )
            if queued.logs or not queued.overruled:
                gauges += _GAUGES.get(queued.state, ())
            if changed is None or queued.changed > changed:
                host, changed = schedd, queued.changed
        keep = max(_UNFINISHED, self._context.findings) if gauges else self._context.finished_jobs
        said = [
            (job.detector_states, intern(job.schedd))
            for job in number.jobs()
            if job.detector_states
        ]
        if changed is None:
            views = views_without_queue(key, number, self._store.watermarks)
            clocks = {view.schedd: clock_of(view, number) for view in views}
            number.detector_states = {
                name: vs for name, vs in number.detector_states.items() if name in clocks
            }
            said = [
                (detector_states, clocks[name])
                for name, detector_states in number.detector_states.items()
            ]
            last = number.last_line_from_elsewhere()
            # Other hosts' logs must not age it, as those of its own may yet come.
            host = last.host.lower() if self._submits(last.host.lower()) else ""
            changed, keep = last.time, DAY
        else:
            number.detector_states.clear()
        for detector_states, clock in said:
            found, measured = summarise(detector_states.values(), clock, due)
            headers, gauges = headers + found, gauges + measured
        if due and not number.queues:
            due += stand_ins(due, self._store.watermarks)
        if self._notes.detectors:
            gauges += without_key(number)
        if headers or doubts:
            keep, gauges = max(keep, self._context.findings), gauges + doubts
        return IndexEntry(host, changed, arrived, keep, tuple(due), gauges, headers)

    def _view(self, key: str, number: JobNumber, queued: QueuedJob) -> Job:
        return job_view(key, number, queued, self._store.watermarks)

    def _is_settled(self, schedd: str, time: datetime) -> bool:
        watermark = self._store.watermarks.get(schedd)
        if watermark is None:
            return False
        if watermark.basis == "end":
            # A log's last line need not be its latest, so this settles all that came before it.
            return schedd in self._advanced or watermark.time >= time - SETTLE
        return watermark.time >= time

    def may_drop(self, key: str) -> bool:
        entry, forgotten = self._store.entries[key], self._store.ledger.forgotten
        if self._submits(entry.host):
            forgotten[entry.host] = max(entry.changed, forgotten.get(entry.host, entry.changed))
            if (dropped := self._dropped_clusters) is not None:
                cluster = entry.host, key.partition(".")[0]
                dropped[cluster] = max(entry.changed, dropped.get(cluster, BEGINNING))
        for name, notes in entry.gauges:
            if name.startswith("notes_without_key|"):
                self._store.count(name, notes)
        return True


def _startd_run_of(event: f.StartdRunEnded | e.StarterFailedEvent) -> f.StartdRun:
    if isinstance(event, f.StartdRunEnded):
        return event.run
    time, machine = event.time, event.host.lower()
    return f.StartdRun(
        machine, "", time, time, time, STARTER_FAILED, event.quote(), reason=event.reason
    )
