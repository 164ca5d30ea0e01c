"""The relay's CPU for a line, beside that of `parse` on the original files."""

from contextlib import closing

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

from benchmarks.bench import Bench
from benchmarks.measure import POOLWATCH, Figure, at_most, cpu_seconds, run
from poolwatch.broker.topics import Topics
from scripts.devtools import Process
from scripts.devtools.forwarders import SHAPES, lines_of

_MOST_MICROSECONDS = 50


def measure(bench: Bench) -> list[Figure]:
    settings, lines = bench.new_pool(), lines_of(sorted(bench.busy.glob("*.org")))
    records, forwarded = [SHAPES["rsyslog"](line) for line in lines], bench.folder() / "forwarded"
    forwarded.write_bytes(b"\n".join([*records, b""]))
    original, from_file = (
        run(POOLWATCH, "parse", path, "--timezone=UTC").cpu_seconds * 1e6 / len(lines)
        for path in (bench.busy, forwarded)
    )
    topic, group = f"{settings.pool}-lines", f"{Topics(settings.pool).group}-relay"
    flags = f"--brokers={settings.brokers}", f"--pool={settings.pool}", f"--topic={topic}"
    with closing(KafkaAdminClient(bootstrap_servers=settings.brokers)) as admin:
        admin.create_topics({topic: {"num_partitions": 1, "replication_factor": 1}})
        options = {"compression_type": "gzip", "batch_size": 1 << 18, "linger_ms": 1000}
        with closing(KafkaProducer(bootstrap_servers=settings.brokers, **options)) as producer:
            for record in records:
                producer.send(topic, record)
            producer.flush()

        def is_done() -> bool:
            done = admin.list_group_offsets(group)[group].get(TopicPartition(topic, 0))
            return bool(done and done.offset == len(records))

        with Process.poolwatch("relay", *flags, "--timezone=UTC") as relay:
            relay.wait_until(lambda: "relaying" in relay.output(), "its partition")
            relay.wait_until(is_done, "its last checkpoint", timeout=600)
            relayed = cpu_seconds(relay.pid) * 1e6 / len(lines)
    detail = f"`parse`: {original:.1f} µs on the logs, {from_file:.1f} µs on a file of the records"
    return [at_most("The relay's CPU for a line", relayed, _MOST_MICROSECONDS, " µs", detail)]
