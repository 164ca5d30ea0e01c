"""Describes what workers export over time, and has `promtool test rules` judge the shipped rules.

A value is in promtool's notation, with a point each minute: `0x9 1x9` is ten zeros and ten ones.
"""

import json

from scripts.devtools import tool
from scripts.devtools.cache import run
from tests.monitoring.shipped import GROUPS, RULE_FILES

ALWAYS = "x300"


def series(name, values, **labels):
    labels = {"pool": "p", "instance": "a"} | labels
    return {"series": _named(f"poolwatch_{name}", labels), "values": values}


def worker(name="a", owned=f"17{ALWAYS}", up=f"1{ALWAYS}", **labels):
    """`up` must be made of 1, _ and stale."""
    expected = " ".join(part.replace("1", "17", part[0] == "1") for part in up.split())
    return [
        series("build_info", up, instance=name, **labels),
        series("partitions_expected", expected, instance=name, **labels),
        series("partitions_owned", owned, instance=name, **labels),
    ]


def findings(detector, cause, values, severity="warning", **labels):
    return series("findings", values, detector=detector, cause=cause, severity=severity, **labels)


def named(detector, cause, subject, values, **labels):
    labels |= {"detector": detector, "cause": cause, "severity": "warning"}
    return series("finding_count", values, subject=subject, finding=subject, **labels)


def on_machine(detector, cause, machine, values):
    labels = {"detector": detector, "cause": cause, "severity": "warning", "about": "machine"}
    return series("alert_findings", values, machine=machine, **labels)


def words_of(detector, cause, why, first_step, **labels):
    labels |= {"detector": detector, "cause": cause, "severity": "warning"}
    return series("alert_info", f"1{ALWAYS}", why=why, first_step=first_step, **labels)


def firing(minute, *alerts):
    """Just these are firing then. Each is a name, or a name and its severity."""
    return _alerts_are('ALERTS{alertstate="firing"}', minute, alerts)


def ever_fired(minute, *alerts):
    return _alerts_are('last_over_time(ALERTS{alertstate="firing"}[1d])', minute, alerts)


def gives(minute, expression, value):
    samples = [{"labels": "{}", "value": value}]
    return {"expr": expression, "eval_time": f"{minute}m", "exp_samples": samples}


def says(minute, name, labels, annotations):
    alerts = [{"exp_labels": labels, "exp_annotations": annotations}]
    return {"alertname": name, "eval_time": f"{minute}m", "exp_alerts": alerts}


def check(folder, given, *expected, more_rules=()):
    test = {
        "interval": "1m",
        "input_series": given,
        "promql_expr_test": [item for item in expected if "expr" in item],
        "alert_rule_test": [item for item in expected if "alertname" in item],
    }
    suite = {
        "rule_files": list(map(str, [*RULE_FILES, *more_rules])),
        "evaluation_interval": "1m",
        "group_eval_order": [group["name"] for group in GROUPS],
        "tests": [test],
    }
    file = folder / "test.yml"
    file.write_text(json.dumps(suite))
    assert "SUCCESS" in run(tool("promtool"), "test", "rules", file)


def _alerts_are(selector, minute, alerts):
    pairs = [(alert, "warning") if isinstance(alert, str) else alert for alert in alerts]
    return {
        "expr": f"count by (alertname, severity) ({selector})",
        "eval_time": f"{minute}m",
        "exp_samples": [
            {
                "labels": _named("", {"alertname": f"Poolwatch{name}", "severity": severity}),
                "value": pairs.count((name, severity)),
            }
            for name, severity in dict.fromkeys(pairs)
        ],
    }


def _named(name, labels):
    return name + "{" + ", ".join(f"{k}={json.dumps(v)}" for k, v in labels.items() if v) + "}"
