"""Old troubles are judged again with each new one. Evidence that was dropped must not mislead."""

from itertools import count, groupby

import pytest
from msgspec.structs import replace

from poolwatch.model.events import Watermark
from tests.detectors.test_schedd_unreachable import REFUSED, cycles, failure, slow_cycle
from tests.detectors.test_stale_ad import NODE, SLOT, idle_node
from tests.support import engine
from tests.support.logs import AP, CM, START, sinful

WHOLE_HOST = [SLOT], [NODE]


def as_it_happens(logs):
    marks = [event for event in logs.events() if type(event) is Watermark]
    events = [event for event in logs.events() if type(event) is not Watermark]
    events.sort(key=lambda event: event.time)
    replay, logged = engine.Replay(), {}
    for step, group in groupby(events, lambda event: (event.time - START).total_seconds() // 300):
        batch = list(group)
        logged |= {event.host: event.time for event in batch}
        now, replay.arrived = batch[-1].time, 1e9 + step * 300
        beats = [replace(m, time=now, basis="clock", logged=logged.get(m.host)) for m in marks]
        replay.feed(batch + beats)
    return [(f.detector, f.cause, f.count, f.state) for f in replay.report().findings]


@pytest.fixture(params=["saved", "live"])
def found(request, logs):
    return logs.found if request.param == "saved" else lambda: as_it_happens(logs)


def start(logs, time, daemon="master"):
    banner = f"** condor_{daemon} (CONDOR_{daemon.upper()}) STARTING UP"
    logs.line(NODE, "MasterLog" if daemon == "master" else "StartLog", time, banner)


def back(logs, time):
    logs.insert(time, SLOT)
    logs.insert(time, NODE, "MasterAd")


def sweeps(logs, end, gone):
    for time in range(1800, end, 900):
        logs.sweep(time, *gone.get(time, ()))


def work(logs, since, until):
    for number, time in enumerate(range(since, until, 20)):
        change = "Busy -> Idle" if number % 2 else "Idle -> Busy"
        logs.line(NODE, "StartLog", time, f"slot1: Changing activity: {change}")


def three_reboots(logs):
    idle_node(logs)
    times = 1800, 4500, 7200
    for time in times:
        start(logs, time + 500)
        back(logs, time + 510)
    sweeps(logs, 10_000, dict.fromkeys(times, WHOLE_HOST))


def test_later_restarts_do_not_turn_reboots_into_lost_updates(logs, found):
    three_reboots(logs)
    for number in range(20):
        start(logs, 5300 + number)
    assert found() == [("stale_ad", "host_unreachable", 3, "resolved")]


def test_reboots_that_were_dropped_before_the_collectors_log_came_leave_no_cause(logs):
    three_reboots(logs)
    for day in range(1, 21):
        start(logs, day * 86400)
    logs.sweep(21 * 86400)
    replay = engine.Replay()
    for host in NODE, CM:
        replay.feed([event for event in logs.events() if event.host == host])
    assert [finding.cause for finding in replay.report().findings] == ["unknown"]


def test_a_later_exit_does_not_blame_a_daemon_for_a_power_cut(logs, found):
    idle_node(logs)
    for time in 1200, 4500:
        words = "**** condor_startd (condor_STARTD) pid 7 EXITING WITH STATUS 0"
        logs.line(NODE, "StartLog", time, words)
        start(logs, time + 10, "startd")
    sweeps(logs, 6000, {2700: WHOLE_HOST})
    start(logs, 3500)
    start(logs, 3501, "startd")
    back(logs, 3510)
    assert found() == [("stale_ad", "host_unreachable", 1, "resolved")]


def test_a_busy_machine_is_remembered_to_have_worked_while_it_was_cut_off(logs, found):
    idle_node(logs)
    times = 1800, 25_200, 48_600
    for time in times:
        work(logs, time + 3600, time + 3640)
        start(logs, time + 5400)
        back(logs, time + 5410)
    for time in times[:2]:
        work(logs, time + 5500, time + 21_000)
    sweeps(logs, 56_000, dict.fromkeys(times, WHOLE_HOST))
    assert found() == [("stale_ad", "updates_lost", 3, "resolved")]


def test_a_busy_machine_is_remembered_to_have_been_silent(logs, found):
    idle_node(logs)
    for time in 1800, 18_000:
        start(logs, time + 1900, "startd")
        logs.insert(time + 1910, SLOT)
        work(logs, time + 2000, time + 14_000)
    start(logs, 34_700)
    back(logs, 34_710)
    sweeps(logs, 37_000, {1800: ([SLOT],), 18_000: ([SLOT],), 34_200: WHOLE_HOST})
    assert found() == [("stale_ad", "startd_unresponsive", 3, "resolved")]


def test_hours_of_refusals_do_not_become_lost_updates(logs, found):
    idle_node(logs)
    logs.line(NODE, "MasterLog", 0, f"DaemonCore: command socket at {sinful(NODE)}")
    address, times = sinful(NODE)[1:].partition(":")[0], (1800, 12_600, 23_400)
    for time in times:
        for at in range(time - 900, time + 6300, 300):
            for number, daemon in (0, "STARTD"), (2, "MASTER"):
                words = (
                    f"PERMISSION DENIED to condor@pool.test from host {address} for command "
                    f"{number} (UPDATE_{daemon}_AD), access level ADVERTISE_{daemon}: reason: "
                    f"ADVERTISE_{daemon} authorization policy denies IP address {address}"
                )
                logs.line(CM, "CollectorLog", at + number, words)
        back(logs, time + 6300)
    sweeps(logs, 33_000, dict.fromkeys(times, WHOLE_HOST))
    assert ("stale_ad", "updates_denied", 3, "resolved") in found()


def test_a_long_outage_of_a_schedd_does_not_make_a_stall_of_an_old_slow_cycle(logs, found):
    logs.line(CM, "MasterLog", 0, "** condor_master (CONDOR_MASTER) STARTING UP")
    cycles(logs, 0, 600)
    slow_cycle(logs, 600, 990)
    logs.line(CM, "NegotiatorLog", 960, "---------- Finished Negotiation Cycle ----------")
    cycles(logs, 980, 9980, *failure(AP, REFUSED))
    cycles(logs, 9980, 10_600)
    assert [detector for detector, *_ in found()] == ["schedd_unreachable"]


@pytest.mark.parametrize(
    "failures, successes, strays, holes",
    [
        ([100, 700, 1300], [120, 720, 1320], 0, []),
        ([100, 700, 1300], [120, 720, 1320], 70, []),
        (range(200, 300, 20), [600], 0, [5]),
        (range(230, 830, 20), [100, 900, 2700, 4500, 6300], 0, [30]),
    ],
)
def test_a_machines_successes_outlast_those_of_a_large_pool(
    logs, found, failures, successes, strays, holes
):
    numbers = count()

    def run(time, seconds, machine, code=0):
        job = f"7.{next(numbers)}"
        logs.event(job, 0, 0, f"Job submitted from host: {sinful(AP)}")
        logs.run(job, time, seconds, machine, "exit", code=code, daemons=False)

    run(50, 100, "w0.pool.test")
    for time in sorted([*failures, *successes]):
        run(time, 120, NODE) if time in successes else run(time, 2, NODE, 1)
    for number in range(200 + 40 * strays):
        run(2000 + number, 120, f"w{number % 200}.pool.test")
    for number in range(strays):
        run(2000 + 20 * number, 2, f"w{number}.pool.test", 1)
    assert found() == [("black_hole", "jobs_exit_at_once", jobs, "resolved") for jobs in holes]


def test_dropped_starts_do_not_outweigh_signs_of_work(logs, found):
    idle_node(logs)
    work(logs, 900, 5300)
    back(logs, 5400)
    sweeps(logs, 12_000, {1800: WHOLE_HOST})
    for number in range(9):
        start(logs, 10_000 + 100 * number, "startd")
    assert found() == [("stale_ad", "updates_lost", 1, "resolved")]


def match(logs, time):
    matched = f"Matched 8.{time} bo@pool.test {sinful(AP)} preempting none {sinful(NODE)} {SLOT}"
    logs.cycle(time, matched, f"Successfully matched with {SLOT}")


def claim(logs, time):
    logs.line(NODE, "StartLog", time, "slot1: Changing state: Unclaimed -> Claimed")
    logs.line(NODE, "StartLog", time + 30, "slot1: Changing state: Claimed -> Unclaimed")


@pytest.mark.parametrize("claimed, later", [(3, 2700), (20, 2260)])
def test_claims_whose_matches_were_dropped_show_no_wrong_clock(logs, found, claimed, later):
    idle_node(logs)
    for time in range(60, 60 + 60 * claimed, 60):
        match(logs, time)
        claim(logs, time)
        logs.line(NODE, "StartLog", time + 1, f"slot1: Remote job ID is 8.{time}")
    cycles(logs, 60 + 60 * claimed, later)
    for time in range(later, later + 1200, 60):
        match(logs, time)
    assert found() == []


def test_work_that_was_remembered_by_a_wrong_clock_is_forgotten(logs):
    ahead = 7200
    back(logs, 5)
    logs.sweep(900)
    work(logs, ahead, ahead + 9000)
    for time in 10_800, 32_400:
        work(logs, ahead + time + 3100, ahead + time + 19_800)
    for time in 13_800, 35_400, 57_000:
        start(logs, ahead + time)
        back(logs, time + 10)
    for time in 52_300, 52_371, 52_460, 52_590, 52_650, 52_777, 52_901, 52_999:
        match(logs, time)
        claim(logs, ahead + time)
    cycles(logs, 53_060, 59_000)
    sweeps(logs, 59_000, dict.fromkeys((10_800, 32_400, 54_900), WHOLE_HOST))
    events = sorted(
        logs.events(),
        key=lambda e: (type(e) is Watermark, e.time.timestamp() - ahead * (e.host == NODE)),
    )
    findings = engine.Replay().feed(events, 20).report().findings
    assert [f.cause for f in findings if f.detector == "stale_ad"] == ["host_unreachable"]
