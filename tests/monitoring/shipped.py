"""The files that an administrator installs."""

import json

import yaml

from scripts.devtools import ROOT

RULE_FILES = sorted(ROOT.glob("deploy/prometheus/*.rules.yml"))
GROUPS = [group for file in RULE_FILES for group in yaml.safe_load(file.read_text())["groups"]]
ALERTS = {rule["alert"]: rule for group in GROUPS for rule in group["rules"] if "alert" in rule}
ALERTMANAGER = ROOT / "deploy/prometheus/alertmanager.yml"
DASHBOARDS = {
    file.stem: json.loads(file.read_text())
    for file in sorted(ROOT.glob("deploy/grafana/dashboards/*.json"))
}
