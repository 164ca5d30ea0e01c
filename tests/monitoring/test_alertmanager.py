"""The sample configuration, on a running Alertmanager."""

import re
from urllib.parse import urlsplit

import pytest

from poolwatch.engine.pipeline import Pipeline
from poolwatch.reports.service import Service
from scripts.devtools import Alertmanager, Prometheus, http_get, tool
from scripts.devtools.cache import run
from tests.monitoring.shipped import ALERTMANAGER, ALERTS, RULE_FILES
from tests.monitoring.trouble import crashes, lost_runs, stages_after
from tests.reports.service import get, plugins_with, served

pytestmark = pytest.mark.xdist_group("alertmanager")


def alert(name, cause="", severity="warning", machine="ep1", about="machine"):
    detector = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
    more = {"detector": detector, "cause": cause, "machine": machine, "about": about}
    assert f"Poolwatch{name}" in ALERTS
    labels = {"alertname": f"Poolwatch{name}", "severity": severity, **(more if cause else {})}
    return {key: value for key, value in labels.items() if value}


def of_job(name, cause, severity="warning", machine="ep1"):
    return alert(name, cause, severity, machine, "job")


DEAD_HOST = alert("StaleAd", "host_unreachable")
WIDESPREAD = alert("StaleAd", "host_unreachable", "critical", "", "") | {
    "alertname": "PoolwatchWidespread"
}
SURGE = alert("HoldSurge", "memory", machine="", about="pool")
INHIBITED = [
    (alert("AuthFailure", "not_authorized"), alert("StaleAd", "updates_denied")),
    (alert("CrashLoop", "signal"), alert("StaleAd", "daemon_down")),
    (alert("CrashLoop", "signal", "critical"), of_job("JobRestart", "schedd_down")),
    (DEAD_HOST, of_job("JobRestart", "lease_expired")),
    (DEAD_HOST, of_job("UnmatchedJob", "slot_ad_stale")),
    (DEAD_HOST, alert("ShipperSilent") | {"machine": "ep1"}),
    (alert("BlackHole", "starter_fails"), of_job("JobRestart", "starter_died")),
    (SURGE, of_job("HoldLoop", "memory", machine="")),
    (of_job("HoldLoop", "memory", "critical", ""), of_job("HoldLoop", "memory", machine="")),
    (WIDESPREAD, DEAD_HOST),
    (alert("NoLogs", severity="critical"), alert("ShipperSilent") | {"machine": "ep1"}),
]
UNRELATED = [
    (alert("CrashLoop", "signal"), alert("StaleAd", "daemon_down", machine="ep2")),
    (alert("CrashLoop", "signal", "critical"), alert("CrashLoop", "signal", machine="ep2")),
    (DEAD_HOST, of_job("JobRestart", "lease_expired", machine="ep2")),
    (DEAD_HOST, of_job("JobRestart", "lease_expired", machine="")),
    (DEAD_HOST, alert("ShipperSilent") | {"machine": "ep2"}),
    (alert("BlackHole", "starter_fails"), of_job("JobRestart", "starter_died", machine="ep2")),
    (alert("AuthFailure", "not_authorized"), DEAD_HOST),
    (DEAD_HOST, of_job("UnmatchedJob", "start_refuses")),
    (DEAD_HOST, of_job("JobRestart", "lease_expired", "critical")),
    (SURGE, of_job("HoldLoop", "disk", machine="")),
    (alert("NoLogs", severity="critical"), alert("DetectorOff")),
    (alert("PartitionsUnowned", severity="critical"), alert("LogGap")),
]


@pytest.fixture(scope="module")
def manager():
    with Alertmanager(ALERTMANAGER) as running:
        yield running


def told(manager, pool, status="firing", name=""):
    """For each message about the pool, its alerts of that status."""
    return [
        [alert for alert in message["alerts"] if alert["status"] == status]
        for message in manager.messages
        if message["groupLabels"]["pool"] == pool
        and name in ("", message["groupLabels"]["alertname"])
    ]


def test_amtool_accepts_the_sample():
    assert "SUCCESS" in run(tool("amtool"), "check-config", ALERTMANAGER)


