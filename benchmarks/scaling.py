"""How the CPU of a command grows with its input.

A virtual core's speed varies by far more than the 10% that is at stake. So the small input is run
again and again beside the large one, on the same core.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from benchmarks.measure import Usage, on_one_core

TIMES = 10


def side_by_side(use: Callable[[int], Usage], least: int, small: int) -> tuple[Usage, Usage]:
    """The usage at `small` and at ten times that, each less the CPU at `least`, its start-up."""
    with on_one_core(), ThreadPoolExecutor(1) as beside:
        running, starts, smalls = beside.submit(use, TIMES * small), [], list[Usage]()
        while not (smalls and running.done()):
            starts.append(use(least))
            smalls.append(use(small))
    start = mean_of(starts).cpu_seconds
    few, many = mean_of(smalls), running.result()
    return (
        Usage(few.cpu_seconds - start, few.megabytes),
        Usage(many.cpu_seconds - start, many.megabytes),
    )


def mean_of(usages: list[Usage]) -> Usage:
    return Usage(mean(u.cpu_seconds for u in usages), mean(u.megabytes for u in usages))
