import re

import pytest
import yaml

from scripts.devtools import tool
from scripts.devtools.cache import run
from tests.monitoring.shipped import ALERTMANAGER, ALERTS


def alert(name, cause="", severity="warning"):
    detector = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
    about = {"detector": detector, "cause": cause} if cause else {}
    assert f"Poolwatch{name}" in ALERTS
    return {"alertname": f"Poolwatch{name}", "severity": severity, **about}


DEAD_HOST = alert("StaleAd", "host_unreachable")
WIDESPREAD = DEAD_HOST | {"alertname": "PoolwatchWidespread", "severity": "critical"}
INHIBITED = [
    (alert("AuthFailure", "not_authorized"), alert("StaleAd", "updates_denied")),
    (alert("CrashLoop", "signal"), alert("StaleAd", "daemon_down")),
    (alert("CrashLoop", "signal", "critical"), alert("JobRestart", "schedd_down")),
    (DEAD_HOST, alert("JobRestart", "lease_expired")),
    (DEAD_HOST, alert("UnmatchedJob", "slot_ad_stale")),
    (alert("BlackHole", "starter_fails"), alert("JobRestart", "starter_died")),
    (alert("HoldSurge", "memory"), alert("HoldLoop", "memory")),
    (alert("HoldLoop", "memory", "critical"), alert("HoldLoop", "memory")),
    (WIDESPREAD, DEAD_HOST),
    (alert("NoLogs", severity="critical"), alert("ShipperSilent")),
]
UNRELATED = [
    (alert("AuthFailure", "not_authorized"), DEAD_HOST),
    (DEAD_HOST, alert("UnmatchedJob", "start_refuses")),
    (DEAD_HOST, alert("JobRestart", "lease_expired", "critical")),
    (alert("HoldSurge", "memory"), alert("HoldLoop", "disk")),
    (alert("NoLogs", severity="critical"), alert("DetectorOff")),
    (alert("PartitionsUnowned", severity="critical"), alert("LogGap")),
]


def test_amtool_accepts_the_sample():
    assert "SUCCESS" in run(tool("amtool"), "check-config", ALERTMANAGER)


@pytest.mark.parametrize(
    ("severity", "receiver"), [("critical", "pager"), ("warning", "team"), ("info", "nobody")]
)
def test_only_critical_alerts_page(severity, receiver):
    command = "config", "routes", "test", f"--config.file={ALERTMANAGER}", f"severity={severity}"
    assert run(tool("amtool"), *command).splitlines()[-1] == receiver


def fits(labels, matchers):
    for matcher in matchers:
        name, operator, value = re.fullmatch(r'(\w+)(=|!=|=~)"(.*)"', matcher).groups()
        pattern = value if operator == "=~" else re.escape(value)
        if bool(re.fullmatch(pattern, labels.get(name, ""))) == (operator == "!="):
            return False
    return True


def inhibits(source, target):
    """amtool cannot try inhibitions, and Debian's Alertmanager starts only when installed."""
    return any(
        fits(source, rule["source_matchers"])
        and fits(target, rule["target_matchers"])
        and all(source.get(label) == target.get(label) for label in rule["equal"])
        for rule in yaml.safe_load(ALERTMANAGER.read_text())["inhibit_rules"]
    )


@pytest.mark.parametrize(("cause", "effect"), INHIBITED)
def test_a_cause_inhibits_its_effect(cause, effect):
    assert inhibits(cause, effect)
    assert not inhibits(effect, cause)
    assert not inhibits(cause, effect | {"pool": "another"})


@pytest.mark.parametrize(("one", "other"), UNRELATED)
def test_other_alerts_get_through(one, other):
    assert not inhibits(one, other)
