"""A finding resolves on evidence that the trouble is over, and not before."""

from datetime import timedelta

import pytest

from tests.support.logs import AP, CM, START

EP = "node7.pool.test"
STARTED = "** condor_startd (CONDOR_STARTD) STARTING UP"


def crashes(logs, lives, then):
    time = 0
    for life in lives:
        logs.line(EP, "StartLog", time, STARTED)
        logs.line(EP, "MasterLog", time + life, "The STARTD (pid 77) exited with status 4")
        time += life + 20
    if then:
        logs.line(EP, "StartLog", time, STARTED)
    logs.line(EP, "MasterLog", time + (then or 3000), "Preen pid is 99")
    (finding,) = logs.report().findings
    return finding


@pytest.mark.parametrize(
    ("lives", "then", "state"),
    [
        ([9000, 2, 2], 310, "resolved"),
        ([2, 2, 2], 200, "open"),
        ([2, 2, 2], 0, "open"),
        ([600, 600, 600], 1000, "open"),
        ([600, 600, 600], 1900, "resolved"),
    ],
)
def test_a_daemon_must_stay_up_far_longer_than_it_did(logs, lives, then, state):
    finding = crashes(logs, lives, then)
    assert finding.state == state
    assert bool(finding.quiet and "stayed up" in finding.quiet.evidence) == (state == "resolved")


def test_a_daemon_that_was_switched_off_has_not_stayed_up(logs):
    logs.line(EP, "MasterLog", 80, "The STARTD (pid 77) exited with status 0")
    assert crashes(logs, [2, 2, 2], 900).state == "open"


@pytest.mark.parametrize(("then", "state"), [(500, "open"), (700, "resolved")])
def test_a_job_must_run_well_past_its_old_limit(logs, then, state):
    for start in 0, 300, 600:
        logs.run("7.0", start, 200, EP)
    logs.event("7.0", 900, 1, f"Job executing on host: <192.0.2.7:9618?alias={EP}>")
    logs.line(AP, "SchedLog", 900 + then, "Number of Active Workers 0")
    (finding,) = logs.report().findings
    assert finding.state == state
    assert (finding.quiet and finding.quiet.since) == (
        START + timedelta(seconds=800) if state == "resolved" else None
    )


@pytest.mark.parametrize(("kind", "state"), [("StartdAd", "resolved"), ("MasterAd", "open")])
def test_the_daemon_that_was_refused_must_be_heard(logs, kind, state):
    for time in range(0, 300, 60):
        logs.line(
            CM,
            "CollectorLog",
            time,
            f"PERMISSION DENIED to condor@{EP} from host 192.0.2.7 for command 0 "
            "(UPDATE_STARTD_AD), access level ADVERTISE_STARTD: reason: cached result",
        )
    logs.insert(300, f"{'slot1@' * (kind == 'StartdAd')}{EP} , 192.0.2.7", kind)
    logs.sweep(600)
    assert [f.state for f in logs.report().findings] == [state]
