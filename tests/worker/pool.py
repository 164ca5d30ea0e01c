"""Shippers and workers of one pool, as processes."""

import json
import re
import secrets
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from poolwatch.broker.topics import Topics, ensure_topics
from poolwatch.settings.schema import KafkaSettings, Settings
from scripts.devtools import Process, free_port, http_get
from tests.worker.records import placed


class Pool:
    def __init__(self, kafka, folder):
        self.kafka, self.folder, self.name = kafka, folder, f"p{secrets.token_hex(4)}"
        self.topics, self.address = Topics(self.name), f"127.0.0.1:{free_port()}"
        self.logs = folder / "ap1.example.org"
        self.logs.mkdir()

    def worker(self, **settings):
        return self._command("worker", **{"listen": self.address} | settings)

    def shipper(self, *flags, **settings):
        return self._command("ship", self.logs, "--timezone", "UTC", *flags, **settings)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.kafka.brokers))

    def create_topics(self, for_worker=True, **kafka):
        settings = Settings(
            pool=self.name, brokers=self.kafka.brokers, kafka=KafkaSettings(partitions=2, **kafka)
        )
        ensure_topics(settings, for_worker)

    def produce(self, *records, partition=1, topic=None):
        topic = topic or self.topics.of("jobs")
        with closing(KafkaProducer(bootstrap_servers=self.kafka.brokers)) as producer:
            for record in records:
                own = record and placed(record, partition)
                producer.send(topic, own, b"\xff", partition=partition).get(timeout=60)

    def dead_letters(self):
        return self.records(self.topics.dead_letters, 0)

    def records(self, topic, number):
        with closing(KafkaConsumer(bootstrap_servers=self.kafka.brokers)) as consumer:
            partition = TopicPartition(topic, number)
            consumer.assign([partition])
            consumer.seek(partition, 0)
            return [next(consumer) for _ in range(consumer.end_offsets([partition])[partition])]

    def expire_jobs(self):
        with self.admin() as admin:
            admin.delete_records({TopicPartition(self.topics.of("jobs"), n): -1 for n in (0, 1)})

    def counters(self):
        return json.loads(http_get(f"http://{self.address}/api/findings?limit=0"))["counters"]

    def metric(self, name):
        scrape = http_get(f"http://{self.address}/metrics")
        return sum(map(float, re.findall(rf"^poolwatch_{name}{{.*}} (\S+)$", scrape, re.M)))

    def wait_for_runs(self, worker, count):
        worker.wait_until(lambda: self.counters().get("runs_started") == count, f"{count} runs")

    def _command(self, *arguments, race=None, **settings):
        usual = {"brokers": self.kafka.brokers, "pool": self.name, "kafka_partitions": 2}
        settings = usual | {"state_dir": tempfile.mkdtemp(dir=self.folder)} | settings
        env = {f"POOLWATCH_{name.upper()}": str(value) for name, value in settings.items()}
        if race:
            launcher = Path(__file__).with_name("races.py")
            return Process(sys.executable, launcher, race, *arguments, env=env)
        return Process.poolwatch(*arguments, env=env)


def refusal(process):
    """The one line that a process ends with, once it has been started."""
    try:
        assert process.wait() == 1, process.output()
    finally:
        process.stop()
    (line,) = [line for line in process.output().splitlines() if " INFO " not in line]
    assert line.startswith("poolwatch: ")
    return line
