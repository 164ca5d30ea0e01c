"""Which partitions get a checkpoint at each of a worker's beats, which are a second apart.

A checkpoint packs each subject that changed, however often it did. So a busy worker saves CPU by
making fewer, and one with time to spare spends it on fresher results.
"""

from collections import deque
from collections.abc import Iterable

from poolwatch.model.routing import POOL
from poolwatch.worker.shard import Shard

LONGEST_WAIT = 8
# The share of the time spent on records, and the beats between checkpoints from that share on.
# Each is a multiple of the next, so that a change of pace makes no partition miss its turn.
_WAITS = ((0.4, LONGEST_WAIT), (0.3, 4), (0.2, 2))
# A changed subject stays unpacked, at many times its packed size, until its checkpoint.
_MOST_CHANGED = 1500


class Cadence:
    def __init__(self, now: float) -> None:
        self.worked = 0.0
        """Seconds spent on records so far, to which the worker adds."""
        self._beats = 0
        self._earlier = deque([(now, 0.0)], maxlen=2)

    def due(self, shards: Iterable[Shard], now: float) -> list[Shard]:
        """Call it once a beat. Partitions take turns, so that no beat has to pack them all."""
        since, worked = self._earlier[0]
        self._earlier.append((now, self.worked))
        self._beats += 1
        busy = self.worked - worked
        wait = next((beats for share, beats in _WAITS if busy > share * (now - since)), 1)
        return [
            shard
            for turn, shard in enumerate(shards, self._beats)
            if turn % wait == 0
            or shard.place == POOL
            or len(shard.stage.store.entries.changed) > _MOST_CHANGED
        ]
