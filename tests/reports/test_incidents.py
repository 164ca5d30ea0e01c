"""Grouping, and what the settings make of a finding's severity."""

import pytest

from poolwatch.reports.policy import Policy
from poolwatch.reports.queries import FindingQuery
from poolwatch.reports.report import local_report
from tests.reports import logs
from tests.reports.service import analysed, plugins_with, recorded


def report_under(analysis, **settings):
    return local_report(
        "default", analysis.pipeline.stages, Policy(plugins_with(**settings)), FindingQuery()
    )


def evictions_in(report):
    return next(incident for incident in report.incidents if incident.detector == "eviction_loop")


def test_one_cause_is_one_incident_with_whole_totals(crowd):
    incident = evictions_in(crowd.report())
    assert (incident.findings, incident.open, incident.count) == (120, 119, 9 + 119 * 3)
    assert incident.lost_seconds == 60 * incident.count
    assert incident.machines == {"ep1.example.org": 5 + 119 * 2, "ep22.example.org": 4 + 119}
    assert [example.count for example in incident.examples] == [9, 3, 3, 3, 3]
    assert incident.summary.startswith("120 jobs, 366 evictions, 6 hours of run time lost.")


def test_different_errors_are_different_incidents(tmp_path):
    errors = {"1.0": "no such user", "1.1": "no such user", "1.2": "cannot mount scratch"}
    logs.write(tmp_path, *(logs.exceptions(job, 3, error) for job, error in errors.items()))
    both, other = analysed(tmp_path).report().incidents
    assert both.summary.startswith("2 jobs, 6 exceptions, all on ep1.example.org")
    assert "cannot mount scratch" in other.summary


def test_a_consequence_points_to_its_cause_and_comes_after_it():
    cause, consequence = recorded("restart-ep-cut-off").report().incidents
    assert (cause.detector, consequence.detector) == ("stale_ad", "job_restart")
    assert consequence.caused_by == [cause.id]
    assert consequence.examples[0].caused_by == [cause.examples[0].id]


def test_a_detector_that_is_switched_off_is_neither_shown_nor_a_cause():
    off = {"stale_ad": {"enabled": False}}
    (incident,) = report_under(recorded("restart-ep-cut-off"), detectors=off).incidents
    assert (incident.detector, incident.caused_by) == ("job_restart", [])


def test_many_findings_make_the_incident_critical(crowd):
    incident = evictions_in(crowd.report())
    assert (incident.severity, incident.examples[0].severity) == ("critical", "warning")


def test_a_day_of_lost_run_time_makes_a_finding_critical(tmp_path):
    logs.write(tmp_path, logs.evictions("1.0", 100, each=900), logs.evictions("1.1", 90, each=900))
    found = {f.subject["job"]: f.severity for f in analysed(tmp_path).report().findings}
    assert found == {"1.0": "critical", "1.1": "warning"}


def test_silenced_findings_do_not_raise_their_incident(crowd):
    report = report_under(crowd, silences=[{"subject": {"job": "1.??"}, "reason": "a known test"}])
    silenced = [finding for finding in report.findings if finding.silenced]
    assert len(silenced) == 90
    assert all(
        f.severity == "info" and f.advice.endswith("Silenced: a known test") for f in silenced
    )
    assert evictions_in(report).severity == "warning"


@pytest.mark.parametrize(
    ("silence", "count"),
    [
        ({"detector": "shadow_*"}, 1),
        ({"subject": {"schedd": "AP.*"}}, 121),
        ({"subject": {"schedd": "ap.*", "job": "2.*"}}, 1),
        ({"subject": {"machine": "*"}}, 0),
        ({"until": "2020-01-01T00:00:00Z"}, 0),
        ({"until": "2199-01-01T00:00:00Z"}, 121),
    ],
)
def test_what_a_silence_covers(crowd, silence, count):
    assert sum(f.silenced for f in report_under(crowd, silences=[silence]).findings) == count


def test_a_silence_may_name_an_owner():
    silence = {"subject": {"owner": "*.alice"}}
    (finding,) = report_under(recorded("evict-rank-preemption"), silences=[silence]).findings
    assert finding.silenced


def test_evictions_are_routine_in_an_opportunistic_pool_but_errors_are_not(crowd):
    report = report_under(crowd, profile="opportunistic")
    found = [(incident.detector, incident.severity) for incident in report.incidents]
    assert found == [("shadow_exception_loop", "warning"), ("eviction_loop", "info")]


def test_a_severity_in_the_settings_beats_the_profile_and_the_impact(crowd):
    fixed = {"eviction_loop": {"severity": "warning"}}
    report = report_under(crowd, profile="opportunistic", detectors=fixed)
    assert evictions_in(report).severity == "warning"
