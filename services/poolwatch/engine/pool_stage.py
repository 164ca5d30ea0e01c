"""The pool stage: the negotiator's cycles, and the tallies that let detectors compare subjects."""

from datetime import datetime, timedelta
from functools import cache

from msgspec.structs import replace

from poolwatch.engine.installed import BIT, WAKES, Installed
from poolwatch.engine.stage import NEVER, WEEK, Stage, summarise
from poolwatch.engine.store import Entry
from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.evidence import in_order
from poolwatch.model.findings import Record
from poolwatch.model.pool import MatchAnalysis, Pool, WaitingJob
from poolwatch.model.routing import MANAGER_LOGS
from poolwatch.state import pool_state as rows
from poolwatch.state.job_log import Woken
from poolwatch.state.notes import add_note
from poolwatch.state.pool_view import pool_view
from poolwatch.state.subject import Progress

CYCLE_BUCKETS = (1, 5, 15, 60, 300, 900)
_DAY = WEEK / 7
_ROUTINE_WAIT = 2 * 3600
_DISPROVABLE_FOR = 30 * 60
"""Seconds after which a finding that its detector drops is taken to have aged, not been wrong."""
_REASONS = {
    "no match found": "no_match",
    "PREEMPTION_REQUIREMENTS": "preemption_refused",
    "insufficient priority": "insufficient_priority",
    "concurrency limit": "concurrency_limit",
    "group quota": "quota",
    "fair share": "quota",
    "submitter limit": "quota",
}


