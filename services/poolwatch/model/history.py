"""A bounded list of things that happened, with an exact total."""

from bisect import insort
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from poolwatch.model.evidence import Evidence, in_order

EPISODE_GAP = timedelta(hours=24)
"""After this long with nothing, a history starts over and its count with it."""


class Occurrence(Struct, frozen=True, array_like=True, gc=False):
    """Something that one log line tells of."""

    line: Evidence

    @property
    def time(self) -> datetime:
        return self.line.time

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return (self.line,)


class Note(Occurrence, frozen=True):
    """A line that fitted a plugin's pattern, or a note from another detector."""

    fields: dict[str, str]


T = TypeVar("T", bound=Occurrence)


class History(Struct, Generic[T], frozen=True, array_like=True, gc=False):
    """The latest occurrences, oldest first. It reads like a tuple.

    `total` also counts those that are no longer kept, and `first` is when the first one was.
    """

    items: tuple[T, ...] = ()
    total: int = 0
    first: datetime | None = None

    def __iter__(self) -> Iterator[T]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> T:
        return self.items[index]


def added(history: History[T], item: T, limit: int) -> History[T]:
    """The history with `item` in its place by time, in whatever order items come."""
    if history.first is None or item.time - history[-1].time > EPISODE_GAP:
        return History((item,), 1, item.time)
    if history.first - item.time > EPISODE_GAP:
        return history
    items = list(history.items)
    insort(items, item, key=lambda kept: in_order(kept.line))
    return History(tuple(items[-limit:]), history.total + 1, min(history.first, item.time))


class Timed(Protocol):
    @property
    def time(self) -> datetime: ...


TimedT = TypeVar("TimedT", bound=Timed)


def burst(items: Sequence[TimedT] | History[T], count: int, within: timedelta) -> bool:
    """Whether some `count` of the items fall within that much time of each other."""
    times = sorted(item.time for item in items)
    count = max(count, 1)
    return any(
        last - first <= within for first, last in zip(times, times[count - 1 :], strict=False)
    )
