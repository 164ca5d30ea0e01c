"""The rows of the pool's state, and how each is kept small."""

from bisect import bisect_left, insort
from datetime import date, datetime, timedelta
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model import events as e
from poolwatch.model.evidence import Evidence, in_order
from poolwatch.model.history import BEGINNING, EPISODE_GAP
from poolwatch.model.idle import MachineUse, Poll
from poolwatch.model.outages import AbortedCycles, CollectorMiss, Period
from poolwatch.model.pool import Cluster, Pause, RunTime, TroubledJob, WaitingJob
from poolwatch.model.waits import Stretch
from poolwatch.state import histories
from poolwatch.state.detector_state import DetectorState
from poolwatch.state.notes import Notes
from poolwatch.state.pool.outcomes import Sums

_CYCLES_KEPT = 64
_FEWEST_GAPS = 4
_WAITS_KEPT = 8
_LATEST_SPELLS_KEPT, _LONGEST_SPELLS_KEPT = 48, 16
# A day of drop-outs, where ads have the default lifetime.
_ABSENCES_KEPT = 96
# Cycles and spells are trimmed after detectors have seen them. This bounds them until then.
MOST_UNSEEN = 2048
_LONG_SPELL = timedelta(minutes=2)
_PULSES_KEPT = 256
_FAILED_CALLS_KEPT = 128
_SUSPECTS_KEPT, _FAILURES_KEPT = 64, 8
_MISSES_KEPT, _SPANS_KEPT, _EXITS_KEPT, _ADDRESSES_KEPT = 256, 512, 16, 8
# The negotiator asks the collector every minute.
_SAME_SPAN = timedelta(seconds=150)
_DEFAULT_INTERVAL = timedelta(seconds=60)
# A job that is not asked about for this long had left the queue, or waits behind others.
NEW_WAIT_AFTER = timedelta(hours=24)


class Row(Struct, array_like=True, gc=False):
    def trim(self) -> datetime:
        """Drop what detectors have seen enough of, and say from when the rest is whole."""
        return BEGINNING


