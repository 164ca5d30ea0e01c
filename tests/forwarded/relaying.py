"""A forwarder's topic, and what relays make of it."""

import secrets
import threading
from contextlib import closing
from zlib import crc32

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from msgspec.structs import replace

from poolwatch.broker.reading import open_reader, read_range
from poolwatch.broker.topics import Topics
from poolwatch.model import wire
from poolwatch.model.routing import STAGES
from poolwatch.settings.schema import KafkaSettings
from poolwatch.shipper.relay import Relay
from scripts.devtools.waiting import wait_until


class Topic:
    def __init__(self, kafka, plugins, partitions=1):
        self.name, self.partitions = f"lines-{secrets.token_hex(4)}", partitions
        self.plugins = plugins
        self.settings = replace(
            plugins.settings,
            pool=self.name,
            brokers=kafka.brokers,
            kafka=KafkaSettings(partitions=1),
        )
        with self.admin() as admin:
            admin.create_topics(
                {self.name: {"num_partitions": partitions, "replication_factor": 1}}
            )

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.settings.brokers))

    def send(self, records):
        """Each is a key and a value."""
        options = {"compression_type": "gzip", "batch_size": 1 << 18, "linger_ms": 1000}
        with closing(KafkaProducer(bootstrap_servers=self.settings.brokers, **options)) as producer:
            for key, value in records:
                partition = crc32(key.encode()) % self.partitions
                producer.send(self.name, value, partition=partition)
            producer.flush()

    def first_record(self):
        """Its partition and its value."""
        with closing(open_reader(self.settings)) as reader:
            places = [TopicPartition(self.name, number) for number in range(self.partitions)]
            [place] = [place for place, end in reader.end_offsets(places).items() if end]
            return place.partition, next(read_range(reader, place, range(1))).value

    def relay(self):
        return closing(Relay(self.name, self.settings, self.plugins.patterns, threading.Event()))

    def published(self):
        """The events of each stage's topic."""
        events = {}
        with closing(open_reader(self.settings)) as reader:
            for stage in STAGES:
                place = TopicPartition(Topics(self.name).of(stage), 0)
                records = read_range(reader, place, range(reader.end_offsets([place])[place]))
                events[stage] = [event for r in records for event in wire.decode(r.value)[0]]
        return events


def catch_up(relay):
    wait_until(relay.step, "the end of the topic", interval=0)
