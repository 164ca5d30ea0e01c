"""A pool that lives on: each episode is a finding, which only its own time can change."""

import random
from datetime import timedelta

import pytest

from poolwatch.engine.pipeline import Pipeline
from poolwatch.model.events import Watermark
from tests.support import engine
from tests.support.logs import AP, CM, START, sinful

NODE, OTHER = "node1.pool.test", "node2.pool.test"
HOUR, DAY = 3600, 86400
RULE = {"name": "jam", "pattern": "paper jam", "count": 3, "window": "1m", "message": "Jammed."}


def seconds(time):
    return int((time - START).total_seconds())


def in_every_order(logs, **settings):
    """Detector, cause, count, state and start of each finding, which no arrival may change."""

    def told(report):
        assert len({finding.id for finding in report.findings}) == len(report.findings)
        found = [
            (f.detector, f.cause, f.count, f.state, seconds(f.first_seen)) for f in report.findings
        ]
        return sorted(found, key=lambda finding: (finding[-1], finding))

    expected = told(logs.report(**settings))
    for seed in range(4):
        using, chance = engine.plugins(**settings), random.Random(seed)
        events, replay = engine.interleaved(logs.events(using), chance), engine.Replay(using=using)
        size = (1, 7, 50, 10_000)[seed]
        for start in range(0, len(events), size):
            replay.feed(events[start : start + size]).pipeline.review()
            if chance.random() < 0.05:
                replay.restart()
        assert told(replay.report()) == expected, seed
    return expected


def die(logs, *times):
    for time in times:
        logs.line(AP, "MasterLog", time, "The SCHEDD (pid 7) died due to signal 11 (SEGV)")


def evict(logs, *starts, job="7.0"):
    for start in starts:
        logs.run(job, start, 60, NODE, why="PREEMPT is TRUE")


def hold(logs, *times):
    for time in times:
        logs.hold("7.0", time, "Job has gone over memory limit", 34, 102)
        logs.event("7.0", time + 30, 13, "Job was released.", "by policy")


def submit(logs, time, job="7.0"):
    logs.event(job, time, 0, f"Job submitted from host: {sinful(AP)}")


def refuse(logs, *times):
    address = sinful(NODE)[1:].partition(":")[0]
    for time in times:
        message = f"PERMISSION DENIED to x@y from host {address} for command 0 (UPDATE_STARTD_AD)"
        logs.line(CM, "CollectorLog", time, f"{message}, access level ADVERTISE_STARTD: reason")


def test_one_more_death_days_later_leaves_the_loop_as_it_was(logs):
    die(logs, 0, 60, 120, 180, 240, 3 * DAY)
    assert in_every_order(logs) == [("crash_loop", "signal", 5, "resolved", 0)]


def test_a_recurrence_within_a_day_goes_on_and_a_later_one_is_new(logs):
    die(logs, 0, 60, 120, 20 * HOUR, 3 * DAY, 3 * DAY + 60, 3 * DAY + 120)
    assert in_every_order(logs) == [
        ("crash_loop", "signal", 4, "resolved", 0),
        ("crash_loop", "signal", 3, "open", 3 * DAY),
    ]


def test_many_episodes_are_all_kept(logs):
    die(logs, *(day * 2 * DAY + second for day in range(30) for second in (0, 60, 120)))
    assert [found[2] for found in in_every_order(logs)] == [3] * 30


@pytest.mark.parametrize("place", range(4))
def test_a_line_with_a_wild_date_blinds_nothing(logs, place):
    die(logs, 0, 60, 120, 180)
    log = logs.write() / AP / "MasterLog"
    lines = log.read_text().splitlines(keepends=True)
    lines.insert(place, lines[0].replace("03/02/26", "03/04/26"))
    log.write_text("".join(lines))
    assert [(f.count, f.state) for f in engine.analyze(logs.folder).findings] == [(4, "open")]


