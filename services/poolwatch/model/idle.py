"""Which slots stood idle when."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property

from msgspec import Struct

from poolwatch.model.evidence import Evidence
from poolwatch.model.history import BEGINNING, FOREVER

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
    slots: tuple[str, ...] = ()
    """Which, if its other slots stayed. A further startd's are called SLOT@NAME."""

    def hides(self, slot: str) -> bool:
        return not self.slots or slot in self.slots

    def overlaps(self, start: datetime, end: datetime) -> bool:
        return self.line.time <= end and (self.until or FOREVER) >= start


_Span = tuple[datetime, datetime, tuple[Absence, ...]]
"""When a slot was surely idle, and the times that its ad was missing."""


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

    def absences(
        self, start: datetime, end: datetime, back_by: datetime = BEGINNING
    ) -> list[Absence]:
        """Machines whose slot ads were missing at some point in that time.

        Some slots may be gone for good. So a machine that kept others counts only if one that it
        lost was idle, or if they had returned by `back_by`.
        """
        return [
            gone
            for gone in self._absences
            if gone.overlaps(start, end)
            and (
                not gone.slots
                or (gone.until or FOREVER) <= back_by
                or self._hid_one(gone, start, end)
            )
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
            self._counted[key] = sum(
                bool(absences and any(gone.overlaps(start, end) for gone in absences)) == hidden
                for since, until, absences in self._spans
                if since <= start and end <= until
            )
        return self._counted[key]

    def _hid_one(self, gone: Absence, start: datetime, end: datetime) -> bool:
        spans = _sure_spans(self._machines[gone.machine], self._ahead)
        return any(since <= start and end <= until and gone in of for since, until, of in spans)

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
    def _spans(self) -> list[_Span]:
        spans = (span for use in self._machines.values() for span in _sure_spans(use, self._ahead))
        return [span for span in spans if span[0] < span[1]]

    @cached_property
    def _edges(self) -> tuple[list[datetime], list[datetime]]:
        """Sorted starts and ends of idle spans, each cut off where its slot's ad expired."""
        starts, ends = [], []
        for since, until, absences in self._spans:
            for absence in absences:
                if absence.line.time < until and (absence.until or FOREVER) > since:
                    if absence.line.time > since:
                        starts.append(since)
                        ends.append(absence.line.time)
                    since = absence.until or FOREVER
            if since < until:
                starts.append(since)
                ends.append(until)
        return sorted(starts), sorted(ends)


def _sure_spans(use: MachineUse, ahead: timedelta) -> Iterator[_Span]:
    offset = use.offset or timedelta()
    margin = MOST_SKEW if use.offset is None else timedelta()
    for spell in use.spells:
        # Before start-up nothing shows the slot busy, so doubt about the clock counts for it.
        since = spell.since - offset + (margin if spell.after_work else -margin)
        absences = use.absences and tuple(gone for gone in use.absences if gone.hides(spell.slot))
        if spell.until:
            yield since, spell.until - offset - margin - _CLAIM_DELAY, absences
        else:
            yield since, use.known_until - offset + ahead, absences
