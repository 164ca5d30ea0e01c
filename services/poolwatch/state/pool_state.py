"""The rows of the pool's state, and how events change them."""

from datetime import datetime, timedelta
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model import events as e
from poolwatch.model.evidence import Evidence
from poolwatch.model.facts import JobTroubled
from poolwatch.model.idle import MachineUse, Poll
from poolwatch.model.pool import Cluster, Pause, RunTime, TroubledJob, Wait, WaitingJob
from poolwatch.state.notes import Notes
from poolwatch.state.subject import Verdict

_CYCLES_KEPT = 64
_WAITS_KEPT = 8
_SPELLS_KEPT = 64
_PULSES_KEPT = 256
_MOST_LEAD = 4
_MACHINES_KEPT = 64
_STRETCHES_KEPT = 4
_DEFAULT_INTERVAL = timedelta(seconds=60)
# A job that is not asked about for this long had left the queue, or waits behind others.
_NEW_WAIT_AFTER = timedelta(hours=24)


class Row(Struct, array_like=True, gc=False, tag=True):
    pass


class NegotiatorRow(Row):
    cycles: list[datetime] = []
    cycle: Evidence | None = None
    finished: bool = False
    interval: timedelta | None = None
    pauses: list[Pause] = []
    host_logged: list[datetime] = []
    exits: list[Evidence] = []
    ad_expiries: list[Evidence] = []

    def start_cycle(self, event: e.CycleStarted) -> None:
        if self.cycle and event.time - self.cycle.time > 2 * (usual := self.usual_gap()):
            self.pauses = [*self.pauses, Pause(self.cycle, event.time, usual)]
            if len(self.pauses) > _WAITS_KEPT + 1:
                # Slow cycles are routine, and must not push a stall out.
                self.pauses.remove(min(self.pauses[:-1], key=_length))
        self.cycles = [*self.cycles[-_CYCLES_KEPT // 4 :], event.time]
        self.cycle, self.finished = event.quote(), False

    def note_host_logged(self, time: datetime) -> None:
        self.host_logged.append(time)
        if len(self.host_logged) > 2 * _PULSES_KEPT:
            old, kept = self.host_logged[:-_PULSES_KEPT], set[datetime]()
            # The last few of each pause are what shows that the host was up during it.
            for pause in self.pauses:
                kept.update([t for t in old if pause.cycle.time < t <= (pause.until or t)][-3:])
            self.host_logged[:-_PULSES_KEPT] = sorted(kept)

    def usual_gap(self) -> timedelta:
        """A submit starts a cycle early, so the usual gap is never under NEGOTIATOR_INTERVAL."""
        gaps = sorted(later - earlier for earlier, later in pairwise(self.cycles))
        if len(gaps) < 4:
            # Too few to tell a pause from the rhythm. Up to 7.0 the default was five minutes.
            return max([self.interval or 5 * _DEFAULT_INTERVAL, *gaps[:1]])
        typical = gaps[len(gaps) * 3 // 4 - 1]
        return max(typical, self.interval or _DEFAULT_INTERVAL)


def _length(pause: Pause) -> timedelta:
    return (pause.until or pause.cycle.time) - pause.cycle.time


class UseRow(Row):
    use: MachineUse


class WaitingRow(Row):
    job: WaitingJob


class TroubleRow(Row):
    job: TroubledJob


class ClusterRow(Row):
    cluster: Cluster


class PollRow(Row):
    polls: list[Poll] = []
    machines: dict[str, int] = {}

    def add(self, event: e.SlotsPolled) -> None:
        previous = self.polls[-1].time if self.polls else None
        if previous and event.time <= previous:
            return
        if previous and event.time - previous > timedelta(minutes=30):
            previous = None
        still = sum(min(count, self.machines.get(name, 0)) for name, count in event.idle.items())
        poll = Poll(event.time, sum(event.idle.values()), still, previous)
        self.polls, self.machines = [*self.polls[-4 * _CYCLES_KEPT :], poll], event.idle


class GeneralRow(Row):
    run_time: dict[datetime, RunTime] = {}
    notes: Notes = {}

    def add_run_time(self, added: RunTime) -> None:
        if known := self.run_time.get(added.hour):
            examples = [example for example in (known.example, added.example) if example]
            example = min(examples, key=lambda line: (line.time, line.text), default=None)
            added = RunTime(added.hour, known.spent + added.spent, known.lost + added.lost, example)
        self.run_time[added.hour] = added
        for hour in sorted(self.run_time)[:-48]:
            del self.run_time[hour]


class VerdictRow(Row):
    """What a pool detector last said, and when each of its findings arrived."""

    verdict: Verdict
    opened: dict[str, float]


PoolRow = (
    NegotiatorRow
    | UseRow
    | WaitingRow
    | TroubleRow
    | ClusterRow
    | PollRow
    | GeneralRow
    | VerdictRow
)


def rejected(job: WaitingJob, event: e.Rejected) -> WaitingJob | None:
    """None if the job was already rejected in this cycle."""
    line, waits = event.quote(), job.waits
    last = waits[-1] if waits else None
    if last and last.cycles[-1] == event.cycle:
        return None
    if last is None or last.matched or event.cycle - last.cycles[-1] > _NEW_WAIT_AFTER:
        # Short waits are routine, and must not push a long one out.
        kept = [wait for wait in waits if wait.total > 2][-_WAITS_KEPT:]
        waits = (*kept, Wait((event.cycle,), 1, line, line, event.reason))
    else:
        cycles = (*last.cycles[-_CYCLES_KEPT:], event.cycle)
        # The reason changes with what else is going on, so one odd cycle must not decide it.
        lead = min(last.reason_lead + (1 if event.reason == last.reason else -1), _MOST_LEAD)
        reason = event.reason if lead < 0 else last.reason
        wait = Wait(cycles, last.total + 1, last.first, line, reason, reason_lead=max(lead, 0))
        waits = (*waits[:-1], wait)
    return replace(job, owner=event.owner, waits=waits)


def matched(job: WaitingJob, event: e.Matched) -> WaitingJob | None:
    if not job.waits or job.waits[-1].matched:
        return None
    ended = replace(job.waits[-1], matched=event.quote(), matched_machine=event.machine)
    return replace(job, waits=(*job.waits[:-1], ended))


def used(known: MachineUse | None, update: MachineUse) -> MachineUse:
    closed = [spell for use in (known, update) if use for spell in use.spells if spell.until]
    still_open = [spell for spell in update.spells if not spell.until]
    return replace(update, spells=(*closed[-_SPELLS_KEPT:], *still_open))


def spells_dropped_before(use: MachineUse) -> datetime | None:
    """The end of the oldest idle spell that is kept, if older ones may have been dropped."""
    ends = [spell.until for spell in use.spells if spell.until]
    return ends[0] if len(ends) >= _SPELLS_KEPT else None


def troubled(known: TroubledJob | None, fact: JobTroubled) -> TroubledJob:
    """The job's own stage keeps only its latest runs, so the first signs are kept here."""
    job, since = fact.trouble, fact.since
    if known is None or since is None:
        return job
    holds = {hold.cause: hold for hold in known.holds[::-1] if hold.time <= since}
    failures = {
        failure.machine: failure for failure in known.failures[::-1] if failure.time <= since
    }
    return replace(
        job,
        holds=(*(hold for hold in holds.values() if hold not in job.holds), *job.holds),
        failures=(
            *[old for old in failures.values() if old not in job.failures][:_MACHINES_KEPT],
            *job.failures,
        ),
    )


def with_success(known: Cluster | None, machine: str, started: datetime) -> Cluster:
    stretches = known.stretches if known else ()
    others = [stretch for stretch in stretches if stretch[0] != machine]
    own = [stretch for stretch in stretches if stretch[0] == machine]
    if not any(since <= started <= until for _, since, until in own):
        own = sorted([*own, (machine, started, started)])
    if len(own) > _STRETCHES_KEPT:
        # The longest gaps are where the machine may have been broken, so the shortest goes.
        at = min(range(len(own) - 1), key=lambda n: own[n + 1][1] - own[n][2])
        own[at : at + 2] = [(machine, own[at][1], own[at + 1][2])]
    if len(others) > _MACHINES_KEPT * 2:
        oldest = min(others, key=lambda stretch: (stretch[2], stretch[0]))
        others.remove(oldest)
    return Cluster((known.successes if known else 0) + 1, (*others, *own))
