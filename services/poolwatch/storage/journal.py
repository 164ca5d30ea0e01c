"""A partition's checkpoints as changelog rows.

Each checkpoint is a link that names the one before it, back to a snapshot. A link counts only
when all its rows are there. Rows are keyed by their writer, so a worker that was replaced can add
links of its own but cannot spoil another's; and as stages are deterministic, any whole chain is a
true state. Recovery takes the one that is furthest on.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from poolwatch.model.errors import START_ANEW, NewerFormat, UserError
from poolwatch.storage.checkpoint import Checkpoint, SavedState, decode_checkpoint
from poolwatch.storage.formats import FORMAT

ROWS_EACH, BYTES_EACH = 1000, 1 << 19
LARGEST_PIECE = 900_000
"""A part that is larger takes several rows, as a broker by default refuses a megabyte."""
# Recovery reads the snapshot and the journal, so the journal may grow to a few times its size.
_JOURNAL_TO_SNAPSHOT = 3
_SMALLEST_JOURNAL = 4 << 20
_MOST_JOURNAL_ROWS = 500

LinkId = tuple[str, int]
"""Its writer, and its number in the chain."""


class _Format(Struct, array_like=True):
    format: int


class ChangelogRow(_Format, array_like=True):
    link: LinkId
    parent: LinkId | None
    part: int
    parts: int
    next_offset: int
    partitions: int
    checkpoint: Raw
    """If the part has several pieces, this holds the bytes of one."""
    piece: int = 0
    pieces: int = 1


class BrokenChangelog(Exception):
    """Not a UserError, as a second reading may find what this one missed."""


@dataclass(frozen=True)
class Link:
    rows: Iterator[tuple[bytes, bytes]]
    """Keys and values. Each is encoded when it is asked for, as a snapshot may be large."""
    is_snapshot: bool


class Journal:
    def __init__(self, partition: int, partitions: int, values: Iterable[bytes]) -> None:
        """`values` are all the rows of the partition's changelog."""
        self._partition, self._partitions = partition, partitions
        self._writer = secrets.token_hex(6)
        self._head: LinkId | None = None
        self._snapshot_bytes = self._journal_bytes = self._journal_rows = 0
        self.recovered = SavedState()
        for link in _best_chain(values):
            if link[0].partitions != partitions:
                raise UserError(
                    f"the topics had {link[0].partitions} partitions and now have {partitions}; "
                    f"topics cannot be resized, so {START_ANEW}"
                )
            for row in link:
                self.recovered.apply(decode_checkpoint(row.checkpoint, row.format))
                self._measure(row)
            self._head = link[0].link

    def change(self, checkpoint: Checkpoint) -> Link:
        return self._link(_split(checkpoint), self._head)

    def wants_snapshot(self) -> bool:
        allowed = max(_JOURNAL_TO_SNAPSHOT * self._snapshot_bytes, _SMALLEST_JOURNAL)
        return (
            self._journal_bytes > allowed
            or self._journal_rows > _MOST_JOURNAL_ROWS + self._snapshot_bytes // 20_000
        )

    def snapshot(self, saved: SavedState) -> Link:
        self._snapshot_bytes = self._journal_bytes = self._journal_rows = 0
        return self._link(saved.parts(ROWS_EACH, BYTES_EACH), None)

    def _link(self, parts: list[Checkpoint], parent: LinkId | None) -> Link:
        link = self._head = self._writer, self._head[1] + 1 if self._head else 0

        def rows() -> Iterator[tuple[bytes, bytes]]:
            for number, part in enumerate(parts):
                content = Raw(msgspec.msgpack.encode(part))
                row = ChangelogRow(
                    FORMAT, link, parent, number, len(parts), part.ledger.next_offset,
                    self._partitions, content,
                )  # fmt: skip
                self._measure(row)
                for piece in _pieces(row):
                    key = f"{self._partition}/{link[0]}/{link[1]}/{number}/{piece.piece}"
                    yield key.encode(), msgspec.msgpack.encode(piece)

        return Link(rows(), parent is None)

    def _measure(self, row: ChangelogRow) -> None:
        if row.parent is None:
            self._snapshot_bytes += len(row.checkpoint)
        else:
            self._journal_bytes += len(row.checkpoint)
            self._journal_rows += 1


def partition_of_row(key: bytes) -> int:
    return int(key.partition(b"/")[0])


def _split(checkpoint: Checkpoint) -> list[Checkpoint]:
    parts = [replace(checkpoint, rows={})]
    size = 0
    for key, row in checkpoint.rows.items():
        if size >= BYTES_EACH:
            parts.append(Checkpoint(checkpoint.ledger))
            size = 0
        parts[-1].rows[key] = row
        size += len(row.packed) if row else len(key)
    return parts


def _pieces(row: ChangelogRow) -> Iterator[ChangelogRow]:
    starts = range(0, len(row.checkpoint), LARGEST_PIECE)
    if len(starts) == 1:
        yield row
        return
    for number, start in enumerate(starts):
        piece = msgspec.msgpack.encode(memoryview(row.checkpoint)[start : start + LARGEST_PIECE])
        yield replace(row, checkpoint=Raw(piece), piece=number, pieces=len(starts))


def _whole_parts(values: Iterable[bytes]) -> Iterator[ChangelogRow]:
    begun: dict[tuple[LinkId, int], dict[int, bytes]] = defaultdict(dict)
    for value in values:
        if (version := msgspec.msgpack.decode(value, type=_Format).format) > FORMAT:
            raise NewerFormat("the changelog", version)
        row = msgspec.msgpack.decode(value, type=ChangelogRow)
        if row.pieces == 1:
            yield row
            continue
        pieces = begun[row.link, row.part]
        pieces[row.piece] = msgspec.msgpack.decode(row.checkpoint, type=bytes)
        if len(pieces) == row.pieces:
            del begun[row.link, row.part]
            yield replace(row, checkpoint=Raw(b"".join(pieces[n] for n in range(row.pieces))))


def _best_chain(values: Iterable[bytes]) -> list[list[ChangelogRow]]:
    found: dict[LinkId, dict[int, ChangelogRow]] = defaultdict(dict)
    for row in _whole_parts(values):
        found[row.link][row.part] = row
    whole: dict[LinkId, list[ChangelogRow]] = {}
    for link in sorted(found, key=lambda link: link[1]):
        rows = list(found[link].values())
        if len(rows) == rows[0].parts and (rows[0].parent is None or rows[0].parent in whole):
            whole[link] = rows
    if not whole:
        if any(number for _, number in found):
            raise BrokenChangelog(
                f"a changelog topic has lost the snapshot under its checkpoints; {START_ANEW}"
            )
        return []
    head: LinkId | None = max(whole, key=lambda link: (whole[link][0].next_offset, link[::-1]))
    chain = []
    while head:
        chain.append(whole[head])
        head = whole[head][0].parent
    return chain[::-1]
