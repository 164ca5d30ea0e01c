"""The tally of what became of the jobs, and the headline that goes with it."""

import random
import time
from datetime import UTC, datetime

import pytest

from poolwatch.files.live import LiveLogs
from poolwatch.model.events import Watermark
from tests.support import engine
from tests.support.logs import AP, Logs, sinful

MEMORY = (
    "Error from slot1@n1.test: Job has gone over cgroup memory limit of 2048 megabytes. "
    "Last measured usage: {} megabytes."
)
POLICY = "The system macro SYSTEM_PERIODIC_{} expression '{}' evaluated to TRUE"


@pytest.fixture
def logs(tmp_path):
    return Logs(tmp_path / "logs")


def submit(logs, *jobs, time=0):
    for job in jobs:
        logs.event(job, time, 0, f"Job submitted from host: {sinful(AP)}")


def start(logs, job, time=10):
    submit(logs, job)
    logs.run(job, time, 0, "n1.test", ending=None, daemons=False)


def counts(jobs):
    return jobs.completed, jobs.failed, jobs.held, jobs.removed, jobs.waiting, jobs.running


def groups(report):
    return [
        (g.outcome, g.cause, g.after, g.count, [job["job"] for job in g.jobs])
        for g in report.jobs.groups
    ]


def mixed(logs):
    submit(logs, *(f"7.{n}" for n in range(5)))
    for n, code in enumerate((0, 127, 127, 1)):
        logs.run(f"7.{n}", 10, 500, f"n{n}.test", "exit", code=code)
    for job, used in ("8.0", 2031), ("8.1", 2047), ("8.2", 2000):
        start(logs, job)
        logs.hold(job, 100, MEMORY.format(used), 34, 102)
    logs.event("8.2", 400, 13, "Job was released.", "via condor_release (by user ada)")
    logs.run("8.2", 450, 50, "n2.test", "exit", daemons=False)
    start(logs, "9.0")
    logs.event("9.0", 200, 9, "Job was aborted.", "via condor_rm (by user ada)")
    start(logs, "9.1")
    return logs


def test_each_job_is_counted_once_by_its_reason(logs):
    report = mixed(logs).report()
    assert counts(report.jobs) == (2, 3, 2, 1, 1, 1)
    assert groups(report) == [
        ("held", "memory", "", 2, ["8.0", "8.1"]),
        ("failed", "exit_code", "", 2, ["7.1", "7.2"]),
        ("failed", "exit_code", "", 1, ["7.3"]),
        ("removed", "requested", "", 1, ["9.0"]),
        ("completed", "", "memory", 1, ["8.2"]),
    ]
    held, not_found = report.jobs.groups[:2]
    assert (held.need.used, held.need.allocated, held.need.suggested) == (2047, 2048, 3072)
    assert "request_memory = 3072MB" in held.advice
    assert "not found" in not_found.advice
    assert (report.findings, report.all_clear) == ([], False)


@pytest.mark.parametrize("seed", range(6))
def test_it_depends_on_neither_order_nor_partitions_nor_restarts(logs, seed):
    whole = mixed(logs).report()
    events = engine.interleaved(logs.events(), random.Random(seed))
    replay = engine.Replay(partitions=3)
    for at in range(0, len(events), 7):
        replay.feed(events[at : at + 7]).restart()
    report = replay.report()
    assert (counts(report.jobs), groups(report)) == (counts(whole.jobs), groups(whole))


def test_a_job_leaves_the_held_when_it_is_released(logs):
    for job in "7.0", "7.1":
        start(logs, job)
        logs.hold(job, 100, MEMORY.format(2000), 34, 102)
    replay = engine.Replay().feed(logs.events())
    assert counts(replay.report().jobs) == (0, 0, 2, 0, 0, 0)
    logs.event("7.0", 900, 13, "Job was released.")
    report = replay.feed(logs.events()).report()
    assert counts(report.jobs) == (0, 0, 1, 0, 1, 0)
    assert groups(report) == [("held", "memory", "", 1, ["7.1"])]


def test_removing_a_held_job_does_not_hide_why_it_was_held(logs):
    start(logs, "7.0")
    logs.hold("7.0", 100, MEMORY.format(2000), 34, 102)
    logs.event("7.0", 900, 9, "Job was aborted.", "via condor_rm (by user ada)")
    (group,) = logs.report().jobs.groups
    assert (group.outcome, group.after, group.reason) == ("removed", "memory", MEMORY.format(2000))
    assert "condor_release" not in group.advice


