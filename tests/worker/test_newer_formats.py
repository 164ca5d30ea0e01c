"""A worker that meets what a later release has written loses none of it."""

from typing import get_args, get_type_hints

import msgspec

from poolwatch.model import wire
from poolwatch.model.events import Event
from scripts.devtools import http_get
from tests.worker.records import NEWER, start_of

TYPES_OF_FORMAT_1 = """
    ad_expired ad_heard ad_withdrawn address_named collector_alive cycle_finished cycle_started
    daemon_exited daemon_started fact.address_claimed fact.job_succeeded fact.job_troubled
    fact.machine_used fact.refusals_traced fact.run_time_spent fact.seen_at_work
    fact.visit_ended file_read job_held job_other job_released job_removed job_submitted log_gap
    mark match_analysed matched negotiator_configured noted peer_refused policy_failed rejected
    run_disturbed run_ended run_started slot_activated slot_changed slot_signalled slot_sized
    slots_polled starter_failed sweep_ended update_failed
"""


def test_a_type_that_format_1_lacks_states_a_later_format():
    first = {kind.__struct_config__.tag for kind in wire.ALL_TYPES if kind.added_in == 1}
    assert first == set(TYPES_OF_FORMAT_1.split())


def test_lines_of_every_format_up_to_the_present_one_are_read():
    assert get_args(get_type_hints(Event)["v"]) == tuple(range(1, wire.FORMAT + 1))


def test_a_field_that_is_not_known_yet_does_not_stop_a_line():
    line = start_of(1).replace(b"{", b'{"added_later":1,', 1)
    assert wire.decode(line) == wire.decode(start_of(1))


def test_a_newer_record_stops_its_partition_only_and_a_false_one_can_be_refused(pool):
    pool.create_topics()
    pool.produce(start_of(1), NEWER, start_of(3), partition=1)
    pool.produce(start_of(2), partition=0)
    with pool.worker() as worker:
        pool.wait_for_runs(worker, 2)
        worker.wait_until(lambda: pool.metric("partitions_awaiting_upgrade") == 1, "the stop")
        assert "partition jobs/1 waits at offset 1: the record has format 99" in worker.output()
        assert pool.metric("lag_records") == 2
    assert pool.dead_letters() == []
    with pool.worker(kafka_refused_formats=99) as worker:
        pool.wait_for_runs(worker, 3)
        assert pool.metric("partitions_awaiting_upgrade") == 0
    assert [letter.value for letter in pool.dead_letters()] == [NEWER]


def test_a_newer_changelog_is_left_alone_by_a_worker_that_stays_ready(pool):
    pool.create_topics()
    changelog = pool.topics.changelog("jobs")
    pool.produce(msgspec.msgpack.encode([99, "laid out anew"]), topic=changelog, partition=1)
    pool.produce(start_of(1), partition=1)
    pool.produce(start_of(2), partition=0)
    with pool.worker() as worker:
        pool.wait_for_runs(worker, 1)
        assert http_get(f"http://{pool.address}/readyz")
        assert pool.metric("partitions_awaiting_upgrade") == 1
        assert pool.metric("partitions_owned") == 4
        assert "partition jobs/1 waits: the changelog has format 99" in worker.output()
        assert worker.stop() == 0
    assert len(pool.records(changelog, 1)) == 1
