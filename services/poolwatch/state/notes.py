"""Notes: lines that plugins asked for, and what detectors tell each other."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model.events import NotedEvent
from poolwatch.model.history import FOREVER, History, Note
from poolwatch.model.ids import is_address
from poolwatch.model.keys import FiledNote
from poolwatch.model.rotation import family_of
from poolwatch.state import histories

NOTES_KEPT = 100
Notes = dict[str, list[History[Note]]]
"""By name. A job's are under the name, a NUL and the schedd, if they name one."""


class Filing(Struct, frozen=True, array_like=True, gc=False):
    """A job's note for a key detector, and the key that has it. With no `row`, none has yet."""

    detector: str
    row: str
    note: FiledNote

    @property
    def is_final(self) -> bool:
        return bool(self.row and self.note.fields.get("owner"))


def add_note(notes: Notes, event: NotedEvent) -> None:
    line = event.quote()
    if event.line_offset is not None:
        line = replace(line, offset=event.line_offset)
    note = Note(line, event.fields)
    if event.kind == "job" and event.line_offset is None:
        add_to_job(notes, event.name, event.schedd.lower(), note)
    else:
        key = f"{event.name}\0{event.schedd.lower()}" if event.kind == "job" else event.name
        histories.add(notes.setdefault(key, []), note, NOTES_KEPT)


def add_to_job(notes: Notes, name: str, schedd: str, note: Note) -> bool:
    """False if another of the job's logs has told of it already."""
    known = notes.setdefault(f"{name}\0{schedd}", [])
    if _is_copy(note, known):
        return False
    histories.add(known, note, NOTES_KEPT)
    return True


def is_same_host(one: str, other: str) -> bool:
    """A starter gives its schedd's full name, where the shipper may have the short one."""
    if one == other or is_address(one) or is_address(other):
        return one == other
    return one.partition(".")[0] == other or other.partition(".")[0] == one


def _is_copy(note: Note, known: list[History[Note]]) -> bool:
    """A job's own log and the EventLog hold the same events."""
    for history in known:
        first, oldest = histories.span(history)[0], history[0]
        # What it would be a copy of is no longer kept.
        if first <= note.time < oldest.time and note.line.host == oldest.line.host:
            return all(family_of(n.line.file) != family_of(note.line.file) for n in history)
    second = note.time.replace(microsecond=0)
    return any(
        other.line.file != note.line.file
        and other.time.replace(microsecond=0) == second
        and (other.line.host, other.fields) == (note.line.host, note.fields)
        for history in known
        for other in history
    )


def notes_view(
    notes: Notes, end: datetime = FOREVER, on_missed: Callable[[str, int], None] | None = None
) -> Mapping[str, History[Note]]:
    """Of each name, the last episode that began before `end`.

    `on_missed` gets the name and total of notes that are counted one by one, if some were dropped.
    """
    shown = {name: histories.before(known, end) for name, known in notes.items()}
    return _NotesView({name: history for name, history in shown.items() if history}, on_missed)


def notes_of_job(notes: Notes, schedd: str, since: datetime, until: datetime) -> Notes:
    """The notes for that schedd, or for none, from the time in which the job had its number."""
    own: Notes = {}
    for key, known in notes.items():
        name, _, named = key.partition("\0")
        if not named or is_same_host(named, schedd):
            parts = filter(None, (_between(history, since, until) for history in known))
            own[name] = histories.joined([*own.get(name, ()), *parts])
    return own


def schedds_named(notes: Notes) -> list[str]:
    return sorted({key.partition("\0")[2] for key in notes} - {""})


def _between(history: History[Note], since: datetime, until: datetime) -> History[Note]:
    items = tuple(note for note in history if since <= note.time < until)
    if not items:
        return History()
    if histories.span(history)[0] >= since:
        return History(items, history.total - len(history) + len(items), history.first)
    return History(items, len(items), items[0].time)


class _Incomplete(History[Note], frozen=True):
    """Some of its notes were dropped. It tells of each use that would need them."""

    missed: Callable[[], None] = lambda: None

    def __iter__(self) -> Iterator[Note]:
        self.missed()
        return iter(self.items)

    def __len__(self) -> int:
        self.missed()
        return len(self.items)

    def __bool__(self) -> bool:
        return True

    def has_burst(self, count: int, within: timedelta) -> bool:
        if count > len(self.items):
            self.missed()
        return super().has_burst(count, within)


class _NotesView(Mapping[str, History[Note]]):
    """Gives copies, so that no detector can change state, and nothing for a name never seen."""

    __slots__ = ("_notes", "_on_missed")

    def __init__(
        self, notes: dict[str, History[Note]], on_missed: Callable[[str, int], None] | None
    ) -> None:
        self._notes, self._on_missed = notes, on_missed

    def __getitem__(self, name: str) -> History[Note]:
        history = self._notes.get(name, History())
        items = tuple(Note(note.line, dict(note.fields)) for note in history)
        if self._on_missed and history.total > len(items):
            missed = partial(self._on_missed, name, history.total)
            return _Incomplete(items, history.total, history.first, missed)
        return replace(history, items=items)

    def __contains__(self, name: object) -> bool:
        return name in self._notes

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._notes))

    def __len__(self) -> int:
        return len(self._notes)
