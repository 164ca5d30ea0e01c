"""Everything that a worker sends to the brokers. Each call returns only once they have it."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import closing
from typing import Any

from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import KafkaError

from poolwatch.broker.connection import client_options, explain
from poolwatch.model import wire
from poolwatch.model.events import Event
from poolwatch.model.routing import StagePartition, route
from poolwatch.settings.schema import Settings
from poolwatch.storage.journal import Link
from poolwatch.worker.app import App
from poolwatch.worker.shard import DeadLetter, Outbox

log = logging.getLogger(__name__)

_MOST_QUOTED = 512 * 1024


class Writer:
    def __init__(self, app: App, settings: Settings, partitions: int) -> None:
        self._app, self._settings, self._partitions = app, settings, partitions
        self._cannot_delete = False

    async def send(self, outbox: Outbox) -> None:
        routed = route(outbox.facts, self._partitions)
        await asyncio.gather(
            *(self._facts(place, facts) for place, facts in routed.items()),
            *map(self._dead_letter, outbox.dead_letters),
        )

    async def write(self, place: StagePartition, link: Link) -> int:
        """Returns the offset of its first row."""
        topic = self._app.names.changelog(place[0])
        offsets = [
            (await self._send(topic, place[1], key, value)).offset for key, value in link.rows
        ]
        return int(offsets[0])

    async def delete_before(self, place: StagePartition, offset: int) -> None:
        """Drop the rows that a snapshot has replaced, so that recovery need not read them."""
        partition = TopicPartition(self._app.names.changelog(place[0]), place[1])

        def delete() -> None:
            with closing(KafkaAdminClient(**client_options(self._settings))) as admin:
                admin.delete_records({partition: offset})

        try:
            await asyncio.to_thread(delete)
        except KafkaError as error:
            if not self._cannot_delete:
                log.warning(
                    "old checkpoints cannot be deleted, so recovery will slow: %s",
                    explain(error, self._settings),
                )
            self._cannot_delete = True

    async def _facts(self, place: StagePartition, facts: list[Event]) -> None:
        # One at a time: after a later record, the receiver would drop an earlier one as old.
        for record in wire.records(facts):
            await self._send(self._app.names.of(place[0]), place[1], None, record)

    async def _dead_letter(self, letter: DeadLetter) -> None:
        origin = f"{self._app.names.of(letter.place[0])}/{letter.place[1]}/{letter.offset}"
        headers = {"reason": letter.bad.reason, "detail": letter.bad.detail, "origin": origin}
        encoded = [(name, text.encode(errors="replace")) for name, text in headers.items()]
        await self._send(
            self._app.names.dead_letters,
            0,
            origin.encode(),
            letter.bad.line[:_MOST_QUOTED],
            encoded,
        )

    def _send(
        self, topic: str, partition: int, key: bytes | None, value: bytes, headers: Any = None
    ) -> Awaitable[Any]:
        # Not through the table or the topic, which only log a send that fails.
        return self._app.producer.send_and_wait(topic, key, value, partition, None, headers)
