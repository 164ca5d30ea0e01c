"""When a machine showed signs of life, in little space."""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache

from msgspec import Struct

_STEP = 10
_KEPT = 200
_MOST_SPARED = 100


@lru_cache(maxsize=1024)
def second_of(time: datetime) -> int:
    """Machines stay unpacked with hundreds of these each, so they share the objects."""
    return int(time.timestamp())


class Activity(Struct, array_like=True, gc=False):
    """One time, in seconds since the epoch, for each ten seconds in which there was a sign."""

    times: list[int] = []
    whole_since: int = 0
    """Before this, only the times around drop-outs are kept."""
    latest: datetime | None = None

    def add(self, time: datetime) -> None:
        self.latest = time
        second, times = second_of(time), self.times
        if not times or second // _STEP > times[-1] // _STEP:
            times.append(second)
            return
        at = bisect_left(times, second - second % _STEP)
        if at < len(times) and times[at] // _STEP == second // _STEP:
            times[at] = min(times[at], second)
        else:
            times.insert(at, second)

    def within(self, start: datetime, end: datetime) -> bool:
        at = bisect_left(self.times, start.timestamp())
        return at < len(self.times) and self.times[at] <= end.timestamp()

    def is_whole(self, start: datetime) -> bool:
        return start.timestamp() >= self.whole_since

    def too_long(self) -> bool:
        return len(self.times) > _KEPT + 2 * _MOST_SPARED

    def trim(self, spare: Iterable[datetime], around: timedelta) -> None:
        centres, reach = [time.timestamp() for time in spare], around.total_seconds()
        old, recent = self.times[:-_KEPT], self.times[-_KEPT:]
        spared = [time for time in old if any(abs(time - centre) <= reach for centre in centres)]
        self.times = spared[:: len(spared) // _MOST_SPARED + 1] + recent
        self.whole_since = recent[0]