@pytest.mark.parametrize("loop", [3, 40])
def test_one_eviction_after_quiet_days_reopens_nothing(logs, loop):
    evict(logs, *range(0, 100 * loop, 100), 5 * DAY)
    assert in_every_order(logs) == [("eviction_loop", "preempt_policy", loop, "resolved", 60)]


@pytest.mark.parametrize(("first", "second"), [(3, 4), (30, 5), (4, 30), (30, 40)])
def test_each_loop_of_a_job_has_its_own_count_and_lost_time(logs, first, second):
    evict(logs, *range(0, 100 * first, 100), *range(5 * DAY, 5 * DAY + 100 * second, 100))
    report = logs.report()
    assert [(f.state, f.count, f.lost_seconds, seconds(f.first_seen)) for f in report.findings] == [
        ("open", second, 60 * second, 5 * DAY + 60),
        ("resolved", first, 60 * first, 60),
    ]
    assert report.counters["runs_ended"] == {"evicted": first + second}


def test_a_hold_after_quiet_days_reopens_nothing_but_a_slow_loop_is_one(logs):
    hold(logs, 0, 100, 200, 5 * DAY)
    assert in_every_order(logs) == [("hold_loop", "memory", 3, "resolved", 0)]
    hold(logs, 7 * DAY, 9 * DAY, 11 * DAY)
    assert in_every_order(logs)[1:] == [("hold_loop", "memory", 4, "open", 5 * DAY)]


def test_each_lost_run_that_lies_days_from_the_last_is_a_finding(logs):
    for start in 0, 100, 3 * DAY + 100:
        logs.run("7.0", start, 60, NODE, ending=None, daemons=False)
    logs.run("7.0", 3 * DAY + 200, 60, NODE, "exit", daemons=False)
    assert [found[2:] for found in in_every_order(logs)] == [
        (1, "resolved", 100),
        (2, "resolved", 3 * DAY + 100),
    ]


@pytest.mark.parametrize("subject", ["machine", "job", "pool"])
def test_rules_have_episodes_too(logs, subject):
    for time in 0, 1, 2, 3 * DAY, 6 * DAY, 6 * DAY + 1, 6 * DAY + 2, 6 * DAY + 3:
        logs.line(AP, "ShadowLog", time, "(7.0) (99): paper jam")
    rule = RULE | {"subject": subject, "log": "shadow"}
    assert [found[2:] for found in in_every_order(logs, rules=[rule])] == [
        (3, "resolved", 0),
        (4, "open", 6 * DAY),
    ]


def test_late_evidence_reaches_an_earlier_episode(logs):
    evict(logs, 0, 100, 200, 5 * DAY, 5 * DAY + 100, 5 * DAY + 200)
    events = logs.events()
    replay = engine.Replay().feed([event for event in events if event.host == AP])
    before = {finding.id: finding.cause for finding in replay.report().findings}
    assert list(before.values()) == ["unknown", "unknown"]
    report = replay.feed([event for event in events if event.host == NODE]).report()
    assert {f.id: f.cause for f in report.findings} == dict.fromkeys(before, "preempt_policy")


def reject_beside_an_idle_slot(logs, cycles=30):
    logs.line(NODE, "StartLog", -1300, "slot1: Changing state: Owner -> Unclaimed")
    for time in range(0, 60 * cycles, 60):
        logs.cycle(time, f"Rejected 7.0 ada@pool.test {sinful(AP)}: no match found")


@pytest.mark.parametrize(("after", "every"), [(1500, 40), (1500, 4000), (3 * DAY, 40)])
def test_later_claims_do_not_erase_a_job_that_was_rejected_beside_an_idle_slot(logs, after, every):
    reject_beside_an_idle_slot(logs)
    for time in range(1800 + after, 1800 + after + 100 * every, every):
        logs.line(NODE, "StartLog", time, "slot1: Changing state: Unclaimed -> Claimed")
        logs.line(NODE, "StartLog", time + 10, "slot1: Changing state: Claimed -> Unclaimed")
    assert [found[:3] for found in logs.found()] == [("unmatched_job", "no_slot_accepts", 30)]


