"""Reads the topic of findings, and compares it with the API."""

import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from kafka import TopicPartition

from poolwatch.broker.reading import open_reader, read_range
from poolwatch.settings.schema import Settings


def records(brokers: str, topic: str) -> Iterator[tuple[str, Any]]:
    """Each id and finding. Those of one id are in order."""
    with closing(open_reader(Settings(brokers=brokers))) as reader:
        partitions = [TopicPartition(topic, n) for n in reader.partitions_for_topic(topic) or ()]
        for partition, end in reader.end_offsets(partitions).items():
            for record in read_range(reader, partition, range(end)):
                yield record.key.decode(), record.value and json.loads(record.value)


def last_values(brokers: str, topic: str) -> dict[str, Any]:
    return {name: value for name, value in dict(records(brokers, topic)).items() if value}


def topic_differences(findings: list[Any], topic: dict[str, Any]) -> list[str]:
    api = {finding["id"]: finding for finding in findings}
    found = [f"{name} is in the topic, but not in the API" for name in topic.keys() - api]
    found += [f"{name} is in the API, but not in the topic" for name in api.keys() - topic]
    return found + [
        f"{field} of {name}: the API has {value!r}, the topic {topic[name].get(field)!r}"
        for name in api.keys() & topic
        for field, value in api[name].items()
        if value != topic[name].get(field)
    ]
