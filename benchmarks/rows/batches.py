"""A worker that is given full records, against a plain Faust agent."""

import sys
from contextlib import closing

from kafka import KafkaAdminClient, KafkaProducer

from benchmarks.bench import Bench
from benchmarks.feed import waves
from benchmarks.generator import TICKS, Pool, seconds_for
from benchmarks.measure import Figure, at_least, run
from benchmarks.stream import PARTITIONS, Shippers
from benchmarks.workers import workers
from scripts.devtools import ROOT

_SECONDS_AT_ONCE = 41


def measure(bench: Bench) -> list[Figure]:
    slots, seconds = bench.size(10_000, 1000), seconds_for(3)
    pool = Pool(slots, looping=slots // 100)
    shippers, ticks, step = Shippers(pool), range(seconds * TICKS), _SECONDS_AT_ONCE * TICKS
    slices = [shippers.merged(ticks[first : first + step]) for first in ticks[::step]]
    ready = [waves(records) for records in slices]
    with workers(bench.new_pool()) as worker:
        began = worker.cpu_seconds()
        for some in ready:
            worker.feed.send(some)
        worker.feed.drain()
        ours = shippers.events / (worker.cpu_seconds() - began)
        worker.check(pool, seconds)
    events = [line for _, record in slices[len(slices) // 2] for line in record.split(b"\n")]
    plain = _plain_agent(bench, events[:30_000])
    what = "A worker with full batches, against a plain Faust agent"
    return [
        at_least(what, ours / plain, 10, " times", f"{ours:,.0f} and {plain:,.0f} events/CPU-s")
    ]


def _plain_agent(bench: Bench, events: list[bytes]) -> float:
    settings, folder = bench.new_pool(), bench.folder()
    with closing(KafkaAdminClient(bootstrap_servers=settings.brokers)) as admin:
        options = {"num_partitions": PARTITIONS, "replication_factor": 1}
        admin.create_topics({settings.pool: options})
    with closing(KafkaProducer(bootstrap_servers=settings.brokers, linger_ms=20)) as producer:
        for number, event in enumerate(events):
            producer.send(settings.pool, event, partition=number % PARTITIONS)
        producer.flush()
    agent = sys.executable, "-m", "benchmarks.plain_agent", settings.brokers, settings.pool
    run(*agent, len(events), output=folder / "rate", PYTHONPATH=str(ROOT), F_DATADIR=str(folder))
    return float((folder / "rate").read_text())
