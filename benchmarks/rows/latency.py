"""From the line that completes a loop to its finding in `/metrics`."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.delays import percentile
from benchmarks.feed import waves
from benchmarks.generator import ROUND, TICKS, Pool, Timetable, seconds_for, write_logs
from benchmarks.measure import Figure, at_most
from benchmarks.stream import Shippers
from benchmarks.workers import Workers, workers
from scripts.devtools import Process

_SCRAPE_EVERY = 0.2
_GIVE_UP_AFTER = 120
_LOOPS = 'detector="eviction_loop"'


def measure(bench: Bench) -> list[Figure]:
    jobs, quiet = bench.size(5000, 1000), seconds_for(3) - ROUND - 5
    seconds = quiet + 5 + bench.size(40, 15)
    pool, folder = Pool(jobs, looping=jobs, start=int(time.time()) - quiet), bench.folder()
    submit_hosts, others = Timetable.whole(pool, ["submit"]), Shippers(pool, submit_hosts=False)
    history, ticks = range(quiet * TICKS), range(quiet * TICKS, seconds * TICKS)
    write_logs(submit_hosts, history, folder)
    settings = bench.new_pool()
    flags = "--brokers", settings.brokers, "--pool", settings.pool, "--state-dir", bench.folder()
    with (
        workers(settings) as worker,
        Process.poolwatch("ship", folder, "--timezone=UTC", *flags) as shipper,
        ThreadPoolExecutor(1) as threads,
    ):
        for records in others.backlog(history):
            worker.feed.send(waves(records))
        lines = _lines_in(folder) + others.lines
        shipper.wait_until(lambda: worker.total("lines_read_total") >= lines, "it caught up", 600)
        worker.feed.catch_up()
        thirds = sorted(t for lane in pool.looping for t in pool.evictions(lane, seconds)[2:3])
        watching = threads.submit(_watch, worker, len(thirds), seconds - quiet + _GIVE_UP_AFTER)
        began, written = time.monotonic(), {}
        for number, tick in enumerate(ticks):
            time.sleep(max(began + number / TICKS - time.monotonic(), 0))
            written[tick] = time.monotonic()
            write_logs(submit_hosts, range(tick, tick + 1), folder)
            worker.feed.send(waves(others.poll(tick)))
        delays = sorted(at - written[t] for at, t in zip(watching.result(), thirds, strict=True))
        shipper.stop()
        worker.feed.drain()
        worker.check(pool, seconds)
    detail = f"median {delays[len(delays) // 2]:.1f} s, {len(delays):,} findings"
    what = "From a line to `/metrics`, 99th percentile"
    return [at_most(what, percentile(delays, 0.99), 5, " s", detail)]


def _lines_in(folder: Path) -> int:
    return sum(path.read_bytes().count(b"\n") for path in folder.glob("*/*"))


def _watch(worker: Workers, findings: int, patience: float) -> list[float]:
    """When the count of findings reached 1, 2, 3 and so on."""
    seen, deadline = list[float](), time.monotonic() + patience
    while len(seen) < findings:
        if time.monotonic() > deadline:
            raise RuntimeError(f"only {len(seen):,} of {findings:,} findings reached /metrics")
        count = int(worker.total("findings", _LOOPS))
        seen += [time.monotonic()] * (count - len(seen))
        time.sleep(_SCRAPE_EVERY)
    return seen
