"""Which partitions get a checkpoint at each of a worker's beats, which are a second apart.

A checkpoint checks and packs each subject that changed, however often it did. So a busy worker
saves CPU by making fewer, and one with time to spare spends it on fresher results.
"""

from collections import deque
from collections.abc import Iterable

from poolwatch.model.routing import POOL, StagePartition
from poolwatch.worker.shard import Shard

LONGEST_WAIT = 8
# The share of the time spent on records, and the beats between checkpoints from that share on.
_WAITS: tuple[tuple[float, int], ...] = ((0.4, LONGEST_WAIT), (0.3, 4), (0.2, 2))
# A changed subject stays unpacked, at many times its packed size, until its checkpoint.
_MOST_SURPLUS = 3000


def is_crowded(shards: Iterable[Shard]) -> bool:
    """Whether records should wait for the checkpoint that is being written, to spare memory."""
    return sum(shard.stage.store.surplus() for shard in shards) > 2 * _MOST_SURPLUS


class Cadence:
    def __init__(self, now: float) -> None:
        self.worked = 0.0
        """Seconds spent on records so far, to which the worker adds."""
        self._earlier = deque([(now, 0.0)], maxlen=2)
        self._turns, self._beats = 0.0, 1
        self._last_turn: dict[StagePartition, float] = {}

    def due(self, shards: Iterable[Shard], now: float) -> list[Shard]:
        """Call it once a beat. Partitions take turns, so that no beat has to pack them all."""
        line = sorted(shards, key=lambda shard: self._last_turn.get(shard.place, 0))
        due = [shard for shard in line if shard.place == POOL]
        line = [shard for shard in line if shard.place != POOL]
        self._beats = self._wait(now)
        self._turns += len(line) / self._beats
        surplus = sum(shard.stage.store.surplus() for shard in line)
        for shard in line:
            if self._turns < 1 and surplus <= _MOST_SURPLUS:
                break
            self._turns = max(self._turns - 1, 0)
            surplus -= shard.stage.store.surplus()
            self._last_turn[shard.place] = now
            due.append(shard)
        return due

    def is_busy(self) -> bool:
        return self._beats > 1

    def _wait(self, now: float) -> int:
        since, worked = self._earlier[0]
        self._earlier.append((now, self.worked))
        busy = self.worked - worked
        return next((beats for share, beats in _WAITS if busy > share * (now - since)), 1)
