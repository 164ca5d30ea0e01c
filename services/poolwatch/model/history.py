"""A bounded list of things that happened, with an exact total."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from poolwatch.model.evidence import Evidence

EPISODE_GAP = timedelta(hours=24)
"""After this long with nothing, an episode is over. What comes later is counted afresh."""
BEGINNING = datetime(1, 2, 1, tzinfo=UTC)
FOREVER = datetime(9000, 1, 1, tzinfo=UTC)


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
    """The latest occurrences of one episode, oldest first. It reads like a tuple.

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

    def has_burst(self, count: int, within: timedelta) -> bool:
        return burst(self.items, count, within)


class Timed(Protocol):
    @property
    def time(self) -> datetime: ...


TimedT = TypeVar("TimedT", bound=Timed)


def burst(items: Sequence[TimedT] | History[T], count: int, within: timedelta) -> bool:
    """Whether some `count` of the items fall within that much time of each other."""
    count = max(count, 1)
    if isinstance(items, History):
        return items.has_burst(count, within)
    times = sorted(item.time for item in items)
    return any(
        last - first <= within for first, last in zip(times, times[count - 1 :], strict=False)
    )


_Item = TypeVar("_Item")


def episodes(
    items: Iterable[_Item], span: Callable[[_Item], tuple[datetime, datetime]]
) -> list[list[_Item]]:
    """The items in order of time, split wherever 24 hours pass with none.

    `span` gives the times at which an item began and ended.
    """
    groups: list[list[_Item]] = []
    latest = BEGINNING
    for item in sorted(items, key=span):
        began, ended = span(item)
        if began - latest > EPISODE_GAP:
            groups.append([])
        groups[-1].append(item)
        latest = max(latest, ended)
    return groups