@pytest.mark.parametrize(
    ("severity", "receiver"), [("critical", "pager"), ("warning", "team"), ("info", "nobody")]
)
def test_only_critical_alerts_page(severity, receiver):
    command = "config", "routes", "test", f"--config.file={ALERTMANAGER}", f"severity={severity}"
    assert run(tool("amtool"), *command).splitlines()[-1] == receiver


def test_a_cause_holds_back_its_own_effects_and_nothing_else(manager):
    sent, expected = [], []
    for number, (cause, effect) in enumerate(INHIBITED):
        own, other = {"pool": f"pair{number}"}, {"pool": f"pair{number}-other"}
        sent += [cause | own, effect | own, effect | other]
        expected += [cause | own, effect | other]
    for number, pair in enumerate(UNRELATED):
        both = [one | {"pool": f"pair{number}-unrelated"} for one in pair]
        sent, expected = sent + both, expected + both
    manager.send(*sent)

    def received():
        labels = [alert["labels"] for message in manager.messages for alert in message["alerts"]]
        return [one for one in labels if one["pool"].startswith("pair")]

    manager.process.wait_until(lambda: all(one in received() for one in expected), "the messages")
    held = [alert["labels"] for alert in manager.alerts() if alert["status"]["inhibitedBy"]]
    assert sorted(map(sorted, map(dict.items, held))) == sorted(
        sorted(one.items()) for one in sent if one not in expected
    )
    assert [one for one in received() if one not in expected] == []


def test_from_log_lines_to_messages(manager, tmp_path):
    """A real poolwatch and a real Prometheus, whose rules wait for a second and not for thirty."""
    rules = [tmp_path / file.name for file in RULE_FILES]
    for file, copy in zip(RULE_FILES, rules, strict=True):
        copy.write_text(file.read_text().replace("for: 30s", "for: 1s"))
    plugins = plugins_with(pool="site", api={"named_findings": 20})
    stages = dict(Pipeline(plugins.context()).stages)
    old = {"old.example.org": 0}
    new = old | {"new.example.org": 100}
    storm = new | {f"rack{n}.example.org": 200 + n for n in range(60)}

    def happen(name, machines, *more):
        stages.update(stages_after(tmp_path / name, plugins, crashes(machines), *more))

    def message_on(machine, status="firing", name="PoolwatchCrashLoop"):
        def found():
            messages = told(manager, "site", status, name)
            return next((m for m in messages if machine in machines_in(m)), None)

        return manager.process.wait_until(found, f"a message that {machine} is {status}")

    def machines_in(message):
        return {alert["labels"].get("machine") for alert in message}

    happen("old", old)
    with served(source := Service(plugins, stages)) as url:
        source.url = url
        target = urlsplit(url).netloc
        with Prometheus([target], rule_files=rules, interval=0.5, alertmanager=manager.address):
            [first] = message_on("old.example.org")
            words = first["annotations"]
            assert "old.example.org" in words["description"]
            assert "signal 11" in words["why"]
            assert "<h1" in http_get(words["runbook_url"])
            link = words["findings_url"].replace("/?", "/api/findings?")
            [finding] = get(link)["findings"]
            assert finding["subject"]["machine"] == "old.example.org"
            assert all(part in words["first_step"] for part in finding["steps"][0].values())

            happen("new", new, lost_runs("old.example.org", "elsewhere.example.org"))
            assert machines_in(message_on("new.example.org")) == set(new)
            message_on("elsewhere.example.org", name="PoolwatchJobRestart")

            before = len(told(manager, "site", name="PoolwatchCrashLoop"))
            happen("storm", storm, lost_runs("old.example.org"))
            assert len(message_on("rack59.example.org and others")) == 21
            assert len(told(manager, "site", name="PoolwatchCrashLoop")) == before + 1

            happen("one more", storm | {"last.example.org": 400}, lost_runs("old.example.org"))
            message_on("last.example.org and others")

            happen("over", {"new.example.org": 100})
            message_on("old.example.org", "resolved")
    restarts = told(manager, "site", name="PoolwatchJobRestart")
    assert machines_in(alert for message in restarts for alert in message) == {
        "elsewhere.example.org"
    }
