"""One partition's state: what is being worked on, and what the last checkpoint made safe."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any, Generic, TypeVar

import msgspec
import zstandard
from msgspec import Struct

from poolwatch.formats import FORMAT, upgraded
from poolwatch.model.findings import Brief
from poolwatch.model.history import FOREVER
from poolwatch.model.routing import StageName
from poolwatch.state.subject import Progress

S = TypeVar("S")
V = TypeVar("V")

_PACK_FROM = 400
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_encoder = msgspec.msgpack.Encoder()
_buffer = bytearray()
_compressor = zstandard.ZstdCompressor(level=-1)
_decompressor = zstandard.ZstdDecompressor()


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """What must be known of a subject without unpacking it."""

    host: str
    changed: datetime
    arrived: float
    keep: float
    """Seconds to keep it after `changed` by its host's log, and after `arrived`."""
    due: tuple[tuple[str, datetime], ...] = ()
    gauges: tuple[tuple[str, float], ...] = ()
    briefs: tuple[Brief, ...] = ()


class Row(Struct, frozen=True, array_like=True, gc=False):
    entry: Entry
    packed: bytes
    format: int = 1
    """That of `packed`. A subject is upgraded when it is unpacked, so a start waits for none."""


class Source(Struct, frozen=True, array_like=True, gc=False):
    """How much of a file, or of another partition's facts, has been applied."""

    position: int
    arrived: float
    read: tuple[int, ...] = ()
    alias: str = ""
    """The source that the same file is under its host's other name."""
    checksum: int = 0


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
    """For each kind of the pool's rows, the time from which nothing has been dropped."""
    has_forgotten: bool = False
    """Whether a finding was ever dropped for age."""


class Checkpoint(Struct, gc=False, forbid_unknown_fields=True):
    """Changes since the checkpoint before, or a part of the whole state. None deletes."""

    ledger: Ledger
    rows: dict[str, Row | None] = {}
    sources: dict[str, Source | None] = {}
    progress: dict[str, Progress | None] = {}


def decode_checkpoint(data: bytes | msgspec.Raw, version: int) -> Checkpoint:
    if version < FORMAT:
        data = _encoder.encode(upgraded("checkpoint", msgspec.msgpack.decode(data), version))
    return msgspec.msgpack.decode(data, type=Checkpoint)


class Table(dict[str, V]):
    """A dict that remembers which keys were put or dropped."""

    def __init__(self) -> None:
        super().__init__()
        self.changed: dict[str, bool] = {}
        """And whether each is new. One that comes and goes between checkpoints leaves no trace."""

    def put(self, key: str, value: V) -> None:
        if key not in self.changed:
            self.changed[key] = key not in self
        self[key] = value

    def drop(self, key: str) -> None:
        del self[key]
        if self.changed.setdefault(key, False):
            del self.changed[key]

    def take_changes(self) -> dict[str, V | None]:
        changed, self.changed = self.changed, {}
        return {key: self.get(key) for key in changed}


class Saved:
    """The state as of the last checkpoint. Only this is exported, so no counter ever falls."""

    def __init__(self) -> None:
        self.ledger = Ledger()
        self.rows: dict[str, Row] = {}
        self.sources: dict[str, Source] = {}
        self.progress: dict[str, Progress] = {}
        self.gauges: dict[str, float] = {}
        self.briefs: dict[str, Brief] = {}
        self.key_of_finding: dict[str, str] = {}
        self._later_ids: dict[str, tuple[str, ...]] = {}

    def episodes(self, key: str) -> list[Brief]:
        """All findings of one detector and subject."""
        ids = (key, *self._later_ids.get(key, ()))
        return [self.briefs[name] for name in ids if name in self.briefs]

    def apply(self, checkpoint: Checkpoint) -> None:
        self.ledger = checkpoint.ledger
        for key, row in checkpoint.rows.items():
            if old := self.rows.pop(key, None):
                self._tally(old.entry, -1)
                for brief in old.entry.briefs:
                    del self.briefs[brief.id], self.key_of_finding[brief.id]
                    self._later_ids.pop(brief.first_id, None)
            if row:
                self.rows[key] = row
                self._tally(row.entry, 1)
                for brief in row.entry.briefs:
                    self.briefs[brief.id], self.key_of_finding[brief.id] = brief, key
                    if first := brief.first_id:
                        self._later_ids[first] = (*self._later_ids.get(first, ()), brief.id)
        _update(self.sources, checkpoint.sources)
        _update(self.progress, checkpoint.progress)

    def parts(self, rows_each: int, bytes_each: int) -> list[Checkpoint]:
        """The whole state, in pieces that can be applied in any order."""
        parts = [Checkpoint(self.ledger, progress=dict(self.progress))]
        size = 0
        for key, row in self.rows.items():
            if len(parts[-1].rows) >= rows_each or size >= bytes_each:
                parts.append(Checkpoint(self.ledger))
                size = 0
            parts[-1].rows[key] = row
            size += len(row.packed)
        sources = iter(self.sources.items())
        parts[0].sources.update(islice(sources, rows_each))
        while some := dict[str, Source | None](islice(sources, 10 * rows_each)):
            parts.append(Checkpoint(self.ledger, sources=some))
        return parts

    def _tally(self, entry: Entry, sign: int) -> None:
        for name, value in entry.gauges:
            self.gauges[name] = self.gauges.get(name, 0) + sign * value


