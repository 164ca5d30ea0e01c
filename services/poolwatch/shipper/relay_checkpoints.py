"""Keeps what a relay knows of each partition in Kafka, so that any other relay can go on."""

import logging
import zlib
from contextlib import closing, suppress

import msgspec
from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import KafkaError, TopicAlreadyExistsError
from msgspec import Struct

from poolwatch.broker.connection import client_options, explain
from poolwatch.broker.creation import create_replicated
from poolwatch.broker.reading import open_reader, read_range
from poolwatch.broker.topic_settings import COMPACTED, LARGEST_MESSAGE, check_settings
from poolwatch.broker.topics import Topics
from poolwatch.model.errors import UserError
from poolwatch.settings.schema import Settings
from poolwatch.shipper.publisher import Publisher
from poolwatch.storage.formats import FORMAT

log = logging.getLogger(__name__)

_SETTINGS = {**COMPACTED, "max.message.bytes": str(LARGEST_MESSAGE)}


class _Checkpoint(Struct):
    """One record, so that it is written whole or not at all."""

    format: int
    offset: int
    streams: bytes


class RelayCheckpoints:
    def __init__(self, topic: str, settings: Settings, publisher: Publisher) -> None:
        self._settings, self._publisher = settings, publisher
        self.name = name = f"{Topics(settings.pool).group}-relay"
        """Of the checkpoints' topic, and of the relays' consumer group."""
        try:
            with closing(KafkaAdminClient(**client_options(settings))) as admin:
                if topic not in (topics := admin.list_topics()):
                    raise UserError(
                        f"Kafka at {settings.brokers} shows this user no topic {topic}; check "
                        "--topic, and that the forwarder has written to it"
                    )
                if name not in topics:
                    replicas = settings.kafka.replication_factor
                    with suppress(TopicAlreadyExistsError):
                        create_replicated(admin, name, publisher.partitions, _SETTINGS, replicas)
                check_settings(admin, {name: COMPACTED}, for_worker=False)
        except KafkaError as error:
            raise UserError(explain(error, settings)) from None

    def save(self, of: TopicPartition, offset: int, streams: bytes) -> int | None:
        """Returns a hint for `load`, or None if the relay was stopped first."""
        key = f"{of.topic}/{of.partition}"
        record = msgspec.msgpack.encode(_Checkpoint(FORMAT, offset, zlib.compress(streams, 1)))
        return self._publisher.keep(self._place(of), key, record)

    def load(self, of: TopicPartition, hint: str) -> tuple[int, bytes]:
        """The offset to go on from, and the state there."""
        place, key, last = self._place(of), f"{of.topic}/{of.partition}".encode(), None
        with closing(open_reader(self._settings)) as reader:
            start, end = (
                reader.beginning_offsets([place])[place],
                reader.end_offsets([place])[place],
            )
            if hint.isdecimal() and start <= int(hint) < end:
                start = int(hint)
            for record in read_range(reader, place, range(start, end)):
                last = record.value if record.key == key else last
        if not last:
            return 0, b""
        try:
            saved = msgspec.msgpack.decode(last, type=_Checkpoint)
            if saved.format > FORMAT:
                raise UserError(
                    f"{self.name} has format {saved.format}, from a newer poolwatch; upgrade"
                )
            return saved.offset, zlib.decompress(saved.streams)
        except (msgspec.DecodeError, zlib.error) as error:
            log.warning(
                "the checkpoint of %s is damaged (%s), so it is read again from its start",
                key.decode(), error,
            )  # fmt: skip
            return 0, b""

    def _place(self, of: TopicPartition) -> TopicPartition:
        return TopicPartition(self.name, of.partition % self._publisher.partitions)
