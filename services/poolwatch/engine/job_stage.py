"""The job stage: runs and holds by job number."""

from datetime import datetime, timedelta
from zlib import crc32

import msgspec

from poolwatch.engine.installed import WAKES
from poolwatch.engine.stage import WEEK, Context, Stage, summarise
from poolwatch.engine.store import Entry, Saved
from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.findings import Brief, Record
from poolwatch.model.job import Job, Run
from poolwatch.model.pool import RunTime, TroubledJob
from poolwatch.model.routing import SUBMIT_LOGS
from poolwatch.state.job_accounts import add_causes, amounts, succeeded, trouble_of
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


class JobStage(Stage[JobNumber]):
    name = "jobs"
    state_type = JobNumber
    unpacked = 2000

    def __init__(self, partition: int, context: Context, saved: Saved | None = None) -> None:
        super().__init__(partition, context, saved)
        self._run_time: dict[datetime, RunTime] = {}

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
                self._close_accounts(self._view(key, number, schedd), queued, event.time)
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
        if self._run_time:
            self._facts += [f.RunTimeSpent(*self._origin(h), t) for h, t in self._run_time.items()]
            self._run_time = {}

    def _finish(self, key: str, state: JobNumber, woken: int) -> Entry:
        due: list[tuple[str, datetime]] = []
        gauges: list[tuple[str, float]] = []
        briefs: list[Brief] = []
        if state.queues:
            host, changed, finished = "", None, True
            for schedd, queued in state.queues.items():
                self._finish_queued(key, state, schedd, queued, woken)
                if queued.settle_at:
                    due.append((schedd, queued.settle_at))
                if (job_state := queued.state) not in ("completed", "removed"):
                    finished = False
                    gauges.append((f"jobs|{job_state}", 1))
                if changed is None or queued.changed > changed:
                    host, changed = schedd, queued.changed
            assert changed
            clocks = {schedd: schedd for schedd in state.queues}
            keep = self.context.finished_jobs if finished else _UNFINISHED
        else:
            clocks, host, changed = self._finish_without_queue(key, state, woken)
            keep = WEEK / 7
        if state.verdicts:
            state.verdicts = {s: v for s, v in state.verdicts.items() if v and s in clocks}
            for schedd, verdicts in state.verdicts.items():
                found, measured = summarise(verdicts.values(), clocks[schedd], due)
                briefs += found
                gauges += measured
        if len(state.visits) > 3 * self.context.history:
            state.trim_visits(2 * self.context.history)
        if briefs:
            keep = max(keep, self.context.findings)
        return Entry(host, changed, self._arrived, keep, tuple(due), tuple(gauges), tuple(briefs))

    def _finish_queued(
        self, key: str, number: JobNumber, schedd: str, queued: QueuedJob, woken: int
    ) -> None:
        view = None
        if woken and (starts := queued.starts()) > queued.counted.get("runs_started", 0):
            self._count_up(queued, {"runs_started": starts})
        verdicts = number.verdicts.get(schedd)
        if detectors := self._woken_detectors("job", verdicts, woken, schedd):
            view, horizon = self._view(key, number, schedd), queued.horizon
            self._run(
                detectors,
                view,
                {"job": key, "schedd": schedd},
                number.verdicts.setdefault(schedd, {}),
                woken,
                lambda record: horizon is not None and record.brief.first_seen <= horizon,
            )
        too_long = woken and queued.longest() > self.context.history + _SLACK_RUNS
        if too_long or (queued.settle_at and self._is_settled(schedd, queued.settle_at)):
            view = view or self._view(key, number, schedd)
            self._settle(view, queued)
        if too_long and view:
            queued.trim(self.context.history)
            kept = self._view(key, number, schedd)
            runs, holds = len(view.runs) - len(kept.runs), len(view.holds) - len(kept.holds)
            add_causes(queued.past_causes, view.runs[:runs], view.holds[:holds])
        elif view and len(view.runs) > len(queued.final) + 1 and not self.context.every_line:
            queued.finalise(view.runs, number.visits)

    def _finish_without_queue(
        self, key: str, number: JobNumber, woken: int
    ) -> tuple[dict[str, str], str, datetime]:
        clocks, views = {}, self.views(key, number)
        for view in views:
            clock = clocks[view.schedd] = view.runs[-1].machine if view.runs else ""
            verdicts = number.verdicts.setdefault(view.schedd, {})
            if detectors := self._woken_detectors("job", verdicts, woken, clock):
                subject = {"job": key, "schedd": view.schedd}
                self._run(
                    detectors, view, subject, verdicts, woken, lambda _: bool(number.past_visits)
                )
        lines = [visit.line for visit in number.visits] + [
            h[-1].line for h in number.notes.values()
        ]
        last = max(lines, key=lambda line: line.time)
        return clocks, last.host.lower(), last.time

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

    def _settle(self, job: Job, queued: QueuedJob) -> None:
        calm = queued.calm_from is None or self._is_settled(job.schedd, queued.calm_from)
        runs = list(job.runs if calm else job.runs[:-2])
        queued.settle_at = None if calm else queued.calm_from
        if queued.counted_before:
            return
        added = self._count_up(queued, amounts(queued, runs, job.holds if calm else job.holds[:-2]))
        self._add_run_time(added, runs)
        origin = self._origin(queued.changed, job.schedd)
        trouble = trouble_of(job, runs)
        fingerprint = crc32(msgspec.msgpack.encode(trouble)) if trouble else 0
        if fingerprint != queued.reported:
            queued.reported = fingerprint
            self._facts.append(f.JobTroubled(*origin, trouble or _no_trouble(job), queued.horizon))
        last = runs[-1] if runs else None
        if last and last.outcome == "completed" and last.machine and not queued.succeeded:
            origin = self._origin(last.time, job.schedd)
            if succeeded(last):
                queued.succeeded = True
                self._facts.append(f.JobSucceeded(*origin, job.id, last.machine, last.started))
            self._facts.append(f.SeenAtWork(*origin, last.machine))

    def _close_accounts(self, job: Job, queued: QueuedJob, replaced: datetime) -> None:
        """Count what is left of a job whose number now belongs to another."""
        runs = [run for run in job.runs if run.started < replaced]
        holds = [hold for hold in job.holds if hold.time < replaced]
        starts = queued.starts() - (len(job.runs) - len(runs))
        self._count_up(queued, {"runs_started": starts, **amounts(queued, runs, holds)})

    def _count_up(self, queued: QueuedJob, totals: dict[str, float]) -> dict[str, float]:
        """Add to the counters whatever the job's totals have gained, and return that."""
        added = {}
        for counter, total in totals.items():
            if (gain := total - queued.counted.get(counter, 0)) > 0 and not queued.counted_before:
                queued.counted[counter], added[counter] = total, gain
                self.count(counter, gain)
        return added

    def _add_run_time(self, added: dict[str, float], runs: list[Run]) -> None:
        spent = lost = 0.0
        for counter, gain in added.items():
            if counter.startswith("run_seconds|"):
                spent += gain
            elif counter.startswith("lost_seconds|"):
                lost += gain
        if spent and (ended := [run for run in runs if run.ended]):
            hour = ended[-1].time.replace(minute=0, second=0, microsecond=0)
            wasted = [run for run in ended if run.outcome != "completed"] if lost else []
            known = self._run_time.get(hour) or RunTime(hour, timedelta(), timedelta(), None)
            self._run_time[hour] = RunTime(
                hour,
                known.spent + timedelta(seconds=spent),
                known.lost + timedelta(seconds=lost),
                known.example or (wasted[-1].evidence[-1] if wasted else None),
            )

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


def _no_trouble(job: Job) -> TroubledJob:
    return TroubledJob(job.id, job.schedd, job.owner, (), ())