def test_nor_do_later_rejections_in_a_full_pool(logs):
    reject_beside_an_idle_slot(logs, 200)
    logs.line(NODE, "StartLog", 2500, "slot1: Changing state: Unclaimed -> Claimed")
    assert [found[0] for found in logs.found()] == ["unmatched_job"]
    replay = engine.Replay()
    for event in sorted(logs.events(), key=lambda event: event.time):
        replay.feed([event]).pipeline.review()
    assert [finding.detector for finding in replay.report().findings] == ["unmatched_job"]


def test_a_finding_points_to_the_episode_of_its_own_time(logs):
    logs.line(NODE, "StartLog", -500, f"DaemonCore: command socket at {sinful(NODE)}")
    for day in 0, 3 * DAY:
        refuse(logs, *range(day, day + 50, 10))
        logs.sweep(day + 900, [f"slot1@{NODE}"])
        logs.insert(day + 1000, f"slot1@{NODE}")
    findings = sorted(logs.report().findings, key=lambda finding: finding.first_seen)
    assert [f.detector for f in findings] == ["auth_failure", "stale_ad"] * 2
    assert [f.caused_by for f in findings[1::2]] == [[f.id] for f in findings[::2]]


def test_refusals_are_those_of_the_machine_that_had_the_address_then(logs):
    for machine, day in (NODE, 0), (OTHER, 3 * DAY):
        logs.line(machine, "StartLog", day, f"DaemonCore: command socket at {sinful(NODE)}")
        refuse(logs, *range(day + 10, day + 60, 10))
    assert len(in_every_order(logs)) == 2
    findings = sorted(logs.report().findings, key=lambda finding: finding.first_seen)
    assert [finding.subject["machine"] for finding in findings] == [NODE, OTHER]


def follow(replay, events):
    """As a service would get them, so that retention applies."""
    for event in sorted(events, key=lambda event: event.time):
        if type(event) is not Watermark:
            replay.arrived = 1e9 + seconds(event.time)
            replay.feed([event, beat(event.time)]).pipeline.commit()
    return replay


def beat(time):
    return Watermark(time, AP, "", "", 0, "", "clock", None, ("events", "master"))


