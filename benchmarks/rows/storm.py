"""The largest pool with every job looping, and a worker's recovery of that state."""

import time
from collections import Counter
from dataclasses import dataclass
from itertools import count

from benchmarks import delays
from benchmarks.bench import Bench
from benchmarks.feed import waves
from benchmarks.generator import TICKS, Pool, seconds_for
from benchmarks.measure import Figure, at_most
from benchmarks.stream import Shippers, spans
from benchmarks.workers import Workers, workers
from poolwatch.settings.schema import Settings

_WORKERS = 2
_FEW = 2500
"""Jobs, of more owners than get series of their own."""
_USUAL_SCRAPE = 15
"""Seconds. The CPU of more frequent scrapes is not counted."""


@dataclass(frozen=True)
class _Load:
    cpu: float
    events: float
    records: float
    """Each of these in a second of log."""
    megabytes: float
    starts: list[float]
    evictions: list[float]
    """For each of these, the seconds from its line to `/metrics`."""


def measure(bench: Bench) -> list[Figure]:
    jobs, seconds = bench.size(200_000, _FEW), seconds_for(bench.evictions)
    pool, settings = _storm(jobs, seconds), bench.new_pool()
    load = _weather(pool, settings, seconds, bench.size(60, 20))
    with workers(settings) as heir:
        recovery = heir.cpu_seconds()
        scrape, series = max(_scrape_seconds(heir) for _ in range(5)), heir.series()
        heir.check(pool, seconds)
    few = _series_of_small_pool(bench, seconds)
    what = f"Storm of {pool.slots:,} jobs on {pool.machines:,} machines, {seconds // 60} minutes in"
    flow = f"{load.events:,.0f} events in {load.records:,.0f} records a second"
    return [
        at_most(f"{what}: CPU per second of log", load.cpu, 2, " CPU-s", flow),
        at_most(f"Storm: memory of {_WORKERS} workers", load.megabytes, 2000, " MB"),
        _latency(load),
        at_most("Storm: a scrape of one worker that holds it all", scrape, 1, " s"),
        _compared(series, few),
        at_most("Storm: one worker's start and recovery of it all", recovery, 30, " CPU-s"),
    ]


def _latency(load: _Load) -> Figure:
    starts, evictions = (delays.percentile(each, 0.99) for each in (load.starts, load.evictions))
    detail = f"{starts:.1f} s for a start, {evictions:.1f} s for an eviction in a finding"
    what = "Storm: from a line to `/metrics`, 99th percentile"
    return at_most(what, max(starts, evictions), 15, " s", detail)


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
    history, live = ticks[: -paced * TICKS], ticks[-paced * TICKS :]
    with workers(settings, _WORKERS) as crew:
        _send_backlog(crew, shippers, history)
        before = shippers.events
        polls = [waves(shippers.poll(tick)) for tick in live]
        used, began, crew.peak_megabytes = crew.cpu_seconds(), time.monotonic(), 0
        with delays.scraping(crew) as scrapes:
            for number, poll in enumerate(polls):
                for part, wave in enumerate(poll):
                    # Shippers do not poll in step, so a tick's records are spread over it.
                    due = began + (number + part / len(poll)) / TICKS
                    time.sleep(max(due - time.monotonic(), 0))
                    crew.feed.send([wave])
                crew.watch()
            crew.feed.drain()
        drained, megabytes = crew.cpu_seconds(), crew.peak_megabytes
        extra = max(len(scrapes) - paced / _USUAL_SCRAPE, 0)
        scrapes += (last := [delays.scrape(crew) for _ in range(5)])
        used = drained - used - extra * (crew.cpu_seconds() - drained) / len(last)
        crew.check_no_faults()
    return _Load(
        cpu=used / paced,
        events=(shippers.events - before) / paced,
        records=sum(len(wave) for poll in polls for wave in poll) / paced,
        megabytes=megabytes,
        starts=delays.of_starts(pool, live, began, scrapes),
        evictions=delays.of_evictions(pool, live, began, scrapes),
    )


def _send_backlog(crew: Workers, shippers: Shippers, ticks: range) -> None:
    for span in spans(ticks):
        crew.feed.send_backlog(shippers.backlog(span))


def _scrape_seconds(worker: Workers) -> float:
    began = time.monotonic()
    worker.scrape()
    return time.monotonic() - began


def _compared(series: Counter[str], few: Counter[str]) -> Figure:
    more = ", ".join(f"{extra} more of `{name}`" for name, extra in (series - few).items())
    measured = f"{series.total():,}" + (f" ({more})" if more else "")
    target = f"{few.total():,}, as with {_FEW:,} jobs"
    return Figure("Storm: series", measured, target, series.total() <= few.total())


def _series_of_small_pool(bench: Bench, seconds: int) -> Counter[str]:
    pool = _storm(_FEW, seconds)
    with workers(bench.new_pool()) as worker:
        _send_backlog(worker, Shippers(pool), range(seconds * TICKS))
        worker.check(pool, seconds)
        return worker.series()
