"""The Faust app: three agents, each with its topic and its table."""

import logging
from collections.abc import Callable
from typing import Any

import faust
from faust.transport.drivers.aiokafka import ensure_aiokafka_TP
from faust.types import TP

from poolwatch.broker.connection import broker_list, credentials, ssl_context
from poolwatch.broker.topics import LARGEST_MESSAGE, Topics
from poolwatch.model.routing import STAGES, Place, StageName
from poolwatch.settings.schema import Settings
from poolwatch.worker.consumer import Consumer
from poolwatch.worker.journal import partition_of_row

Recovered = dict[Place, list[bytes]]
"""The changelog rows of each partition that this worker owns."""


class App(faust.App):
    """Faust shares out the partitions and reads the tables back. Offsets come from checkpoints."""

    # Left alone, a subclass would log Faust's chatter in poolwatch's name.
    logger = logging.getLogger("faust.own_app")

    def __init__(
        self,
        settings: Settings,
        url: str,
        datadir: str,
        take: Callable[[Place, int, float, bytes], Any],
        recovered: Callable[[Recovered], None],
    ) -> None:
        self.names, self._recovered = Topics(settings.pool), recovered
        session = settings.kafka.session_timeout.total_seconds()
        super().__init__(
            self.names.group,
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
            producer_max_request_size=LARGEST_MESSAGE,
            producer_request_timeout=20,
            store="memory://",
            stream_buffer_maxsize=8,
            stream_processing_timeout=10**9,
            stream_recovery_delay=0.1,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        transport: Any = self.transport
        transport.Consumer = Consumer
        self._state = {stage: self._add_stage(stage, take) for stage in STAGES}

    def partition(self, place: Place) -> TP:
        return TP(self.names.of(place[0]), place[1])

    async def seek(self, place: Place, offset: int) -> None:
        consumer: Any = self.consumer
        thread = consumer._thread

        async def on_its_thread() -> None:
            # Faust's own seek touches the consumer from the wrong thread.
            if (
                partition := ensure_aiokafka_TP(self.partition(place))
            ) in thread._consumer.assignment():
                thread._consumer.seek(partition, offset)

        await thread.call_thread(on_its_thread)

    async def ends_of(self, partitions: list[TP]) -> dict[TP, int]:
        consumer: Any = self.consumer
        thread, asked = consumer._thread, [ensure_aiokafka_TP(tp) for tp in partitions]
        ends = await thread.call_thread(thread._consumer.end_offsets, asked)
        return {TP(tp.topic, tp.partition): end for tp, end in ends.items()}

    def on_rebalance_end(self) -> None:
        """Only a recovery that ran to its end gets here."""
        super().on_rebalance_end()
        assigned = self.assignor.assigned_actives()
        owned: Recovered = {
            (stage, tp.partition): []
            for stage in STAGES
            for tp in sorted(assigned)
            if tp.topic == self.names.of(stage)
        }
        for stage, table in self._state.items():
            store: Any = table.data
            for key, value in store.data.items():
                if value and (place := (stage, partition_of_row(key))) in owned:
                    owned[place].append(value)
            store.data.clear()
            store._key_partition.clear()
        # The rows now live on as the stages' state, so the next recovery must read them all again.
        tables: Any = self.tables
        tables.recovery.active_offsets.clear()
        self._recovered(owned)

    def _add_stage(self, stage: StageName, take: Callable[[Place, int, float, bytes], Any]) -> Any:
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
        return self.Table(stage, key_type=bytes, value_type=bytes)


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
