"""The life of findings, bounded history with exact totals, and retention."""

import itertools
import random
from datetime import timedelta

import pytest

from poolwatch.model.events import FileReadEvent, RunEndedEvent, Watermark
from tests.support import engine
from tests.support.logs import AP, START, sinful

NODE = "node1.pool.test"
SUBMIT_LOGS = ("user", "EventLog", "ShadowLog", "SchedLog")


def state_size(replay):
    replay.pipeline.commit()
    stages = replay.pipeline.stages.values()
    return sum(len(row.packed) for stage in stages for row in stage.store.saved.rows.values())


def mark(seconds):
    return Watermark(
        START + timedelta(seconds=seconds), AP, "", "", 0, "", "log", None, ("events",)
    )


def found(replay):
    return [
        (f.id, f.subject["schedd"], f.cause, f.count, f.state) for f in replay.report().findings
    ]


@pytest.mark.parametrize("size", [1, 50, 10_000])
@pytest.mark.parametrize("seed", range(2))
def test_a_long_loop_is_counted_exactly_in_bounded_state(logs, size, seed):
    for number in range(300):
        logs.run("7.0", number * 40, 30, NODE, why="PREEMPT is TRUE")
    events = engine.interleaved(logs.events(), random.Random(seed))
    replay = engine.Replay().feed(events, size)
    report = replay.report()
    (finding,) = report.findings
    assert (finding.count, finding.cause, finding.lost_seconds) == (300, "preempt_policy", 9000)
    assert finding.first_seen == START + timedelta(seconds=30)
    assert report.counters["runs_started"] == 300
    assert report.counters["runs_ended"] == {"evicted": 300}
    assert state_size(replay) < 10_000


def test_a_loop_whose_causes_came_late_becomes_as_small_as_any_other(logs):
    logs.event("7.0", 0, 0, f"Job submitted from host: {sinful(AP)}")
    for number in range(100):
        logs.run("7.0", number * 40, 30, NODE, why="PREEMPT is TRUE")
    events = [event for event in logs.events() if type(event) is not Watermark]
    events.sort(key=lambda event: event.time)
    late = START + timedelta(seconds=2000)
    events.sort(key=lambda event: (event.time > late, event.time <= late and event.host == NODE))
    replay = engine.Replay().feed([*events, mark(5000)], 5)
    report = replay.report()
    (finding,) = report.findings
    assert (finding.count, finding.lost_seconds) == (100, 3000)
    assert finding.first_seen == START + timedelta(seconds=30)
    assert report.counters["runs_ended"] == {"evicted": 100}
    number = replay.pipeline.stages["jobs", 0].store.saved_state("7.0")
    assert {len(log.runs) for log in number.queues[AP].logs.values()} == {1}
    assert len(number.startd_runs) == 1


def test_causes_are_counted_for_runs_that_are_no_longer_kept(logs):
    for number in range(300):
        logs.run("7.0", number * 40, 30, NODE, why="PREEMPT is TRUE")
    events = sorted(logs.events(), key=lambda event: event.time)
    counters = engine.Replay().feed(events, 40).report().counters
    assert counters["run_causes"] == {"evicted/preempt_policy": 300}


@pytest.mark.parametrize(
    "subset", [s for n in range(1, 5) for s in itertools.combinations(SUBMIT_LOGS, n)], ids="+".join
)
@pytest.mark.parametrize(
    ("name", "detector", "count"),
    [
        ("evict-rank-preemption", "eviction_loop", 4),
        ("restart-shadow-killed", "job_restart", 2),
        ("shadow-exception-loop", "shadow_exception_loop", 5),
        ("healthy-reconnect", None, 0),
    ],
)
def test_any_subset_of_the_submit_hosts_logs_gives_each_run_once(name, detector, count, subset):
    events = [
        event
        for event in engine.events_of(name)
        if type(event) is Watermark
        or ("user" if event.file.endswith(".log") else event.file) in subset
    ]
    read = {
        kind for kind, name in (("shadow", "ShadowLog"), ("schedd", "SchedLog")) if name in subset
    }
    for mark in (event for event in events if type(event) is Watermark):
        mark.covered = tuple(each for each in mark.covered or () if each.log in read)
    findings = engine.Replay().feed(events).report().findings
    assert [(f.detector, f.count) for f in findings] == [(detector, count)] * bool(detector)


def three_evictions(logs):
    for number in range(3):
        logs.run("7.0", number * 100, 60, NODE, why="PREEMPT is TRUE")
    events = logs.events()
    return [e for e in events if e.host == AP], [e for e in events if e.host == NODE]


def test_late_evidence_gives_the_cause_under_the_same_id(logs):
    submit, execute = three_evictions(logs)
    replay = engine.Replay().feed([*submit, mark(5000)])
    ((name, *before),) = found(replay)
    assert before == [AP, "unknown", 3, "resolved"]
    assert found(replay.feed(execute)) == [(name, AP, "preempt_policy", 3, "resolved")]


def test_an_execute_host_alone_shows_a_loop_until_the_submit_host_takes_it_over(logs):
    submit, execute = three_evictions(logs)
    replay = engine.Replay().feed(execute)
    ((_, schedd, *rest),) = found(replay)
    assert schedd.startswith("192.0.2.")
    assert rest == ["preempt_policy", 3, "open"]
    assert [finding[1:] for finding in found(replay.feed(submit))] == [(AP, *rest)]


