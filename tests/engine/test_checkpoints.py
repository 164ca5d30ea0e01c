"""When checkpoints fall changes the work that is done, and nothing else."""

import random
from datetime import timedelta

import pytest
from msgspec.structs import replace

from poolwatch.model import wire
from poolwatch.model.events import Watermark
from poolwatch.model.routing import route
from poolwatch.sdk import JobDetector, RunEnded, Tell, WakeAt
from poolwatch.storage.store import TrackedDict
from scripts.devtools import pools
from tests.support import engine
from tests.support.logs import AP, START

NODE = "node1.pool.test"


class Gossip(JobDetector):
    """Tells of each ending, and again some time later."""

    wakes_on = {RunEnded}

    def check(self, job):
        for run in job.runs:
            if run.ended:
                yield WakeAt(later := run.ended + timedelta(seconds=20))
                yield Tell("ended", run.evidence[0], {"old": str(job.now >= later)}, machine="m")


def following(events):
    """One record for each event, in order of time and with its host's mark."""
    last = {event.host: event for event in events if type(event) is Watermark}
    records = [
        [
            event,
            Watermark(event.time, event.host, "", "", 0, "", "log", None, last[event.host].logs),
        ]
        for event in sorted(events, key=lambda event: event.time)
        if type(event) is not Watermark
    ]
    return [*records, list(last.values())]


def facts_and_results(events, chance_of_checkpoint, gossip=False):
    plugins, chance, facts = engine.plugins(), random.Random(1), []
    if gossip:
        plugins.add(Gossip, "a test")
    replay = engine.Replay(using=plugins)
    for waiting in following(events):
        while waiting:
            routed, waiting = route(waiting, 1), []
            for place, record in routed.items():
                stage = replay.pipeline.stages[place]
                waiting += stage.apply(record, stage.store.ledger.next_offset, replay.arrived)
            facts += wire.encode(waiting)
        if chance.random() < chance_of_checkpoint:
            replay.restart() if chance.random() < 0.1 else replay.pipeline.commit()
    report = replay.report()
    return (
        facts,
        [v for v in engine.outcomes(report) if v[0] != "unmatched_job"],
        report.counters,
    )


@pytest.mark.parametrize("gossip", [False, True], ids=["built-in", "with a plugin that tells"])
@pytest.mark.parametrize(
    "name", [n for n in pools.names() if n.startswith(("evict", "restart", "hold", "shadow"))]
)
def test_a_replay_gives_the_same_facts_wherever_its_checkpoints_fall(name, gossip):
    never = facts_and_results(engine.events_of(name), 0, gossip)
    assert never[0]
    assert facts_and_results(engine.events_of(name), 0.2, gossip) == never


def loop(logs, evictions):
    for number in range(evictions):
        logs.run("7.0", number * 40, 30, NODE, why="PREEMPT is TRUE")
    return logs.events()


def test_so_does_a_loop_that_outgrows_its_history(logs):
    events = b"\n".join(wire.encode(loop(logs, 40)))
    never, always = (facts_and_results(wire.decode(events)[0], c, gossip=True) for c in (0, 1))
    assert never == always
    assert never[1] == [("eviction_loop", "7.0", AP, "preempt_policy", "40", "open")]
    assert sum(b'"name":"ended"' in fact for fact in never[0]) >= 79


def test_any_detector_may_wait_for_the_checkpoint(logs):
    checks = []

    class Patient(JobDetector):
        sends_notes = False

        def check(self, job):
            checks.append(len(job.runs))
            return ()

    plugins = engine.plugins()
    plugins.add(Patient, "a test")
    events = [event for event in loop(logs, 5) if event.host == AP]
    replay = engine.Replay(using=plugins).feed(events, size=1)
    assert checks == [1]  # A partition's first record is followed by a sweep.
    replay.report()
    assert checks == [1, 5]


def test_a_detector_looks_once_at_all_that_happened_since_the_last_checkpoint(logs):
    replay = engine.Replay()
    for record in following(loop(logs, 5)):
        replay.feed(record)
    (finding,) = replay.report().findings
    assert (finding.count, replay.plugins.detectors["eviction_loop"].health.checks) == (5, 1)


def test_an_eviction_is_counted_without_a_wait_once_nothing_can_change_it(logs):
    records = following(loop(logs, 2))
    replay, restarted = engine.Replay(), START + timedelta(seconds=40)
    for record in [record for record in records if record[0].time < restarted]:
        replay.feed(record)
    assert "runs_ended" not in replay.report().counters
    for record in [record for record in records if record[0].time == restarted]:
        replay.feed(record)
    assert replay.report().counters["run_causes"] == {"evicted/preempt_policy": 1}


def test_timers_that_were_put_off_do_not_pile_up(logs):
    replay = engine.Replay()
    for record in following(loop(logs, 60))[:-1]:
        replay.arrived = 1e9 + (record[0].time - START).total_seconds()
        replay.feed(record).pipeline.commit()
    assert len(replay.pipeline.stages["jobs", 0].handler._subjects.timers) <= 6
    late = Watermark(START + timedelta(hours=3), AP, "", "", 0, "", "log", None, ("events",))
    assert [finding.state for finding in replay.feed([late]).report().findings] == ["resolved"]


def test_only_what_a_checkpoint_has_held_is_deleted_in_the_next():
    table = TrackedDict()
    table.put("saved", 1)
    table.put("returning", 2)
    assert table.take_changes() == {"saved": 1, "returning": 2}
    for key in "saved", "returning", "passing", "returning":
        table.put(key, 3)
        table.drop(key)
    assert table.take_changes() == {"saved": None, "returning": None}


def test_a_subject_that_cannot_be_unpacked_stops_no_other(logs):
    for job in "1.0", "2.0":
        for start in 0, 100, 200:
            logs.run(job, start, 60, NODE, why="PREEMPT is TRUE")
    replay = engine.Replay().feed(logs.events())
    replay.pipeline.commit()
    rows = replay.pipeline.stages["jobs", 0].store.saved.rows
    rows["1.0"] = replace(rows["1.0"], packed=b"\xc1")
    store = replay.restart().pipeline.stages["jobs", 0].store
    for days in 0.5, 60:  # Its timer rings, and then it grows old.
        replay.arrived += days * 86400
        beat = Watermark(START + timedelta(days), AP, "", "", 0, "", "clock", None, ("events",))
        replay.feed([beat]).pipeline.commit()
        if days < 1:
            assert [header.open for header in store.entries["2.0"].headers] == [False]
    assert store.ledger.counters["internal_errors"] == 2
    assert not store.entries
