"""The `poolwatch` command, with one of the Kafka clients' races made certain.

`python races.py RACE ARGUMENTS...`. Where a library has the race, only that is patched.
"""

import asyncio
import os
import sys

from aiokafka import AIOKafkaClient
from aiokafka.cluster import ClusterMetadata
from faust.assignor import PartitionAssignor
from faust.tables.base import Collection
from faust.tables.recovery import Recovery
from faust.transport.consumer import Consumer


def late_end():
    """The first recovery ends just as the next rebalance has brought more partitions."""
    seek, on_assigned, held = Consumer.perform_seek, Consumer.on_partitions_assigned, []

    async def seek_late(self):
        if not held:
            held.append(self.app.assignor.assigned_actives())
            print("the recovery is held", flush=True)
            while self.app.assignor.assigned_actives() == held[0]:
                await asyncio.sleep(0.01)
        await seek(self)

    async def hear_late(self, *arguments, **named):
        await asyncio.sleep(2 if held else 0)
        await on_assigned(self, *arguments, **named)

    Consumer.perform_seek, Consumer.on_partitions_assigned = seek_late, hear_late


def no_rows():
    """A recovery ends before it has read anything."""
    Recovery.need_recovery = lambda self: False


def dropped_row():
    """One row is lost on its way to the table, as when a queue is cleared."""
    apply = Collection.apply_changelog_batch
    Collection.apply_changelog_batch = lambda self, batch: apply(
        self, [event for event in batch if event.message.offset != 1]
    )


def endless_recovery():
    """The first recovery never ends. The worker's patience is cut to a few seconds."""
    from poolwatch.worker import worker

    if "RECOVERY_HUNG" not in os.environ:
        os.environ["RECOVERY_HUNG"] = "1"
        worker._STALLED_AFTER = -26
        Recovery.need_recovery = lambda self: True


def no_checkpoint_due():
    """A rebalance comes while the worker has records that no checkpoint covers."""
    from poolwatch.worker.cadence import Cadence

    Cadence.due = lambda *arguments: []


def missing_topics():
    """Until the group has shared out the partitions, the broker answers as one that is starting."""
    update, assign, assigned = ClusterMetadata.update_metadata, PartitionAssignor.assign, []

    def update_without_topics(self, metadata):
        if not assigned:
            metadata.topics = []
        update(self, metadata)

    def assign_and_note(self, *arguments):
        try:
            return assign(self, *arguments)
        finally:
            assigned.append(True)

    ClusterMetadata.update_metadata = update_without_topics
    PartitionAssignor.assign = assign_and_note


def fresh_metadata():
    """The topics are looked up each second, and not every five minutes."""
    create = AIOKafkaClient.__init__
    AIOKafkaClient.__init__ = lambda self, **options: create(
        self, **options | {"metadata_max_age_ms": 1000}
    )


if __name__ == "__main__":
    from poolwatch.cli.main import main

    globals()[sys.argv.pop(1)]()
    main()
