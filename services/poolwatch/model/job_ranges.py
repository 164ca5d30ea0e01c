"""Many jobs in little space: each range is a cluster, and its first and last job number."""

from collections.abc import Iterable

JobRange = tuple[int, int, int]
_MOST_RANGES = 500


def ranges_of(jobs: Iterable[str]) -> tuple[JobRange, ...]:
    """If there are too many, each of the first clusters gets one, which may take in other jobs."""
    numbers = sorted({number for job in jobs if (number := _numbers(job)) and len(number) == 2})
    for gap in 1, 10**18:
        ranges: list[JobRange] = []
        for cluster, proc in numbers:
            if ranges and ranges[-1][0] == cluster and proc - ranges[-1][2] <= gap:
                ranges[-1] = cluster, ranges[-1][1], proc
            else:
                ranges.append((cluster, proc, proc))
        if len(ranges) <= _MOST_RANGES:
            break
    return tuple(ranges[:_MOST_RANGES])


def includes(ranges: Iterable[JobRange], typed: str) -> bool:
    """`typed` is a job, or a cluster with or without its dot. A schedd is ignored."""
    asked = _numbers(typed.partition("@")[0].removesuffix("."))
    return any(
        asked[:1] == (cluster,) and all(first <= proc <= last for proc in asked[1:])
        for cluster, first, last in ranges
    )


def _numbers(job: str) -> tuple[int, ...]:
    parts = job.split(".")
    is_job = len(parts) <= 2 and all(part.isdecimal() and len(part) < 18 for part in parts)
    return tuple(map(int, parts)) if is_job else ()
