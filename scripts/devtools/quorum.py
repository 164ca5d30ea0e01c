"""Three Kafka nodes on loopback, each a broker and a controller."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Any, Self

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from scripts.devtools.kafka import Kafka
from scripts.devtools.net import free_port
from scripts.devtools.waiting import wait_until

_NODES = 3
_PROPERTIES = {"offsets.topic.replication.factor": _NODES, "replica.lag.time.max.ms": 10_000}


class Quorum:
    def __init__(self, properties: Mapping[str, object] | None = None) -> None:
        voters = {number: f"127.0.0.1:{free_port()}" for number in range(1, _NODES + 1)}
        settings = {**_PROPERTIES, **(properties or {})}
        self.nodes = {n: Kafka(properties=settings, voters=voters, node=n) for n in voters}
        self.brokers = ",".join(node.brokers for node in self.nodes.values())
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with self._stack as stack:
            # None is ready before a majority runs.
            for node in self.nodes.values():
                stack.callback(node.close)
                node.launch()
            for node in self.nodes.values():
                node.wait_until_started()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def controller(self) -> Kafka:
        quorum = wait_until(lambda: self._ask("describe_metadata_quorum"), "the controller")
        return self.nodes[quorum["topics"][0]["partitions"][0]["leader_id"]]

    def leaders(self) -> list[Kafka]:
        """That of each partition, once all its replicas are in sync."""

        def in_sync() -> list[Kafka] | None:
            partitions = [p for t in self._ask("describe_topics") or () for p in t["partitions"]]
            if any(len(p["isr_nodes"]) < _NODES or p["leader_id"] < 0 for p in partitions):
                return None
            return [self.nodes[partition["leader_id"]] for partition in partitions]

        return wait_until(in_sync, "every replica to be in sync", interval=0.5)

    def _ask(self, question: str) -> Any:
        try:
            with closing(KafkaAdminClient(bootstrap_servers=self.brokers)) as admin:
                return getattr(admin, question)()
        except KafkaError:
            return None
