"""Puts records into a pool's topics as thousands of shippers would, and sees how far workers are.

Each real shipper sends a batch of one record, which costs a worker more than its share of a large
batch. A producer library would merge them, or else be too slow, so this sends Produce requests.
"""

import socket
import struct
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import Any

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec

from benchmarks.stream import PARTITIONS, Record
from poolwatch.broker.topic_settings import LARGEST_MESSAGE
from poolwatch.broker.topics import Topics
from poolwatch.model.routing import STAGES, StagePartition
from poolwatch.settings.schema import Settings

Offsets = dict[StagePartition, int]
Wave = dict[StagePartition, bytes]
"""One batch for each of some partitions."""

_PRODUCE, _VERSION, _ALL_REPLICAS, _ZSTD = 0, 7, -1, 4
_MOST_WAITING = 150_000_000
_STUCK_AFTER = 180


def waves(records: Iterable[Record], stored: float | None = None) -> list[Wave]:
    """`stored` counts only in topics that keep their producers' times."""
    batches: dict[StagePartition, list[bytes]] = defaultdict(list)
    stamp = int((stored or time.time()) * 1000)
    for place, record in records:
        builder = DefaultRecordBatchBuilder(2, _ZSTD, 0, -1, -1, -1, LARGEST_MESSAGE)
        builder.append(0, stamp, None, record, [])
        batches[place].append(bytes(builder.build()))
    return [
        {place: batch for place, batch in zip(batches, wave, strict=True) if batch}
        for wave in zip_longest(*batches.values())
    ]


class Feed:
    def __init__(self, settings: Settings, meanwhile: Callable[[], None] = lambda: None) -> None:
        """`meanwhile` is called again and again during each wait."""
        host, _, port = settings.brokers.partition(":")
        self._socket = socket.create_connection((host, int(port)))
        self._answers = self._socket.makefile("rb")
        self._admin = KafkaAdminClient(bootstrap_servers=settings.brokers)
        self._topics, self._meanwhile = Topics(settings.pool), meanwhile
        self._places: dict[TopicPartition, StagePartition] = {
            TopicPartition(self._topics.of(stage), number): (stage, number)
            for stage in STAGES
            for number in range(1 if stage == "pool" else PARTITIONS)
        }

    def close(self) -> None:
        self._answers.close()
        self._socket.close()
        self._admin.close()

    def send(self, some: Iterable[Wave]) -> None:
        for wave in some:
            self._produce(wave)

    def send_backlog(self, parts: Iterable[list[Record]]) -> None:
        """As fast as the workers take it, so that it does not pile up in their memory."""
        waiting: deque[tuple[int, Offsets]] = deque()
        for records in parts:
            while sum(size for size, _ in waiting) > _MOST_WAITING:
                self._wait(waiting.popleft()[1])
            self.send(waves(records))
            waiting.append((sum(len(record) for _, record in records), self.ends()))
        self.drain()

    def drain(self) -> None:
        """Wait until every record, and every fact that follows from one, is in a checkpoint."""
        ends = None
        while ends != (ends := self.ends()):
            self._wait(ends)

    def catch_up(self) -> None:
        """Wait for the records that are there now."""
        self._wait(self.ends())

    def ends(self) -> Offsets:
        found = self._admin.list_partition_offsets(dict.fromkeys(self._places, OffsetSpec.LATEST))
        return {self._places[partition]: end.offset for partition, end in found.items()}

    def _wait(self, ends: Offsets) -> None:
        """Workers commit the offsets of their checkpoints, so asking costs them nothing."""
        least, moved = None, time.monotonic()
        while True:
            group = self._topics.group
            committed = self._admin.list_group_offsets(group)[group]
            done = {self._places[p]: at.offset for p, at in committed.items() if p in self._places}
            if not (left := sum(max(end - done.get(place, 0), 0) for place, end in ends.items())):
                return
            if left != least:
                least, moved = left, time.monotonic()
            elif time.monotonic() - moved > _STUCK_AFTER:
                raise RuntimeError(f"the workers have stopped, with {left:,} records to go")
            self._meanwhile()
            time.sleep(0.2)

    def _produce(self, wave: Wave) -> None:
        topics: dict[bytes, list[bytes]] = defaultdict(list)
        for (stage, number), batch in wave.items():
            header = struct.pack(">ii", number, len(batch))
            topics[self._topics.of(stage).encode()].append(header + batch)
        # No client id and no transaction.
        request = struct.pack(
            ">hhihhhii", _PRODUCE, _VERSION, 0, -1, -1, _ALL_REPLICAS, 60_000, len(topics)
        )
        for name, batches in topics.items():
            request += struct.pack(f">h{len(name)}si", len(name), name, len(batches))
            request += b"".join(batches)
        self._socket.sendall(struct.pack(">i", len(request)) + request)
        self._read(">iii")
        for _ in topics:
            name, partitions = self._read(f">{self._read('>h')[0]}si")
            for _ in range(partitions):
                number, error, *_ = self._read(">ihqqq")
                if error:
                    raise RuntimeError(f"Kafka gave error {error} for {name.decode()}/{number}")
        self._read(">i")

    def _read(self, form: str) -> tuple[Any, ...]:
        return struct.unpack(form, self._answers.read(struct.calcsize(form)))
