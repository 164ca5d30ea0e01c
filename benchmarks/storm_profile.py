"""The storm in one process, with no Kafka: where a worker's time and memory go.

    python -m benchmarks.storm_profile [--jobs N] [--seconds N] [--evictions N] [--profile]

The real shards take the shippers' records, pass facts on in wire format four times a second, and
make checkpoints as a busy worker does. The storm's last seconds are measured, after a quick
build-up.
"""

import argparse
import asyncio
import cProfile
import os
import pstats
import time
from collections import Counter, defaultdict
from collections.abc import Iterable

from benchmarks.checks import check_findings
from benchmarks.generator import TICKS, Pool, seconds_for
from benchmarks.measure import megabytes
from benchmarks.stream import PARTITIONS, Record, Shippers, spans
from poolwatch.model import wire
from poolwatch.model.routing import POOL, STAGES, StagePartition, route
from poolwatch.registry.plugins import load_plugins
from poolwatch.reports.lately import LateLookUp
from poolwatch.reports.lookups import Related, RelatedQuery
from poolwatch.reports.service import Service
from poolwatch.settings.schema import Settings
from poolwatch.storage.journal import Link
from poolwatch.worker.announcer import Announcer, Records
from poolwatch.worker.cadence import Cadence
from poolwatch.worker.memory import collect_rarely
from poolwatch.worker.shard import Outbox, Shard

_FULL_SIZE = 200_000
_PUBLISHING = "publishing findings"


class LocalWorker:
    def __init__(self) -> None:
        plugins = load_plugins(Settings())
        self.context = plugins.context()
        places = [(s, n) for s in STAGES for n in range(1 if s == "pool" else PARTITIONS)]
        self.shards = {place: Shard(place, self.context, [], PARTITIONS) for place in places}
        self.spent: dict[str, float] = defaultdict(float)
        self.records = Counter[str]()
        self.changelogs: dict[StagePartition, list[bytes]] = defaultdict(list)
        self.now = 0.0
        self._outbox = Outbox()
        self._next_review = 0.0
        self._cadence = Cadence(0)
        stages = {place: shard.stage for place, shard in self.shards.items()}
        self.source = source = Service(plugins, stages, PARTITIONS)
        self._look_up = LateLookUp(source)
        self._announcer = Announcer(source, lambda: self.shards, self._ask, self._send)

    def take(self, records: Iterable[Record], what: str = "events") -> None:
        for place, record in records:
            began, shard = time.thread_time(), self.shards[place]
            shard.take(shard.next_offset, self.now, record, self._outbox)
            self.spent[f"{place[0]}: {what}"] += time.thread_time() - began
            self.records[f"{place[0]}: {what}"] += 1

    def pass_facts(self) -> None:
        began, outbox, self._outbox = time.thread_time(), self._outbox, Outbox()
        assert not outbox.dead_letters, outbox.dead_letters[0]
        routed = route(outbox.facts, PARTITIONS)
        records = [(place, r) for place, facts in routed.items() for r in wire.records(facts)]
        self.spent["encoding facts"] += time.thread_time() - began
        self.take(records, "facts")

    def checkpoint(self, of_all: bool) -> None:
        if self.now >= self._next_review:
            began = time.thread_time()
            self.shards[POOL].stage.review()
            self.spent["pool: review"] += (took := time.thread_time() - began)
            self._next_review = self.now + 10 * took
        self._cadence.worked = self.now  # It never rests.
        shards = self.shards.values()
        for shard in shards if of_all else self._cadence.due(shards, self.now):
            began, place, store = time.thread_time(), shard.place, shard.stage.store
            if store.has_changes():
                made = shard.stage.checkpoint()
                self._write(place, shard.journal.change(made))
                shard.commit(made)
                if shard.journal.wants_snapshot():
                    self._write(place, shard.journal.snapshot(store.saved))
            self.spent[f"{place[0]}: checkpoints"] += time.thread_time() - began

    def publish(self) -> None:
        began = time.thread_time()
        self._announcer.sort()
        self.spent["noting findings"] += time.thread_time() - began
        began = time.thread_time()
        asyncio.run(self._announcer.announce(self.now, is_busy=True))
        self.spent[_PUBLISHING] += time.thread_time() - began

    def check(self, pool: Pool, seconds: int) -> None:
        saved = [shard.stage.store.saved for shard in self.shards.values()]
        assert not any(state.ledger.counters.get("internal_errors") for state in saved)
        findings = (
            {"detector": b.detector, "subject": b.subject, "cause": b.cause, "count": b.count}
            for state in saved
            for b in state.headers.values()
        )
        check_findings(findings, pool, seconds)

    async def _ask(self, asked: RelatedQuery) -> list[Related]:
        return [self._look_up(asked)]

    async def _send(self, place: StagePartition, records: Records) -> range:
        self.records[_PUBLISHING] += len(records)
        start = self.shards[place].unpublished.known_to
        return range(start, start + len(records))

    def _write(self, place: StagePartition, link: Link) -> None:
        if link.is_snapshot:
            self.changelogs[place].clear()
        self.changelogs[place] += [value for _, value in link.rows]


