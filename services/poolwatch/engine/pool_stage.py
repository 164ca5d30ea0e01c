"""The pool stage: the negotiator's cycles, and the tallies that let detectors compare subjects."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from poolwatch.engine.checks import ids_in, periods, summarise
from poolwatch.engine.episodes import Scope
from poolwatch.engine.installed import WAKES, Installed
from poolwatch.engine.stage import NEVER, WEEK, Context, Stage
from poolwatch.engine.store import Entry, Saved
from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.evidence import in_order
from poolwatch.model.history import BEGINNING, FOREVER
from poolwatch.model.pool import MatchAnalysis, Pool, TroubledJob, WaitingJob
from poolwatch.model.routing import MANAGER_LOGS
from poolwatch.state import histories
from poolwatch.state import pool_state as rows
from poolwatch.state.job_log import Woken
from poolwatch.state.notes import add_note, notes_view
from poolwatch.state.pool_view import pool_view
from poolwatch.state.subject import Progress, Verdict

CYCLE_BUCKETS = (1, 5, 15, 60, 300, 900)
_DAY = WEEK / 7
_ROUTINE_WAIT = 2 * 3600
_SAME_SUBMIT = timedelta(seconds=2)
# The detectors whose evidence each kind of row holds, by the changes that wake them.
_READERS = {
    "use": WAKES[changes.SlotChanged],
    "polls": WAKES[changes.SlotChanged],
    "waiting": WAKES[changes.JobRejected],
    "trouble": WAKES[changes.JobHeld] | WAKES[changes.JobsSettled],
    "cluster": WAKES[changes.JobsSettled],
    "general": WAKES[changes.JobsSettled],
    "negotiator": WAKES[changes.Negotiated],
}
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

    def __init__(self, partition: int, context: Context, saved: Saved | None = None) -> None:
        super().__init__(partition, context, saved)
        self._unseen: set[str] = set()
        """The rows that have changed since detectors looked. Nothing of them is dropped."""
        keys = (key.partition("/") for key in self.store.entries)
        self._judges = [name for kind, _, name in keys if kind == "verdict"]
        """The detectors that had findings at the start, even those that were removed."""

    def _verdicts(self, state: rows.PoolRow) -> list[dict[str, Verdict]]:
        return [state.verdicts] if isinstance(state, rows.VerdictRow) else []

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
        woken, news, ledger.pending, ledger.news = ledger.pending, ledger.news, 0, FOREVER
        detectors = {found.name: found for found in self.context.runner.of_kind["pool"]}
        for name in sorted({*detectors, *self._judges}):
            row = store.get(key := f"verdict/{name}")
            old = row.verdicts if isinstance(row, rows.VerdictRow) else {}
            verdicts = dict(old)
            if (found := detectors.get(name)) and _is_due(found, old.get(name), woken, view.now):
                with self.context.runner.guard:
                    self._check(found, view, verdicts, woken, news)
            self._checks.expire(verdicts, view.now)
            if old and not verdicts:
                store.drop(key)
            elif verdicts != old:
                briefs, gauges = summarise(verdicts.values(), "", [])
                entry = Entry("", view.now, self._checks.arrived, NEVER, (), gauges, briefs)
                store.put(key, rows.VerdictRow(verdicts), entry)
        self._trim()

    def _check(
        self, found: Installed, view: Pool, verdicts: dict[str, Verdict], woken: int, news: datetime
    ) -> None:
        dropped = self.store.ledger.whole_since.items()
        views, whole_since = (
            [view],
            [time for kind, time in dropped if found.wakes & _READERS[kind]],
        )
        general = self.store.get("general")
        if isinstance(general, rows.GeneralRow) and found.wakes & WAKES[changes.Noted]:
            notes = general.notes
            restarts = [time for known in notes.values() for time in histories.restarts(known)]
            began, ends = periods(restarts, news, verdicts.get(found.name))
            views = [replace(view, notes=notes_view(notes, end)) for end in ends]
            whole_since += [began, *map(histories.whole_since, notes.values())]
        scope = Scope(
            news=news,
            whole_since=max(whole_since, default=BEGINNING),
            # A count with no unit is a measure, such as a share, which may well fall.
            exact=not found.detector.unit and not found.detector.patterns,
            ids_in_use=lambda: ids_in(verdicts.values()),
            ids_forgotten=self.store.ledger.has_forgotten,
        )
        self._checks.run(found, views, {"pool": view.name}, verdicts, woken, scope)

    def _trim(self) -> None:
        unseen, self._unseen = self._unseen, set()
        for key in sorted(unseen):
            if row := self.store.get(key):
                self._note_dropped(key, row.trim())
                self.store.put(key, row, self.store.entries[key])

    def _let_go(self, key: str) -> bool:
        if key not in self._unseen:
            self._note_dropped(key, self.store.entries[key].changed + histories.INSTANT)
        return key not in self._unseen

    def _note_dropped(self, key: str, until: datetime) -> None:
        kind, whole_since = key.partition("/")[0], self.store.ledger.whole_since
        if until > whole_since.get(kind, BEGINNING):
            whole_since[kind] = until

    def _marked(self, host: str, before: Progress | None, now: Progress) -> None:
        manages = not MANAGER_LOGS.isdisjoint(now.logs)
        self.store.ledger.pending |= WAKES[changes.Negotiated if manages else changes.Change]

    def _fold(self, event: e.Event) -> None:
        woken = WAKES[self._apply(event)]
        self.store.ledger.pending |= woken
        self._hear_of(event.time)

    def _hear_of(self, time: datetime) -> None:
        if time < self.store.ledger.news:
            self.store.ledger.news = time

    def _apply(self, event: e.Event) -> Woken:
        get = self.store.get
        match event:
            case f.MachineUsed():
                row = get(key := f"use/{event.machine}")
                known = row.use if isinstance(row, rows.UseRow) else None
                self._hear_of(rows.news_in(known, event.use, event.time))
                self._put(key, rows.UseRow(rows.used(known, event.use)), event, _DAY)
                return changes.SlotChanged
            case e.Matched() | e.Rejected() | e.MatchAnalysed():
                return self._apply_to_waiting(event)
            case f.JobSucceeded():
                cluster = self._cluster(event, event.job, event.submitted, event.started, _DAY / 4)
                if event.started >= (cluster.since or BEGINNING):
                    cluster.cluster = rows.with_success(
                        cluster.cluster, event.machine, event.started
                    )
                return changes.JobsSettled
            case f.JobTroubled():
                self._apply_trouble(event)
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

    def _apply_trouble(self, fact: f.JobTroubled) -> None:
        job = fact.trouble
        key = f"trouble/{job.schedd}/{job.id}"
        row = self.store.get(key)
        known = row.job if isinstance(row, rows.TroubleRow) else None
        if fact.replaced:
            # The row without a time is that of the job that has the number now.
            if known and known.submitted == job.submitted:
                self._put_trouble(key, rows.split_trouble(known, fact.replaced)[1], fact)
            key = f"{key}/{fact.replaced.timestamp():.0f}"
            row = self.store.get(key)
            known = row.job if isinstance(row, rows.TroubleRow) else known
        elif known and job.submitted and known.submitted != job.submitted:
            earlier, known = rows.split_trouble(known, job.submitted - _SAME_SUBMIT)
            if earlier.holds or earlier.failures:
                self._put_trouble(f"{key}/{job.submitted.timestamp():.0f}", earlier, fact)
        self._put_trouble(key, rows.troubled(known, fact), fact)
        if job.failures:
            self._cluster(fact, job.id, job.submitted, job.failures[0].time, _DAY)
        self.store.ledger.pending |= WAKES[changes.JobHeld] if job.holds else 0

    def _put_trouble(self, key: str, job: TroubledJob, fact: f.JobTroubled) -> None:
        self._put(key, rows.TroubleRow(job), fact, _DAY)

    def _cluster(
        self, fact: f.Fact, job: str, submitted: datetime | None, ran: datetime, keep: float
    ) -> rows.ClusterRow:
        row = self.store.get(key := f"cluster/{fact.host}/{job.partition('.')[0]}")
        if isinstance(row, rows.ClusterRow):
            keep = max(keep, self.store.entries[key].keep)
        else:
            row = rows.ClusterRow()
        if row.admit(job, submitted, ran) and submitted:
            self._note_dropped(key, submitted)
        self._put(key, row, fact, keep)
        return row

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
        self._unseen.add(key)

    def _finish(self, key: str, state: rows.PoolRow, woken: int) -> Entry:
        return self.store.entries[key]


def _is_due(found: Installed, old: Verdict | None, woken: int, now: datetime) -> bool:
    waiting = old and (len(old.findings) > len(old.unseen) or any(t <= now for _, t in old.wake))
    return bool(found.wakes & woken or waiting)
