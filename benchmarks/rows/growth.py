"""Ten times the log of one pool, in `analyze` and in a worker."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from kafka import KafkaAdminClient

from benchmarks.bench import Bench
from benchmarks.checks import check_findings
from benchmarks.feed import Wave, waves
from benchmarks.generator import TICKS, Pool, Timetable, write_logs
from benchmarks.measure import POOLWATCH, Figure, Usage, at_most, on_one_core, run
from benchmarks.scaling import TIMES, mean_of, side_by_side
from benchmarks.stream import PARTITIONS, Shippers
from benchmarks.workers import Workers, workers
from poolwatch.broker.topics import Topics
from poolwatch.model.routing import STAGES
from poolwatch.settings.schema import Settings

_HOUR = 3600
"""The shorter log. It is longer than finished jobs are kept, so memory has reached its level."""
_LEVEL = 1.1
_SECONDS_AT_ONCE = 30


def of_analyze(bench: Bench) -> list[Figure]:
    pool, folders = _pool(bench), {s: bench.folder() for s in (10, _HOUR, TIMES * _HOUR)}
    for seconds, folder in folders.items():
        write_logs(Timetable.whole(pool), range(seconds * TICKS), folder)

    def analyze(seconds: int) -> Usage:
        report = bench.folder() / "report.json"
        options = "--timezone=UTC", "--format=json"
        usage = run(POOLWATCH, "analyze", folders[seconds], *options, output=report)
        check_findings(json.loads(report.read_text())["findings"], pool, seconds)
        return usage

    short, long = side_by_side(analyze, 10, _HOUR)
    longer = _size(folders[TIMES * _HOUR]) / _size(folders[_HOUR])
    for folder in folders.values():
        shutil.rmtree(folder)
    return _figures("`analyze`", short, long, longer)


def of_worker(bench: Bench) -> list[Figure]:
    pool = _pool(bench)
    # Facts carry the real time, which must not be ahead of the log's.
    pool.start = int(time.time()) + _HOUR
    shippers, shorts, hours = Shippers(pool), [], []
    first_hour = _waves_of_hour(shippers, 0)
    lines_of_first_hour = shippers.lines
    with _worker_that_keeps_times(bench) as old:
        for hour in range(TIMES):
            this_hour = _waves_of_hour(shippers, hour) if hour else first_hour
            with _worker_that_keeps_times(bench) as young:
                began = old.cpu_seconds(), young.cpu_seconds()
                for for_old, for_young in zip(this_hour, first_hour, strict=True):
                    old.feed.send(for_old)
                    young.feed.send(for_young)
                old.feed.drain()
                young.feed.drain()
                hours.append(old.cpu_seconds() - began[0])
                shorts.append(Usage(young.cpu_seconds() - began[1], young.highest_megabytes()))
                young.check(pool, _HOUR)
        long = Usage(sum(hours), old.highest_megabytes())
        old.check(pool, TIMES * _HOUR)
    return _figures("a worker", mean_of(shorts), long, shippers.lines / lines_of_first_hour)


def _waves_of_hour(shippers: Shippers, hour: int) -> list[list[Wave]]:
    step, start = _SECONDS_AT_ONCE * TICKS, shippers.pool.start
    return [
        waves(shippers.merged(range(tick, tick + step)), start + (tick + step) / TICKS)
        for tick in range(hour * _HOUR * TICKS, (hour + 1) * _HOUR * TICKS, step)
    ]


@contextmanager
def _worker_that_keeps_times(bench: Bench) -> Iterator[Workers]:
    settings = bench.new_pool()
    _create_topics_that_keep_times(settings)
    with ExitStack() as stack:
        with on_one_core():
            worker = stack.enter_context(workers(settings))
        yield worker


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*/*"))


def _pool(bench: Bench) -> Pool:
    slots = bench.size(200, 100)
    return Pool(slots, looping=slots // 50)


def _create_topics_that_keep_times(settings: Settings) -> None:
    """A worker ages jobs by when their records were stored, so those times must span the hours."""
    configs = {
        "message.timestamp.type": "CreateTime",
        "message.timestamp.after.max.ms": str(2 * TIMES * _HOUR * 1000),
    }
    with closing(KafkaAdminClient(bootstrap_servers=settings.brokers)) as admin:
        for stage in STAGES:
            partitions = 1 if stage == "pool" else PARTITIONS
            options = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
            admin.create_topics({Topics(settings.pool).of(stage): options})


def _figures(where: str, short: Usage, long: Usage, longer: float) -> list[Figure]:
    """The pool starts empty, so ten hours have a little more than ten times the first one's log."""
    what = f"Ten times the log in {where}"
    cpu = (
        f"{short.cpu_seconds:.1f} and {long.cpu_seconds:.1f} CPU-s, for {longer:.1f} times the log"
    )
    times = long.cpu_seconds / short.cpu_seconds * TIMES / longer
    memory = f"{short.megabytes:.0f} and {long.megabytes:.0f} MB"
    return [
        at_most(f"{what}: CPU", times, 11, " times", cpu),
        at_most(f"{what}: memory", long.megabytes / short.megabytes, _LEVEL, " times", memory),
    ]
