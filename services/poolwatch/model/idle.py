"""Which slots stood idle when."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property

from msgspec import Struct

from poolwatch.model.evidence import Evidence
from poolwatch.model.history import FOREVER

MOST_SKEW = timedelta(minutes=10)
"""How far apart two clocks are taken to be when nothing lines them up."""
# A matched slot stays Unclaimed until the schedd has claimed it.
_CLAIM_DELAY = timedelta(seconds=10)
# The longest time between two reports of a quiet machine.
_REPORT_GAP = timedelta(minutes=3)


class Spell(Struct, frozen=True, array_like=True, gc=False):
    """A slot was idle, by its machine's clock. `after_work` is false if it began at start-up."""

    slot: str
    since: datetime
    after_work: bool
    until: datetime | None = None


class Absence(Struct, frozen=True, array_like=True, gc=False):
    """A machine's slot ads were missing from the collector."""

    machine: str
    line: Evidence
    until: datetime | None


class MachineUse(Struct, frozen=True, array_like=True, gc=False):
    spells: tuple[Spell, ...]
    absences: tuple[Absence, ...]
    offset: timedelta | None
    """How far its clock is ahead of the central manager's, if that is known."""
    known_until: datetime
    addresses: tuple[str, ...]


class Poll(Struct, frozen=True, array_like=True, gc=False):
    time: datetime
    idle: int
    still_idle: int
    """Of those, how many were on machines that had idle slots in the poll before."""
    previous: datetime | None


class IdleSlots:
    """Lower bounds on the slots that stood idle. Times are the central manager's."""

    def __init__(
        self,
        machines: Iterable[tuple[str, MachineUse]],
        polls: Iterable[Poll],
        ahead: timedelta = timedelta(),
    ) -> None:
        self._ahead = ahead
        self._machines = dict(machines)
        self._polls = tuple(polls)
        self._counted: dict[tuple[datetime, datetime, bool], int] = {}

    def copy(self) -> "IdleSlots":
        """One that shares nothing changeable with this."""
        return IdleSlots(self._machines.items(), self._polls, self._ahead)

    def presumed(self) -> "IdleSlots":
        """One in which an idle slot stays so until its next report is due.

        That suits an account of the present, but an alarm must not rest on it.
        """
        return IdleSlots(self._machines.items(), self._polls, _REPORT_GAP)

    @property
    def known(self) -> bool:
        """Whether any log or poll tells of idle slots at all."""
        return bool(self._polls or self._spans)

    def during(self, start: datetime, end: datetime) -> int:
        """Slots that the negotiator could see and that were idle all that time."""
        return max(self._count(start, end, hidden=False), self._polled(start, end))

    def hidden_during(self, start: datetime, end: datetime) -> int:
        """Slots that were idle all that time, but whose ads had expired."""
        return self._count(start, end, hidden=True)

    def absences(self, start: datetime, end: datetime) -> list[Absence]:
        """Machines whose slot ads were missing at some point in that time."""
        return [
            absence
            for absence in self._absences
            if absence.line.time <= end and (absence.until or FOREVER) >= start
        ]

    def at(self, time: datetime, host: str) -> int:
        """Slots that were idle at `time` by the clock of `host`."""
        use = self._machines.get(host.lower())
        if use is None or use.offset is None:
            return self.during(time - MOST_SKEW, time + MOST_SKEW) or self._polled(time, time)
        return self.at_moment(time - use.offset)

    def at_moment(self, time: datetime) -> int:
        """Slots that were idle at `time`."""
        starts, ends = self._edges
        return max(bisect_right(starts, time) - bisect_left(ends, time), self._polled(time, time))

    def _count(self, start: datetime, end: datetime, hidden: bool) -> int:
        if (key := (start, end, hidden)) not in self._counted:
            gone = {absence.machine for absence in self.absences(start, end)}
            self._counted[key] = sum(
                since <= start and end <= until and (machine in gone) == hidden
                for machine, since, until in self._spans
            )
        return self._counted[key]

    def _polled(self, start: datetime, end: datetime) -> int:
        """A poll speaks for the time since the one before, and a lone one for minutes around."""
        counts = []
        for poll in self._polls:
            if poll.previous is None:
                if start - _REPORT_GAP <= poll.time <= end + _REPORT_GAP:
                    counts.append(poll.idle)
            elif poll.previous <= end and start <= poll.time + (poll.time - poll.previous):
                counts.append(poll.still_idle)
        return min(counts, default=0)

    @cached_property
    def _absences(self) -> list[Absence]:
        return [gone for _, use in sorted(self._machines.items()) for gone in use.absences]

    @cached_property
    def _spans(self) -> list[tuple[str, datetime, datetime]]:
        return [
            (machine, since, until)
            for machine, use in self._machines.items()
            for since, until in _sure_spans(use, self._ahead)
            if since < until
        ]

    @cached_property
    def _edges(self) -> tuple[list[datetime], list[datetime]]:
        """Sorted starts and ends of idle spans, each cut off where its machine's ads expired."""
        starts, ends = [], []
        for machine, since, until in self._spans:
            for absence in self._machines[machine].absences:
                if absence.line.time < until and (absence.until or FOREVER) > since:
                    if absence.line.time > since:
                        starts.append(since)
                        ends.append(absence.line.time)
                    since = absence.until or FOREVER
            if since < until:
                starts.append(since)
                ends.append(until)
        return sorted(starts), sorted(ends)


def _sure_spans(use: MachineUse, ahead: timedelta) -> Iterator[tuple[datetime, datetime]]:
    offset = use.offset or timedelta()
    margin = MOST_SKEW if use.offset is None else timedelta()
    for spell in use.spells:
        # Before start-up nothing shows the slot busy, so doubt about the clock counts for it.
        since = spell.since - offset + (margin if spell.after_work else -margin)
        if spell.until:
            yield since, spell.until - offset - margin - _CLAIM_DELAY
        else:
            yield since, use.known_until - offset + ahead