def test_a_finding_that_is_disproved_is_withdrawn(logs):
    for number in range(3):
        logs.run("7.0", number * 100, 60, NODE, daemons=False)
    logs.event("7.0", 260, 9, "Job was aborted.")
    events = logs.events()
    removal = next(n for n, event in enumerate(events) if getattr(event, "code", 0) == 9)
    replay = engine.Replay().feed(events[:removal])
    assert len(found(replay)) == 1
    report = replay.feed(events[removal:]).report()
    assert report.findings == []
    assert report.counters["runs_ended"] == {"evicted": 2, "removed": 1}


def test_a_recurrence_reopens_the_finding_and_continues_its_count(logs):
    for start in 0, 100, 200, 20_000:
        logs.run("7.0", start, 60, NODE, daemons=False)
    events = [event for event in logs.events() if hasattr(event, "job")]
    replay = engine.Replay().feed([*events[:6], mark(10_000)])
    ((name, *_, state),) = found(replay)
    assert state == "resolved"
    assert found(replay.feed(events[6:])) == [(name, AP, "unknown", 4, "open")]


def test_a_finding_whose_evidence_has_aged_out_stays_resolved(logs):
    for number in range(3):
        logs.run("7.0", number * 100, 60, NODE, daemons=False)
    for number in range(3, 40):
        logs.run("7.0", number * 100, 60, NODE, ending=None, daemons=False)
        logs.event(
            "7.0", number * 100 + 60, 4, "Job was evicted.", "(0) Job terminated and was requeued"
        )
    assert [f[2:] for f in found(engine.Replay().feed(logs.events(), 1))] == [
        ("unknown", 3, "resolved")
    ]


def test_a_job_is_dropped_only_when_old_by_both_log_and_arrival(logs):
    logs.run("7.0", 0, 60, NODE, "exit")
    replay = engine.Replay().feed(logs.events())
    jobs = replay.pipeline.stages["jobs", 0].store.entries
    replay.arrived += 7200
    assert "7.0" in replay.feed([mark(100)]).pipeline.stages["jobs", 0].store.entries
    replay.arrived += 100
    replay.feed([mark(7200)])
    assert "7.0" not in jobs

    replay = engine.Replay().feed(logs.events())
    replay.arrived += 100
    assert "7.0" in replay.feed([mark(7200)]).pipeline.stages["jobs", 0].store.entries


def test_a_second_log_of_a_job_that_was_dropped_does_not_count_again(logs):
    logs.run("7.0", 0, 60, NODE, "exit")
    events = logs.events()
    replay = engine.Replay().feed([event for event in events if event.file != "jobs.log"])
    replay.arrived += 7200
    counters = replay.feed([mark(7200)]).feed([*events, mark(7300)]).report().counters
    assert (counters["runs_started"], counters["runs_ended"]) == (1, {"completed": 1})


def test_one_hosts_wild_clock_ages_nobody_else(logs):
    submit, _ = three_evictions(logs)
    wild = mark(10**8)
    wild.host = "other.pool.test"
    assert [f[-1] for f in found(engine.Replay().feed(submit).feed([wild]))] == ["open"]


def test_a_job_number_that_is_used_again_starts_afresh(logs):
    for life in 0, 1000:
        logs.event("7.0", life, 0, "Job submitted from host: <192.0.2.1:9618>")
        logs.run("7.0", life + 10, 60, NODE)
        logs.run("7.0", life + 100, 60, NODE)
        logs.run("7.0", life + 200, 60, NODE, "exit")
    assert logs.found() == []
    for size in 1, 1000:
        events = sorted(logs.events(), key=lambda event: event.time)
        counters = engine.Replay().feed(events, size).report().counters
        assert counters["runs_ended"] == {"evicted": 4, "completed": 2}
        assert counters["runs_started"] == 6


def test_lines_of_a_file_that_was_quiet_for_weeks_are_not_counted_again(logs):
    def read(lines, earlier):
        return FileReadEvent(
            START, AP, "MasterLog", "s", lines, "", "master", lines, 0, 0, (earlier, 0, 0)
        )

    replay = engine.Replay().feed([read(100, 0)])
    replay.arrived += 30 * 86400
    replay.feed([mark(0)]).feed([read(130, 100)]).feed([read(100, 0)])
    assert replay.report().counters["lines_read"] == {"master": 130}


def test_another_producer_cannot_invent_causes(logs):
    logs.run("7.0", 0, 60, NODE, daemons=False)
    events = logs.events()
    for event in events:
        if type(event) is RunEndedEvent:
            event.cause = "anything at all"
    counters = engine.Replay().feed(events).report().counters
    assert (counters["runs_ended"], counters.get("run_causes")) == ({"evicted": 1}, None)


def test_runs_are_counted_in_a_log_that_ends_earlier_than_it_began(logs):
    logs.run("7.0", 9000, 60, NODE, daemons=False)
    log = logs.write() / AP / "jobs.log"
    log.write_text(
        log.read_text() + "009 (006.000.000) 2026-03-02 08:00:00 Job was aborted.\n...\n"
    )
    assert engine.analyze(log).counters["runs_ended"] == {"evicted": 1}
