"""Notes: lines that plugins asked for, and what detectors tell each other."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from poolwatch.model.events import Noted
from poolwatch.model.evidence import in_order
from poolwatch.model.history import History, Note, added

NOTES_KEPT = 100
Notes = dict[str, History[Note]]
"""By name. A job's are under the name, a NUL and the schedd, if they name one."""


def add_note(notes: Notes, event: Noted) -> None:
    line = event.quote()
    if event.line_offset is not None:
        line = replace(line, offset=event.line_offset)
    note = Note(line, event.fields)
    key = f"{event.name}\0{event.schedd.lower()}" if event.kind == "job" else event.name
    history = notes.get(key, History())
    if not (event.kind == "job" and event.line_offset is None and _is_copy(note, history)):
        notes[key] = added(history, note, NOTES_KEPT)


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


def job_notes_view(notes: Notes, schedd: str) -> Mapping[str, History[Note]]:
    """The notes for that schedd's job, and those that name no schedd."""
    own: Notes = {}
    for key, history in notes.items():
        name, _, named = key.partition("\0")
        if named in ("", schedd):
            own[name] = _joined(own[name], history) if name in own else history
    return _NotesView(own)


def schedds_named(notes: Notes) -> list[str]:
    return sorted({key.partition("\0")[2] for key in notes} - {""})


def _joined(one: History[Note], other: History[Note]) -> History[Note]:
    items = sorted((*one, *other), key=lambda note: in_order(note.line))
    first = min(filter(None, (one.first, other.first)))
    return History(tuple(items), one.total + other.total, first)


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
