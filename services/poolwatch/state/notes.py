"""Notes: lines that plugins asked for, and what detectors tell each other."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from msgspec.structs import replace

from poolwatch.model.events import NotedEvent
from poolwatch.model.history import FOREVER, History, Note
from poolwatch.state import histories

NOTES_KEPT = 100
Notes = dict[str, list[History[Note]]]
"""By name. A job's are under the name, a NUL and the schedd, if they name one."""


def add_note(notes: Notes, event: NotedEvent) -> None:
    line = event.quote()
    if event.line_offset is not None:
        line = replace(line, offset=event.line_offset)
    note = Note(line, event.fields)
    key = f"{event.name}\0{event.schedd.lower()}" if event.kind == "job" else event.name
    known = notes.setdefault(key, [])
    if not (event.kind == "job" and event.line_offset is None and _is_copy(note, known)):
        histories.add(known, note, NOTES_KEPT)


def _is_copy(note: Note, known: list[History[Note]]) -> bool:
    """A job's own log and the EventLog hold the same events."""
    second = note.time.replace(microsecond=0)
    return any(
        other.line.file != note.line.file
        and other.time.replace(microsecond=0) == second
        and (other.line.host, other.fields) == (note.line.host, note.fields)
        for history in known
        for other in history
    )


def notes_view(notes: Notes, end: datetime = FOREVER) -> Mapping[str, History[Note]]:
    """Of each name, the last episode that began before `end`."""
    shown = {name: histories.before(known, end) for name, known in notes.items()}
    return _NotesView({name: history for name, history in shown.items() if history})


def notes_of_job(notes: Notes, schedd: str, since: datetime, until: datetime) -> Notes:
    """The notes for that schedd, or for none, from the time in which the job had its number."""
    own: Notes = {}
    for key, known in notes.items():
        name, _, named = key.partition("\0")
        if named in ("", schedd):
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


class _NotesView(Mapping[str, History[Note]]):
    """Gives copies, so that no detector can change state, and nothing for a name never seen."""

    __slots__ = ("_notes",)

    def __init__(self, notes: dict[str, History[Note]]) -> None:
        self._notes = notes

    def __getitem__(self, name: str) -> History[Note]:
        history = self._notes.get(name, History())
        return replace(history, items=tuple(Note(n.line, dict(n.fields)) for n in history))

    def __contains__(self, name: object) -> bool:
        return name in self._notes

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._notes))

    def __len__(self) -> int:
        return len(self._notes)
