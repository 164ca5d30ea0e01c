"""With HTCondor's own timers: an update every five minutes, and a lifetime of fifteen."""

import random

import pytest

from tests.support.logs import AP, CM, sinful

NODE = "node1.pool.test"
SLOTS = [f"slot1@{NODE}", f"slot2@{NODE}"]


def expires(logs, masters=(), slots=SLOTS, until=3600):
    """The last update came at about 600."""
    logs.line(NODE, "StartLog", 0, "** condor_startd (CONDOR_STARTD) STARTING UP")
    for slot in SLOTS:
        logs.insert(5, slot)
    for time in range(0, until + 1, 900):
        logs.sweep(time, *((slots, masters) if time == 1800 else ()))


def at_work(logs, times):
    for time in times:
        logs.line(NODE, "StartLog", time, "slot1: Changing activity: Idle -> Busy")


def test_a_host_that_was_busy_until_it_died(logs):
    expires(logs, masters=[NODE])
    at_work(logs, range(100, 890, 30))
    assert logs.found() == [("stale_ad", "host_unreachable", 1, "open")]


def test_a_host_that_worked_on(logs):
    expires(logs, masters=[NODE])
    at_work(logs, range(100, 3000, 30))
    assert logs.found() == [("stale_ad", "updates_lost", 1, "open")]


def test_a_master_that_expires_a_sweep_later_is_the_same_drop_out(logs):
    expires(logs, until=1800)
    assert logs.found() == [("stale_ad", "unknown", 1, "open")]
    logs.sweep(2700, masters=[NODE])
    assert logs.found() == [("stale_ad", "host_unreachable", 1, "open")]


def test_a_silent_startd_beside_a_master_that_stays(logs):
    expires(logs)
    assert logs.found() == [("stale_ad", "startd_unresponsive", 1, "open")]


def test_one_slot_of_two_shows_that_the_startd_is_alive(logs):
    expires(logs, slots=SLOTS[:1])
    logs.insert(2000, SLOTS[0])
    assert logs.found() == [("stale_ad", "updates_lost", 1, "resolved")]


def test_a_startd_that_died(logs):
    expires(logs)
    logs.line(NODE, "MasterLog", 700, "The STARTD (pid 9) died due to signal 9 (Killed)")
    assert logs.found() == [("stale_ad", "daemon_down", 1, "open")]


def test_a_startd_that_was_restarted_before_it_froze_is_not_down(logs):
    expires(logs)
    logs.line(NODE, "MasterLog", 200, "The STARTD (pid 9) exited with status 0")
    logs.line(NODE, "StartLog", 210, "** condor_startd (CONDOR_STARTD) STARTING UP")
    assert logs.found() == [("stale_ad", "startd_unresponsive", 1, "open")]


def test_five_hundred_machines_in_one_sweep_are_one_incident(logs):
    names = [f"node{number}.pool.test" for number in range(500)]
    logs.sweep(0)
    logs.sweep(900, [f"slot1@{name}" for name in names], names)
    (incident,) = logs.report().incidents
    assert (incident.cause, incident.findings, incident.severity) == (
        "host_unreachable",
        500,
        "critical",
    )


@pytest.mark.parametrize(
    ("ending", "found"),
    [
        ("exited with status 0", []),
        ("exited with status 4", ["fatal_error"]),
        ("died due to signal 6 (Aborted)", ["signal"]),
        ("was killed because it was no longer responding", ["hung"]),
    ],
)
def test_how_a_daemon_died(logs, ending, found):
    for pid in range(3):
        logs.line(NODE, "MasterLog", pid * 4000, f"The STARTD (pid {pid}) {ending}")
    assert [cause for _, cause, _, _ in logs.found()] == found


def test_a_daemon_that_was_told_to_stop_did_not_crash(logs):
    for pid in range(3):
        logs.line(NODE, "MasterLog", pid * 100, f"Sent SIGKILL to STARTD (pid {pid})")
        logs.line(NODE, "MasterLog", pid * 100, f"The STARTD (pid {pid}) died due to signal 9")
    assert logs.found() == []


def refuse(logs, count):
    address = sinful(NODE)[1:].partition(":")[0]
    for number in range(count):
        denied = f"PERMISSION DENIED to x@y from host {address} for command 2 (UPDATE_MASTER_AD)"
        logs.line(
            CM, "CollectorLog", number * 300, f"{denied}, access level ADVERTISE_MASTER: reason: no"
        )
    return address


def test_a_refused_peer_is_named_once_some_log_names_it(logs):
    address = refuse(logs, 40)
    assert [(f.subject, f.count) for f in logs.report().findings] == [({"machine": address}, 40)]
    logs.line(NODE, "MasterLog", 0, f"DaemonCore: command socket at {sinful(NODE)}")
    assert [(f.subject, f.count) for f in logs.report().findings] == [({"machine": NODE}, 40)]


def test_a_shared_address_names_no_machine(logs):
    address = refuse(logs, 5)
    for host in NODE, "node2.pool.test":
        logs.line(host, "MasterLog", 0, f"DaemonCore: command socket at {sinful(NODE)}")
    assert [f.subject for f in logs.report().findings] == [{"machine": address}]


def test_four_refusals_are_too_few(logs):
    refuse(logs, 4)
    assert logs.found() == []


def updates(logs, times, kind="StartDaemonAd"):
    for time in times:
        logs.line(CM, "CollectorLog", time, f'{kind}: Updating ... "< {NODE} >"')


