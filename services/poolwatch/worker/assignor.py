"""Shares out every partition of the pool, whatever the brokers happen to list."""

from collections.abc import Mapping
from typing import Any

from faust.assignor import PartitionAssignor

from poolwatch.broker.group import PROTOCOL


class Assignor(PartitionAssignor):
    """Faust's own passes over a topic that is missing from the leader's metadata.

    A broker that is starting lists no topics, and the leader asks again only after five minutes.
    """

    @property
    def name(self) -> str:
        return PROTOCOL

    def assign(self, cluster: Any, member_metadata: Any) -> Any:
        app: Any = self.app
        known: Any = _KnownTopics(cluster, app.partition_counts)
        return super().assign(known, member_metadata)


class _KnownTopics:
    def __init__(self, cluster: Any, counts: Mapping[str, int]) -> None:
        self._cluster, self._counts = cluster, counts

    def partitions_for_topic(self, topic: str) -> set[int]:
        # A partition that was added must reach a worker too, which then refuses the resized topic.
        listed = self._cluster.partitions_for_topic(topic) or ()
        return {*range(self._counts.get(topic, 0)), *listed}
