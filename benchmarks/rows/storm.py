"""The largest pool with every job looping, and a worker's recovery of that state."""

import time
from collections import Counter
from dataclasses import dataclass
from itertools import count

from benchmarks.bench import Bench
from benchmarks.feed import waves
from benchmarks.generator import TICKS, Pool, seconds_for
from benchmarks.measure import Figure, at_most
from benchmarks.stream import Shippers
from benchmarks.workers import Workers, workers
from poolwatch.settings.schema import Settings

_WORKERS = 2


@dataclass(frozen=True)
class _Load:
    cpu: float
    events: float
    records: float
    """Each of these in a second of log."""
    megabytes: float


def measure(bench: Bench) -> list[Figure]:
    jobs, seconds = bench.size(200_000, 1000), seconds_for(bench.evictions)
    pool, settings = _storm(jobs, seconds), bench.new_pool()
    load = _weather(pool, settings, seconds, bench.size(60, 20))
    with workers(settings) as heir:
        recovery = heir.cpu_seconds()
        scrape, series = max(_scrape_seconds(heir) for _ in range(5)), heir.series()
        heir.check(pool, seconds)
    few = _series_of_small_pool(bench, seconds)
    what = f"Storm of {pool.slots:,} jobs on {pool.machines:,} machines"
    flow = f"{load.events:,.0f} events in {load.records:,.0f} records a second"
    return [
        at_most(f"{what}: CPU per second of log", load.cpu, 2, " CPU-s", flow),
        at_most(f"Storm: memory of {_WORKERS} workers", load.megabytes, 2000, " MB"),
        at_most("Storm: a scrape of one worker that holds it all", scrape, 1, " s"),
        _compared(series, few),
        at_most("Storm: one worker's start and recovery of it all", recovery, 30, " CPU-s"),
    ]


def _storm(jobs: int, seconds: int) -> Pool:
    """One that ends in the middle of an eviction, as a large one always does.

    A state that a slot is in has a series, so pools of any size must end in the same states.
    """
    pools = (Pool(jobs, jobs, seed, start=int(time.time()) - seconds) for seed in count(1))
    return next(
        pool
        for pool in pools
        if any(pool.evictions(lane, seconds)[-1] // TICKS == seconds - 1 for lane in pool.looping)
    )


def _weather(pool: Pool, settings: Settings, seconds: int, paced: int) -> _Load:
    """Build the state quickly, then send the last `paced` seconds as they would really come."""
    shippers, ticks = Shippers(pool), range(seconds * TICKS)
    with workers(settings, _WORKERS) as crew:
        crew.feed.send_backlog(shippers.backlog(ticks[: -paced * TICKS]))
        before = shippers.events
        polls = [waves(shippers.poll(tick)) for tick in ticks[-paced * TICKS :]]
        used, began, crew.peak_megabytes = crew.cpu_seconds(), time.monotonic(), 0
        for number, poll in enumerate(polls):
            for part, wave in enumerate(poll):
                # Shippers do not poll in step, so a tick's records are spread over it.
                due = began + (number + part / len(poll)) / TICKS
                time.sleep(max(due - time.monotonic(), 0))
                crew.feed.send([wave])
            crew.watch()
        crew.feed.drain()
        used, megabytes = crew.cpu_seconds() - used, crew.peak_megabytes
        crew.check_no_faults()
    records = sum(len(wave) for poll in polls for wave in poll)
    return _Load(used / paced, (shippers.events - before) / paced, records / paced, megabytes)


def _scrape_seconds(worker: Workers) -> float:
    began = time.monotonic()
    worker.scrape()
    return time.monotonic() - began


def _compared(series: Counter[str], few: Counter[str]) -> Figure:
    more = ", ".join(f"{extra} more of `{name}`" for name, extra in (series - few).items())
    measured = f"{series.total():,}" + (f" ({more})" if more else "")
    target = f"{few.total():,}, as with 1,000 jobs"
    return Figure("Storm: series", measured, target, series.total() <= few.total())


def _series_of_small_pool(bench: Bench, seconds: int) -> Counter[str]:
    pool = _storm(1000, seconds)
    with workers(bench.new_pool()) as worker:
        worker.feed.send_backlog(Shippers(pool).backlog(range(seconds * TICKS)))
        worker.check(pool, seconds)
        return worker.series()