@pytest.mark.parametrize("ahead", [-600, 0, 600])
@pytest.mark.parametrize(
    ("masters", "cause"), [([], "startd_unresponsive"), ([NODE], "host_unreachable")]
)
def test_matches_with_the_ad_of_a_silent_machine_do_not_move_its_clock(logs, masters, cause, ahead):
    logs.line(NODE, "StartLog", ahead, "** condor_startd (CONDOR_STARTD) STARTING UP")
    logs.insert(5, SLOTS[0])
    updates(logs, [305, 605])
    for time in range(0, 3601, 900):
        logs.sweep(time, *((SLOTS[:1], masters) if time == 1800 else ()))
    where = f"{sinful(AP)} preempting none {sinful(NODE)} {SLOTS[0]}"
    for time in range(60, 3600, 60):
        logs.cycle(time, *[f"Matched 8.{time} bo@pool.test {where}"] * (time < 1800))
    for time in range(60 + ahead, 880 + ahead, 60):
        logs.line(NODE, "StartLog", time, "slot1: Changing state: Unclaimed -> Claimed")
        logs.line(NODE, "StartLog", time + 30, "slot1: Changing state: Owner -> Unclaimed")
    assert logs.found() == [("stale_ad", cause, 1, "open")]


def test_a_job_can_finish_while_the_startd_is_frozen(logs):
    expires(logs)
    logs.run("7.0", 500, 2500, NODE, "exit")
    assert logs.found() == [("stale_ad", "startd_unresponsive", 1, "open")]


def test_a_master_that_never_came_back_is_not_alive(logs):
    expires(logs, masters=[NODE], until=1800)
    at_work(logs, range(100, 1900, 30))
    for slot in SLOTS:
        logs.insert(1900, slot)
    for time in range(2700, 6000, 900):
        logs.sweep(time, SLOTS if time == 3600 else ())
    assert logs.found() == [("stale_ad", "updates_lost", 2, "open")]


def test_a_machine_that_lost_updates_at_work_also_loses_them_when_idle(logs):
    logs.line(NODE, "StartLog", 0, "** condor_startd (CONDOR_STARTD) STARTING UP")
    logs.insert(5, SLOTS[0])
    at_work(logs, range(100, 1900, 30))
    for time in range(0, 5401, 900):
        hit = time and time % 1800 == 0
        logs.sweep(time, *((SLOTS, [NODE]) if hit else ()))
        if hit:
            logs.insert(time + 100, SLOTS[0])
            logs.insert(time + 100, NODE, "MasterAd")
    assert logs.found() == [("stale_ad", "updates_lost", 3, "resolved")]


def test_updates_that_fail_while_a_host_boots_are_not_why_it_was_gone(logs):
    expires(logs, masters=[NODE])
    logs.line(NODE, "StartLog", 3000, "** condor_startd (CONDOR_STARTD) STARTING UP")
    logs.line(NODE, "StartLog", 3005, f"Failed to send non-blocking update to {sinful(CM)}.")
    logs.insert(3010, SLOTS[0])
    logs.insert(3010, NODE, "MasterAd")
    assert logs.found() == [("stale_ad", "host_unreachable", 1, "resolved")]


def test_single_slots_lost_across_a_pool_do_not_show_a_short_lifetime(logs):
    names = [f"node{number}.pool.test" for number in range(2)]
    for name in names:
        logs.insert(5, f"slot1@{name}")
        logs.insert(5, f"slot2@{name}")
    for time in range(0, 11_000, 900):
        lost = [f"slot1@{name}" for name in names] if time and time % 2700 == 0 else []
        logs.sweep(time, lost)
        for slot in lost:
            logs.insert(time + 200, slot)
    assert logs.found() == [("stale_ad", "updates_lost", 4, "resolved")] * 2


def test_a_refused_schedd_does_not_explain_a_silent_startd(logs):
    expires(logs)
    logs.line(NODE, "MasterLog", 0, f"DaemonCore: command socket at {sinful(NODE)}")
    address = sinful(NODE)[1:].partition(":")[0]
    denied = f"PERMISSION DENIED to x@y from host {address} for command 1 (UPDATE_SCHEDD_AD)"
    logs.line(CM, "CollectorLog", 1500, f"{denied}, access level ADVERTISE_SCHEDD: reason: no")
    assert logs.found() == [("stale_ad", "startd_unresponsive", 1, "open")]


@pytest.mark.parametrize("seed", [2, 3])
@pytest.mark.parametrize(("lifetime", "master_interval"), [(120, 60), (120, 300), (200, 60)])
def test_a_short_lifetime_on_machines_whose_slots_change_state(
    logs, lifetime, master_interval, seed
):
    chance, held = random.Random(seed), {}
    nodes = [f"node{number}.pool.test" for number in range(3)]

    def send(time, kind, ad):
        verb = "Updating ..." if (kind, ad) in held else "Inserting **"
        logs.line(CM, "CollectorLog", time, f'{kind}: {verb} "< {ad} >"')
        held[kind, ad] = time

    for time in range(1300):
        for number, node in enumerate(nodes, 3):
            if time % 300 == number:
                send(time, "MachineSlotAd", f"slot1@{node}")
                send(time, "StartDaemonAd", node)
            elif time > 10 and chance.random() < 1 / 150:
                send(time, "MachineSlotAd", f"slot1@{node}")
                logs.line(node, "StartLog", time, "slot1: Changing activity: Idle -> Busy")
            if time % master_interval == number:
                send(time, "MasterAd", node)
        if time % lifetime == 0:
            stale = [key for key, heard in held.items() if time - heard > lifetime]
            masters = [ad for kind, ad in stale if kind == "MasterAd"]
            logs.sweep(time, [ad for kind, ad in stale if kind != "MasterAd"], masters)
            for key in stale:
                del held[key]
    assert [cause for _, cause, _, _ in logs.found()] == ["lifetime_too_short"] * 3
