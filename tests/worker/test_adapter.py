"""The hooks into Faust and aiokafka, and the tables, in a worker that runs in this process."""

import asyncio
import time
from contextlib import closing
from random import Random
from unittest.mock import Mock

import pytest
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka import KafkaProducer, TopicPartition

from poolwatch.registry.plugins import load_plugins
from poolwatch.settings.schema import Settings
from poolwatch.worker import adapter
from poolwatch.worker.worker import Worker
from tests.worker.pool import Pool
from tests.worker.records import placed, start_of

RECORDS, PADDING = 40, b" " * 50_000


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.05)


async def observe(pool, seen):
    worker = Worker(load_plugins(Settings(pool=pool.name, brokers=pool.kafka.brokers)))
    stop, place = asyncio.Event(), ("jobs", 1)
    take, fetch = worker._take, adapter._Thread._fetch_records

    def noting_take(place, offset, *rest):
        seen["offsets"].append(offset)
        return take(place, offset, *rest)

    async def noting_fetch(*arguments, **named):
        fetched = await fetch(*arguments, **named)
        seen["fetches"] += map(len, fetched.values())
        return fetched

    worker._take = noting_take
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adapter._Thread, "_fetch_records", noting_fetch)
        working = asyncio.ensure_future(worker.work("http://127.0.0.1:1", pool.folder, 2, stop))
        await until(lambda: worker._app and len(worker._app.tables["jobs"]) == RECORDS)
        app = worker._app
        seen["table"] = dict(app.tables["jobs"].items())
        job = min(seen["table"])
        seen["by_key"] = app.tables["jobs"][job], worker.stages()[place].store.saved_state(job)
        seen["offsets"].clear()
        await app.seek(place, 0)
        await until(lambda: RECORDS - 1 in seen["offsets"])
        seen["foreign_commit"] = await adapter.commit(app, {app.partition(("jobs", 9)): 1})
        seen["commit"] = await adapter.commit(app, {app.partition(place): RECORDS})
        stop.set()
        await working
        seen["table_after"] = len(app.tables["jobs"])


@pytest.fixture(scope="module")
def seen(kafka, tmp_path_factory):
    pool = Pool(kafka, tmp_path_factory.mktemp("adapter"))
    pool.create_topics()
    jobs = pool.topics.of("jobs")
    with closing(KafkaProducer(bootstrap_servers=kafka.brokers)) as producer:
        for number in range(RECORDS):
            producer.send(jobs, placed(start_of(number), 1) + PADDING, partition=1)
    seen = {"offsets": [], "fetches": []}
    asyncio.run(observe(pool, seen))
    with pool.admin() as admin:
        offsets = admin.list_group_offsets(pool.topics.group)[pool.topics.group]
    return seen | {"committed": offsets[TopicPartition(jobs, 1)].offset}


def test_a_fetch_takes_several_records_of_a_backlog_but_not_all(seen):
    assert 1 < max(seen["fetches"]) < 10


def test_records_are_delivered_again_after_a_seek_back(seen):
    assert seen["offsets"] == list(range(RECORDS))


def test_the_group_takes_commits_of_own_partitions_only(seen):
    assert (seen["commit"], seen["committed"], seen["foreign_commit"]) == (True, RECORDS, False)


def test_the_tables_answer_by_key_while_the_partition_is_held(seen):
    from_table, checkpointed = seen["by_key"]
    assert from_table == checkpointed
    assert {int(job.partition(".")[0]) for job in seen["table"]} == set(range(RECORDS))
    assert seen["table_after"] == 0


@pytest.mark.parametrize("size", [100, 300_000])
def test_a_zstd_batch_is_unpacked_by_a_context_that_is_kept(monkeypatch, size):
    value = Random(1).randbytes(size) * 9
    builder = DefaultRecordBatchBuilder(2, DefaultRecordBatch.CODEC_ZSTD, 0, -1, -1, -1, 1)
    builder.append(0, 1, None, value, [])
    batch = bytes(builder.build())
    adapter.install_consumer(Mock())
    monkeypatch.setattr("aiokafka.codec.cramjam", Mock(**{"zstd.decompress.side_effect": OSError}))
    assert [record.value for record in DefaultRecordBatch(batch)] == [value]
