"""Numbers and times in words."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta


def plural(count: int, noun: str) -> str:
    """`1 job`, `1,098 jobs`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def times(count: int) -> str:
    """`once`, `twice`, `3 times`."""
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def duration(span: timedelta) -> str:
    """`40 seconds`, `3 minutes`, `5 hours`, `2 days`."""
    seconds = max(span.total_seconds(), 0)
    for unit, size in ("day", 86400), ("hour", 3600), ("minute", 60):
        if seconds >= 2 * size or (seconds and seconds % size == 0):
            return plural(round(seconds / size), unit)
    return plural(round(seconds), "second")


def when(time: datetime) -> str:
    """`2026-12-25 11:32:20 UTC`."""
    return f"{time.astimezone(UTC).isoformat(' ', 'seconds')[:19]} UTC"


def listed(names: Iterable[str], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 4 more`. Repeats and empty names are left out."""
    shown = [name for name in dict.fromkeys(names) if name]
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
