"""One partition while this worker owns it."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import msgspec

from poolwatch.engine.context import Context
from poolwatch.engine.stage import Stage
from poolwatch.model import wire
from poolwatch.model.events import Event
from poolwatch.model.routing import StagePartition, own_and_stray, route
from poolwatch.model.wire import BadLine
from poolwatch.storage.checkpoint import Checkpoint
from poolwatch.storage.journal import Journal
from poolwatch.worker.unpublished import Unpublished

log = logging.getLogger(__name__)

# Faust can drop records around a rebalance. Offsets that are still missing after this many
# fresh reads are really gone.
_READS_TO_BELIEVE_A_GAP = 3
_MOST_SINGLE_LETTERS = 20


@dataclass(frozen=True)
class DeadLetter:
    place: StagePartition
    offset: int
    bad: BadLine


@dataclass
class Outbox:
    """What must reach the brokers before the next checkpoint may."""

    facts: list[Event] = field(default_factory=list)
    dead_letters: list[DeadLetter] = field(default_factory=list)


@dataclass
class _Gap:
    end: int
    reads: int
    """How many reads in a row have begun at `end`."""
    last_seen: int


class Shard:
    def __init__(
        self,
        place: StagePartition,
        context: Context,
        rows: Iterable[bytes],
        partitions: int,
        refused_formats: Collection[int] = (),
    ) -> None:
        self.place = place
        self.journal = Journal(place[1], partitions, rows)
        self.stage = Stage(place, context, self.journal.recovered)
        self.unpublished = Unpublished(self.stage.store)
        self.must_seek = True
        self.last_stored = 0.0
        """When the broker stored the record that was applied last."""
        self.awaits_upgrade = False
        """Whether it has stopped before a record that only a later release can read."""
        self._partitions, self._refused_formats = partitions, refused_formats
        self._gap: _Gap | None = None

    @property
    def next_offset(self) -> int:
        return self.stage.store.ledger.next_offset

    def take(self, offset: int, stored: float, record: bytes, outbox: Outbox) -> None:
        """Apply the record if it is the next one."""
        skipped = offset - self.next_offset
        if self.awaits_upgrade or (skipped and not self._follows_a_gap(offset)):
            return
        events, bad = wire.decode(record)
        if bad and self._stops_at(offset, bad):
            return
        if skipped:
            self.stage.store.count("records_lost", skipped)
        events, strays = own_and_stray(events, self.place, self._partitions)
        if strays:
            bad += map(self._misplaced, strays)
        outbox.facts += self.stage.apply(events, offset, stored)
        for event in self.stage.refused:
            bad.append(BadLine(msgspec.json.encode(event), "invalid", "it could not be applied"))
        if bad:
            for reason, lines in Counter(line.reason for line in bad).items():
                self.stage.store.count(f"dead_letters|{reason}", lines)
            outbox.dead_letters += [DeadLetter(self.place, offset, line) for line in _bundled(bad)]
        self.last_stored, self._gap = stored, None

    def commit(self, checkpoint: Checkpoint) -> None:
        """Call it once the changelog has the checkpoint."""
        self.unpublished.note(checkpoint)
        self.stage.store.commit(checkpoint)

    def _follows_a_gap(self, offset: int) -> bool:
        gap = self._gap
        if offset < self.next_offset:
            return False
        if gap and offset > gap.last_seen:  # The same read goes on.
            gap.last_seen = offset
            return False
        reads = gap.reads + 1 if gap and offset == gap.end else 1
        self._gap = _Gap(offset, reads, offset)
        if reads < _READS_TO_BELIEVE_A_GAP:
            self.must_seek = True
            return False
        return True

    def _stops_at(self, offset: int, bad: list[BadLine]) -> bool:
        """No line may be applied after a newer one, which would then pass for a duplicate."""
        newer = {line.newer_format for line in bad} - {0, *self._refused_formats}
        if newer:
            self.awaits_upgrade = True
            log.error(
                "partition %s/%d waits at offset %d: the record has format %d, from a newer "
                "poolwatch; upgrade this worker. If no release has that format, add it to "
                "kafka.refused_formats",
                *self.place,
                offset,
                max(newer),
            )
        return self.awaits_upgrade

    def _misplaced(self, event: Event) -> BadLine:
        stage, number = next(iter(route([event], self._partitions)))
        why = f"this event belongs in partition {number} of the topic of {stage}"
        return BadLine(msgspec.json.encode(event), "invalid", why)


def _bundled(bad: list[BadLine]) -> list[BadLine]:
    """A letter for each line of a record full of rubbish would hold up the partition."""
    rest: dict[str, list[bytes]] = defaultdict(list)
    for line in bad[_MOST_SINGLE_LETTERS:]:
        rest[line.reason].append(line.line)
    return bad[:_MOST_SINGLE_LETTERS] + [
        BadLine(b"\n".join(lines), reason, f"{len(lines)} more lines of the record")
        for reason, lines in rest.items()
    ]
