"""The topic of findings. A worker can do without it, and catches up once it is there."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from zlib import crc32

from kafka import KafkaConsumer, TopicPartition

from poolwatch.broker.connection import explain
from poolwatch.broker.reading import open_reader, read_range
from poolwatch.broker.topics import Topics, ensure_compacted, findings_partition
from poolwatch.model.errors import UserError
from poolwatch.model.routing import StagePartition
from poolwatch.reports.service import Service
from poolwatch.web.access import Access
from poolwatch.web.api import Api
from poolwatch.worker.announcer import Announcer, Records
from poolwatch.worker.app import App
from poolwatch.worker.shard import Shard

log = logging.getLogger(__name__)

_TICK = 0.25
_CHECK_EVERY = 5
_RETRY_SECONDS = 5
_WRITE_SECONDS = 30


class FindingsTopic:
    def __init__(
        self,
        source: Service,
        app: App,
        held: Callable[[], Mapping[StagePartition, Shard]],
        is_busy: Callable[[], bool],
    ) -> None:
        self._source, self._app, self._held, self._is_busy = source, app, held, is_busy
        self._settings = source.plugins.settings
        self._name, self._count = Topics(self._settings.pool).findings, len(source.expected())
        api = Api(source, Access(self._settings).token)
        self._announcer = Announcer(source, held, api.look_up_lately, self._send)
        self._problem = ""

    async def keep_up(self) -> None:
        while True:
            reader = None
            try:
                await asyncio.to_thread(ensure_compacted, self._settings, self._name, self._count)
                reader = await asyncio.to_thread(open_reader, self._settings)
                await self._publish(reader)
            except Exception as error:  # Whatever it is, watching must go on.
                if (problem := self._why(error)) != self._problem:
                    log.warning("findings wait to be published: %s. Watching goes on.", problem)
                self._problem = problem
            if reader:  # Not when it is cancelled, as a thread may be using it then.
                await asyncio.to_thread(reader.close)
            self._announcer.sort()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _publish(self, reader: KafkaConsumer) -> None:
        checked, due = None, 0.0
        while True:
            await asyncio.sleep(_TICK)
            if not (held := self._held()):
                continue
            if held is not checked or time.monotonic() > due:
                await self._read_others(reader, held)
                checked, due = held, time.monotonic() + _CHECK_EVERY
                continue
            self._announcer.sort()
            if not await self._announcer.announce(time.monotonic(), self._is_busy()):
                due = 0

    async def _read_others(
        self, reader: KafkaConsumer, held: Mapping[StagePartition, Shard]
    ) -> None:
        """Learn what an earlier owner sent after its last checkpoint, or has sent since."""
        shards = {TopicPartition(self._name, self._number(p)): shard for p, shard in held.items()}
        for partition, end in (await asyncio.to_thread(reader.end_offsets, list(shards))).items():
            unpublished = shards[partition].unpublished
            if end < unpublished.known_to:
                unpublished.forget()
            if unknown := range(unpublished.known_to, end):
                unpublished.find(await asyncio.to_thread(_digests, reader, partition, unknown), end)

    async def _send(self, place: StagePartition, records: Records) -> list[int]:
        number, producer = self._number(place), self._app.producer
        async with asyncio.timeout(_WRITE_SECONDS):
            sent: list[Awaitable[Any]] = [
                await producer.send(self._name, name.encode(), value, number, None, None)
                for name, value in records.items()
            ]
            offsets = [answer.offset for answer in await asyncio.gather(*sent)]
        if self._problem:
            log.info("findings are being published to %s", self._name)
        self._problem = ""
        return offsets

    def _number(self, place: StagePartition) -> int:
        return findings_partition(place, self._source.partitions)

    def _why(self, error: BaseException) -> str:
        error = error.__cause__ or error
        if "Authorization" in type(error).__name__:
            return (
                f"Kafka denies this user the topic {self._name}; create it with {self._count} "
                "partitions and cleanup.policy=compact, and allow workers Describe, Read and Write"
            )
        return str(error) if isinstance(error, UserError) else explain(error, self._settings)


def _digests(
    reader: KafkaConsumer, partition: TopicPartition, offsets: range
) -> dict[str, int | None]:
    first = reader.beginning_offsets([partition])[partition]
    return {
        record.key.decode(errors="replace"): None if record.value is None else crc32(record.value)
        for record in read_range(reader, partition, range(max(first, offsets.start), offsets.stop))
        if record.key
    }
