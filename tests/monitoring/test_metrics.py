import subprocess
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from poolwatch import sdk
from poolwatch.metrics import definitions
from poolwatch.metrics.collector import SILENT_AFTER, Metrics
from poolwatch.model import events as e
from poolwatch.reports.service import Service
from scripts.devtools import tool
from tests.monitoring.scrapes import Scraped, samples, values

START = datetime(2026, 3, 1, tzinfo=UTC)
ODD_TEXTS = ['a"b', "a\\b", "a\nb 1\n# TYPE x", "a|b", "{{ . }}", "\0\x1b[2J", "é☃", "x" * 5000]
_offsets = count()


def line(second, host="ap"):
    return START + timedelta(seconds=second), host, "log", host, next(_offsets), "a line"


def runs(job, times, outcome="evicted", cause="", host="ap", start=0):
    return [
        event
        for second in range(start, start + times * 100, 100)
        for event in (
            e.RunStartedEvent(*line(second, host), job, "events", machine="ep"),
            e.RunEndedEvent(*line(second + 50, host), job, "events", outcome=outcome, cause=cause),
        )
    ]


def end(second, host="ap"):
    return e.Watermark(*line(second, host), "end", None, ("events",))


def expiry(machine, second=0):
    return e.AdExpiredEvent(*line(second, "cm"), machine, "STARTD", f"slot1@{machine}")


class Echo(sdk.MachineDetector):
    """A site's detector that gives whatever it is told as the cause."""

    def check(self, machine):
        for error in machine.policy_errors:
            yield sdk.Finding(summary="Odd.", cause=error.expression, evidence=[error])
            return


def told(machine, cause):
    return e.PolicyFailedEvent(*line(0, machine), "slot1", "RANK", cause)


