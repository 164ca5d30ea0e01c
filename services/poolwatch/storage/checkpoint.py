"""What a checkpoint holds, and the state that a series of them adds up to."""

from datetime import datetime
from itertools import islice
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from poolwatch.model.findings import FindingHeader
from poolwatch.model.history import FOREVER
from poolwatch.model.watermarks import HostWatermark
from poolwatch.storage.formats import FORMAT, upgraded

V = TypeVar("V")
_FEW_GAUGES = 1000
_PAST_EACH = 500


class IndexEntry(Struct, frozen=True, array_like=True, gc=False):
    """What must be known of a subject without unpacking it."""

    host: str
    changed: datetime
    arrived: float
    keep: float
    """Seconds to keep it after `changed` by its host's log, and after `arrived`."""
    due: tuple[tuple[str, datetime], ...] = ()
    gauges: tuple[tuple[str, float], ...] = ()
    headers: tuple[FindingHeader, ...] = ()


class PackedSubject(Struct, frozen=True, array_like=True, gc=False):
    entry: IndexEntry
    packed: bytes
    format: int = 1
    """That of `packed`. A subject is upgraded when it is unpacked, so a start waits for none."""
    listing: bytes | None = None
    """What the tables show of it, packed apart. None if that has not been made yet."""


class PastFinding(Struct, frozen=True, array_like=True, gc=False):
    """What is left of a finding whose subject has been dropped."""

    header: FindingHeader
    arrived: float
    packed: bytes


class Published(Struct, frozen=True, array_like=True, gc=False):
    """Digests of a finding's last record in the topic of findings."""

    gist: int
    value: int


class SourceOffset(Struct, frozen=True, array_like=True, gc=False):
    """How much of a file, or of another partition's facts, has been applied."""

    position: int
    arrived: float
    read: tuple[int, ...] = ()
    alias: str = ""
    """The source that the same file is under its host's other name."""
    checksum: int = 0
    host: str = ""
    """The short name of its host, if it is an execute host's file."""
    reached: int = 0
    """The time of its last line that was reported, in seconds since the epoch."""
    files: bytes = b""
    """Its fingerprint. The entry that stands for a host that has gone has those of all files."""


class Ledger(Struct, gc=False):
    """The small part of the state, which every checkpoint holds whole."""

    next_offset: int = 0
    next_sweep: float = 0
    counters: dict[str, float] = {}
    forgotten: dict[str, datetime] = {}
    """For each submit host, the latest change of a job that has been dropped."""
    pending: int = 0
    """Changes that pool detectors have yet to look at."""
    news: datetime = FOREVER
    """The earliest time that those changes are about."""
    whole_since: dict[str, datetime] = {}
    """For each kind of the pool's rows, the time from which nothing has been dropped. In the slot
    stage, `slot_ads` has the time from which all that a collector holds is known."""
    has_forgotten: bool = False
    """Whether a finding was ever dropped for age."""
    label_totals: dict[str, dict[str, float]] = {}
    """For each counter with open labels, the totals of the series that compete for a name."""
    past_since: datetime | None = None
    """The time of the latest past finding that has been dropped in its turn."""
    published_to: int = 0
    """`published` accounts for the records before this offset in the topic of findings."""


class Checkpoint(Struct, gc=False, forbid_unknown_fields=True):
    """Changes since the checkpoint before, or a part of the whole state. None deletes."""

    ledger: Ledger
    rows: dict[str, PackedSubject | None] = {}
    sources: dict[str, SourceOffset | None] = {}
    watermarks: dict[str, HostWatermark | None] = field(default_factory=dict, name="progress")
    past: dict[str, PastFinding | None] = {}
    published: dict[str, Published | None] = {}


def decode_checkpoint(data: bytes | msgspec.Raw, version: int) -> Checkpoint:
    if version < FORMAT:
        data = msgspec.msgpack.encode(upgraded("checkpoint", msgspec.msgpack.decode(data), version))
    return msgspec.msgpack.decode(data, type=Checkpoint)


class SavedState:
    """The state as of the last checkpoint. Only this is exported, so no counter ever falls."""

    def __init__(self) -> None:
        self.ledger = Ledger()
        self.rows: dict[str, PackedSubject] = {}
        self.sources: dict[str, SourceOffset] = {}
        self.watermarks: dict[str, HostWatermark] = {}
        self.past: dict[str, PastFinding] = {}
        self.published: dict[str, Published] = {}
        self.gauges: dict[str, float] = {}
        self._most_gauges = _FEW_GAUGES
        self.headers: dict[str, FindingHeader] = {}
        self.key_of_finding: dict[str, str] = {}
        self._later_ids: dict[str, tuple[str, ...]] = {}

    def episodes(self, key: str) -> list[FindingHeader]:
        """All findings of one detector and subject."""
        ids = (key, *self._later_ids.get(key, ()))
        return [self.headers[name] for name in ids if name in self.headers]

    def apply(self, checkpoint: Checkpoint) -> None:
        self.ledger = checkpoint.ledger
        for key, row in checkpoint.rows.items():
            if old := self.rows.pop(key, None):
                self._tally(old.entry, -1)
                for header in old.entry.headers:
                    del self.headers[header.id], self.key_of_finding[header.id]
                    self._later_ids.pop(header.first_id, None)
            if row:
                self.rows[key] = row
                self._tally(row.entry, 1)
                for header in row.entry.headers:
                    self.headers[header.id], self.key_of_finding[header.id] = header, key
                    if first := header.first_id:
                        self._later_ids[first] = (*self._later_ids.get(first, ()), header.id)
        _update(self.sources, checkpoint.sources)
        _update(self.watermarks, checkpoint.watermarks)
        _update(self.past, checkpoint.past)
        _update(self.published, checkpoint.published)

    def parts(self, rows_each: int, bytes_each: int) -> list[Checkpoint]:
        """The whole state, in pieces that can be applied in any order."""
        parts = [Checkpoint(self.ledger, watermarks=dict(self.watermarks))]
        size = 0
        for key, row in self.rows.items():
            if len(parts[-1].rows) >= rows_each or size >= bytes_each:
                parts.append(Checkpoint(self.ledger))
                size = 0
            parts[-1].rows[key] = row
            size += len(row.packed)
        sources = iter(self.sources.items())
        parts[0].sources.update(islice(sources, rows_each))
        while some := dict[str, SourceOffset | None](islice(sources, 10 * rows_each)):
            parts.append(Checkpoint(self.ledger, sources=some))
        past = iter(self.past.items())
        while findings := dict[str, PastFinding | None](islice(past, _PAST_EACH)):
            parts.append(Checkpoint(self.ledger, past=findings))
        parts.append(Checkpoint(self.ledger, published=dict(self.published)))
        return parts

    def _tally(self, entry: IndexEntry, sign: int) -> None:
        for name, value in entry.gauges:
            self.gauges[name] = self.gauges.get(name, 0) + sign * value
        # A plugin's labels may have any values, so series come and go.
        if len(self.gauges) > self._most_gauges:
            self.gauges = {name: value for name, value in self.gauges.items() if round(value, 9)}
            self._most_gauges = max(2 * len(self.gauges), _FEW_GAUGES)


def _update(table: dict[str, V], changes: dict[str, V | None]) -> None:
    for key, value in changes.items():
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
