"""Reads a stretch of one partition, outside the consumer group."""

import time
from collections.abc import Iterator
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from poolwatch.broker.connection import client_options
from poolwatch.settings.schema import Settings

_SILENCE_SECONDS = 30


def open_reader(settings: Settings) -> KafkaConsumer:
    options = client_options(settings) | {"enable_auto_commit": False}
    return KafkaConsumer(**options, auto_offset_reset="none", allow_auto_create_topics=False)


def read_range(reader: KafkaConsumer, partition: TopicPartition, offsets: range) -> Iterator[Any]:
    """Every record in the range. It blocks, and raises rather than give only a part."""
    reader.assign([partition])
    reader.seek(partition, offsets.start)
    heard = time.monotonic()
    while reader.position(partition) < offsets.stop:
        for record in reader.poll(timeout_ms=500).get(partition, ()):
            heard = time.monotonic()
            if record.offset in offsets:
                yield record
        if time.monotonic() - heard > _SILENCE_SECONDS:
            raise TimeoutError(
                f"partition {partition[1]} of {partition[0]} cannot be read to its end"
            )
    reader.unsubscribe()
