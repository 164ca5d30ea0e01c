"""Ten times the log of one pool, in `analyze` and in a worker."""

import json
import shutil
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import accumulate, zip_longest
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from benchmarks.bench import Bench
from benchmarks.checks import check_findings
from benchmarks.feed import Wave, waves
from benchmarks.generator import TICKS, Pool, Timetable, write_logs
from benchmarks.measure import POOLWATCH, Figure, Usage, at_most, on_one_core, run
from benchmarks.scaling import TIMES, mean_of, side_by_side
from benchmarks.stream import Shippers
from benchmarks.workers import Workers, workers
from poolwatch.broker.topics import Topics
from poolwatch.model.routing import STAGES
from poolwatch.settings.schema import Settings

_HOUR = 3600
"""About the shorter log. Finished jobs are kept for less, so memory has reached its level."""
_LEVEL = 1.1
_SECONDS_AT_ONCE = 30


def of_analyze(bench: Bench) -> list[Figure]:
    pool = _pool(bench)
    lengths = {0: 10, 1: _tenth(pool), TIMES: TIMES * _HOUR}
    folders = {seconds: bench.folder() for seconds in lengths.values()}
    for seconds, folder in folders.items():
        write_logs(Timetable.whole(pool), range(seconds * TICKS), folder)

    def analyze(tenths: int) -> Usage:
        seconds, report = lengths[tenths], bench.folder() / "report.json"
        options = "--timezone=UTC", "--format=json"
        usage = run(POOLWATCH, "analyze", folders[seconds], *options, output=report)
        check_findings(json.loads(report.read_text())["findings"], pool, seconds)
        return usage

    short, long = side_by_side(analyze, 0, 1)
    longer = _size(folders[TIMES * _HOUR]) / _size(folders[lengths[1]])
    for folder in folders.values():
        shutil.rmtree(folder)
    return _figures("`analyze`", short, long, longer)


def of_worker(bench: Bench) -> list[Figure]:
    pool = _pool(bench)
    # Facts carry the real time, which must not be ahead of the log's.
    pool.start = int(time.time()) + _HOUR
    shippers, of_tenth, tenth = Shippers(pool), Shippers(pool), _tenth(pool)
    first_tenth, shorts, hours = _waves(of_tenth, range(tenth * TICKS)), [], []
    with _worker_that_keeps_times(bench) as old:
        for hour in range(TIMES):
            this_hour = _waves(shippers, range(hour * _HOUR * TICKS, (hour + 1) * _HOUR * TICKS))
            with _worker_that_keeps_times(bench) as young:
                began = old.cpu_seconds(), young.cpu_seconds()
                for for_old, for_young in zip_longest(this_hour, first_tenth):
                    old.feed.send(for_old or ())
                    young.feed.send(for_young or ())
                old.feed.drain()
                young.feed.drain()
                hours.append(old.cpu_seconds() - began[0])
                shorts.append(Usage(young.cpu_seconds() - began[1], young.highest_megabytes()))
                young.check(pool, tenth)
        long = Usage(sum(hours), old.highest_megabytes())
        old.check(pool, TIMES * _HOUR)
    return _figures("a worker", mean_of(shorts), long, shippers.lines / of_tenth.lines)


def _tenth(pool: Pool) -> int:
    """The seconds that hold a tenth of ten hours' lines: over an hour, as the pool starts empty."""
    timetable = Timetable.whole(pool)
    each_tick = (
        sum(piece.lines for pieces, _ in timetable.at(tick) for piece in pieces)
        for tick in range(TIMES * _HOUR * TICKS)
    )
    lines = list(accumulate(each_tick))
    return bisect_left(lines, lines[-1] / TIMES) // TICKS


def _waves(shippers: Shippers, ticks: range) -> list[list[Wave]]:
    step, start = _SECONDS_AT_ONCE * TICKS, shippers.pool.start
    parts = (ticks[first : first + step] for first in range(0, len(ticks), step))
    return [waves(shippers.merged(part), start + part.stop / TICKS) for part in parts]


@contextmanager
def _worker_that_keeps_times(bench: Bench) -> Iterator[Workers]:
    settings = bench.new_pool()
    with ExitStack() as stack:
        with on_one_core():
            worker = stack.enter_context(workers(settings))
        _keep_producers_times(settings)  # Only now, as a worker will not start on such topics.
        yield worker


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*/*"))


def _pool(bench: Bench) -> Pool:
    slots = bench.size(200, 100)
    return Pool(slots, looping=slots // 50)


def _keep_producers_times(settings: Settings) -> None:
    """A worker ages jobs by when their records were stored, so those times must span the hours."""
    configs = {
        "message.timestamp.type": "CreateTime",
        "message.timestamp.after.max.ms": str(2 * TIMES * _HOUR * 1000),
    }
    with closing(KafkaAdminClient(bootstrap_servers=settings.brokers)) as admin:
        for stage in STAGES:
            name = Topics(settings.pool).of(stage)
            answer = admin.alter_configs([ConfigResource("topic", name, configs)])["topic"][name]
            if answer != "OK":
                raise RuntimeError(f"Kafka did not change {name}: {answer}")


def _figures(where: str, short: Usage, long: Usage, longer: float) -> list[Figure]:
    what = f"Ten times the log in {where}"
    cpu = (
        f"{short.cpu_seconds:.1f} and {long.cpu_seconds:.1f} CPU-s, for {longer:.2f} times the log"
    )
    times = long.cpu_seconds / short.cpu_seconds
    memory = f"{short.megabytes:.0f} and {long.megabytes:.0f} MB"
    return [
        at_most(f"{what}: CPU", times, 11, " times", cpu),
        at_most(f"{what}: memory", long.megabytes / short.megabytes, _LEVEL, " times", memory),
    ]
