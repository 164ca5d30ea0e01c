"""How long jobs wait, and evictions while slots stand idle."""

from datetime import timedelta

import pytest

from poolwatch.drivers.analysis import analyse
from poolwatch.model.routing import POOL
from tests.monitoring.scrapes import Scraped
from tests.support import engine
from tests.support.logs import AP, START, Logs, sinful


def scraped(logs):
    service = Scraped(partitions=2)
    analyse([str(logs.write())], service.plugins, pipeline=service.pipeline)
    return service


def test_a_wait_runs_from_submit_or_release_to_the_first_run(tmp_path):
    logs = Logs(tmp_path)
    for job, time in ("1.0", 0), ("1.1", 0), ("1.2", 50), ("1.3", 70):
        logs.event(job, time, 0, f"Job submitted from host: {sinful(AP)}")
    logs.run("1.0", 400, 60, "a.test")
    logs.run("1.0", 900, 60, "a.test", "exit")
    logs.hold("1.1", 10, "via condor_hold (by user ada)", 1)
    logs.event("1.1", 1000, 13, "Job was released.", "via condor_release (by user ada)")
    logs.run("1.1", 1030, 60, "a.test", "exit")
    service = scraped(logs)
    assert service.values("job_wait_seconds_sum") == {(): 430}
    buckets = service.values("job_wait_seconds_bucket", "le")
    assert [buckets[le] for le in ("60", "300", "900", "+Inf")] == [1, 1, 2, 2]
    since = (START + timedelta(seconds=50)).timestamp()
    assert service.values("oldest_idle_job_timestamp_seconds") == {(): since}


@pytest.mark.parametrize(("idle_from", "count"), [(0, {(): 3}), (5000, {(): 1}), (9000, {})])
def test_only_evictions_beside_an_idle_slot_count(tmp_path, idle_from, count):
    logs = Logs(tmp_path)
    for start in 2000, 4000, 6000:
        logs.run("1.0", start, 100, "a.test")
    logs.line("b.test", "StartLog", idle_from, "slot1: Changing state: Claimed -> Unclaimed")
    logs.line("b.test", "StartLog", 9900, "slot1: Changing state: Unclaimed -> Claimed")
    assert scraped(logs).values("evictions_beside_idle_slots_total") == count


def test_an_idle_slot_counts_though_its_log_comes_after_a_review(tmp_path):
    logs = Logs(tmp_path)
    logs.run("1.0", 2000, 100, "a.test")
    logs.line("b.test", "StartLog", 0, "slot1: Changing state: Claimed -> Unclaimed")
    logs.line("b.test", "StartLog", 9900, "slot1: Changing state: Unclaimed -> Claimed")
    replay, events = engine.Replay(), logs.events()
    for is_late, count in (False, None), (True, 1):
        replay.feed([event for event in events if (event.host == "b.test") == is_late])
        replay.pipeline.commit()
        counters = replay.pipeline.stages[POOL].store.ledger.counters
        assert counters.get("evictions_beside_idle_slots") == count