@pytest.mark.parametrize(
    ("expression", "lifts"), [("MemoryUsage > RequestMemory", True), ("MemoryUsage > 900", False)]
)
def test_a_higher_request_is_advised_only_where_it_lifts_the_limit(logs, expression, lifts):
    submit(logs, "7.0")
    slot = "SlotName: slot1_1@n1.test", 'CondorScratchDir = "/x"', "Cpus = 1", "Memory = 896"
    logs.event("7.0", 10, 1, f"Job executing on host: {sinful('n1.test')}", *slot)
    logs.event("7.0", 50, 6, "Image size of job updated: 1", "1000  -  MemoryUsage of job (MB)")
    logs.hold("7.0", 100, POLICY.format("HOLD", expression), 26)
    (group,) = logs.report().jobs.groups
    assert (group.need.used, group.need.allocated) == (1000, 896)
    assert ("request_memory = 1536MB" in group.advice) == lifts


def test_an_old_measure_alone_suggests_no_request(logs):
    start(logs, "7.0")
    logs.event("7.0", 50, 6, "Image size of job updated: 1", "28  -  MemoryUsage of job (MB)")
    logs.hold("7.0", 300, "Job has encountered an out-of-memory event.", 34)
    (group,) = logs.report().jobs.groups
    assert (group.need.used, group.need.suggested) == (28, None)


def test_a_failure_on_the_way_is_not_hidden_by_the_success(logs):
    submit(logs, "7.0")
    logs.event("7.0", 5, 7, "Shadow exception!", "Error from slot1@n1.test: no scratch folder")
    logs.run("7.0", 100, 60, "n2.test", "exit", daemons=False)
    report = logs.report()
    assert (groups(report), report.all_clear) == (
        [("completed", "", "cannot_start", 1, ["7.0"])],
        False,
    )


def test_a_folder_that_has_gone_is_reported_until_it_is_back(logs, tmp_path):
    submit(logs, "7.0")
    (other := tmp_path / "other").mkdir()
    live = LiveLogs([str(logs.write()), str(other)], engine.plugins().settings, (), [])

    def unreadable():
        return [x.unreadable for batch in live.poll() for x in batch if type(x) is Watermark][-1]

    assert unreadable() == 0
    other.rmdir()
    assert unreadable() == 1
    other.mkdir()
    assert unreadable() == 0


def test_a_removal_for_run_time(logs):
    start(logs, "7.0")
    reason = POLICY.format("REMOVE", "JobStatus == 2 && time() - JobCurrentStartDate > 28800")
    logs.event("7.0", 28820, 9, "Job was aborted.", reason)
    (group,) = logs.report().jobs.groups
    assert group.summary == "1 job removed by a policy after 8 hours of running."
    assert "limit on run time in the site's SYSTEM_PERIODIC_REMOVE" in group.advice


@pytest.mark.parametrize("exception_first", [True, False])
def test_a_reason_that_only_the_exception_gives(logs, exception_first):
    words = "Error from slot1@n1.test: FILETRANSFER:1: 404 ( URL file = https://d.test/a.tar )|"
    submit(logs, "7.0")
    logs.event("7.0", 30 if exception_first else 31, 7, "Shadow exception!", words)
    logs.hold("7.0", 30, "Reason unspecified", 0)
    (group,) = logs.report().jobs.groups
    assert (group.outcome, group.cause, group.reason) == ("held", "input_transfer", words)
    assert "download of https://d.test/a.tar" in group.advice


def test_all_clear_only_when_all_is(logs):
    submit(logs, "7.0")
    logs.run("7.0", 10, 60, "n1.test", "exit")
    assert logs.report().all_clear
    by_schedd_alone = engine.analyze(logs.folder / AP / "SchedLog")
    assert (by_schedd_alone.all_clear, by_schedd_alone.jobs.without_status) == (False, 1)
    submit(logs, "8.0")
    assert logs.report().headline == "No incident was found, but 1 job is still waiting."


@pytest.mark.parametrize(
    ("kinds", "age", "unreadable", "spot"),
    [
        (("events",), 0, 0, None),
        ((), 0, 0, "No log can be found on ap."),
        (("events",), 0, 1, "Some logs on ap have gone or cannot be read."),
        (("events",), 600, 0, "Nothing has come from ap for over 3 minutes."),
    ],
)
def test_a_service_that_reads_nothing_gives_no_all_clear(kinds, age, unreadable, spot):
    replay = engine.Replay()
    assert replay.report().blind_spots == ["No log is being read."]
    replay.arrived = time.time() - age
    mark = Watermark(datetime.now(UTC), "ap", "", "", 0, "", "clock", None, kinds, unreadable)
    report = replay.feed([mark]).report()
    assert (report.all_clear, report.blind_spots[-1:]) == (not spot, [spot] if spot else [])