class PoolStage(Stage[rows.PoolRow]):
    name = "pool"
    state_type = rows.PoolRow
    unpacked = None

    def records(self, key: str) -> list[Record]:
        row = self.store.saved_state(key)
        return row.verdict.findings if isinstance(row, rows.VerdictRow) else []

    def view(self) -> Pool | None:
        progress = self.store.progress
        managers = [p.time for p in progress.values() if not MANAGER_LOGS.isdisjoint(p.logs)]
        times = managers or [p.time for p in progress.values()]
        times = times or [entry.changed for entry in self.store.entries.values()]
        if not times:
            return None
        return pool_view(self.context.runner.pool, max(times), self.store.unpacked(), progress)

    def review(self) -> None:
        """Pool detectors look at everything, so they run once for many records."""
        ledger, store = self.store.ledger, self.store
        if not ledger.pending or (view := self.view()) is None:
            return
        woken, ledger.pending = ledger.pending, 0
        for found in self.context.runner.of_kind["pool"]:
            key = f"verdict/{found.name}"
            row = store.get(key)
            old = row if isinstance(row, rows.VerdictRow) else None
            if found.wakes & woken or (
                old and (old.verdict.findings or any(t <= view.now for _, t in old.verdict.wake))
            ):
                with self.context.runner.guard:
                    self._review_one(found, key, old, view, woken)

    def _review_one(
        self, found: Installed, key: str, old: rows.VerdictRow | None, view: Pool, woken: int
    ) -> None:
        now = self._arrived or max((p.arrived for p in self.store.progress.values()), default=0)
        verdicts = {found.name: old.verdict} if old else {}
        opened = old.opened if old else {}

        @cache
        def horizon() -> datetime | None:
            """Idle spells are dropped by number, which in a backlog takes only seconds."""
            uses = (row.use for _, row in self.store.unpacked() if isinstance(row, rows.UseRow))
            return max(filter(None, map(rows.spells_dropped_before, uses)), default=None)

        def aged_out(record: Record) -> bool:
            age = (view.now - record.brief.last_seen).total_seconds()
            held = now - opened.get(record.brief.id, now)
            since = horizon() if found.wakes & BIT[changes.SlotChanged] else None
            trimmed = since is not None and record.brief.first_seen <= since
            return (trimmed or held > _DISPROVABLE_FOR) and min(age, held) <= self.context.findings

        self._run([found], view, {"pool": view.name}, verdicts, woken, aged_out)
        verdict = verdicts.get(found.name)
        if verdict is None:
            if old:
                self.store.drop(key)
        elif old is None or verdict != old.verdict:
            briefs, gauges = summarise([verdict], "", [])
            row = rows.VerdictRow(verdict, {b.id: opened.get(b.id, now) for b in briefs})
            entry = Entry("", view.now, now, NEVER, (), gauges, briefs)
            self.store.put(key, row, entry)

    def _marked(self, host: str, before: Progress | None, now: Progress) -> None:
        manages = not MANAGER_LOGS.isdisjoint(now.logs)
        self.store.ledger.pending |= WAKES[changes.Negotiated if manages else changes.Change]

    def _fold(self, event: e.Event) -> None:
        woken = WAKES[self._apply(event)]
        self.store.ledger.pending |= woken

    def _apply(self, event: e.Event) -> Woken:
        get = self.store.get
        match event:
            case f.MachineUsed():
                row = get(key := f"use/{event.machine}")
                use = rows.used(row.use if isinstance(row, rows.UseRow) else None, event.use)
                self._put(key, rows.UseRow(use), event, _DAY)
                return changes.SlotChanged
            case e.Matched() | e.Rejected() | e.MatchAnalysed():
                return self._apply_to_waiting(event)
            case f.JobSucceeded():
                row = get(key := f"cluster/{event.host}/{event.job.partition('.')[0]}")
                known = row.cluster if isinstance(row, rows.ClusterRow) else None
                cluster = rows.with_success(known, event.machine, event.started)
                self._put(key, rows.ClusterRow(cluster), event, _DAY / 4)
                return changes.JobsSettled
            case f.JobTroubled():
                row = get(key := f"trouble/{event.trouble.schedd}/{event.trouble.id}")
                job = rows.troubled(row.job if isinstance(row, rows.TroubleRow) else None, event)
                self._put(key, rows.TroubleRow(job), event, _DAY)
                self.store.ledger.pending |= WAKES[changes.JobHeld] if job.holds else 0
                return changes.JobsSettled
            case e.SlotsPolled():
                row = get("polls")
                polls = row if isinstance(row, rows.PollRow) else rows.PollRow()
                polls.add(event)
                self._put("polls", polls, event, _DAY)
                return changes.SlotChanged
            case f.RunTimeSpent() | e.Noted():
                row = get("general")
                general = row if isinstance(row, rows.GeneralRow) else rows.GeneralRow()
                self._put("general", general, event, NEVER)
                if isinstance(event, e.Noted):
                    add_note(general.notes, event)
                    return changes.Noted
                general.add_run_time(event.added)
                return changes.JobsSettled
        self._apply_to_negotiator(event)
        return changes.Negotiated

    def _apply_to_waiting(self, event: e.Matched | e.Rejected | e.MatchAnalysed) -> Woken:
        row = self.store.get(key := f"waiting/{event.schedd}/{event.job}")
        known = row.job if isinstance(row, rows.WaitingRow) else None
        job: WaitingJob | None
        if isinstance(event, e.Matched):
            self.count("matches")
            job = rows.matched(known, event) if known else None
        elif isinstance(event, e.Rejected):
            job = rows.rejected(known or WaitingJob(event.job, event.schedd), event)
            reason = next((v for k, v in _REASONS.items() if event.reason.startswith(k)), "other")
            self.count(f"rejections|{reason}")
        else:
            analysis = MatchAnalysis(
                event.quote(), event.verdict, event.clause, event.explanation, event.machines
            )
            job = replace(known or WaitingJob(event.job, event.schedd), analysis=analysis)
        if job is None:
            return changes.Change
        long = job.analysis or any(wait.total > 2 for wait in job.waits)
        self._put(key, rows.WaitingRow(job), event, _DAY if long else _ROUTINE_WAIT)
        return changes.JobRejected

    def _apply_to_negotiator(self, event: e.Event) -> None:
        host = event.machine if isinstance(event, e.AdExpired) else event.host.lower()
        row = self.store.get(key := f"negotiator/{host}")
        state = row if isinstance(row, rows.NegotiatorRow) else rows.NegotiatorRow()
        match event:
            case e.CycleStarted():
                state.start_cycle(event)
            case e.CycleFinished() if state.cycle and not state.finished:
                state.finished = True
                self._count_cycle(max(event.time - state.cycle.time, timedelta()).total_seconds())
            case e.NegotiatorConfigured():
                state.interval = timedelta(seconds=event.interval)
            case e.CollectorAlive():
                state.note_host_logged(event.time)
            case e.DaemonExited():
                state.exits = sorted([*state.exits, event.quote()], key=in_order)[-16:]
            case e.AdExpired():
                state.ad_expiries = [*state.ad_expiries[-16:], event.quote()]
        self._put(key, state, event, WEEK)

    def _count_cycle(self, seconds: float) -> None:
        self.count("cycle_seconds_sum", seconds)
        self.count("cycle_seconds_bucket|+Inf")
        for bucket in CYCLE_BUCKETS:
            self.count(f"cycle_seconds_bucket|{bucket}", seconds <= bucket)

    def _put(self, key: str, row: rows.PoolRow, event: e.Event, keep: float) -> None:
        self.store.put(key, row, Entry(event.host.lower(), event.time, self._arrived, keep))

    def _finish(self, key: str, state: rows.PoolRow, woken: int) -> Entry:
        return self.store.entries[key]
