"""The Faust app: three agents, each with its topic and its table."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import faust
from aiokafka.errors import IllegalStateError
from faust.types import TP

from poolwatch.broker.connection import broker_list, credentials, ssl_context
from poolwatch.broker.topic_settings import LARGEST_MESSAGE
from poolwatch.broker.topics import Topics
from poolwatch.model.events import StageName
from poolwatch.model.routing import STAGES, StagePartition
from poolwatch.settings.schema import Settings
from poolwatch.worker.adapter import install_consumer
from poolwatch.worker.assignor import Assignor
from poolwatch.worker.tables import STORE_URL, StageStore


class App(faust.App):
    """Faust shares out the partitions and reads the tables back. Offsets come from checkpoints."""

    # Left alone, a subclass would log Faust's chatter in poolwatch's name.
    logger = logging.getLogger("faust.own_app")

    def __init__(
        self,
        settings: Settings,
        url: str,
        datadir: str,
        partitions: int,
        take: Callable[[StagePartition, int, float, bytes], Any],
    ) -> None:
        self.names = Topics(settings.pool)
        self.partition_counts = {
            name: 1 if stage == "pool" else partitions
            for stage in STAGES
            for name in (self.names.of(stage), self.names.changelog(stage))
        }
        self.recovery_ended = asyncio.Event()
        session = settings.kafka.session_timeout.total_seconds()
        super().__init__(
            self.names.group,
            PartitionAssignor=Assignor,
            broker=[f"kafka://{broker}" for broker in broker_list(settings)],
            broker_credentials=_credentials(settings),
            broker_client_id="poolwatch",
            broker_session_timeout=session,
            broker_rebalance_timeout=max(session, 30),
            broker_request_timeout=max(session, 30) + 5,
            broker_heartbeat_interval=min(session / 6, 2),
            broker_commit_interval=3600,
            broker_commit_livelock_soft_timeout=10**9,
            canonical_url=url,
            consumer_auto_offset_reset="earliest",
            consumer_max_fetch_size=2 << 20,
            datadir=datadir,
            producer_compression_type="zstd",
            producer_max_batch_size=256 << 10,
            producer_max_request_size=LARGEST_MESSAGE,
            producer_request_timeout=20,
            store=STORE_URL,
            stream_buffer_maxsize=8,
            stream_processing_timeout=10**9,
            stream_recovery_delay=0.1,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        install_consumer(self)
        self.stores = {stage: self._add_stage(stage, take) for stage in STAGES}

    def partition(self, place: StagePartition) -> TP:
        return TP(self.names.of(place[0]), place[1])

    def places(self, partitions: Iterable[TP]) -> list[StagePartition]:
        stages = {self.names.of(stage): stage for stage in STAGES}
        return sorted((stages[tp.topic], tp.partition) for tp in partitions if tp.topic in stages)

    async def seek(self, place: StagePartition, offset: int) -> None:
        # `seek` would touch the consumer from the wrong thread.
        with suppress(IllegalStateError):  # A rebalance has taken the partition away.
            await self.consumer.seek_wait({self.partition(place): offset})

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        self.recovery_ended.set()

    def _add_stage(
        self, stage: StageName, take: Callable[[StagePartition, int, float, bytes], Any]
    ) -> StageStore:
        topic = self.topic(
            self.names.of(stage), key_serializer="raw", value_serializer="raw", acks=False
        )

        async def agent(stream: Any) -> None:
            async for event in stream.noack().events():
                place = stage, event.message.partition
                for offset, stored, record in event.message.value:
                    if pause := take(place, offset, stored, record):
                        await pause

        self.agent(topic, name=stage)(agent)
        # Rows reach the store in small batches, so that a slow recovery does not look stuck.
        table: Any = self.Table(stage, key_type=bytes, value_type=bytes, recovery_buffer_size=10)
        store: StageStore = table.data
        return store


def _credentials(settings: Settings) -> Any:
    context, login = ssl_context(settings), credentials(settings)
    if login is None:
        return context and faust.SSLCredentials(context)
    return faust.SASLCredentials(
        username=login[0],
        password=login[1],
        ssl_context=context,
        mechanism=settings.kafka.sasl_mechanism,
    )
