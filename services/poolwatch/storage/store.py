"""One partition's state: what is being worked on, and what the last checkpoint made safe."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, Generic, TypeVar

import msgspec
import zstandard

from poolwatch.model.events import StageName
from poolwatch.model.findings import StoredFinding
from poolwatch.model.watermarks import HostWatermark
from poolwatch.storage.checkpoint import (
    Checkpoint,
    IndexEntry,
    Ledger,
    PackedSubject,
    PastFinding,
    Published,
    SavedState,
    SourceOffset,
)
from poolwatch.storage.formats import FORMAT, upgraded

S = TypeVar("S")
V = TypeVar("V")

_PACK_FROM = 400
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_encoder = msgspec.msgpack.Encoder()
_buffer = bytearray()
_compressor = zstandard.ZstdCompressor(level=-1)
_decompressor = zstandard.ZstdDecompressor()


class TrackedDict(dict[str, V]):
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


class Store(Generic[S]):
    """Subjects are kept packed, but for the `unpacked` most recently used."""

    def __init__(
        self,
        stage: StageName,
        kind: Any,
        unpacked: int | None,
        saved: SavedState | None = None,
        other_kinds: Mapping[str, Any] | None = None,
    ) -> None:
        """`other_kinds` are the types of the subjects whose keys start so."""
        self._other_kinds = other_kinds or {}
        self._stage, self.saved = stage, saved or SavedState()
        self._decoder: msgspec.msgpack.Decoder[S] = msgspec.msgpack.Decoder(kind)
        self._most_unpacked = unpacked
        self._open: dict[str, S] = {}
        self.ledger = _copy(self.saved.ledger)
        self.entries, self.sources, self.watermarks = (
            TrackedDict[IndexEntry](),
            TrackedDict[SourceOffset](),
            TrackedDict[HostWatermark](),
        )
        self.entries.update((key, row.entry) for key, row in self.saved.rows.items())
        self.sources.update(self.saved.sources)
        self.watermarks.update(self.saved.watermarks)
        self.past = TrackedDict[PastFinding]()
        self.past.update(self.saved.past)
        self.published = TrackedDict[Published]()
        self.published.update(self.saved.published)
        if unpacked is None:
            self._open = {key: self._unpack(key) for key in self.saved.rows}

    def get(self, key: str) -> S | None:
        state = self._open.get(key)
        if state is None and key in self.entries:
            state = self._open[key] = self._unpack(key)
        return state

    def put(self, key: str, state: S, entry: IndexEntry) -> None:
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

    def mentions(self, key: str, text: bytes) -> bool:
        """Whether the saved subject holds the text anywhere. Far quicker than unpacking it."""
        return text in _plain(self.saved.rows[key].packed).lower()

    def has_changes(self) -> bool:
        changed = self.entries.changed or self.sources.changed or self.watermarks.changed
        others = self.past.changed or self.published.changed
        return bool(changed or others) or self.ledger != self.saved.ledger

    def take_changes(self, listing: Callable[[str, S], bytes] | None = None) -> Checkpoint:
        states = self._open
        rows: dict[str, PackedSubject | None] = {
            key: PackedSubject(
                entry, _pack(states[key]), FORMAT, listing(key, states[key]) if listing else None
            )
            if entry
            else None
            for key, entry in self.entries.take_changes().items()
        }
        return Checkpoint(
            _copy(self.ledger),
            rows,
            self.sources.take_changes(),
            self.watermarks.take_changes(),
            self.past.take_changes(),
            self.published.take_changes(),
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
        packed = _plain(row.packed)
        for prefix, kind in self._other_kinds.items():
            if key.startswith(prefix):
                other: S = msgspec.msgpack.decode(packed, type=kind)
                return other
        if row.format < FORMAT:
            plain = upgraded(self._stage, msgspec.msgpack.decode(packed), row.format, key)
            packed = _encoder.encode(plain)
        return self._decoder.decode(packed)


def pack_finding(finding: StoredFinding) -> bytes:
    return _pack(finding)


def unpack_finding(past: PastFinding) -> StoredFinding:
    return msgspec.msgpack.decode(_plain(past.packed), type=StoredFinding)


def _plain(packed: bytes) -> bytes:
    return _decompressor.decompress(packed) if packed.startswith(_ZSTD_MAGIC) else packed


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
        label_totals={name: dict(totals) for name, totals in ledger.label_totals.items()},
    )