def assert_promtool_is_content(scrape):
    done = subprocess.run([tool("promtool"), "check", "metrics"], input=scrape, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")
    names = Counter((s.name, *sorted(s.labels.items())) for s in samples(scrape))
    assert max(names.values()) == 1


KEYED = {"name": "mine", "pattern": "Oops", "message": "Oops.", "group_by": ["owner"]}


@pytest.fixture(scope="module")
def looping():
    return Scraped(partitions=4).replay("evict-preempt-expression")


def test_promtool_finds_no_fault_in_a_real_scrape(looping):
    assert_promtool_is_content(looping.scrape())


def test_a_recording_gives_its_true_counts(looping):
    assert looping.values("finding_count", "subject", "cause") == {
        ("100.0@ap1.example.org", "preempt_policy"): 4
    }
    assert looping.values("runs_started_total") == {(): 17}
    assert looping.values("runs_ended_total", "outcome") == {"completed": 12, "evicted": 4}
    assert looping.values("run_causes_total", "cause") == {"preempt_policy": 4}
    assert looping.values("jobs", "state") == {"running": 1}


def test_the_list_has_every_metric_with_its_labels():
    silence, api = {"subject": {"machine": "gone"}}, {"page_url": "https://a"}
    service = Scraped(rules=[KEYED], silences=[silence], api=api)
    service.replay("evict-preempt-expression").feed([expiry("gone")]).hear_from("quiet", 1e9)
    service.plugins.detectors["mine"].health.notes_missed["some"] = 101
    now = datetime.now(UTC)
    service.feed([e.Watermark(now, "bare", "", "", 0, "", "clock", now, ("startd",), patterns=())])
    service.feed([e.JobSubmittedEvent(now, "ap", "log", "new", 0, "", "1.0", "events")])
    histograms = [metric.name for metric in definitions.ALL if metric.type == "histogram"]
    exported = {
        (next(filter(name.startswith, histograms), name), frozenset(sample.labels) - {"le"})
        for sample in samples(service.scrape())
        if (name := sample.name.removeprefix("poolwatch_")) != sample.name
    }
    assert exported == {(m.name, frozenset(definitions.labels_of(m))) for m in definitions.ALL}


def test_workers_that_share_the_partitions_add_up_to_the_pool(looping):
    stages = list(looping.pipeline.stages.items())
    halves = [Metrics(Service(looping.plugins, dict(stages[n::2]), 4)).render() for n in (0, 1)]
    whole = looping.scrape()
    for metric in (
        *definitions.STORED,
        definitions.FINDINGS,
        definitions.SHIPPERS,
        definitions.PARTITIONS,
    ):
        parts = [Counter(values(half, metric.name, *metric.labels)) for half in halves]
        assert parts[0] + parts[1] == values(whole, metric.name, *metric.labels), metric.name
    assert looping.values("shippers", "state") == {"finished": 5}


def test_counters_that_alerts_watch_start_at_zero():
    exported = {(s.name, s.labels.get("log")) for s in samples(Scraped(rules=[KEYED]).scrape())}
    assert {("poolwatch_log_gaps_total", log) for log in e.LOG_KINDS} <= exported
    assert {f"poolwatch_{m.name}" for m in definitions.STORED} <= {name for name, _ in exported}


def test_only_checkpointed_state_is_exported():
    service = Scraped()
    service.pipeline.feed([expiry("ep")], 0)
    assert service.values("ads_expired_total") == {}
    service.pipeline.commit()
    assert service.values("ads_expired_total") == {(): 1}


def test_series_do_not_grow_with_the_pool():
    def series_of(size):
        events = [event for n in range(size) for event in (*runs(f"{n}.0", 3), expiry(f"ep{n}"))]
        service = Scraped().feed([*events, end(400)])
        assert service.values("findings", "detector") == {"eviction_loop": size, "stale_ad": size}
        return len(samples(service.scrape()))

    assert series_of(60) == series_of(300)


def test_the_worst_findings_are_named_and_a_storm_hides_no_other_cause():
    storm = [event for n in range(3, 11) for event in runs(f"{n}.0", n, cause="machine_rank")]
    service = Scraped(api={"named_findings": 3})
    service.feed([*storm, *runs("99.0", 3, cause="drain"), end(1200)])
    assert service.values("finding_count", "subject") == {"10.0@ap": 10, "9.0@ap": 9, "99.0@ap": 3}
    assert service.values("findings", "cause") == {"machine_rank": 8, "drain": 1}


def test_a_silenced_finding_is_counted_as_info_and_not_named():
    service = Scraped(silences=[{"subject": {"machine": "gpu*"}}])
    service.feed([expiry("gpu1"), expiry("ep1")])
    assert service.values("findings", "severity") == {"info": 1, "warning": 1}
    assert service.values("finding_count", "subject") == {"ep1": 1}


def test_a_producer_that_invents_causes_adds_no_series():
    service = Scraped()
    known = service.values("run_causes_total", "cause")
    ended = [event for n in range(50) for event in runs(f"{n}.0", 1, cause=f"cause_{n}")]
    service.feed([*ended, end(400)])
    assert service.values("run_causes_total", "cause") == known
    assert service.values("runs_ended_total", "outcome")["evicted"] == 50


def test_a_detector_that_invents_causes_cannot_either():
    service = Scraped(detectors=[Echo]).feed([told(f"ep{n}", f"cause_{n}") for n in range(100)])
    causes = {
        c: n for (d, c), n in service.values("findings", "detector", "cause").items() if d == "echo"
    }
    assert (len(causes), causes["other"], sum(causes.values())) == (33, 68, 100)


@pytest.mark.parametrize("text", ODD_TEXTS, ids=range(len(ODD_TEXTS)))
def test_odd_text_from_a_log_spoils_no_scrape(text):
    service = Scraped(detectors=[Echo]).hear_from(text, 1e9).hear_from(f"{text}2", 1e9)
    slot = e.SlotChangedEvent(*line(0, "ep"), "slot1", text, text)
    service.feed([expiry(text), told("ep", text), slot, *runs("1.0", 3, cause=text), end(400)])
    scrape = service.scrape()
    assert_promtool_is_content(scrape)
    assert text[:200] in values(scrape, "finding_count", "subject")
    for name, label in (item for sample in samples(scrape) for item in sample.labels.items()):
        assert len(label) <= (500 if name in ("why", "first_step") else 200)


def test_gauges_vanish_with_their_subjects():
    service = Scraped()
    busy = e.SlotChangedEvent(*line(0, "ep"), "slot1", "Claimed", "Retiring")
    service.feed([busy, *runs("1.0", 3), end(400)])
    assert service.values("slots", "activity") == {"Retiring": 1}
    assert service.values("jobs", "state") == {"idle": 1}
    assert service.values("finding_count", "subject") == {"1.0@ap": 3}

    service.feed([expiry("ep", 500), *runs("1.0", 1, "completed", start=500), end(900)])
    assert service.values("slots") == service.values("jobs") == {}
    assert b"Retiring" not in service.scrape()
    assert b"1.0@ap" not in service.scrape()


def test_a_silent_shipper_is_named_until_it_is_heard_again():
    now, service = time.time(), Scraped(partitions=4, api={"named_findings": 2})
    for number in range(4):
        service.hear_from(f"ep{number}", now - 3 * SILENT_AFTER + number)
    name = "silent_shipper_heartbeat_timestamp_seconds"
    assert service.values("shippers", "state") == {"silent": 4}
    assert service.values(name, "host").keys() == {"ep2", "ep3"}
    service.hear_from("ep3", now)
    assert service.values("shippers", "state") == {"silent": 3, "following": 1}
    assert service.values(name, "host").keys() == {"ep1", "ep2"}
