"""All that poolwatch uses of Faust and aiokafka beyond their public interfaces.

Each hook says why it is needed, and `tests/worker/test_adapter.py` has a test for each.
"""

import asyncio
import logging
import sys
import threading
from collections import Counter
from collections.abc import Mapping
from typing import Any

import zstandard
from aiokafka.errors import ConsumerStoppedError
from aiokafka.record.default_records import DefaultRecordBatch
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

_GATHER_SECONDS = 0.15
_SHARE = 128 << 10
"""A fetch takes about this many bytes of each partition, or one record."""


class _Zstd(threading.local):
    def __init__(self) -> None:
        self.unpacker = zstandard.ZstdDecompressor()


_zstd = _Zstd()


def install_consumer(app: Any) -> None:
    """Faust has no setting for the class of its consumer."""
    app.transport.Consumer = _Consumer
    sys.modules[DefaultRecordBatch.__module__].zstd_decode = _unpack_zstd  # type: ignore[attr-defined]


def _unpack_zstd(batch: bytes) -> bytes:
    """aiokafka's own sets zstd up anew for each batch, which is most of the cost of a small one."""
    return _zstd.unpacker.decompressobj(read_across_frames=True).decompress(batch)


async def commit(app: Any, offsets: Mapping[TP, int]) -> bool:
    """Whether the group took them. Faust's public commit sends only offsets that it has chosen."""
    consumer = app.consumer
    return bool(offsets.keys() <= consumer.assignment() and await consumer._commit(offsets))


class _Thread(driver.AIOKafkaConsumerThread):
    logger = logging.getLogger("faust.own_thread")

    async def _fetch_records(
        self,
        consumer: Any,
        active_partitions: set[TP],
        timeout: Any = None,
        max_records: Any = None,
    ) -> Any:
        """Faust's own decompresses all that has come, which in a backlog is hundreds of MB."""
        fetch = super()._fetch_records
        fetched: Any = await fetch(consumer, active_partitions, timeout, 1)
        # Nothing below waits, so no rebalance can come between these records.
        for partition in list(consumer._fetcher._records) if fetched else ():
            if active_partitions and partition not in active_partitions:
                continue
            size, count = 0, 1
            while size < _SHARE and (more := await fetch(consumer, {partition}, 0, count)):
                fetched.setdefault(partition, []).extend(more[partition])
                size += sum([record.serialized_value_size for record in more[partition]])
                count *= 3
        return fetched


class _Consumer(driver.Consumer):
    logger = logging.getLogger("faust.own_consumer")

    def _new_consumer_thread(self) -> Any:
        """Faust has no setting for the class of the consumer's thread."""
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        """Faust's own starts two tasks for each record, and drops those that follow a seek back."""
        try:
            while not (self.should_stop or fetcher.should_stop):
                # A fetch costs as much as dozens of small records, so they are left to gather.
                small = await self._fetch_once() < _SHARE
                await asyncio.sleep(_GATHER_SECONDS if small and not self.app.rebalancing else 0)
        except (ConsumerStoppedError, asyncio.CancelledError):
            if not self.app.should_stop:
                raise

    async def _fetch_once(self) -> int:
        """Returns the most bytes of one partition, whose records go to its agent as one message."""
        changelogs, sizes = self.app.tables.changelog_topics, Counter[TP]()
        bundles: dict[TP, Any] = {}
        async for tp, message in self.getmany(timeout=1.0):
            if tp.topic in changelogs:
                # A row that outlived a rebalance would make recovery skip those before it.
                await self.wait_first(self.callback(message), self.suspend_flow.wait())
                continue
            record = message.offset, message.timestamp, message.value or b""
            if tp not in bundles:
                bundles[tp] = message
                bundles[tp].value = []
            bundles[tp].value.append(record)
            sizes[tp] += len(record[2])
        for tp in list(bundles):
            await self.callback(bundles.pop(tp))
        return max(sizes.values(), default=0)
