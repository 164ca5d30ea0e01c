"""A key, such as one owner or one cache, as detectors see it and as stages pass it on."""

from collections.abc import Mapping
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from poolwatch.model.history import BEGINNING, FOREVER, History, Note

JOB_FIELDS = ("job", "cluster", "schedd", "owner", "group")
"""What poolwatch adds to the fields of a note from its job. It also adds `machine`."""
SECONDS_KEPT = 3600
"""How many seconds that had a note a key remembers, for each name and episode."""
ROW_PREFIX = "KEY/"
"""Keys lie among the machines, whose names are in lower case."""
_LONGEST_VALUE = 200


class FiledNote(Note, frozen=True):
    """A note for one key of one detector."""

    name: str
    amounts: dict[str, float] = {}


class KeyNotes(History[Note], frozen=True):
    """The latest 100 notes of one name and episode, and exact figures for all of them."""

    sums: Mapping[str, float] = {}
    """Of the notes' `amounts`."""
    seconds: tuple[tuple[int, int], ...] = ()
    """Each second since the epoch that had notes, and how many. The latest 3,600 are kept."""

    def between(self, start: datetime = BEGINNING, end: datetime = FOREVER) -> int:
        """How many notes fall from `start` to `end`, both included."""
        since, until = start.timestamp() // 1, end.timestamp()
        return sum(count for second, count in self.seconds if since <= second <= until)

    def has_burst(self, count: int, within: timedelta) -> bool:
        seconds, span = self.seconds, within.total_seconds()
        oldest = inside = 0
        for second, notes in seconds:
            inside += notes
            while inside and second - seconds[oldest][0] > span:
                inside -= seconds[oldest][1]
                oldest += 1
            if inside >= count:
                return True
        return False


class Key(Struct, frozen=True, gc=False):
    """One value of a detector's `group_by`."""

    name: str
    """The value, or several with commas between."""
    fields: Mapping[str, str]
    """The value of each name in `group_by`. A job or a cluster also has its `schedd`."""
    now: datetime
    notes: Mapping[str, KeyNotes]


def row_of(detector: str, names: tuple[str, ...], fields: Mapping[str, str]) -> str:
    """Where the note with these fields belongs. Empty while one of the names has no value."""
    key = {name: fields.get(name, "")[:_LONGEST_VALUE] for name in names}
    if not all(key.values()):
        return ""
    return f"{ROW_PREFIX}{detector}/{msgspec.json.encode(key).decode()}"


def detector_of_row(row: str) -> str:
    return row.split("/", 2)[1]


def fields_of_row(row: str) -> dict[str, str]:
    return msgspec.json.decode(row.split("/", 2)[2], type=dict[str, str])
