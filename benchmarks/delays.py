"""How long the lines of a storm take to show in the workers' `/metrics`."""

import math
import re
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event

from benchmarks.checks import WrongFindings
from benchmarks.generator import ROUND, TICKS, Pool
from benchmarks.stream import PARTITIONS
from benchmarks.workers import Workers
from poolwatch.model.routing import partition_of

_SCRAPE_EVERY, _LOOP = 2, 3
_STARTED = re.compile(r'(?m)^poolwatch_runs_started_total\{.*partition="(\d+)".*\} (\S+)')
_LOST = re.compile(r'(?m)^poolwatch_findings_lost_seconds\{.*detector="eviction_loop".*\} (\S+)')


@dataclass(frozen=True)
class Scrape:
    ended: float
    started: dict[int, float]
    """Runs, by partition."""
    lost: float
    """The seconds that the open loops have cost."""


def scrape(crew: Workers) -> Scrape:
    text = "".join(crew.scrape())
    started = {int(number): float(runs) for number, runs in _STARTED.findall(text)}
    return Scrape(time.monotonic(), started, sum(map(float, _LOST.findall(text))))


@contextmanager
def scraping(crew: Workers) -> Iterator[list[Scrape]]:
    scrapes, done = list[Scrape](), Event()

    def go_on() -> None:
        while not done.wait(_SCRAPE_EVERY):
            scrapes.append(scrape(crew))

    with ThreadPoolExecutor(1) as beside:
        running = beside.submit(go_on)
        try:
            yield scrapes
        finally:
            done.set()
        running.result()


def of_starts(pool: Pool, ticks: range, began: float, scrapes: list[Scrape]) -> list[float]:
    """Each partition has its own series, so one that lags cannot hide behind the others."""
    starts: dict[int, list[int]] = defaultdict(list)
    for lane in pool.looping:
        partition = partition_of(str(pool.run_names(lane, 0)["job"]), PARTITIONS)
        # The job's log tells of a start in the next second.
        starts[partition] += range(pool.phase(lane), ticks.stop - TICKS, ROUND * TICKS)
    delays = []
    for partition, own in starts.items():
        shown = [seen.started.get(partition, 0) for seen in scrapes]
        delays += _delays(sorted(own), shown, ticks, began, scrapes)
    return delays


def of_evictions(pool: Pool, ticks: range, began: float, scrapes: list[Scrape]) -> list[float]:
    """All runs are equally long, so the time that findings have lost counts their evictions."""
    counted: list[int] = []
    for lane in pool.looping:
        if len(own := pool.evictions(lane, ticks.stop // TICKS)) >= _LOOP:
            counted += [max(tick, own[_LOOP - 1]) for tick in own]
    if not scrapes[-1].lost:
        raise WrongFindings("/metrics shows no time that loops have lost")
    shown = [float(round(seen.lost / scrapes[-1].lost * len(counted))) for seen in scrapes]
    return _delays(sorted(counted), shown, ticks, began, scrapes)


def percentile(delays: list[float], share: float) -> float:
    return sorted(delays)[math.ceil(share * len(delays)) - 1]


def _delays(
    written: list[int], shown: list[float], ticks: range, began: float, scrapes: list[Scrape]
) -> list[float]:
    """`written` has the tick of each line since the start, and `shown` the count in each scrape."""
    if shown[-1] < len(written):
        raise WrongFindings(f"only {shown[-1]:,.0f} of {len(written):,} lines reached /metrics")
    # A line may have waited for a whole tick before its shipper's poll.
    return [
        scrapes[bisect_left(shown, number)].ended - began - (tick - 1 - ticks.start) / TICKS
        for number, tick in enumerate(written, 1)
        if tick in ticks
    ]
