"""Limits of the schedd, and waiting that is ordinary."""

from datetime import timedelta

import pytest

from poolwatch.drivers.explanation import explain
from poolwatch.model.subjects import Subject
from tests.ads import builders
from tests.support import engine
from tests.support.logs import AP, START, sinful

NODE = "node1.pool.test"


def idle_slot(logs):
    logs.line(NODE, "StartLog", 0, "slot1: Changing state: Owner -> Unclaimed")
    logs.line(NODE, "StartLog", 9000, "slot2: Changing state: Owner -> Unclaimed")


def rejected(job="7.0", reason="no match found", submitter="ada"):
    return f"Rejected {job} {submitter}@pool.test {sinful(AP)}: {reason}"


def matched(job):
    return f"Matched {job} ada@pool.test {sinful(AP)} preempting none {sinful(NODE)} slot2@{NODE}"


def cycles(logs, *messages, count=12):
    for number in range(count):
        logs.cycle(1000 + 60 * number, *messages)


def group_turn(claimed, quota=8):
    return (
        f"physics.hep   {quota}   {quota}   Y   N   N   {claimed}   40   2   0",
        f"Group physics.hep - BEGIN NEGOTIATION with a quota limit of {quota}",
    )


def at_max_jobs(logs, count, every=60):
    for number in range(count):
        for submitter in range(3):
            time = 1000 + number * every + submitter
            logs.line(AP, "SchedLog", time, "Reached MAX_JOBS_RUNNING: no more can run")


def verdicts(logs):
    return [(f.detector, f.cause, f.severity) for f in logs.report().findings]


def answer(logs, job="7.0"):
    logs.event(job, 900, 0, f"Job submitted from host: {sinful(AP)}")
    told = explain(Subject("job", job), [str(logs.write())], engine.plugins(), lambda *_: None)
    (story,) = told.stories
    return " ".join([*story.summary, *(finding.summary for finding in story.findings)])


@pytest.mark.parametrize(
    ("count", "every", "fires"), [(9, 60, False), (10, 60, True), (4, 300, True), (200, 60, True)]
)
def test_max_jobs_running_beside_idle_slots(logs, count, every, fires):
    idle_slot(logs)
    at_max_jobs(logs, count, every)
    assert logs.found() == [("schedd_limit", "max_jobs_running", count, "open")] * fires
    assert {severity for *_, severity in verdicts(logs)} <= {"warning"}


def test_max_jobs_running_in_a_full_pool_is_only_information(logs):
    at_max_jobs(logs, 30)
    assert verdicts(logs) == [("schedd_limit", "max_jobs_running", "info")]


def test_a_limit_that_is_no_longer_reached_resolves(logs):
    at_max_jobs(logs, 12)
    logs.line(AP, "SchedLog", 2000, "Sent ad to 1 collectors for ada@pool.test")
    assert [state for *_, state in logs.found()] == ["resolved"]


def epoch(seconds):
    return int((START + timedelta(seconds=seconds)).timestamp())


@pytest.mark.parametrize(
    ("samples", "fires"),
    [
        ([(4, 700)], True),
        ([(4, 45), (4, 45), (4, 45)], True),  # The same transfers still wait.
        ([(4, 45), (4, 45)], False),
        ([(4, 45), (6, 30), (5, 80), (4, 45), (9, 12)], False),  # A queue that moves.
        ([(0, 0), (4, epoch(0)), (4, epoch(0))], True),
        ([(4, epoch(-5)), (4, epoch(290)), (4, epoch(590)), (4, epoch(890))], False),
        ([(0, 0), (4, epoch(-7200))], False),  # A log that is read in the wrong zone.
        ([(0, 900)], False),
    ],
)
def test_a_transfer_that_waits_for_ten_minutes(logs, samples, fires):
    for number, (waiting, seconds) in enumerate(samples):
        logs.line(
            AP,
            "SchedLog",
            300 * number,
            "TransferQueueManager stats: active up=0/100 down=100/100; "
            f"waiting up=0 down={waiting}; wait time up=0s down={seconds}s",
        )
    assert verdicts(logs) == [("schedd_limit", "transfer_queue", "warning")] * fires
    assert all("MAX_CONCURRENT_DOWNLOADS" in f.advice for f in logs.report().findings)


