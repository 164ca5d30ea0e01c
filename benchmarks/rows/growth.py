"""Ten times the log of one pool, in `analyze` and in a worker."""

import json
import shutil
import time
from contextlib import closing

from kafka import KafkaAdminClient

from benchmarks.bench import Bench
from benchmarks.checks import check_findings
from benchmarks.feed import waves
from benchmarks.generator import TICKS, Pool, Timetable, write_logs
from benchmarks.measure import POOLWATCH, Figure, Usage, at_most, run
from benchmarks.stream import PARTITIONS, Shippers
from benchmarks.workers import workers
from poolwatch.broker.topics import Topics
from poolwatch.model.routing import STAGES
from poolwatch.settings.schema import Settings

_HOUR = 3600
"""The shorter log. It is longer than finished jobs are kept, so memory has reached its level."""
_TIMES = 10
_LEVEL = 1.1
_SECONDS_AT_ONCE = 30


def of_analyze(bench: Bench) -> list[Figure]:
    pool, folder, report = _pool(bench), bench.folder(), bench.folder() / "report.json"
    timetable, written, usages = Timetable.whole(pool), 0, []
    for seconds in 10, _HOUR, _TIMES * _HOUR:
        write_logs(timetable, range(written * TICKS, seconds * TICKS), folder)
        usages.append(
            run(POOLWATCH, "analyze", folder, "--timezone=UTC", "--format=json", output=report)
        )
        check_findings(json.loads(report.read_text())["findings"], pool, seconds)
        written = seconds
    shutil.rmtree(folder)
    short, long = (Usage(u.cpu_seconds - usages[0].cpu_seconds, u.megabytes) for u in usages[1:])
    return _figures("`analyze`", short, long)


def of_worker(bench: Bench) -> list[Figure]:
    pool, settings, usages = _pool(bench), bench.new_pool(), []
    shippers, step = Shippers(pool), _SECONDS_AT_ONCE * TICKS
    # Facts carry the real time, which must not be ahead of the log's.
    pool.start = int(time.time()) + _HOUR
    _create_topics_that_keep_times(settings)
    with workers(settings) as worker:
        began = worker.cpu_seconds()
        for hour in range(_TIMES):
            ticks = range(hour * _HOUR * TICKS, (hour + 1) * _HOUR * TICKS, step)
            ready = [
                waves(shippers.merged(range(tick, tick + step)), pool.start + (tick + step) / TICKS)
                for tick in ticks
            ]
            for some in ready:
                worker.feed.send(some)
            worker.feed.drain()
            usages.append(Usage(worker.cpu_seconds() - began, worker.peak_megabytes))
        worker.check(pool, _TIMES * _HOUR)
    return _figures("a worker", usages[0], usages[-1])


def _pool(bench: Bench) -> Pool:
    slots = bench.size(200, 100)
    return Pool(slots, looping=slots // 50)


def _create_topics_that_keep_times(settings: Settings) -> None:
    """A worker ages jobs by when their records were stored, so those times must span the hours."""
    configs = {
        "message.timestamp.type": "CreateTime",
        "message.timestamp.after.max.ms": str(2 * _TIMES * _HOUR * 1000),
    }
    with closing(KafkaAdminClient(bootstrap_servers=settings.brokers)) as admin:
        for stage in STAGES:
            partitions = 1 if stage == "pool" else PARTITIONS
            options = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
            admin.create_topics({Topics(settings.pool).of(stage): options})


def _figures(where: str, short: Usage, long: Usage) -> list[Figure]:
    what = f"Ten times the log in {where}"
    cpu = f"{short.cpu_seconds:.1f} and {long.cpu_seconds:.1f} CPU-s"
    memory = f"{short.megabytes:.0f} and {long.megabytes:.0f} MB"
    return [
        at_most(f"{what}: CPU", long.cpu_seconds / short.cpu_seconds, 11, " times", cpu),
        at_most(f"{what}: memory", long.megabytes / short.megabytes, _LEVEL, " times", memory),
    ]
