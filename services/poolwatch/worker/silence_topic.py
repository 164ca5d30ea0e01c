"""Silences in a compacted topic. Every worker reads all of it, outside the consumer group."""

import asyncio
import logging
import threading
import time
from contextlib import closing

import msgspec
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from poolwatch.broker.connection import client_options, explain
from poolwatch.broker.topics import Topics, ensure_compacted
from poolwatch.model.errors import UserError
from poolwatch.reports.silences import Entry, NotStored, Silences, decode_entry
from poolwatch.settings.schema import Settings

log = logging.getLogger(__name__)

_RETRY_SECONDS = 10
_WRITE_SECONDS = 8
_FIRST_READ_SECONDS = 20


class SilenceTopic(Silences):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.problem = "silences are still being read from Kafka"
        self._settings = settings
        self._partition = TopicPartition(Topics(settings.pool).silences, 0)
        self._next_offset = 0
        self._tried = threading.Event()

    async def start(self) -> None:
        """Returns once they are read, lest a silenced finding alert, or are known to be missing."""
        threading.Thread(target=self._follow, name="silences", daemon=True).start()
        await asyncio.to_thread(self._tried.wait, _FIRST_READ_SECONDS)

    async def put(self, key: str, entry: Entry | None) -> None:
        if self.problem:
            raise NotStored(self.problem)
        value = msgspec.json.encode(entry) if entry else None
        offset = await asyncio.to_thread(self._write, key, value)
        deadline = time.monotonic() + _WRITE_SECONDS
        while self._next_offset <= offset and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    def _write(self, key: str, value: bytes | None) -> int:
        options = client_options(self._settings) | {
            "acks": "all",
            "enable_idempotence": False,
            "allow_auto_create_topics": False,
            "max_block_ms": _WRITE_SECONDS * 1000,
        }
        try:
            producer = KafkaProducer(**options)
            try:
                sent = producer.send(self._partition.topic, value, key.encode(), partition=0)
                return int(sent.get(timeout=_WRITE_SECONDS).offset)
            finally:
                producer.close(timeout=0)
        except KafkaError as error:
            raise NotStored(f"the change is not confirmed: {self._why(error)}") from None

    def _follow(self) -> None:
        while True:
            try:
                ensure_compacted(self._settings, self._partition.topic, 1)
                self._read()
            except Exception as error:  # Whatever it is, watching must go on.
                problem = f"silences and retirements cannot be read or changed: {self._why(error)}"
                if problem != self.problem:
                    log.warning("%s. Watching goes on.", problem)
                self.problem = problem
            self._tried.set()
            time.sleep(_RETRY_SECONDS)

    def _read(self) -> None:
        options = client_options(self._settings) | {
            "auto_offset_reset": "earliest",
            "allow_auto_create_topics": False,
        }
        with closing(KafkaConsumer(**options)) as consumer:
            consumer.assign([self._partition])
            consumer.seek_to_beginning(self._partition)
            end = consumer.end_offsets([self._partition])[self._partition]
            # What is no longer in the topic was removed while this worker could not read it.
            changes: dict[str, Entry | None] = dict.fromkeys(self.entries)
            while True:
                if (position := consumer.position(self._partition)) >= end:
                    if changes:
                        self.take(changes)
                    self._next_offset, self.problem, changes = position, "", {}
                    self._tried.set()
                for record in consumer.poll(timeout_ms=1000).get(self._partition, ()):
                    try:
                        key = (record.key or b"").decode()
                        changes[key] = decode_entry(record.value) if record.value else None
                    except ValueError as error:
                        log.warning("ignored record %d of the silences: %s", record.offset, error)

    def _why(self, error: Exception) -> str:
        if "Authorization" in type(error).__name__:
            return (
                f"Kafka denies this user the topic {self._partition.topic}; create it with one "
                "partition and cleanup.policy=compact, and allow workers Describe, Read and Write"
            )
        return str(error) if isinstance(error, UserError) else explain(error, self._settings)