@pytest.mark.parametrize(
    ("turn", "cause", "severity"),
    [
        (group_turn(8), "limit_reached", "info"),
        (group_turn(8, 8.4), "limit_reached", "info"),
        ((*group_turn(7), matched("9.0")), "limit_reached", "info"),
        (group_turn(3), "no_slot_accepts", "warning"),
        (
            (*group_turn(8), "Group <none> - BEGIN NEGOTIATION with a quota limit of 5"),
            "no_slot_accepts",
            "warning",
        ),
    ],
)
def test_a_group_at_its_quota(logs, turn, cause, severity):
    idle_slot(logs)
    cycles(logs, *turn, rejected(submitter="physics.hep.ada"))
    assert verdicts(logs) == [("unmatched_job", cause, severity)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ada in pool cm.other.test: 2 matched, 1 rejected", "flocking"),
        ("ada in pool cm.other.test: 0 matched, 1 rejected", "no_slot_accepts"),
        ("ada in local pool: 2 matched, 1 rejected", "no_slot_accepts"),
        ("bo in pool cm.other.test: 2 matched, 1 rejected", "no_slot_accepts"),
    ],
)
def test_a_job_whose_owner_flocks(logs, line, cause):
    idle_slot(logs)
    cycles(logs, rejected())
    logs.line(AP, "SchedLog", 990, f"Finished negotiating for {line}")
    severity = "info" if cause == "flocking" else "warning"
    assert verdicts(logs) == [("unmatched_job", cause, severity)]


@pytest.mark.parametrize(("due", "cause"), [(90_000, "not_due"), (0, "job_requirements")])
def test_a_deferred_job_only_waits(logs, due, cause):
    idle_slot(logs)
    cycles(logs, rejected())
    times = {"DeferralTime": epoch(due), "ServerTime": epoch(1500)}
    ads = [builders.job("false", GlobalJobId=f"{AP}#7.0#1", **times)]
    ads += [builders.slot(MyCurrentTime=epoch(1500))]
    (logs.write() / "ads").write_text(builders.printed(ads))
    assert verdicts(logs) == [("unmatched_job", cause, "info" if due else "warning")]


def test_a_job_that_may_not_preempt_only_waits(logs):
    idle_slot(logs)
    cycles(logs, rejected(reason="PREEMPTION_REQUIREMENTS == False"))
    assert verdicts(logs) == [("unmatched_job", "slots_busy", "info")]


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([rejected(reason="concurrency limit matlab reached")], "NAME_LIMIT"),
        ([rejected(reason="insufficient priority")], "may not preempt"),
        ([rejected(reason="submitter limit exceeded")], "its share of the pool"),
        ([*group_turn(8), rejected()], "physics.hep was at its quota of 8"),
        (["Group physics.hep is using its quota 8 - halting negotiation"], "among physics.hep"),
        ([rejected()], "Either the pool is full"),
        (
            [rejected("7.3", "insufficient priority")],
            "If it is idle and like 7.3, of the same cluster",
        ),
        ([], "waits behind"),
    ],
)
def test_an_idle_job_always_gets_an_answer(logs, messages, words):
    cycles(logs, *messages, count=4)
    assert words in answer(logs)


def test_a_job_that_no_log_names_is_answered_from_its_cluster(logs):
    cycles(logs, rejected("7.0", "concurrency limit matlab reached"))
    told = explain(Subject("job", "7.5"), [str(logs.write())], engine.plugins(), lambda *_: None)
    assert "matlab" in " ".join(told.stories[0].summary)


@pytest.mark.parametrize(("seconds", "fires"), [(599, False), (600, True)])
def test_a_jobs_own_log_shows_its_wait_for_a_transfer(logs, seconds, fires):
    logs.event(
        "7.0", 900, 40, "Started transferring input files", f"Seconds spent in queue: {seconds}"
    )
    assert verdicts(logs) == [("schedd_limit", "transfer_queue", "warning")] * fires


def test_the_answer_from_its_own_log_says_what_is_needed(logs):
    assert "NegotiatorLog" in answer(logs)


def test_a_job_behind_the_schedds_limit_is_told_so(logs):
    at_max_jobs(logs, 2)
    assert "MAX_JOBS_RUNNING" in answer(logs)


def test_a_job_is_not_told_of_the_rejection_of_its_siblings(logs):
    idle_slot(logs)
    logs.cycle(1000, matched("7.0"), rejected("7.0"))
    logs.run("7.0", 1001, 60, NODE, "exit", daemons=False)
    assert answer(logs) == "Job 7.0 has completed, after 1 run."


@pytest.mark.parametrize(
    ("knob", "fatal", "errors"),
    [("PREEMPT", False, 1), ("KILL_VANILLA", False, 1), ("IsOwner", True, 1), ("START", False, 0)],
)
def test_a_policy_that_is_undefined(logs, knob, fatal, errors):
    lines = [f"WARNING: EvalBool of {knob} resulted in ERROR or UNDEFINED"]
    lines += [f"Can't evaluate {knob} in the context of following ads"] * fatal
    for line in lines:
        logs.line(NODE, "StartLog", 0, f"slot1: {line}")
    assert logs.found() == [("policy_error", "not_a_boolean", 1, "open")] * errors
