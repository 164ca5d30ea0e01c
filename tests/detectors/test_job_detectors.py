import pytest

from tests.support.logs import AP, sinful

NODE = "node1.pool.test"
PREEMPT = "PREEMPT is TRUE"


def loop(logs, count, every=300, **how):
    for number in range(count):
        logs.run("7.0", number * every, 60, NODE, **how)


def test_evictions_must_fall_within_an_hour(logs):
    loop(logs, 6, every=1900)
    assert logs.found() == []


def test_a_loop_resolves_after_a_quiet_hour(logs):
    loop(logs, 3, why=PREEMPT)
    assert logs.found() == [("eviction_loop", "preempt_policy", 3, "open")]
    logs.run("8.0", 4300, 10, NODE, "exit")
    assert logs.found() == [("eviction_loop", "preempt_policy", 3, "resolved")]


def test_an_unknown_cause_names_the_log_that_would_settle_it(logs):
    loop(logs, 3)
    (finding,) = logs.report().findings
    assert (finding.cause, finding.confidence) == ("unknown", "unknown")
    assert (
        f"StartLog of {NODE} from 2026-03-02 08:10:00 UTC to 2026-03-02 08:11:00" in finding.advice
    )


def test_the_eviction_before_a_removal_is_none(logs):
    loop(logs, 3)
    logs.event("7.0", 661, 9, "Job was aborted.", "via condor_rm (by user ada)")
    assert logs.found() == []


def test_a_removal_long_after_an_eviction_leaves_it_one(logs):
    loop(logs, 3)
    logs.event("7.0", 760, 9, "Job was aborted.", "via condor_rm (by user ada)")
    assert logs.found() == [("eviction_loop", "unknown", 3, "resolved")]


@pytest.mark.parametrize(
    ("code", "found"),
    [
        (1018, [("eviction_loop", "machine_rank")]),
        (1019, [("eviction_loop", "user_priority")]),
        (1011, [("eviction_loop", "preempt_policy")]),
        (1014, [("eviction_loop", "drain")]),
        (1013, [("eviction_loop", "startd_shutdown")]),
        (1004, [("eviction_loop", "vacate_command")]),
        (1017, [("eviction_loop", "unknown")]),
        (1008, [("job_restart", "unknown")]),
        (1025, []),
    ],
)
def test_a_vacate_code_is_the_cause_with_no_other_log(logs, code, found):
    for start in 0, 100, 200:
        logs.run("7.0", start, 60, NODE, ending=None, daemons=False)
        logs.event("7.0", start + 60, 4, f"Job was evicted. Code {code} Subcode 0", "(0) CPU times")
    assert [finding[:2] for finding in logs.found()] == found


def test_one_cause_is_one_incident(logs):
    for proc in range(120):
        for number in range(3 + (proc == 17)):
            machine = f"node{proc}.pool.test"
            logs.run(
                f"7.{proc}", number * 100, 50, machine, why="preempting claim based on machine rank"
            )
    report = logs.report()
    (incident,) = report.incidents
    assert (incident.findings, incident.count, incident.lost_seconds) == (120, 361, 361 * 50)
    assert (incident.severity, incident.owners) == ("critical", {"ada": 120})
    assert incident.examples[0].subject == {"job": "7.17", "schedd": AP}
    assert {finding.severity for finding in report.findings} == {"warning"}


def test_an_opportunistic_pool_warns_of_the_share_lost_instead(logs):
    loop(logs, 4, every=900)
    for proc in range(3):
        logs.run(f"8.{proc}", 0, 3000, NODE)
        logs.run(f"9.{proc}", 0, 2000, NODE, "exit")
    findings = logs.report(profile="opportunistic").findings
    assert [(f.detector, f.severity, f.count) for f in findings] == [
        ("lost_run_time", "warning", 61),
        ("eviction_loop", "info", 4),
    ]
    assert [f.detector for f in logs.report().findings] == ["eviction_loop"]


def test_a_deleted_match_with_a_live_shadow_is_an_expired_lease(logs):
    logs.run("7.0", 0, 0, NODE, ending=None)
    logs.line(
        AP, "SchedLog", 1200, f"Match record (slot1@{NODE} {sinful(NODE)} for ada, 7.0) deleted"
    )
    assert logs.found() == []
    logs.run("7.0", 1260, 30, "node2.pool.test", "exit")
    (finding,) = logs.report().findings
    assert (finding.cause, finding.confidence, finding.lost_seconds) == (
        "lease_expired",
        "likely",
        1200,
    )


def test_a_starter_error_of_newer_versions_is_no_eviction(logs):
    for start in 0, 100, 200:
        logs.event(
            "7.0", start, 21, f"Error from starter on slot1@{NODE}:", "No space left on device"
        )
        logs.event("7.0", start, 4, "Job was evicted.", "(0) CPU times")
    assert logs.found() == [("shadow_exception_loop", "disk", 3, "open")]


def test_the_exception_before_each_hold_of_older_versions_is_no_second_finding(logs):
    reason = f"Error from slot1@{NODE}: Failed to execute '/bin/x': (errno=8: 'Exec format error')"
    for start in 0, 100, 200:
        logs.event("7.0", start, 7, "Shadow exception!", reason)
        logs.hold("7.0", start, reason, 6, 8)
        logs.event("7.0", start + 50, 13, "Job was released.")
    assert logs.found() == [("hold_loop", "executable", 3, "open")]


def test_holds_on_request_make_no_loop(logs):
    for start in 0, 100, 200:
        logs.hold("7.0", start, "via condor_hold (by user ada)", 1)
        logs.event("7.0", start + 50, 13, "Job was released.")
    assert logs.found() == []
