"""A worker's recovery on a real broker, with the races that it must survive."""

import json

from scripts.devtools import free_port, http_get
from tests.worker.records import UNDECODABLE, start_of


def checkpoint_twice_and_expire(pool, worker):
    """Four runs, two in each partition of the jobs, which only the changelog still knows of."""
    for numbers in (1, 2), (3, 4):
        for number in numbers:
            pool.produce(start_of(number), partition=number % 2)
        pool.wait_for_runs(worker, numbers[-1])
    pool.expire_jobs()


def first_whole_report(pool, worker):
    def whole():
        report = json.loads(http_get(f"http://{pool.address}/api/findings?limit=0"))
        return not report["missing_partitions"] and report

    return worker.wait_until(whole, "every partition to be served", timeout=60)


def test_a_recovery_that_ends_after_the_next_rebalance_serves_no_empty_partition(pool):
    pool.create_topics()
    first_address = pool.address
    with pool.worker() as first:
        checkpoint_twice_and_expire(pool, first)
        pool.address = f"127.0.0.1:{free_port()}"
        with pool.worker(race="late_end") as second:
            second.wait_until(lambda: "the recovery is held" in second.output(), "its recovery")
            first.wait_until(lambda: http_get(f"http://{first_address}/readyz"), "its recovery")
            first.stop()
            assert first_whole_report(pool, second)["counters"].get("runs_started") == 4


def test_rows_that_faust_did_not_deliver_are_read_before_a_partition_is_served(pool):
    pool.create_topics()
    with pool.worker() as worker:
        checkpoint_twice_and_expire(pool, worker)
    for race in "no_rows", "dropped_row":
        with pool.worker(race=race) as worker:
            assert first_whole_report(pool, worker)["counters"].get("runs_started") == 4


def test_a_worker_makes_a_checkpoint_before_it_hands_its_partitions_on(pool):
    with pool.worker(race="no_checkpoint_due") as first:
        first_whole_report(pool, first)
        pool.produce(start_of(1), UNDECODABLE)
        first.wait_until(pool.dead_letters, "the records to be applied")
        with pool.worker(race="no_checkpoint_due", listen="127.0.0.1:0"):
            pool.wait_for_runs(first, 1)


def test_topics_that_a_starting_broker_does_not_list_are_shared_out_all_the_same(pool):
    pool.create_topics()
    pool.produce(start_of(1))
    with pool.worker(race="missing_topics") as worker:
        first_whole_report(pool, worker)
        pool.wait_for_runs(worker, 1)


def test_a_worker_whose_recovery_stands_still_starts_over(pool):
    pool.create_topics()
    with pool.worker(race="endless_recovery", kafka_session_timeout="6s") as worker:
        first_whole_report(pool, worker)
        assert "no state is arriving" in worker.output()


def test_a_topic_that_is_resized_under_a_worker_is_refused(pool):
    with pool.worker(race="fresh_metadata") as worker, pool.admin() as admin:
        first_whole_report(pool, worker)
        admin.create_partitions({pool.topics.of("jobs"): 3})
        assert worker.wait(60) == 1
        assert "has 3 partitions and must have 2" in worker.output()
