"""With HTCondor's own timers: an update every five minutes, and a lifetime of fifteen."""

import pytest

from tests.support.logs import CM, sinful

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
