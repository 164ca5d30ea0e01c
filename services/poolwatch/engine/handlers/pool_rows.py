"""Applies each event of the pool stage to the row that it is about."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from poolwatch.engine.context import DAY, NEVER, WEEK
from poolwatch.engine.detectors.installed import WAKES
from poolwatch.engine.handler import Workspace
from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.changes import Woken
from poolwatch.model.history import BEGINNING
from poolwatch.model.pool import MatchAnalysis, TroubledJob, WaitingJob
from poolwatch.model.rotation import family_of
from poolwatch.model.waits import IdleAd
from poolwatch.state.notes import add_note
from poolwatch.state.pool import rows, stretches, updates
from poolwatch.state.pool.outcomes import Sums
from poolwatch.storage.checkpoint import IndexEntry

CYCLE_BUCKETS = (1, 5, 15, 60, 300, 900)
_ROUTINE_WAIT = 2 * 3600
_SAME_SUBMIT = timedelta(seconds=2)
_REASONS = {
    "no match found": "no_match",
    "PREEMPTION_REQUIREMENTS": "preemption_refused",
    "insufficient priority": "insufficient_priority",
    "concurrency limit": "concurrency_limit",
    "group quota": "quota",
    "fair share": "quota",
    "submitter limit": "quota",
}


class PoolRows:
    def __init__(self, work: Workspace[rows.PoolRow]) -> None:
        self._work, self._store = work, work.store
        self.unseen: set[str] = set()
        """The rows that have changed since detectors looked. Nothing of them is dropped."""

    def fold(self, event: e.Event) -> None:
        if type(event) is e.ConfigurationReadEvent:  # Only reports read it, so it wakes nobody.
            self._keep_configuration(event)
            return
        woken = WAKES[self._apply(event)]
        self._store.ledger.pending |= woken
        self._hear_of(event.time)

    def note_dropped(self, key: str, until: datetime) -> None:
        kind, whole_since = key.partition("/")[0], self._store.ledger.whole_since
        if until > whole_since.get(kind, BEGINNING):
            whole_since[kind] = until

    def _keep_configuration(self, event: e.ConfigurationReadEvent) -> None:
        row = self._store.get(key := f"configuration/{event.host.lower()}")
        if not isinstance(row, rows.ConfigurationRow) or row.read <= event.time:
            self._put(key, rows.ConfigurationRow(event.time, event.knobs), event, WEEK)

    def _hear_of(self, time: datetime) -> None:
        if time < self._store.ledger.news:
            self._store.ledger.news = time

    def _apply(self, event: e.Event) -> Woken:
        get = self._store.get
        match event:
            case f.MachineUsed():
                row = get(key := f"use/{event.machine}")
                known = row.use if isinstance(row, rows.UseRow) else None
                self._hear_of(updates.news_in(known, event.use, event.time))
                self._put(key, rows.UseRow(updates.used(known, event.use)), event, DAY)
                return changes.SlotChanged
            case (
                e.MatchedEvent() | e.RejectedEvent() | e.MatchAnalysedEvent() | e.IdleAdReadEvent()
            ):
                return self._apply_to_waiting(event)
            case e.LimitReachedEvent() | e.JobsFlockedEvent():
                # Each log has a row of its own, as only the lines of one log come in order.
                about = (*stretches.subject_of(event), family_of(event.file))
                row = get(key := "/".join(("stretches", *about)))
                earlier = row.stretches if isinstance(row, rows.StretchRow) else []
                self._put(key, rows.StretchRow(stretches.extended(earlier, event)), event, DAY)
                return changes.LimitReached
            case f.JobSucceeded():
                cluster = self._cluster(event, event.job, event.submitted, event.started, DAY / 4)
                if event.started >= (cluster.since or BEGINNING):
                    cluster.cluster = updates.with_success(
                        cluster.cluster, event.machine, event.started, cluster.suspects
                    )
                return changes.JobsSettled
            case f.JobTroubled():
                self._apply_trouble(event)
                return changes.JobsSettled
            case f.RunTimeLost():
                self._apply_lost(event)
                return changes.Change
            case f.OutcomesChanged():
                return self._apply_outcomes(event)
            case e.SlotsPolledEvent():
                row = get("polls")
                polls = row if isinstance(row, rows.PollRow) else rows.PollRow()
                polls.add(event)
                self._put("polls", polls, event, DAY)
                return changes.SlotChanged
            case f.RunTimeSpent() | e.NotedEvent():
                row = get("general")
                general = row if isinstance(row, rows.GeneralRow) else rows.GeneralRow()
                self._put("general", general, event, NEVER)
                if isinstance(event, e.NotedEvent):
                    add_note(general.notes, event)
                    return changes.Noted
                general.add_run_time(event.added)
                return changes.JobsSettled
            case f.CollectorMissed():
                self._collector(event.machine, event).add_miss(event.miss, event.address)
                return changes.ContactFailed
            case f.CollectorStarted():
                self._collector(event.host, event).add_start(event.time)
                return changes.ContactFailed
            case f.CollectorExited():
                self._collector(event.host, event).add_exit(event.line)
                return changes.ContactFailed
            case e.CollectorHeardEvent():
                collector = self._collector(event.host.lower(), event)
                rows.extend(collector.hearing, event.time)
                rows.extend(collector.at_work, event.time)
                return changes.Change
            case e.CollectorAliveEvent():
                rows.extend(self._collector(event.host.lower(), event).at_work, event.time)
            case e.CycleAbortedEvent():
                self._store.ledger.pending |= WAKES[changes.ContactFailed]
        self._apply_to_negotiator(event)
        return changes.Negotiated

    def _apply_lost(self, fact: f.RunTimeLost) -> None:
        day, context = fact.time.date(), self._work.context
        row = self._store.get(key := f"lost/{day}/{fact.group}/{fact.owner}")
        row = row if isinstance(row, rows.LostRow) else rows.LostRow(fact.owner, fact.group, day)
        for counter, gain in fact.seconds.items():
            row.seconds[counter] = row.seconds.get(counter, 0) + gain
        self._put(key, row, fact, max(31 * DAY, context.past, context.findings))

    def _apply_outcomes(self, fact: f.OutcomesChanged) -> Woken:
        kind = "batch" if fact.kind == "cluster" else fact.kind  # `cluster/` is another row's.
        row = self._store.get(
            key := f"{kind}/{fact.host}/{fact.period}/{fact.cluster or fact.owner}"
        )
        if not isinstance(row, rows.SumsRow):
            row = rows.SumsRow(Sums(fact.host, fact.owner, fact.period, fact.cluster))
        sums = row.sums
        sums.apply(fact)
        for change in fact.changes:
            self._hear_of(change.first)
        if kind == "day":
            self._put(key, row, fact, max(4 * WEEK, self._work.context.findings))
            return changes.Change
        unfinished = sums.size > sum(outcomes.count for outcomes in sums.outcomes)
        self._put(key, row, fact, 4 * WEEK if unfinished else DAY)
        if kind == "minute":
            return changes.JobsRemoved
        failing = any(outcomes.ending.outcome != "completed" for outcomes in sums.outcomes)
        return changes.JobsFailed if failing else changes.Change

    def _collector(self, name: str, event: e.Event) -> rows.CollectorRow:
        row = self._store.get(key := f"collector/{name}")
        row = row if isinstance(row, rows.CollectorRow) else rows.CollectorRow()
        self._put(key, row, event, WEEK)
        return row

    def _apply_trouble(self, fact: f.JobTroubled) -> None:
        job = fact.trouble
        key = f"trouble/{job.schedd}/{job.id}"
        row = self._store.get(key)
        known = row.job if isinstance(row, rows.TroubleRow) else None
        if fact.replaced:
            # The row without a time is that of the job that has the number now.
            if known and known.submitted == job.submitted:
                self._put_trouble(key, updates.split_trouble(known, fact.replaced)[1], fact)
            key = f"{key}/{fact.replaced.timestamp():.0f}"
            row = self._store.get(key)
            known = row.job if isinstance(row, rows.TroubleRow) else known
        elif known and job.submitted and known.submitted != job.submitted:
            earlier, known = updates.split_trouble(known, job.submitted - _SAME_SUBMIT)
            if earlier.holds or earlier.failures:
                self._put_trouble(f"{key}/{job.submitted.timestamp():.0f}", earlier, fact)
        self._put_trouble(key, updates.troubled(known, fact), fact)
        if job.failures:
            cluster = self._cluster(fact, job.id, job.submitted, job.failures[0].time, DAY)
            for failure in job.failures:
                cluster.suspect(failure.machine, failure.time)
        self._store.ledger.pending |= WAKES[changes.JobHeld] if job.holds else 0

    def _put_trouble(self, key: str, job: TroubledJob, fact: f.JobTroubled) -> None:
        self._put(key, rows.TroubleRow(job), fact, DAY)

    def _cluster(
        self, fact: f.Fact, job: str, submitted: datetime | None, ran: datetime, keep: float
    ) -> rows.ClusterRow:
        row = self._store.get(key := f"cluster/{fact.host}/{job.partition('.')[0]}")
        if isinstance(row, rows.ClusterRow):
            keep = max(keep, self._store.entries[key].keep)
        else:
            row = rows.ClusterRow()
        if row.admit(job, submitted, ran) and submitted:
            self.note_dropped(key, submitted)
        self._put(key, row, fact, keep)
        return row

    def _apply_to_waiting(
        self, event: e.MatchedEvent | e.RejectedEvent | e.MatchAnalysedEvent | e.IdleAdReadEvent
    ) -> Woken:
        row = self._store.get(key := f"waiting/{event.schedd}/{event.job}")
        known = row.job if isinstance(row, rows.WaitingRow) else None
        job: WaitingJob | None
        if isinstance(event, e.MatchedEvent):
            self._store.count("matches")
            job = updates.matched(known, event) if known else None
        elif isinstance(event, e.RejectedEvent):
            job = updates.rejected(known or WaitingJob(event.job, event.schedd), event)
            reason = next((v for k, v in _REASONS.items() if event.reason.startswith(k)), "other")
            self._store.count(f"rejections|{reason}")
        elif isinstance(event, e.IdleAdReadEvent):
            ad = IdleAd(event.quote(), event.since, event.rejection, event.obstacle)
            known = known or WaitingJob(event.job, event.schedd, event.owner)
            job = replace(known, ad=ad, group=known.group or event.group)
        else:
            analysis = MatchAnalysis(
                line=event.quote(),
                verdict=event.verdict,
                clause=event.clause,
                explanation=event.explanation,
                machines=event.machines,
                fragmented=event.fragmented,
            )
            job = replace(known or WaitingJob(event.job, event.schedd), analysis=analysis)
        if job is None:
            return changes.Change
        long = job.analysis or job.ad or any(wait.total > 2 for wait in job.waits)
        self._put(key, rows.WaitingRow(job), event, DAY if long else _ROUTINE_WAIT)
        return changes.JobRejected

    def _apply_to_negotiator(self, event: e.Event) -> None:
        host = event.machine if isinstance(event, e.AdExpiredEvent) else event.host.lower()
        row = self._store.get(key := f"negotiator/{host}")
        state = row if isinstance(row, rows.NegotiatorRow) else rows.NegotiatorRow()
        match event:
            case e.CycleStartedEvent():
                state.start_cycle(event)
            case e.CycleFinishedEvent() if state.cycle and not state.finished:
                state.finish_cycle()
                self._count_cycle(max(event.time - state.cycle.time, timedelta()).total_seconds())
            case e.CycleAbortedEvent():
                state.abort_cycle(event.quote())
            case e.ScheddMissedEvent():
                state.add_wait(event.time)
            case e.NegotiatorConfiguredEvent():
                state.configure(timedelta(seconds=event.interval), event.time)
            case e.CollectorAliveEvent():
                state.note_host_logged(event.time)
            case e.DaemonExitedEvent():
                state.add_exit(event.quote())
            case e.AdExpiredEvent():
                state.ad_expiries = [*state.ad_expiries[-16:], event.quote()]
        self._put(key, state, event, WEEK)

    def _count_cycle(self, seconds: float) -> None:
        self._store.count("cycle_seconds_sum", seconds)
        self._store.count("cycle_seconds_bucket|+Inf")
        for bucket in CYCLE_BUCKETS:
            self._store.count(f"cycle_seconds_bucket|{bucket}", seconds <= bucket)

    def _put(self, key: str, row: rows.PoolRow, event: e.Event, keep: float) -> None:
        self._store.put(
            key, row, IndexEntry(event.host.lower(), event.time, self._work.arrived, keep)
        )
        self.unseen.add(key)
