"""Each recorded pool gives the findings that are known to be true of it, and no others."""

import pytest

from poolwatch.model.routing import SUBMIT_LOGS
from scripts.devtools import pools
from tests.support import engine

RECORDINGS = pools.names()


def fits(finding, pattern):
    subject = pattern.get("subject", {})
    return finding.detector == pattern["detector"] and all(
        finding.subject.get(key) in names for key, names in subject.items()
    )


def check(report, name, causes_of, must_find=lambda want: True):
    expected = pools.expected(name)
    raised = [finding for finding in report.findings if finding.severity != "info"]
    for want in expected["expect"]:
        found = [finding for finding in raised if fits(finding, want)]
        assert found or not must_find(want)
        assert {finding.cause for finding in found} <= set(causes_of(want))
        if found and "count" in want and must_find(want):
            assert [finding.count for finding in found] == [want["count"]]
    tolerated = expected["expect"] + expected.get("allow", [])
    assert [f.summary for f in raised if not any(fits(f, pattern) for pattern in tolerated)] == []


@pytest.mark.parametrize("name", RECORDINGS)
def test_from_all_logs(name, tmp_path):
    report = engine.analyze(pools.copy_logs(name, tmp_path), using=engine.plugins_for(name))
    check(report, name, lambda want: want["causes"])
    for finding in report.findings:
        assert finding.advice
        assert finding.evidence
        for line in finding.evidence:
            content = (tmp_path / line.host / line.file).read_bytes()
            quoted = line.text.split("\n")[0].split("[redacted]")[0].encode()
            is_ad = content[line.offset] in b"{<"
            assert quoted in content[line.offset : line.offset + (4000 if is_ad else len(quoted))]


@pytest.mark.parametrize("name", [n for n in RECORDINGS if "unmatched-" in n or "healthy-" in n])
def test_with_ads(name):
    report = engine.analyze(pools.recording(name))
    check(report, name, lambda want: want.get("causes_with_ads", want["causes"]))


@pytest.mark.parametrize("name", RECORDINGS)
def test_from_submit_hosts_alone(name):
    events = engine.events_of(name)
    submitting = {event.host for event in events if getattr(event, "log", "") in SUBMIT_LOGS}
    report = engine.Replay().feed([event for event in events if event.host in submitting]).report()
    check(
        report,
        name,
        lambda want: [*want["causes"], "unknown"],
        lambda want: want.get("seen_from_access_point"),
    )


@pytest.mark.parametrize("name", RECORDINGS)
def test_taking_a_host_away_gives_no_wrong_cause(name):
    for host in pools.hosts(name):
        if "flocking" in name and (host / "SchedLog").exists():
            continue  # No other log shows that jobs run in another pool.
        events = [event for event in engine.events_of(name) if event.host != host.name]
        report = engine.Replay().feed(events).report()
        check(report, name, lambda want: [*want["causes"], "unknown"], lambda want: False)


def test_advice_quotes_the_pools_own_expression():
    (finding,) = engine.analyze(pools.recording("evict-rank-preemption")).findings
    assert 'RANK = regexp("group_cms", TARGET.AccountingGroup ?: "") on ep2' in finding.advice
    assert "NEGOTIATOR_PRE_JOB_RANK = 0 on cm" in finding.advice


@pytest.mark.parametrize(
    ("name", "effect", "cause"),
    [
        ("restart-ep-cut-off", "job_restart", "stale_ad"),
        ("restart-ap-down", "job_restart", "stale_ad"),
        ("black-hole-starter", "job_restart", "black_hole"),
        ("unmatched-stale-slot", "unmatched_job", "stale_ad"),
        ("negotiator-frozen", "stale_ad", "negotiator_stalled"),
        ("stale-updates-denied", "stale_ad", "auth_failure"),
    ],
)
def test_a_finding_points_to_the_one_that_caused_it(name, effect, cause):
    findings = engine.Replay().feed(engine.events_of(name)).report().findings
    (culprit,) = [finding.id for finding in findings if finding.detector == cause]
    assert {tuple(f.caused_by) for f in findings if f.detector == effect} == {(culprit,)}
