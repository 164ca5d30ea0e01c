"""Reads a stretch of one partition, outside the consumer group."""

import time
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition

from poolwatch.broker.connection import client_options
from poolwatch.settings.schema import Settings

_SILENCE_SECONDS = 30


def read_range(settings: Settings, topic: str, number: int, offsets: range) -> dict[int, bytes]:
    """Every value in the range, by offset. It blocks, and raises rather than return a part."""
    partition, values = TopicPartition(topic, number), {}
    options = client_options(settings) | {
        "auto_offset_reset": "none",
        "allow_auto_create_topics": False,
    }
    with closing(KafkaConsumer(**options)) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, offsets.start)
        heard = time.monotonic()
        while consumer.position(partition) < offsets.stop:
            for record in consumer.poll(timeout_ms=500).get(partition, ()):
                values[record.offset], heard = record.value or b"", time.monotonic()
            if time.monotonic() - heard > _SILENCE_SECONDS:
                raise TimeoutError(f"partition {number} of {topic} cannot be read to its end")
    return values
