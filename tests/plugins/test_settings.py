"""Rules, silences, severities and switching detectors off."""

import pytest

from poolwatch.model.errors import UserError
from scripts.devtools import pools
from tests.plugins.support import analysed, load, write_log

RULE = """
[[rules]]
name = "booms"
pattern = 'boom (?P<size>\\w+)'
message = "{count} on {subject}, the last {size}."
"""


def findings(folder, toml, *messages):
    write_log(folder / "logs/ep1.example.org/StartLog", *messages)
    return analysed(folder / "logs", load(folder, toml)).report().findings


@pytest.mark.parametrize(
    ("more", "messages", "state"),
    [
        ("count = 3", ["boom a", "boom b"], None),
        ("count = 2", ["boom a", "boom b"], "open"),
        ('count = 2\nwindow = "1m"', ["boom a", "calm", "boom b"], None),
        ('count = 2\nwindow = "1m"', ["boom a", "boom b", "calm"], "resolved"),
        ('log = "master"', ["boom a", "boom b"], None),
    ],
)
def test_a_rule_counts_lines_in_a_window(more, messages, state, tmp_path):
    found = [(f.state, f.summary) for f in findings(tmp_path, RULE + more, *messages)]
    assert found == [(state, "2 on ep1.example.org, the last b.")] * bool(state)


def test_a_rule_for_jobs_reads_event_logs(tmp_path):
    rule = "[[rules]]\nname='kicked'\nsubject='job'\nlog='events'\npattern='Job was evicted'\n"
    plugins = load(tmp_path, rule + "message='{subject}'\ncount=3")
    report = analysed(pools.recording("evict-drain"), plugins).report()
    counts = {
        name: {f.subject["job"]: f.count for f in report.findings if f.detector == name}
        for name in ("kicked", "eviction_loop")
    }
    assert counts["kicked"] == counts["eviction_loop"] != {}


def test_no_secret_reaches_a_finding_through_a_pattern(tmp_path):
    rule = RULE.replace("\\w+", ".*")
    [finding] = findings(tmp_path, rule, "boom <192.0.2.60:1055>#1160384400#3#0123456789abcdef")
    assert "[redacted]" in finding.summary and "0123456789abcdef" not in repr(finding)


@pytest.mark.parametrize(
    ("toml", "severity"),
    [
        ("", "warning"),
        ('[detectors.booms]\nseverity = "critical"', "critical"),
        ("[detectors.booms]\nenabled = false", None),
        ('[[silences]]\nsubject = {machine = "EP*"}', "info"),
        ('[[silences]]\nsubject = {machine = "gpu*"}', "warning"),
        ('[[silences]]\nsubject = {job = "*"}', "warning"),
        ('[[silences]]\ndetector = "stale_*"', "warning"),
        ('[[silences]]\ndetector = "booms"\nuntil = 2999-01-01T00:00:00Z', "info"),
        ('[[silences]]\ndetector = "booms"\nuntil = 2001-01-01T00:00:00Z', "warning"),
    ],
)
def test_settings_decide_how_much_a_finding_matters(toml, severity, tmp_path):
    found = [(f.severity, f.silenced) for f in findings(tmp_path, RULE + toml, "boom a")]
    assert found == [(severity, severity == "info")] * bool(severity)


def test_a_plugin_that_is_switched_off_is_not_imported(tmp_path):
    plugins = load(tmp_path, "[detectors.bad]\nenabled = false", bad="1 / 0")
    assert list(plugins.blocked) == ["bad"] and not plugins.problems


def test_a_mounted_config_map_gives_each_plugin_once(tmp_path):
    data = tmp_path / "plugins/..2026_01_15"
    data.mkdir(parents=True)
    (data / "mine.py").write_text(
        "from poolwatch.sdk import *\nclass Mine(JobDetector):\n def check(self, job): pass"
    )
    (tmp_path / "plugins/..data").symlink_to(data.name)
    (tmp_path / "plugins/mine.py").symlink_to("..data/mine.py")
    plugins = load(tmp_path, _helper="1 / 0", test_mine="1 / 0")
    assert "mine" in plugins.detectors and not plugins.problems


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("[detectors.stale_ads]", "did you mean stale_ad"),
        ("[detectors.stale_ad]\nseverity = 'high'", "choose from"),
        ("[[silences]]\ndetector = 'stale_ads'", "did you mean stale_ad"),
        ("[[silences]]\nuntil = 2030-01-01T00:00:00", r"silences\[0\].until"),
        (RULE.replace("boom ", "("), "not a regular expression"),
        (RULE.replace("{size}", "{sise}"), "did you mean size"),
        (RULE.replace("{size}", "{"), "for a brace"),
        (RULE + "log = 'start'", "did you mean start"),
        (RULE + "subject = 'job'\nlog = 'startd'", "needs a group"),
    ],
)
def test_a_mistake_stops_the_start(toml, words, tmp_path):
    with pytest.raises(UserError, match=words):
        load(tmp_path, toml)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('black_hole]\nwithin = "2m"', "black_hole.within = 2m: give at most 1m"),
        ("unmatched_job]\ncycles = 65", "unmatched_job.cycles = 65: give at most 64"),
        ("negotiator_stalled]\ngaps = 1", "negotiator_stalled.gaps = 1: give at least 2"),
    ],
)
def test_a_setting_past_its_limit_is_refused(table, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load(tmp_path, f"[detectors.{table}")
