"""Matches that never become claims."""

from tests.support.logs import AP, sinful

NODE = "n1.pool.test"
SLOT = f"slot1@{NODE} {sinful(NODE)} for ada"


def refuse(logs, time, job):
    logs.line(AP, "SchedLog", time, f"Request was NOT accepted for claim {SLOT} {job}")


def test_races_that_a_busy_machine_loses_are_no_finding(logs):
    for number in range(10):
        refuse(logs, 120 * number, f"7.{number}")
        logs.run(f"8.{number}", 120 * number + 60, 30, NODE, "exit")
    assert logs.found() == []


def test_the_matches_of_one_cycle_are_not_enough(logs):
    for number in range(8):
        refuse(logs, 0, f"7.{number}")
    assert logs.found() == []


def test_one_job_that_is_always_refused_is_found_beside_others_that_start(logs):
    for number in range(3):
        refuse(logs, 120 * number, "7.0")
        logs.run(f"8.{number}", 120 * number + 60, 30, NODE, "exit")
    assert logs.found() == [("claim_failure", "refused", 3, "open")]


def test_it_resolves_by_the_submit_hosts_clock(logs):
    for number in range(3):
        refuse(logs, 60 * number, f"7.{number}")
    logs.run("9.0", 4000, 30, "n2.pool.test", "exit")
    assert logs.found() == [("claim_failure", "refused", 3, "resolved")]


def test_the_start_log_alone_names_the_clause(logs):
    for time in 0, 60, 120:
        analysis = "Slot Requirements not satisfied. Analysis:\nStep Matched\n[0]  never  Cpus > 4"
        logs.line(NODE, "StartLog", time, f"slot1_1: {analysis}")
        logs.line(NODE, "StartLog", time, "slot1_1: Request to create dslot resource refused.")
    (finding,) = logs.report().findings
    assert "`Cpus > 4` was false" in finding.summary


def test_a_machine_that_has_gone_is_one_finding(logs):
    logs.sweep(0)
    for time in range(100, 900, 60):
        logs.line(
            AP, "SchedLog", time, f"Failed to send REQUEST_CLAIM to startd {SLOT}: SECMAN:2003"
        )
    assert logs.found() == [("claim_failure", "unreachable", 14, "open")]
    logs.sweep(900, [f"slot1@{NODE}"], [NODE])
    assert [detector for detector, *_ in logs.found()] == ["stale_ad"]
