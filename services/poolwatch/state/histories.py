"""Occurrences of one kind, as a history for each of their latest episodes."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any, TypeVar

from poolwatch.model.evidence import in_order
from poolwatch.model.history import BEGINNING, History, T, episodes

U = TypeVar("U")

_EPISODES_KEPT = 4
INSTANT = timedelta(microseconds=1)


def add(histories: list[History[T]], item: T, limit: int) -> None:
    """Put `item` in its place by time, in whatever order items come."""
    histories[:] = joined([*histories, History((item,), 1, item.time)], limit)


def joined(histories: Iterable[History[T]], limit: int | None = None) -> list[History[T]]:
    """One history for each episode, oldest first."""
    return [_as_one(group, limit) for group in episodes(histories, span)]


def trim(histories: list[History[T]]) -> None:
    """Call it after detectors have looked, so that they see every episode."""
    del histories[:-_EPISODES_KEPT]


def thin(
    items: list[U], limit: int, troubles: Iterable[datetime], time: Callable[[U], datetime]
) -> None:
    """Keep the latest of `items`, and of the older ones those on either side of a trouble.

    Old troubles are judged again with each new one, and a dropped restart would read as none.
    """
    if (old := len(items) - limit) > 0:
        after = {bisect_right(items, trouble, key=time) for trouble in troubles}
        items[:old] = [items[n] for n in range(old) if n in after or n + 1 in after]


def before(histories: list[History[T]], end: datetime) -> History[T]:
    """The last episode that began before `end`."""
    return next((h for h in reversed(histories) if span(h)[0] < end), History())


def span(history: History[Any]) -> tuple[datetime, datetime]:
    return history.first or history[0].time, history[-1].time


def restarts(histories: list[History[T]]) -> list[datetime]:
    """The times at which a new episode took the place of another."""
    return [span(history)[0] for history in histories[1:]]


def whole_since(histories: list[History[T]]) -> datetime:
    """The time from which no occurrence has been dropped."""
    for history in reversed(histories):
        if history.total > len(history):
            return history[0].time + INSTANT
    return span(histories[0])[0] if len(histories) >= _EPISODES_KEPT else BEGINNING


def _as_one(group: list[History[T]], limit: int | None) -> History[T]:
    if len(group) == 1:
        return group[0]
    items = sorted([item for h in group for item in h.items], key=lambda x: in_order(x.line))
    kept = items[-limit:] if limit else items
    return History(tuple(kept), sum(history.total for history in group), span(group[0])[0])
