import json
import re
import tomllib
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from poolwatch.settings.load import load_settings
from scripts import chart_schema
from scripts.devtools import ROOT
from tests.deploy.chart import BROKERS, CHART, HelmError, everything, helm, render
from tests.plugins.support import command, configure


def test_the_schema_is_up_to_date():
    assert chart_schema.FILE.read_text() == chart_schema.render(), (
        "run: .venv/bin/python -m scripts.chart_schema"
    )


def test_the_chart_installs_this_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]


def test_lint_is_clean():
    assert "0 chart(s) failed" in helm("lint", "--strict", values=everything(existingClaim="logs"))


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicas": 3}, "'replicas' not allowed"),
        ({"worker": {"replica": 3}}, "'replica' not allowed"),
        ({"worker": {"replicas": "many"}}, "/worker/replicas"),
        ({"settings": {"kafka": {"partition": 4}}}, "'partition' not allowed"),
        ({"settings": {"retention": {"findings": "a day"}}}, "/settings/retention/findings"),
        ({"settings": {"kafka": {"password": "hunter2"}}}, "'password' not allowed"),
        ({"settings": {"api": {"token": "hunter2"}}}, "'token' not allowed"),
        ({"pool": "two words"}, "/pool"),
        ({"plugins": {"poolwatch.toml": ""}}, "poolwatch.toml"),
        ({"kafka": {}}, "kafka.brokers is required"),
        ({"kafka": {"brokers": "no-port"}}, "/kafka/brokers"),
        ({"kafka": BROKERS | {"securityProtocol": "SASL_SSL"}}, "SASL needs kafka.username"),
        ({"kafka": BROKERS | {"caSecret": "ca"}}, "need kafka.securityProtocol SSL"),
        ({"kafka": BROKERS | {"passwordSecret": "login"}}, "need kafka.securityProtocol SASL"),
        (everything(), "exactly one of"),
        (everything(hostPath="/logs", existingClaim="logs"), "exactly one of"),
        ({"shipper": {"enabled": True, "hostPath": "/logs"}}, "needs settings.timezone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_values_are_refused(values, complaint):
    with pytest.raises(HelmError, match=complaint):
        render(**values)


@pytest.mark.parametrize(
    ("api", "name", "made"),
    [
        ({}, "watch-poolwatch-generated-token", True),
        ({"tokenSecret": "own"}, "own", False),
        ({"tokenSecret": "own", "allowAnonymous": True}, "own", False),
        ({"allowAnonymous": True}, None, False),
    ],
)
def test_workers_and_prometheus_share_a_token_unless_none_is_wanted(api, name, made):
    objects = render(api=api, serviceMonitor={"enabled": True})
    assert [key for key in objects if key.startswith("Secret/")] == [f"Secret/{name}"] * made
    [endpoint] = objects["ServiceMonitor/watch-poolwatch"]["spec"]["endpoints"]
    pod = objects["Deployment/watch-poolwatch-worker"]["spec"]["template"]["spec"]
    variables = {variable["name"] for variable in pod["containers"][0]["env"]}
    assert ("POOLWATCH_API_TOKEN_FILE" in variables) is bool(name)
    assert ("POOLWATCH_API_ALLOW_ANONYMOUS" in variables) is ("authorization" not in endpoint)
    if name:
        assert endpoint["authorization"]["credentials"] == {"name": name, "key": "token"}
        [volume] = [volume for volume in pod["volumes"] if volume["name"] == "api"]
        assert volume["projected"]["sources"][0]["secret"]["name"] == name


def test_settings_survive_the_trip_through_toml(tmp_path):
    pattern = r'Can\'t open "(?P<file>[^"]+)" {{ \d+ }}'
    objects = render(
        settings={
            "kafka": {"partitions": 16, "session_timeout": 45},
            "api": {"named_findings": 2_000_000},
            "retention": {"findings": "2d"},
            "silences": [{"subject": {"machine": "gpu*"}, "until": "2030-01-01T00:00:00Z"}],
            "rules": [{"name": "cannot_open", "pattern": pattern, "message": "{file}: {count}"}],
        }
    )
    file = tmp_path / "poolwatch.toml"
    file.write_text(objects["ConfigMap/watch-poolwatch"]["data"]["poolwatch.toml"])
    settings = load_settings(file)
    # Helm writes every number as a float.
    assert (repr(settings.kafka.partitions), repr(settings.api.named_findings)) == ("16", "2000000")
    assert settings.kafka.session_timeout == timedelta(seconds=45)
    assert settings.retention.findings == timedelta(days=2)
    assert settings.silences[0].until == datetime(2030, 1, 1, tzinfo=UTC)
    assert settings.rules[0].pattern == pattern


def test_the_rules_are_those_of_the_plain_files():
    files = sorted(ROOT.glob("deploy/prometheus/*.rules.yml"))
    groups = [group for file in files for group in yaml.safe_load(file.read_text())["groups"]]
    rule = render(prometheusRule={"enabled": True})["PrometheusRule/watch-poolwatch"]
    assert groups
    assert rule["spec"]["groups"] == groups


def test_the_alerts_of_plugins_join_the_rules(tmp_path):
    config = configure(tmp_path, '[[rules]]\nname = "xid"\npattern = "Xid"\nmessage = "A GPU."')
    text = command("plugin", "alerts", "--config", config).output
    rule = render(prometheusRule={"enabled": True, "pluginAlerts": text})
    group = rule["PrometheusRule/watch-poolwatch"]["spec"]["groups"][-1]
    assert [group] == yaml.safe_load(text)["groups"]
    assert group["rules"][-1]["alert"] == "PoolwatchXid"
    with pytest.raises(HelmError, match="poolwatch plugin alerts"):
        render(prometheusRule={"enabled": True, "pluginAlerts": "plugins.rules.yml"})


def test_the_dashboards_are_those_of_the_plain_files():
    files = sorted(ROOT.glob("deploy/grafana/dashboards/*.json"))
    boards = [
        json.loads(text)
        for item in render(dashboards={"enabled": True}).values()
        if item["metadata"]["labels"].get("grafana_dashboard") == "1"
        for text in item["data"].values()
    ]
    assert files
    assert boards == [json.loads(file.read_text()) for file in files]


@pytest.mark.parametrize(
    ("given", "end"), [("https://pw.example/site", "https://pw.example/site"), ("", ".svc:9680")]
)
def test_workers_are_told_where_people_reach_the_page(given, end):
    rendered = helm("template", values={"kafka": BROKERS, "api": {"pageUrl": given}})
    assert re.search(rf'POOLWATCH_API_PAGE_URL\s+value: "\S*{end}"', rendered)
