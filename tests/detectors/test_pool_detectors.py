import random

import pytest

from tests.support.engine import Replay
from tests.support.logs import AP, CM, sinful

NODES = [f"node{number}.pool.test" for number in range(40)]


def exits(logs, job, time, machine, code):
    logs.run(job, time, 2 if code else 40, machine, "exit", code=code, daemons=False)


@pytest.mark.parametrize(
    ("machines", "cluster_size", "rate"),
    [(3, 900, 0.3), (3, 6, 0.1), (40, 10, 0.05), (40, 300, 0.5)],
)
def test_jobs_that_fail_anywhere_make_no_black_hole(logs, machines, cluster_size, rate):
    chance = random.Random(machines * cluster_size)
    for number in range(900):
        job = "{}.{}".format(*divmod(number, cluster_size))
        exits(
            logs,
            job,
            number * 2,
            chance.choice(NODES[:machines]),
            (chance.random() < rate and 1) or 0,
        )
    assert [found for found in logs.found() if found[0] != "failing_jobs"] == []


def test_a_black_hole_stands_out_among_jobs_that_fail_anywhere(logs):
    chance = random.Random(1)
    for number in range(600):
        machine = chance.choice(NODES[:10])
        exits(
            logs,
            f"7.{number}",
            number * 2,
            machine,
            int(machine == NODES[3] or chance.random() < 0.1),
        )
    assert [(f.detector, f.subject) for f in logs.report().findings] == [
        ("black_hole", {"machine": NODES[3]})
    ]


def test_a_machine_that_broke_and_was_mended(logs):
    for number in range(90):
        broken = 30 <= number < 60
        exits(logs, f"7.{number}", number * 10, NODES[0], 127 * broken)
        exits(logs, f"7.{number + 100}", number * 10, NODES[1], 0)
    assert logs.found() == [("black_hole", "jobs_exit_at_once", 30, "resolved")]


def test_a_cluster_that_fails_everywhere_blames_no_machine(logs):
    for number in range(30):
        exits(logs, f"7.{number}", number, NODES[number % 2], 1)
    assert logs.found() == [("failing_jobs", "exit_code", 30, "open")]


@pytest.mark.parametrize(
    ("every", "found"), [(40, [("hold_surge", "memory", 25, "open")]), (50, [])]
)
def test_a_surge_needs_twenty_jobs_in_a_quarter_of_an_hour(logs, every, found):
    for number in range(25):
        logs.hold(f"7.{number}", number * every, "Job has gone over memory limit", 34, 102)
    assert logs.found() == found


def test_each_reason_is_a_surge_of_its_own(logs):
    for number in range(20):
        logs.hold(f"7.{number}", number, "over the limit", 34, 102)
        logs.hold(f"8.{number}", number, "over the limit", 34, 104)
        logs.hold(f"9.{number}", number, "via condor_hold (by user ada)", 1)
    assert sorted(f.subject["reason"] for f in logs.report().findings) == ["disk", "memory"]


def rejections(logs, count, every=60, reason="no match found"):
    for number in range(count):
        logs.cycle(1000 + number * every, f"Rejected 7.0 ada@pool.test {sinful(AP)}: {reason}")


def idle_from_the_start(logs, machine=NODES[0]):
    logs.line(machine, "StartLog", 0, "slot1: Changing state: Owner -> Unclaimed")


@pytest.mark.parametrize(
    ("count", "every", "fires"), [(9, 60, False), (10, 60, True), (4, 300, True), (3, 300, False)]
)
def test_ten_cycles_or_a_quarter_of_an_hour(logs, count, every, fires):
    idle_from_the_start(logs)
    rejections(logs, count, every)
    assert logs.found() == [("unmatched_job", "no_slot_accepts", count, "open")] * fires


def test_a_limit_is_only_information(logs):
    idle_from_the_start(logs)
    rejections(logs, 12, reason="concurrency limit matlab reached")
    assert [(f.cause, f.severity) for f in logs.report().findings] == [("limit_reached", "info")]


def test_a_slot_that_is_only_between_jobs_is_not_idle(logs):
    rejections(logs, 30)
    for number in range(30):
        time = 1000 + number * 60
        logs.line(NODES[0], "StartLog", time - 40, "slot1: Changing state: Owner -> Unclaimed")
        logs.line(NODES[0], "StartLog", time + 1, "slot1: Changing state: Unclaimed -> Claimed")
        where = f"{sinful(AP)} preempting none {sinful(NODES[0])} slot1@{NODES[0]}"
        logs.line(CM, "NegotiatorLog", time, f"Matched 8.{number} bo@pool.test {where}")
    assert logs.found() == []