class NegotiatorRow(Row, tag="negotiator"):
    cycles: list[datetime] = []
    cycle: Evidence | None = None
    finished: bool = False
    interval: timedelta | None = None
    pauses: list[Pause] = []
    host_logged: list[datetime] = []
    exits: list[Evidence] = []
    ad_expiries: list[Evidence] = []
    cycle_before: Evidence | None = None
    attempt: Evidence | None = None
    """The start of a cycle that follows an aborted one. It counts only once it has ended."""
    aborted: list[AbortedCycles] = []
    waited: list[datetime] = []
    retimed: datetime = BEGINNING
    """When its interval last changed."""

    def configure(self, interval: timedelta, time: datetime) -> None:
        if interval != self.interval:
            self.interval, self.retimed = interval, time

    def start_cycle(self, event: e.CycleStartedEvent) -> None:
        self.finished = False
        if self._is_aborting() and event.time - self.aborted[-1].last.time < NEW_WAIT_AFTER:
            self.attempt = event.quote()
        else:
            self._count_cycle(event.quote())

    def finish_cycle(self) -> None:
        if self.attempt:
            self._count_cycle(self.attempt)
        self.finished = True

    def abort_cycle(self, line: Evidence) -> None:
        if self._is_aborting():
            known = self.aborted[-1]
            self.aborted[-1] = replace(known, last=line, total=known.total + 1)
        else:
            self.aborted.append(AbortedCycles(line, line, 1))
            if self.cycle and self.cycle_before and not self.finished:
                self.pauses = [pause for pause in self.pauses if pause.until != self.cycle.time]
                self.cycle, self.cycles = self.cycle_before, self.cycles[:-1]
        self.attempt, self.finished = None, True

    def _is_aborting(self) -> bool:
        return bool(self.aborted) and self.aborted[-1].until is None

    def _count_cycle(self, start: Evidence) -> None:
        if self.cycle and start.time - self.cycle.time > 2 * (usual := self.usual_gap()):
            self.pauses = [*self.pauses[-MOST_UNSEEN:], Pause(self.cycle, start.time, usual)]
        if self._is_aborting():
            self.aborted[-1] = replace(self.aborted[-1], until=start.time)
        self.cycles = [*self.cycles[-_CYCLES_KEPT // 4 :], start.time]
        self.cycle_before, self.cycle, self.attempt = self.cycle, start, None

    def add_exit(self, line: Evidence) -> None:
        insort(self.exits, line, key=in_order)
        stops = (pause.cycle.time for pause in self.pauses)
        histories.thin(self.exits, _EXITS_KEPT, stops, lambda x: x.time)

    def add_wait(self, time: datetime) -> None:
        insort(self.waited, time)
        ends = (pause.until for pause in self.pauses if pause.until)
        histories.thin(self.waited, _FAILED_CALLS_KEPT, ends, lambda at: at)

    def note_host_logged(self, time: datetime) -> None:
        self.host_logged.append(time)
        if len(self.host_logged) > 2 * _PULSES_KEPT:
            old, kept = self.host_logged[:-_PULSES_KEPT], set[datetime]()
            # The last few of each pause are what shows that the host was up during it.
            for pause in self.pauses:
                kept.update([t for t in old if pause.cycle.time < t <= (pause.until or t)][-3:])
            self.host_logged[:-_PULSES_KEPT] = sorted(kept)

    def trim(self) -> datetime:
        since = BEGINNING
        while len(self.aborted) > _EXITS_KEPT:
            since = self.aborted.pop(0).last.time
        while len(self.pauses) > _WAITS_KEPT + 1:
            # Slow cycles are routine, and must not push a stall out. Only age does.
            old = self.cycles[-1] - (self.pauses[0].until or BEGINNING) > 2 * EPISODE_GAP
            dropped = self.pauses[0] if old else min(self.pauses[:-1], key=_length)
            self.pauses.remove(dropped)
            since = max(since, dropped.until or since)
        return since

    def usual_gap(self) -> timedelta:
        """A submit starts a cycle early, so the usual gap is never under NEGOTIATOR_INTERVAL."""
        # The old rhythm stands until a new interval has shown its own: cycles may just be slow.
        fresh = [time for time in self.cycles if time >= self.retimed]
        cycles = fresh if len(fresh) > _FEWEST_GAPS else self.cycles
        gaps = sorted(later - earlier for earlier, later in pairwise(cycles))
        if len(gaps) < _FEWEST_GAPS:
            # Too few to tell a pause from the rhythm. Up to 7.0 the default was five minutes.
            return max([self.interval or 5 * _DEFAULT_INTERVAL, *gaps[:1]])
        typical = gaps[len(gaps) * 3 // 4 - 1]
        return max(typical, self.interval or _DEFAULT_INTERVAL)


def _length(pause: Pause) -> timedelta:
    return (pause.until or pause.cycle.time) - pause.cycle.time


class CollectorRow(Row, tag="collector"):
    misses: list[CollectorMiss] = []
    addresses: list[str] = []
    at_work: list[Period] = []
    hearing: list[Period] = []
    starts: list[datetime] = []
    exits: list[Evidence] = []
    whole_since: datetime = BEGINNING
    """Before this it is no longer known when the collector was at work."""

    def add_miss(self, miss: CollectorMiss, address: str) -> None:
        insort(self.misses, miss, key=lambda known: in_order(known.line))
        del self.misses[: -4 * MOST_UNSEEN]
        if address and address not in self.addresses:
            self.addresses = [*self.addresses[1 - _ADDRESSES_KEPT :], address]

    def add_start(self, time: datetime) -> None:
        insort(self.starts, time)
        histories.thin(self.starts, _EXITS_KEPT, (s.first for s in self.at_work), lambda at: at)

    def add_exit(self, line: Evidence) -> None:
        insort(self.exits, line, key=in_order)
        histories.thin(self.exits, _EXITS_KEPT, (s.last for s in self.at_work), lambda x: x.time)

    def trim(self) -> datetime:
        for spans in self.at_work, self.hearing:
            if len(spans) > _SPANS_KEPT:
                del spans[:-_SPANS_KEPT]
                self.whole_since = max(self.whole_since, spans[0].first)
        if len(self.misses) <= _MISSES_KEPT:
            return self.whole_since
        del self.misses[:-_MISSES_KEPT]
        return max(self.whole_since, self.misses[0].time)


def extend(spans: list[Period], time: datetime) -> None:
    at = bisect_left(spans, time - _SAME_SPAN, key=lambda span: span.last)
    near = [span for span in spans[at : at + 2] if span.first - _SAME_SPAN <= time]
    times = [time, *(edge for span in near for edge in (span.first, span.last))]
    spans[at : at + len(near)] = [Period(min(times), max(times))]


class UseRow(Row, tag="use"):
    use: MachineUse

    def trim(self) -> datetime:
        return max(self._trim_absences(), self._trim_spells())

    def _trim_absences(self) -> datetime:
        if not (dropped := self.use.absences[:-_ABSENCES_KEPT]):
            return BEGINNING
        self.use = replace(self.use, absences=self.use.absences[-_ABSENCES_KEPT:])
        return dropped[-1].until or dropped[-1].line.time

    def _trim_spells(self) -> datetime:
        """A job's rejections may arrive late, and only long spells can have lain beside them."""
        closed = [(spell, spell.until) for spell in self.use.spells if spell.until]
        if len(closed) <= _LATEST_SPELLS_KEPT + _LONGEST_SPELLS_KEPT:
            return BEGINNING
        recent = closed[-1][1] - EPISODE_GAP
        older = closed[:-_LATEST_SPELLS_KEPT]
        older.sort(key=lambda item: (item[1] >= recent, item[1] - item[0].since))
        dropped = dict(older[:-_LONGEST_SPELLS_KEPT])
        self.use = replace(self.use, spells=tuple(s for s in self.use.spells if s not in dropped))
        # A busy machine drops short spells all the time. Counting them would leave no finding open
        # to disproof, and a slot that no job will take stays idle for longer.
        long = [until for spell, until in dropped.items() if until - spell.since >= _LONG_SPELL]
        return max(long, default=BEGINNING)


class WaitingRow(Row, tag="waiting"):
    job: WaitingJob

    def trim(self) -> datetime:
        waits = self.job.waits
        dropped = [wait.last.time for wait in waits[: -_WAITS_KEPT - 1]]
        dropped += [wait.cycles[-_CYCLES_KEPT] for wait in waits if len(wait.cycles) > _CYCLES_KEPT]
        if dropped:
            kept = [replace(w, cycles=w.cycles[-_CYCLES_KEPT:]) for w in waits[-_WAITS_KEPT - 1 :]]
            self.job = replace(self.job, waits=tuple(kept))
        return max(dropped, default=BEGINNING)


class StretchRow(Row, tag="stretches"):
    stretches: list[Stretch]

    def trim(self) -> datetime:
        dropped = [s.times[-_CYCLES_KEPT] for s in self.stretches if len(s.times) > _CYCLES_KEPT]
        kept = [replace(s, times=s.times[-_CYCLES_KEPT:]) for s in self.stretches]
        while len(kept) > 2 * _WAITS_KEPT:
            # Short ones are routine, and must not push a long one out. Only age does.
            old = kept[-1].last.time - kept[0].last.time > 2 * EPISODE_GAP
            gone = kept[0] if old else min(kept[:-1], key=lambda s: (s.waited, s.total))
            kept.remove(gone)
            dropped.append(gone.last.time)
        self.stretches = kept
        return max(dropped, default=BEGINNING)


class TroubleRow(Row, tag="trouble"):
    job: TroubledJob


class ClusterRow(Row, tag="cluster"):
    cluster: Cluster = Cluster(0, ())
    highest: tuple[int, datetime] | None = None
    """The highest job number that is known to have run, and a time by which it had."""
    since: datetime | None = None
    """When its number was given to a new cluster."""
    suspects: dict[str, list[datetime]] = {}
    """When its jobs last failed at once, by machine. Only a success there clears the machine."""

    def suspect(self, machine: str, time: datetime) -> None:
        suspects = self.suspects
        suspects[machine] = sorted({*suspects.get(machine, ()), time})[-_FAILURES_KEPT:]
        if len(suspects) > _SUSPECTS_KEPT:
            others = (name for name in suspects if name != machine)
            del suspects[
                min(others, key=lambda name: (len(suspects[name]), suspects[name][-1], name))
            ]

    def admit(self, job: str, submitted: datetime | None, ran: datetime) -> bool:
        """Whether the job begins a new cluster of this number.

        A cluster's jobs are submitted in order, so none comes after a higher one has run.
        """
        proc, highest = int(job.partition(".")[2]), self.highest
        is_new = bool(highest and submitted and proc <= highest[0] and submitted > highest[1])
        if is_new:
            self.cluster, self.since = Cluster(0, ()), submitted
        if is_new or highest is None or (proc > highest[0] and ran >= (self.since or ran)):
            self.highest = proc, ran
        return is_new


class PollRow(Row, tag="polls"):
    polls: list[Poll] = []
    machines: dict[str, int] = {}

    def add(self, event: e.SlotsPolledEvent) -> None:
        previous = self.polls[-1].time if self.polls else None
        if previous and event.time <= previous:
            return
        if previous and event.time - previous > timedelta(minutes=30):
            previous = None
        still = sum(min(count, self.machines.get(name, 0)) for name, count in event.idle.items())
        poll = Poll(event.time, sum(event.idle.values()), still, previous)
        self.polls, self.machines = [*self.polls[-4 * _CYCLES_KEPT :], poll], event.idle

    def trim(self) -> datetime:
        return self.polls[0].time if len(self.polls) > 4 * _CYCLES_KEPT else BEGINNING


class GeneralRow(Row, tag="general"):
    run_time: dict[datetime, RunTime] = {}
    notes: Notes = {}

    def add_run_time(self, added: RunTime) -> None:
        if known := self.run_time.get(added.hour):
            examples = [example for example in (known.example, added.example) if example]
            example = min(examples, key=lambda line: (line.time, line.text), default=None)
            added = RunTime(added.hour, known.spent + added.spent, known.lost + added.lost, example)
        self.run_time[added.hour] = added

    def trim(self) -> datetime:
        since = BEGINNING
        for hour in sorted(self.run_time)[:-48]:
            del self.run_time[hour]
            since = hour + timedelta(hours=1)
        for known in self.notes.values():
            histories.trim(known)
        return since


class SumsRow(Row, tag="sums"):
    sums: Sums


class LostRow(Row, tag="lost"):
    """The run time that one owner lost on one day, by the names of the counters of that."""

    owner: str
    group: str
    day: date
    seconds: dict[str, float] = {}

    def total(self) -> float:
        return sum(n for name, n in self.seconds.items() if name.startswith("lost_seconds|"))


class ConfigurationRow(Row, tag="configuration"):
    read: datetime
    knobs: dict[str, str]


class DetectorRow(Row, tag="verdict"):
    detector_states: dict[str, DetectorState]
    """That of one detector, by its name."""


class EvictionRow(Row, tag="evictions"):
    """Evictions at whose time no slot is yet known to have been idle, by their second."""

    seconds: dict[int, int] = {}


PoolRow = (
    NegotiatorRow
    | UseRow
    | WaitingRow
    | TroubleRow
    | ClusterRow
    | PollRow
    | GeneralRow
    | DetectorRow
    | SumsRow
    | LostRow
    | StretchRow
    | CollectorRow
    | ConfigurationRow
    | EvictionRow
)
