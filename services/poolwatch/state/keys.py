"""The notes of one key. A note can be taken back, so totals do not depend on their order."""

from bisect import insort
from collections.abc import Iterator, Mapping
from datetime import datetime
from heapq import nsmallest

from msgspec import Struct

from poolwatch.model.evidence import in_order
from poolwatch.model.history import BEGINNING, EPISODE_GAP, Note
from poolwatch.model.keys import SECONDS_KEPT, FiledNote, KeyNotes
from poolwatch.state.detector_state import DetectorState
from poolwatch.state.histories import INSTANT
from poolwatch.state.notes import NOTES_KEPT

_EPISODES_KEPT = 4
_MOST_SUMS = 32


class _Episode(Struct, array_like=True, gc=False):
    first: datetime
    notes: list[Note]
    """Never empty."""
    total: int
    sums: dict[str, float]
    seconds: dict[int, int]
    counted_from: int = 0
    """The seconds before this one have been dropped."""

    @property
    def last(self) -> datetime:
        return self.notes[-1].time

    def include(self, other: "_Episode") -> None:
        self.first, self.total = min(self.first, other.first), self.total + other.total
        self.counted_from = max(self.counted_from, other.counted_from)
        for note in other.notes:
            insort(self.notes, note, key=lambda known: in_order(known.line))
        del self.notes[:-NOTES_KEPT]
        for name, amount in other.sums.items():
            if name in self.sums or len(self.sums) < _MOST_SUMS:
                self.sums[name] = self.sums.get(name, 0) + amount
        for second, count in other.seconds.items():
            self.seconds[second] = self.seconds.get(second, 0) + count

    def remove(self, note: FiledNote) -> None:
        second = int(note.time.timestamp())
        if second not in self.seconds and second >= self.counted_from:
            return  # It came before the key was last dropped.
        self.total -= 1
        for name in note.amounts.keys() & self.sums.keys():
            self.sums[name] -= note.amounts[name]
        if (left := self.seconds.pop(second, 1) - 1) > 0:
            self.seconds[second] = left
        plain = Note(note.line, note.fields)
        # The last one stays as a sample of those that are counted but no longer kept.
        if len(self.notes) > 1 and plain in self.notes:
            self.notes.remove(plain)
        if self.total <= len(self.notes):
            self.first = self.notes[0].time
        elif note.time == self.first and not self.counted_from:
            self.first = datetime.fromtimestamp(min(self.seconds), self.first.tzinfo)

    def trim(self) -> None:
        if (surplus := len(self.seconds) - SECONDS_KEPT) > 0:
            for second in nsmallest(surplus, self.seconds):
                del self.seconds[second]
                self.counted_from = max(self.counted_from, second + 1)

    def view(self) -> KeyNotes:
        notes = tuple(Note(note.line, dict(note.fields)) for note in self.notes)
        seconds = tuple(sorted(self.seconds.items()))
        return KeyNotes(notes, self.total, self.first, _Sums(self.sums), seconds)


class KeyState(Struct, array_like=True, gc=False):
    notes: dict[str, list[_Episode]] = {}
    """By name, oldest first."""
    detector_states: dict[str, DetectorState] = {}

    def add(self, note: FiledNote) -> None:
        time, known = note.time, self.notes.setdefault(note.name, [])
        second = int(time.timestamp())
        new = _Episode(time, [Note(note.line, note.fields)], 1, dict(note.amounts), {second: 1})
        near = [old for old in known if old.first - EPISODE_GAP <= time <= old.last + EPISODE_GAP]
        if not near:
            insort(known, new, key=lambda episode: episode.first)
            return
        for later in near[1:]:
            known.remove(later)
            near[0].include(later)
        near[0].include(new)

    def take_back(self, note: FiledNote) -> None:
        known = self.notes.get(note.name, [])
        for episode in known:
            if episode.first.replace(microsecond=0) <= note.time <= episode.last:
                episode.remove(note)
        known[:] = [episode for episode in known if episode.total]
        if not known:
            self.notes.pop(note.name, None)

    def trim(self) -> None:
        """Call it after the detector has looked."""
        for known in self.notes.values():
            del known[:-_EPISODES_KEPT]
            for episode in known:
                episode.trim()

    def latest(self) -> Note | None:
        lasts = (known[-1].notes[-1] for known in self.notes.values())
        return max(lasts, key=lambda note: in_order(note.line), default=None)

    def total(self) -> int:
        return sum(episode.total for known in self.notes.values() for episode in known)

    def restarts(self) -> list[datetime]:
        """The times at which a new episode took the place of another."""
        return [episode.first for known in self.notes.values() for episode in known[1:]]

    def whole_since(self) -> datetime:
        """The time from which no note has been dropped."""
        times = [BEGINNING]
        for known in self.notes.values():
            times += [e.notes[0].time + INSTANT for e in known if e.total > len(e.notes)]
            times += [known[0].first] * (len(known) >= _EPISODES_KEPT)
        return max(times)

    def view(self, end: datetime) -> Mapping[str, KeyNotes]:
        """Of each name, the last episode that began before `end`."""
        begun = {name: [e for e in known if e.first < end] for name, known in self.notes.items()}
        return _NotesView({name: known[-1].view() for name, known in begun.items() if known})


class _Sums(dict[str, float]):
    def __missing__(self, name: str) -> float:
        return 0


class _NotesView(dict[str, KeyNotes]):
    """It has no notes for a name never seen."""

    def __missing__(self, name: str) -> KeyNotes:
        return KeyNotes(sums=_Sums())

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.keys()))
