"""Shippers and workers of one pool, as processes."""

import json
import secrets
import tempfile
from contextlib import closing

from kafka import KafkaAdminClient

from poolwatch.broker.topics import Topics
from scripts.devtools import Process, free_port, http_get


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

    def counters(self):
        return json.loads(http_get(f"http://{self.address}/api/findings?limit=0"))["counters"]

    def wait_for_runs(self, worker, count):
        worker.wait_until(lambda: self.counters().get("runs_started") == count, f"{count} runs")

    def _command(self, *arguments, **settings):
        usual = {"brokers": self.kafka.brokers, "pool": self.name, "kafka_partitions": 2}
        settings = usual | {"state_dir": tempfile.mkdtemp(dir=self.folder)} | settings
        env = {f"POOLWATCH_{name.upper()}": str(value) for name, value in settings.items()}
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
