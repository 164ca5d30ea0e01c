"""Notes: lines that plugins asked for, and what detectors tell each other."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from poolwatch.model.events import Noted
from poolwatch.model.history import History, Note, added

NOTES_KEPT = 100
Notes = dict[str, History[Note]]


def add_note(notes: Notes, event: Noted) -> None:
    line = event.quote()
    if event.line_offset is not None:
        line = replace(line, offset=event.line_offset)
    note = Note(line, event.fields)
    history = notes.get(event.name, History())
    if not (event.kind == "job" and event.line_offset is None and _is_copy(note, history)):
        notes[event.name] = added(history, note, NOTES_KEPT)


def _is_copy(note: Note, history: History[Note]) -> bool:
    """A job's own log and the EventLog hold the same events."""
    second = note.time.replace(microsecond=0)
    return any(
        known.line.file != note.line.file
        and known.time.replace(microsecond=0) == second
        and (known.line.host, known.fields) == (note.line.host, note.fields)
        for known in history
    )


def notes_view(notes: Notes) -> Mapping[str, History[Note]]:
    return _NotesView(notes)


class _NotesView(Mapping[str, History[Note]]):
    """Gives copies, so that no detector can change state, and nothing for a name never seen."""

    __slots__ = ("_notes",)

    def __init__(self, notes: Notes) -> None:
        self._notes = dict(notes)

    def __getitem__(self, name: str) -> History[Note]:
        history = self._notes.get(name, History())
        return replace(history, items=tuple(Note(n.line, dict(n.fields)) for n in history))

    def __contains__(self, name: object) -> bool:
        return name in self._notes

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._notes))

    def __len__(self) -> int:
        return len(self._notes)
