"""A schedd that the negotiator cannot reach, with HTCondor's default timers."""

from datetime import timedelta

from poolwatch.model.events import Watermark
from poolwatch.model.subjects import Subject
from poolwatch.reports.policy import Policy
from poolwatch.reports.stories import StoryReader
from tests.support import engine
from tests.support.logs import AP, CM, START, sinful

TIMED_OUT, REFUSED = "timed out after 30 seconds.", "Connection refused (connect errno = 111)."


def failure(schedd, why, owner="ada"):
    return (
        f"attempt to connect to {sinful(schedd)} failed: {why}",
        f"    Failed to connect to {owner}@pool.test ({sinful(schedd)})",
    )


def cycles(logs, start, end, *messages):
    for time in range(start, end, 60):
        logs.cycle(time, *messages)
        logs.line(CM, "CollectorLog", time, "Got QUERY_STARTD_PVT_ADS")


def slow_cycle(logs, start, end):
    """It waits for one submitter after another."""
    logs.line(CM, "NegotiatorLog", start, "---------- Started Negotiation Cycle ----------")
    for time in range(start + 30, end, 30):
        for message in failure(AP, TIMED_OUT, f"user{time}"):
            logs.line(CM, "NegotiatorLog", time, message)
        logs.line(CM, "CollectorLog", time, "Got QUERY_STARTD_PVT_ADS")


def found(logs):
    return [(f.detector, f.cause, f.severity, f.state) for f in logs.report().findings]


def test_it_resolves_when_cycles_stop_failing(logs):
    cycles(logs, 0, 600, *failure(AP, TIMED_OUT))
    logs.line(CM, "CollectorLog", 300, f'ScheddAd     : Updating ... "< {AP} >"')
    assert found(logs) == [("schedd_unreachable", "connection_blocked", "critical", "open")]
    cycles(logs, 600, 800)
    assert found(logs) == [("schedd_unreachable", "connection_blocked", "warning", "resolved")]


def test_it_stays_open_once_the_ad_has_expired_and_nothing_is_tried(logs):
    cycles(logs, 0, 1200, *failure(AP, REFUSED))
    for message in "Cleaning ScheddAds ...", f'**** Removing stale ad: "< {AP} >"':
        logs.line(CM, "CollectorLog", 1190, message)
    cycles(logs, 1200, 6000)
    schedd, ad = logs.report().findings
    assert (schedd.cause, schedd.severity, schedd.state) == ("stopped", "critical", "open")
    assert (ad.severity, ad.caused_by) == ("warning", [schedd.id])


def test_a_reboot_is_no_finding(logs):
    cycles(logs, 0, 240, *failure(AP, REFUSED))
    cycles(logs, 240, 600)
    assert found(logs) == []


def test_a_failure_now_and_then_is_no_finding(logs):
    for start in range(0, 3000, 300):
        cycles(logs, start, start + 60, *failure(AP, TIMED_OUT))
        cycles(logs, start + 60, start + 300)
    assert found(logs) == []


def test_one_endless_cycle_is_the_schedds_fault_and_not_the_negotiators(logs):
    cycles(logs, 0, 600)
    slow_cycle(logs, 600, 1800)
    assert [detector for detector, *_ in found(logs)] == ["schedd_unreachable"]


def test_a_negotiator_that_reaches_no_schedd_may_be_at_fault(logs):
    cycles(logs, 0, 600, *failure(AP, TIMED_OUT), *failure("other.pool.test", TIMED_OUT))
    assert found(logs) == [("schedd_unreachable", "unknown", "warning", "open")] * 2


def test_a_dead_schedd_with_no_idle_job_is_critical_by_its_ad(logs):
    logs.run("7.0", 0, 0, "n1.pool.test", ending="running")
    for message in "Cleaning ScheddAds ...", f'**** Removing stale ad: "< {AP} >"':
        logs.line(CM, "CollectorLog", 1500, message)
    assert found(logs) == [("stale_ad", "unknown", "critical", "open")]


def test_the_jobs_of_a_dead_schedd_are_not_still_running(logs):
    logs.run("7.0", 0, 0, "n1.pool.test", ending="running")
    cycles(logs, 60, 600, *failure(AP, REFUSED))
    assert "1 last seen running" in logs.report().jobs.summary
    stages = engine.Replay().feed(logs.events()).restart().pipeline.stages
    (story,) = StoryReader(stages).stories(Policy(engine.plugins()), Subject("job", "7.0")).stories
    assert f"its schedd on {AP} is down" in story.summary[0]
    assert story.runs[0].ending == "unknown, as its schedd is down"


def test_a_dead_host_whose_logs_are_still_followed_is_not_called_blocked(logs):
    logs.line(AP, "SchedLog", 0, "** condor_schedd (CONDOR_SCHEDD) STARTING UP")
    cycles(logs, 60, 330, *failure(AP, TIMED_OUT))
    events = logs.events()
    for event in events:
        if type(event) is Watermark:
            event.time, event.basis = START + timedelta(seconds=330), "clock"
    (finding,) = engine.Replay().feed(events).report().findings
    assert (finding.detector, finding.cause) == ("schedd_unreachable", "unknown")
