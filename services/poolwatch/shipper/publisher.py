"""Publishes events to Kafka, and returns only once the brokers have them."""

import logging
import threading
import time
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError

from poolwatch.broker.connection import client_options, explain
from poolwatch.broker.topic_settings import LARGEST_MESSAGE
from poolwatch.broker.topics import Topics, ensure_topics
from poolwatch.model import wire
from poolwatch.model.errors import UserError
from poolwatch.model.events import Event
from poolwatch.model.routing import StagePartition
from poolwatch.settings.schema import Settings

log = logging.getLogger(__name__)

_ACK_SECONDS = 20
_Place = tuple[str, int]
"""A topic and a partition."""


class _Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """`close` flushes first, and would give up, leaving its thread, if that timed out."""


class Publisher:
    def __init__(self, settings: Settings, stop: threading.Event, patience: float | None) -> None:
        """With no `patience`, in seconds, it waits for absent brokers until `stop` is set."""
        self._settings, self._stop, self._patience = settings, stop, patience
        self._topics = Topics(settings.pool)
        self.partitions = ensure_topics(settings, for_worker=False)
        self._producer: Any = None
        self._offset = 0
        """Of the record that was last acknowledged."""

    def publish(self, routed: Mapping[StagePartition, list[Event]]) -> bool:
        """False if it was stopped first.

        A partition has one record in flight at a time. If a later one got in while an earlier one
        failed, workers would take the earlier one's second try for a duplicate.
        """
        places = [(self._topics.of(stage), number) for stage, number in routed]
        for wave in zip_longest(*map(wire.records, routed.values())):
            if not self._deliver({p: r for p, r in zip(places, wave, strict=True) if r}):
                return False
        return True

    def keep(self, place: _Place, key: str, record: bytes) -> int | None:
        """Write to a compacted topic. Returns the offset, or None if it was stopped first."""
        return self._offset if self._deliver({place: record}, key.encode()) else None

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close(timeout=1)

    def _deliver(self, records: dict[_Place, bytes], key: bytes | None = None) -> bool:
        failing_since = None
        while True:
            try:
                self._send(records, key)
            except (KafkaError, OSError) as error:
                self.close()
                problem = explain(error, self._settings)
                if failing_since is None:
                    failing_since = time.monotonic()
                    log.warning("%s. Waiting: the events stay in their logs.", problem)
                if self._patience is not None and time.monotonic() - failing_since > self._patience:
                    raise UserError(problem) from None
                if self._stop.wait(1):
                    return False
            else:
                if failing_since is not None:
                    log.info("the brokers are back")
                return True

    def _send(self, records: dict[_Place, bytes], key: bytes | None) -> None:
        """Removes each record that is acknowledged."""
        self._producer = self._producer or _Producer(
            **client_options(self._settings),
            acks="all",
            enable_idempotence=True,
            compression_type="zstd",
            linger_ms=5,
            max_request_size=LARGEST_MESSAGE,
            max_block_ms=5000,
            delivery_timeout_ms=_ACK_SECONDS * 1000,
            metrics_enabled=False,
        )
        sent = {
            place: self._producer.send(place[0], record, key, partition=place[1])
            for place, record in records.items()
        }
        deadline = time.monotonic() + _ACK_SECONDS + 5
        for place, future in sent.items():
            while not future.is_done:
                try:
                    future.get(timeout=0.5)
                except KafkaError:
                    if future.is_done or self._stop.is_set() or time.monotonic() > deadline:
                        raise
            self._offset = future.get(timeout=1).offset
            del records[place]
