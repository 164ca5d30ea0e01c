"""Shippers and workers on a real broker."""

import os
import re
import socket
from contextlib import closing
from pathlib import Path
from urllib.error import HTTPError

import pytest
from kafka import KafkaProducer, TopicPartition

from benchmarks.measure import peak_megabytes
from scripts.devtools import Kafka, free_port, http_get, wait_until
from tests.shipper.following import UserLog, append, event
from tests.worker.pool import Pool, refusal
from tests.worker.records import INVALID, NEWER, UNDECODABLE, placed, start_of


def listening_ports(pid):
    sockets = {os.path.basename(os.path.realpath(fd)) for fd in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [
        line.split()
        for table in Path("/proc/net").glob("tcp*")
        for line in table.read_text().splitlines()
    ]
    return [
        int(row[1][-4:], 16) for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets
    ]


def test_bad_records_become_dead_letters_and_the_partition_goes_on(pool):
    pool.create_topics()
    mixed = b"\n".join([start_of(2), NEWER, start_of(3)])
    pool.produce(start_of(1), UNDECODABLE, None, INVALID, mixed, start_of(4))
    with pool.worker(kafka_refused_formats=99) as worker:
        pool.wait_for_runs(worker, 4)
        assert pool.counters()["dead_letters"] == {
            "undecodable": 2,
            "invalid": 1,
            "newer_schema": 1,
        }
        # Faust's own server would show the tables to anyone.
        assert listening_ports(worker.pid) == [int(pool.address.partition(":")[2])]
        for path in "/table/", "/table/jobs/", "/router/", "/graph/":
            with pytest.raises(HTTPError, match="404"):
                http_get(f"http://{pool.address}{path}")
    letters = {letter.key: (letter.value, dict(letter.headers)) for letter in pool.dead_letters()}
    origin = f"{pool.topics.of('jobs')}/1".encode()
    assert {key: (value, headers["reason"]) for key, (value, headers) in letters.items()} == {
        origin + b"/1": (UNDECODABLE, b"undecodable"),
        origin + b"/2": (b"", b"undecodable"),
        origin + b"/3": (INVALID, b"invalid"),
        origin + b"/4": (NEWER, b"newer_schema"),
    }
    assert b"$.job" in letters[origin + b"/3"][1]["detail"]


def test_a_backlog_that_compresses_well_does_not_fill_the_workers_memory(pool):
    pool.create_topics()
    padding = b" " * 400_000
    with closing(
        KafkaProducer(bootstrap_servers=pool.kafka.brokers, compression_type="zstd")
    ) as producer:
        for number in range(1000):
            record = placed(start_of(number), number % 2) + padding
            producer.send(pool.topics.of("jobs"), record, partition=number % 2)
    with pool.worker() as worker:
        pool.wait_for_runs(worker, 1000)
        assert peak_megabytes(worker.pid) < 200


def test_records_that_expired_unread_are_counted_and_a_topic_made_anew_is_refused(pool):
    pool.create_topics()
    pool.produce(*map(start_of, range(1, 6)))
    jobs = pool.topics.of("jobs")
    with pool.admin() as admin:
        admin.delete_records({TopicPartition(jobs, 1): 3})
        with pool.worker() as worker:
            pool.wait_for_runs(worker, 2)
            assert pool.counters()["records_lost"] == 3
        admin.delete_topics([jobs])
        wait_until(lambda: jobs not in admin.list_topics(), "the topic's deletion")
    assert f"the topic {jobs} ends before its last checkpoint" in refusal(pool.worker().start())


def test_a_resized_topic_is_refused(pool):
    pool.create_topics()
    jobs = pool.topics.of("jobs")
    with pool.admin() as admin:
        admin.create_partitions({jobs: 3})
        wait_until(lambda: len(admin.describe_topics([jobs])[0]["partitions"]) == 3, "the resizing")
    for process in pool.worker().start(), pool.shipper().start():
        assert f"the topic {jobs} has 3 partitions and must have 2" in refusal(process)


def test_an_unreachable_broker_is_named(pool):
    brokers = f"127.0.0.1:{free_port()}"
    for process in pool.worker(brokers=brokers).start(), pool.shipper(brokers=brokers).start():
        assert f"cannot reach Kafka at {brokers}: Connection refused" in refusal(process)


def test_a_port_in_use_is_named(pool):
    with socket.create_server(("127.0.0.1", int(pool.address.partition(":")[2]))):
        assert f"cannot listen on {pool.address}: it is in use" in refusal(pool.worker().start())


def test_while_the_broker_is_away_the_events_wait_in_their_log(tmp_path):
    def bytes_read():
        return int(re.findall(r"rchar: (\d+)", Path(f"/proc/{shipper.pid}/io").read_text())[0])

    def ended():
        return pool.counters().get("events", 0)

    with Kafka() as kafka:
        pool = Pool(kafka, tmp_path)
        log = UserLog(pool.logs / "job.log")
        log.write(5)
        with pool.worker() as worker, pool.shipper() as shipper:
            worker.wait_until(lambda: ended() == 5, "the first events")
            kafka.stop()
            before, backlog = bytes_read(), "".join(map(event, range(6, 15_001)))
            append(log.path, backlog)
            shipper.wait_until(lambda: "the events stay in their logs" in shipper.output(), "that")
            assert bytes_read() - before < len(backlog) / 2
            kafka.start()
            worker.wait_until(lambda: ended() == 15_000, "the rest")
            assert "the brokers are back" in shipper.output()
            assert (shipper.stop(), worker.stop()) == (0, 0)