def build_up(worker: LocalWorker, shippers: Shippers, seconds: int) -> None:
    for span in spans(range(seconds * TICKS)):
        worker.now = shippers.pool.start + span.stop / TICKS
        for records in shippers.backlog(span):
            worker.take(records)
            worker.pass_facts()
            worker.checkpoint(of_all=True)
    worker.publish()


def follow(worker: LocalWorker, records: list[Record], tick: int, start: int) -> None:
    worker.now = start + tick / TICKS
    for half in records[: len(records) // 2], records[len(records) // 2 :]:
        worker.take(half)
        worker.pass_facts()
    if (tick + 1) % TICKS == 0:
        worker.checkpoint(of_all=False)
    worker.publish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=40, help="of log to measure")
    parser.add_argument("--evictions", type=int, default=3, help="of each job by the end")
    parser.add_argument("--profile", nargs="?", const="tottime", metavar="SORT")
    parser.add_argument(
        "--unpacked",
        action="store_true",
        help="keep as many subjects unpacked as a worker does, not as large a share of them",
    )
    options = parser.parse_args()
    collect_rarely()
    pool, end = Pool(options.jobs, options.jobs), seconds_for(options.evictions)
    shippers, worker, empty = Shippers(pool), LocalWorker(), megabytes(os.getpid())
    for shard in worker.shards.values() if not options.unpacked else ():
        # Or a small pool would fit in the cache, and seem cheaper per job than the large one.
        if most := getattr(shard.stage.store, "_most_unpacked", None):
            shard.stage.store._most_unpacked = max(most * pool.slots // _FULL_SIZE, 1)

    build_up(worker, shippers, end - options.seconds)
    print(f"{pool.slots:,} jobs, {pool.machines:,} machines, {pool.schedds} schedds")
    print(f"build-up: {sum(worker.spent.values()):.1f} CPU-s for {shippers.events:,} events")
    worker.spent.clear()
    worker.records.clear()
    shippers.events, profile = 0, cProfile.Profile()
    for tick in range((end - options.seconds) * TICKS, end * TICKS):
        records = shippers.poll(tick)
        if options.profile:
            profile.enable()
        follow(worker, records, tick, pool.start)
        profile.disable()
    if options.profile:
        pstats.Stats(profile).strip_dirs().sort_stats(options.profile).print_stats(50)

    scale = _FULL_SIZE / pool.slots
    print(f"{shippers.events / options.seconds:,.0f} events in each second of log")
    print(f"{'per second of log':22}{'records':>8}{'CPU-s':>8}{'times ' + format(scale, 'g'):>11}")
    # It takes a fixed share of the time, whatever the pool's size.
    publishing = worker.spent.pop(_PUBLISHING) / options.seconds
    published = worker.records.pop(_PUBLISHING, 0) / options.seconds
    for name, spent in [*sorted(worker.spent.items()), ("all", sum(worker.spent.values()))]:
        count = worker.records.total() if name == "all" else worker.records[name]
        each = spent / options.seconds
        print(f"{name:22}{count / options.seconds:8.0f}{each:8.3f}{each * scale:11.2f}")
    print(f"and {_PUBLISHING}, at any size: {published:.0f} records, {publishing:.3f} CPU-s")
    worker.checkpoint(of_all=True)
    _report_state(worker, megabytes(os.getpid()) - empty)
    worker.check(pool, end)
    print(f"all {len(pool.incidents(end)):,} loops were found, and nothing false")


def _report_state(worker: LocalWorker, grown: float) -> None:
    for stage in STAGES:
        rows = [
            row
            for place, shard in worker.shards.items()
            if place[0] == stage
            for row in shard.stage.store.saved.rows.values()
        ]
        print(f"{stage}: {len(rows):,} subjects, {sum(len(r.packed) for r in rows) / 1e6:.1f} MB")
    changelog = sum(len(row) for rows in worker.changelogs.values() for row in rows) / 1e6
    print(f"memory: {grown - changelog:.0f} MB more than when empty, the generator's included")
    began = time.thread_time()
    for place, values in worker.changelogs.items():
        Shard(place, worker.context, values, PARTITIONS)
    print(f"recovery: {time.thread_time() - began:.1f} CPU-s for {changelog:.0f} MB of changelog")


if __name__ == "__main__":
    main()
