"""The relay: a forwarder's records in, events out, and checkpoints behind acknowledged events."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, KafkaError, UnsupportedCodecError

from poolwatch.broker.connection import client_options, explain
from poolwatch.files.streams import Streams
from poolwatch.logs.patterns import LinePattern
from poolwatch.model.errors import UserError
from poolwatch.model.events import Event, LogGapEvent, Watermark
from poolwatch.model.routing import route
from poolwatch.model.words import listed, plural
from poolwatch.settings.schema import Settings
from poolwatch.shipper.publisher import Publisher
from poolwatch.shipper.relay_checkpoints import RelayCheckpoints

log = logging.getLogger(__name__)

_CHECKPOINT_EVERY, _WARN_EVERY = 10, 600
_GATHER = 0.5
"""Seconds between polls once it has caught up. Workers pay by the record."""
_NAME = "relay"
"""The host that a partition's own counts are of, whichever relay has it."""


class _Partition:
    def __init__(self, streams: Streams, offset: int) -> None:
        self.streams, self.offset = streams, offset
        self.unsaved = False


class _Assignments(ConsumerRebalanceListener):  # type: ignore[misc]
    changed = False

    def on_partitions_revoked(self, revoked: object) -> None:
        """The next owner replays what came after the checkpoint."""

    def on_partitions_assigned(self, assigned: object) -> None:
        self.changed = True


class Relay:
    """It needs no fence. Two relays that both hold a partition publish the same events in order."""

    def __init__(
        self, topic: str, settings: Settings, patterns: Sequence[LinePattern], stop: threading.Event
    ) -> None:
        self._topic, self._settings, self._patterns = topic, settings, patterns
        self._publisher = Publisher(settings, stop, None)
        self._checkpoints = RelayCheckpoints(topic, settings, self._publisher)
        self._partitions: dict[TopicPartition, _Partition] = {}
        self._assignments = _Assignments()
        self._saved, self._warned = time.monotonic(), dict[str, float]()
        session = int(settings.kafka.session_timeout.total_seconds() * 1000)
        self._consumer: Any = KafkaConsumer(
            **client_options(settings) | {"request_timeout_ms": session + 15_000},
            group_id=self._checkpoints.name,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            allow_auto_create_topics=False,
            session_timeout_ms=session,
            heartbeat_interval_ms=1000,
            max_poll_records=10_000,
            check_crcs=False,  # The library's own CRC-32C would cost more than all the rest.
            metrics_enabled=False,
        )
        self._consumer.subscribe([topic], listener=self._assignments)

    def step(self) -> bool:
        """Relay one poll's records. True if it has partitions, and has caught up with them all."""
        polled = self._consumer.poll(timeout_ms=500)
        if self._assignments.changed:
            self._take_over()
            return False
        events: list[Event] = []
        caught_up, assigned = bool(self._partitions), self._consumer.assignment()
        for place, partition in self._partitions.items():
            if place in assigned or place in polled:
                end = self._consumer.highwater(place) if place in assigned else None
                at_end = end is not None and self._consumer.position(place) >= end
                events += self._read(place, partition, polled.get(place, ()), at_end)
                caught_up &= at_end
        for gap in events:
            if type(gap) is LogGapEvent:
                self._warn("gap in the logs of %s: %s", gap.host, gap.text)
        if not self._publisher.publish(route(events, self._publisher.partitions)):
            self._partitions = {}  # Their state is ahead of what was published.
        elif time.monotonic() - self._saved >= _CHECKPOINT_EVERY:
            self.checkpoint()
        return caught_up

    def checkpoint(self) -> None:
        offsets = {}
        for place, partition in self._partitions.items():
            if partition.unsaved:
                where = self._checkpoints.save(place, partition.offset, partition.streams.save())
                if where is None:
                    return
                offsets[place] = OffsetAndMetadata(partition.offset, str(where))
                partition.unsaved = False
        self._saved = time.monotonic()
        with suppress(CommitFailedError):  # The next owner then finds it by a longer search.
            self._consumer.commit(offsets, timeout_ms=10_000)
        hosts = Counter(h for p in self._partitions.values() for h in p.streams.senders.by_name)
        if spread := [host for host, count in hosts.items() if count > 1]:
            self._warn(
                "the lines of %s are in several partitions, so findings may be missed or wrong; "
                "have the forwarder key its records by host",
                listed(spread),
            )

    def close(self) -> None:
        self._consumer.close(timeout_ms=5000)
        self._publisher.close()

    def _take_over(self) -> None:
        self._assignments.changed, self._partitions = False, {}
        try:
            for place in sorted(self._consumer.assignment()):
                committed = self._consumer.committed(place, metadata=True)
                hint = committed.metadata if committed else ""
                offset, saved = self._checkpoints.load(place, hint)
                name = f"{place.topic}/{place.partition}"
                streams = Streams(self._settings, self._patterns, _NAME, name, saved)
                self._partitions[place] = _Partition(streams, offset)
                self._consumer.seek(place, offset)
        except BaseException:
            self._assignments.changed, self._partitions = True, {}
            raise
        numbers = ", ".join(str(place.partition) for place in self._partitions)
        log.info("relaying partitions of %s: %s", self._topic, numbers or "none")

    def _read(
        self, place: TopicPartition, partition: _Partition, records: Sequence[Any], at_end: bool
    ) -> list[Event]:
        events: list[Event] = []
        if records:
            # A transaction's marker takes an offset too.
            if partition.offset and (lost := records[0].offset - partition.offset) > 1:
                name = f"{place.topic}/{place.partition}"
                what = f"up to {plural(lost, 'record')} of {name} expired unread"
                at = (datetime.now(UTC), _NAME, name, f"{name}.gap", partition.offset, what)
                events.append(LogGapEvent(*at, "other"))
            values = ((record.value or b"").rstrip(b"\n") for record in records)
            events += partition.streams.take(values, self._settings.host)
            partition.offset = records[-1].offset + 1
        events += partition.streams.tick(at_end)
        partition.unsaved |= bool(records) or any(type(e) is not Watermark for e in events)
        return events

    def _warn(self, message: str, *values: object) -> None:
        if time.monotonic() >= self._warned.get(message, 0):
            self._warned[message] = time.monotonic() + _WARN_EVERY
            log.warning(message, *values)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                stop.wait(_GATHER * self.step())
            except UnsupportedCodecError as error:
                raise UserError(
                    f"{self._topic} cannot be read: {error}; have the forwarder use gzip or zstd"
                ) from None
            except (KafkaError, OSError) as error:
                if "Authorization" in type(error).__name__:
                    raise UserError(
                        f"Kafka denies this user {self._topic}, or the topic or group "
                        f"{self._checkpoints.name}; check its ACLs"
                    ) from None
                self._warn("%s. Trying again.", explain(error, self._settings))
                self._assignments.changed = True  # Back to the checkpoints.
                stop.wait(1)
        with suppress(KafkaError, OSError):
            if not self._assignments.changed:
                self.checkpoint()


def relay(
    topic: str, settings: Settings, patterns: Sequence[LinePattern], stop: threading.Event
) -> None:
    with closing(Relay(topic, settings, patterns, stop)) as running:
        running.run(stop)