@pytest.mark.parametrize(("was_busy", "findings"), [(True, 0), (False, 1)])
def test_a_slot_that_worked_until_a_restart_was_not_idle_before_it(logs, was_busy, findings):
    rejections(logs, 12, every=20)
    if was_busy:
        logs.line(NODES[0], "StartLog", 0, "slot1: Changing state: Unclaimed -> Claimed")
    for message in (
        "** condor_startd (CONDOR_STARTD) STARTING UP",
        "slot1: \tCpus: 1.000000, Memory: 1000, Swap: 100.00%",
        "slot1: Changing state: Owner -> Unclaimed",
    ):
        logs.line(NODES[0], "StartLog", 1400, message)
    assert len(logs.found()) == findings


def test_leftovers_too_small_for_a_job_are_not_idle(logs):
    rejections(logs, 30)
    for message in (
        "slot1: \tCpus: 9.000000, Memory: 9000, Swap: 100.00%",
        "slot1: Changing state: Owner -> Unclaimed",
        "slot1_1: \tCpus: 8.000000, Memory: 8000, Swap: 0.00%",
        "slot1_1: Changing state: Owner -> Claimed",
    ):
        logs.line(NODES[0], "StartLog", 0, message)
    assert logs.found() == []


@pytest.mark.parametrize(("expiry", "cause"), [(900, "slot_ad_stale"), (1200, "no_slot_accepts")])
def test_an_expired_ad_is_the_cause_only_if_the_rejections_began_with_it(logs, expiry, cause):
    idle_from_the_start(logs)
    logs.sweep(expiry, [f"slot1@{NODES[0]}"])
    rejections(logs, 20)
    assert [found[1] for found in logs.found() if found[0] == "unmatched_job"] == [cause]


@pytest.mark.parametrize(
    ("gone", "idle_in", "cause"),
    [
        ("slot2", "StartLog", "no_slot_accepts"),
        ("slot1", "StartLog", "slot_ad_stale"),
        ("slot1@s2", "StartLog", "no_slot_accepts"),
        ("slot1@s2", "StartLog.s3", "no_slot_accepts"),
        ("slot1@s2", "StartLog.s2", "slot_ad_stale"),
        ("slot1", "StartLog.s2", "no_slot_accepts"),
    ],
)
def test_an_expired_ad_hides_only_its_own_slot(logs, gone, idle_in, cause):
    logs.line(NODES[0], idle_in, 0, "** condor_startd (CONDOR_STARTD) STARTING UP")
    logs.line(NODES[0], idle_in, 0, "slot1: Changing state: Owner -> Unclaimed")
    for slot in "slot1", "slot2", "slot1@s2", "slot1@s3":
        logs.insert(0, f"{slot}@{NODES[0]}")
    logs.sweep(900, [f"{gone}@{NODES[0]}"])
    rejections(logs, 20)
    assert [found[1] for found in logs.found() if found[0] == "unmatched_job"] == [cause]


@pytest.mark.parametrize("log", ["StartLog", "StartLog.two"])
def test_a_startd_need_not_be_named_as_its_log_is(logs, log):
    logs.line(NODES[0], log, 0, "** condor_startd (CONDOR_STARTD) STARTING UP")
    logs.line(NODES[0], log, 0, "slot1: Changing state: Owner -> Unclaimed")
    for slot in "slot1@GPU", "slot2@GPU":
        logs.insert(0, f"{slot}@{NODES[0]}")
    logs.sweep(900, [f"slot1@GPU@{NODES[0]}"])
    rejections(logs, 20)
    assert [found[1] for found in logs.found() if found[0] == "unmatched_job"] == ["slot_ad_stale"]


@pytest.mark.parametrize("was_idle", [False, True])
@pytest.mark.parametrize(("back", "cause"), [(2150, "slot_ad_stale"), (9000, "no_slot_accepts")])
def test_a_match_on_a_machine_that_kept_a_slot_shows_a_need_of_those_that_came_back(
    logs, back, cause, was_idle
):
    for node in NODES[not was_idle : 2]:
        idle_from_the_start(logs, node)
    for slot in "slot1", "slot2":
        logs.insert(0, f"{slot}@{NODES[0]}")
    logs.sweep(900, [f"slot1@{NODES[0]}"])
    rejections(logs, 20)
    logs.insert(back, f"slot1@{NODES[0]}")
    where = f"{sinful(AP)} preempting none {sinful(NODES[0])} slot1@{NODES[0]}"
    logs.cycle(2200, f"Matched 7.0 ada@pool.test {where}")
    assert [found[1] for found in logs.found() if found[0] == "unmatched_job"] == [cause]


def test_a_wait_keeps_its_cause_when_the_machine_drops_out_again_and_again(logs):
    idle_from_the_start(logs)
    rejections(logs, 20)
    for time in 900, *range(3000, 3000 + 30 * 1800, 1800):
        logs.sweep(time, [f"slot1@{NODES[0]}"])
        logs.insert(max(time + 900, 2800), f"slot1@{NODES[0]}")
    events, replay = logs.events(), Replay()
    late = [event for event in events if event.file == "NegotiatorLog"]
    replay.feed([event for event in events if event not in late], size=5)
    replay.feed(late)
    causes = [f.cause for f in replay.report().findings if f.detector == "unmatched_job"]
    assert causes == ["slot_ad_stale"]