class Store(Generic[S]):
    """Subjects are kept packed, but for the `unpacked` most recently used."""

    def __init__(
        self, stage: StageName, kind: Any, unpacked: int | None, saved: Saved | None = None
    ) -> None:
        self._stage, self.saved = stage, saved or Saved()
        self._decoder: msgspec.msgpack.Decoder[S] = msgspec.msgpack.Decoder(kind)
        self._most_unpacked = unpacked
        self._open: dict[str, S] = {}
        self.ledger = _copy(self.saved.ledger)
        self.entries, self.sources, self.progress = (
            Table[Entry](),
            Table[Source](),
            Table[Progress](),
        )
        self.entries.update((key, row.entry) for key, row in self.saved.rows.items())
        self.sources.update(self.saved.sources)
        self.progress.update(self.saved.progress)
        if unpacked is None:
            self._open = {key: self._unpack(key) for key in self.saved.rows}

    def get(self, key: str) -> S | None:
        state = self._open.get(key)
        if state is None and key in self.entries:
            state = self._open[key] = self._unpack(key)
        return state

    def put(self, key: str, state: S, entry: Entry) -> None:
        self._open.pop(key, None)
        self._open[key] = state
        self.entries.put(key, entry)

    def drop(self, key: str) -> None:
        self._open.pop(key, None)
        self.entries.drop(key)

    def count(self, counter: str, amount: float = 1) -> None:
        counters = self.ledger.counters
        counters[counter] = counters.get(counter, 0) + amount

    def unpacked(self) -> Iterator[tuple[str, S]]:
        return iter(self._open.items())

    def saved_state(self, key: str) -> S | None:
        return self._unpack(key) if key in self.saved.rows else None

    def has_changes(self) -> bool:
        changed = self.entries.changed or self.sources.changed or self.progress.changed
        return bool(changed) or self.ledger != self.saved.ledger

    def take_changes(self) -> Checkpoint:
        rows: dict[str, Row | None] = {
            key: Row(entry, _pack(self._open[key]), FORMAT) if entry else None
            for key, entry in self.entries.take_changes().items()
        }
        return Checkpoint(
            _copy(self.ledger), rows, self.sources.take_changes(), self.progress.take_changes()
        )

    def commit(self, checkpoint: Checkpoint) -> None:
        self.saved.apply(checkpoint)
        for key in list(islice(self._open, self.surplus())):
            if key not in self.entries.changed:
                del self._open[key]

    def surplus(self) -> int:
        """How many subjects are unpacked only because they wait for a checkpoint."""
        most = self._most_unpacked
        return 0 if most is None else max(len(self._open) - most, 0)

    def _unpack(self, key: str) -> S:
        row = self.saved.rows[key]
        packed = row.packed
        packed = _decompressor.decompress(packed) if packed.startswith(_ZSTD_MAGIC) else packed
        if row.format < FORMAT:
            plain = upgraded(self._stage, msgspec.msgpack.decode(packed), row.format, key)
            packed = _encoder.encode(plain)
        return self._decoder.decode(packed)


def _pack(state: object) -> bytes:
    _encoder.encode_into(state, _buffer)
    if len(_buffer) <= _PACK_FROM:
        return bytes(_buffer)
    # The compressor leaves its result in a buffer as large as its input, so it is copied.
    return bytes(memoryview(_compressor.compress(_buffer)))


def _copy(ledger: Ledger) -> Ledger:
    return msgspec.structs.replace(
        ledger,
        counters=dict(ledger.counters),
        forgotten=dict(ledger.forgotten),
        whole_since=dict(ledger.whole_since),
    )


def _update(table: dict[str, V], changes: dict[str, V | None]) -> None:
    for key, value in changes.items():
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