def test_a_service_forgets_old_episodes_and_never_uses_their_ids_again(logs):
    die(logs, *(day * 3 * DAY + second for day in range(8) for second in (0, 60, 120)))
    replay, ids, events = engine.Replay(), set(), logs.events()
    for day in range(8):
        follow(replay, [event for event in events if seconds(event.time) // (3 * DAY) == day])
        findings = replay.report(past=False).findings
        assert 1 <= len(findings) <= 2
        ids |= {finding.id for finding in findings}
        for hours in range(1, 70):
            replay.arrived += HOUR
            replay.feed([beat(START + timedelta(days=3 * day, hours=hours))]).pipeline.commit()
    assert len(ids) == 8


@pytest.mark.parametrize("subject", ["machine", "job", "pool"])
def test_the_findings_of_a_rule_that_was_removed_resolve(logs, subject):
    for time in 0, 1, 2:
        logs.line(AP, "ShadowLog", time, "(7.0) (99): paper jam")
    using = engine.plugins(rules=[RULE | {"subject": subject, "log": "shadow"}])
    replay = engine.Replay(using=using).feed(logs.events(using))
    assert [finding.state for finding in replay.report().findings] == ["open"]
    saved = {place: stage.store.saved for place, stage in replay.pipeline.stages.items()}
    replay.plugins = engine.plugins()
    replay.pipeline = Pipeline(replay.plugins.context(), saved=saved)
    assert [finding.state for finding in replay.report().findings] == ["resolved"]
    for day in 1, 2, 3:
        replay.arrived += DAY
        replay.feed([beat(START + timedelta(days=day))]).pipeline.commit()
    assert replay.report(past=False).findings == []


@pytest.mark.parametrize("later", [900, 3 * DAY])
def test_a_new_job_is_no_restart_of_the_one_that_had_its_number(logs, later):
    submit(logs, 0)
    logs.run("7.0", 10, 60, NODE, ending=None)
    submit(logs, later)
    logs.run("7.0", later + 10, 60, NODE, "exit")
    assert in_every_order(logs) == []
    counters = logs.report().counters
    assert (counters["runs_started"], counters.get("lost_seconds")) == (2, None)


@pytest.mark.parametrize("later", [900, 3 * DAY])
def test_two_jobs_make_no_hold_loop(logs, later):
    for start in 0, later:
        submit(logs, start)
        hold(logs, start + 100, start + 200)
    assert in_every_order(logs) == []


@pytest.mark.parametrize("later", [900, 3 * DAY])
@pytest.mark.parametrize("first_submit_is_logged", [True, False])
def test_two_jobs_of_one_number_have_a_loop_each(logs, later, first_submit_is_logged):
    if first_submit_is_logged:
        submit(logs, -10)
    evict(logs, 0, 100, 200)
    submit(logs, later - 10)
    evict(logs, later, later + 100, later + 200, later + 300)
    assert in_every_order(logs) == [
        ("eviction_loop", "preempt_policy", 3, "resolved", 60),
        ("eviction_loop", "preempt_policy", 4, "open", later + 60),
    ]
    for seed in range(6):
        events = engine.interleaved(logs.events(), random.Random(seed))
        counters = engine.Replay().feed(events, 5).report().counters
        assert (counters["runs_started"], counters["runs_ended"]) == (7, {"evicted": 7}), seed


def test_the_later_job_may_be_read_first(logs):
    for start in 0, 900:
        submit(logs, start)
        hold(logs, start + 100, start + 200)
    events = logs.events()
    for event in events:
        if type(event) is not Watermark and seconds(event.time) >= 900:
            event.file = event.source = "later.log"
    events.sort(key=lambda event: event.file != "later.log")
    report = engine.Replay().feed(events, 1).report()
    assert (report.findings, report.counters["holds"]) == ([], {"memory": 4})


def test_a_surge_counts_two_jobs_of_one_number_as_two(logs):
    for start in 0, 300:
        for proc in range(12):
            submit(logs, start, f"7.{proc}")
            logs.hold(f"7.{proc}", start + 60, "Job has gone over memory limit", 34, 102)
    assert in_every_order(logs) == [("hold_surge", "memory", 24, "open", 60)]


@pytest.mark.parametrize("failing_first", [True, False])
def test_how_another_cluster_of_that_number_fared_makes_no_black_hole(logs, failing_first):
    for start, fails in (0, failing_first), (2 * HOUR, not failing_first):
        for proc in range(6):
            submit(logs, start, f"7.{proc}")
            machine, length = (NODE, 1) if fails else (OTHER, 60)
            logs.run(f"7.{proc}", start + 10 + 70 * proc, length, machine, "exit", code=int(fails))
    assert logs.found() == []
    assert follow(engine.Replay(), logs.events()).report().findings == []


def test_a_machine_whose_log_lags_is_not_taken_to_be_still_idle(logs):
    logs.line(NODE, "StartLog", -1300, "slot1: Changing state: Owner -> Unclaimed")
    for time in range(0, 170, 10):
        logs.cycle(time, f"Rejected 7.0 ada@pool.test {sinful(AP)}: no match found")
    events = [event for event in logs.events() if type(event) is not Watermark]
    read = Watermark(START, NODE, "", "", 0, "", "log", None, ("startd",))
    assert engine.Replay().feed([*events, read]).report().findings == []