def cycles_then_silence(logs, collector_until):
    for number in range(10):
        logs.cycle(number * 60)
    for time in range(0, collector_until, 60):
        logs.line(CM, "CollectorLog", time, "Got QUERY_STARTD_ADS")


def test_a_negotiator_is_not_stalled_if_its_whole_host_was_silent(logs):
    cycles_then_silence(logs, 600)
    logs.line(CM, "CollectorLog", 7195, "Got QUERY_STARTD_ADS")
    logs.cycle(7200)
    assert logs.found() == []


def test_a_manager_that_has_just_come_up_is_given_time_for_its_first_cycle(logs):
    cycles_then_silence(logs, 600)
    logs.line(CM, "CollectorLog", 7190, "** condor_collector (CONDOR_COLLECTOR) STARTING UP")
    logs.line(CM, "CollectorLog", 7195, "Got QUERY_STARTD_ADS")
    assert logs.found() == []
    logs.line(CM, "CollectorLog", 7290, "** condor_collector (CONDOR_COLLECTOR) STARTING UP")
    assert logs.found() == []
    logs.line(CM, "CollectorLog", 7400, "Got QUERY_STARTD_ADS")
    assert logs.found() == [("negotiator_stalled", "unknown", 1, "open")]


@pytest.mark.parametrize("exited", [["NEGOTIATOR"], ["NEGOTIATOR", "COLLECTOR"]])
def test_a_collectors_start_excuses_no_negotiator_that_exited_alone(logs, exited):
    cycles_then_silence(logs, 600)
    for daemon in exited:
        logs.line(CM, "MasterLog", 550, f"The {daemon} (pid 12) exited with status 0")
    logs.line(CM, "CollectorLog", 7190, "** condor_collector (CONDOR_COLLECTOR) STARTING UP")
    stalls = [found for found in logs.found() if found[0] == "negotiator_stalled"]
    assert stalls == [("negotiator_stalled", "stopped", 1, "open")] * (len(exited) == 1)


def test_a_stall_that_is_over(logs):
    cycles_then_silence(logs, 2000)
    logs.line(CM, "MasterLog", 550, "The NEGOTIATOR (pid 12) exited with status 0")
    logs.cycle(1900)
    assert logs.found() == [("negotiator_stalled", "stopped", 1, "resolved")]


def test_cycles_that_submits_brought_forward_do_not_set_the_usual_gap(logs):
    for time in (*range(0, 100, 5), 155, 215):
        logs.cycle(time)
    logs.line(CM, "CollectorLog", 270, "Got QUERY_STARTD_ADS")
    assert logs.found() == []


@pytest.mark.parametrize(("gap", "cycles", "stalls"), [(60, 5, 1), (60, 1, 0), (300, 5, 0)])
def test_a_new_interval_sets_the_usual_gap_once_cycles_keep_it(logs, gap, cycles, stalls):
    logs.line(CM, "NegotiatorLog", 0, "NEGOTIATOR_INTERVAL = 300 sec")
    for time in range(0, 6000, 300):
        logs.cycle(time)
    logs.line(CM, "NegotiatorLog", 6000, "NEGOTIATOR_INTERVAL = 60 sec")
    for number in range(cycles):
        logs.cycle(last := 6000 + number * gap)
    for time in range(last, last + 700, 60):
        logs.line(CM, "CollectorLog", time, "Got QUERY_STARTD_ADS")
    assert logs.found() == [("negotiator_stalled", "unknown", 1, "open")] * stalls


def test_a_spare_negotiator_that_took_over(logs):
    cycles_then_silence(logs, 2000)
    for time in range(600, 2000, 60):
        logs.line(
            "spare.pool.test",
            "NegotiatorLog",
            time,
            "---------- Started Negotiation Cycle ----------",
        )
    assert logs.found() == []


def test_a_stall_is_still_known_hours_later(logs):
    cycles_then_silence(logs, 30_000)
    for time in range(1900, 30_000, 60):
        logs.cycle(time)
    assert logs.found() == [("negotiator_stalled", "unknown", 1, "resolved")]


def test_a_black_hole_counts_the_clusters_that_it_ate_whole(logs):
    exits(logs, "7.0", 0, NODES[1], 0)
    for number in range(1, 5):
        exits(logs, f"7.{number}", number * 3, NODES[0], 127)
        exits(logs, f"8.{number}", 30 + number * 3, NODES[0], 127)
        exits(logs, f"9.{number}", 60 + number * 3, NODES[number % 2], 1)
    assert logs.found() == [("black_hole", "jobs_exit_at_once", 8, "open")]


def test_one_last_word_of_a_limit_does_not_explain_a_long_wait(logs):
    idle_from_the_start(logs)
    rejections(logs, 12)
    logs.cycle(1720, f"Rejected 7.0 ada@pool.test {sinful(AP)}: submitter limit exceeded")
    assert [(f.cause, f.severity) for f in logs.report().findings] == [
        ("no_slot_accepts", "warning")
    ]
