"""Which files are generated, and from what."""

import json
from pathlib import Path

from scripts import chart_schema
from scripts.generate import (
    alertmanager,
    dashboards,
    detectors_page,
    finding_rules,
    metrics_page,
    pipeline_rules,
    recording_rules,
    schemas,
    settings_page,
)
from scripts.generate.rules import rule_file

ROOT = Path(__file__).resolve().parents[2]
_DETECTORS = ROOT / "docs/detectors/README.md"
# Helm reads nothing from outside a chart, so the chart has copies.
_RULE_FOLDERS = ("deploy/prometheus", "deploy/helm/poolwatch/files/rules")
_DASHBOARD_FOLDERS = ("deploy/grafana/dashboards", "deploy/helm/poolwatch/files/dashboards")


def render() -> dict[Path, str]:
    rules = {
        "findings": finding_rules.rules(),
        "pipeline": pipeline_rules.rules(),
        "recording": recording_rules.rules(),
    }
    files = {
        chart_schema.FILE: chart_schema.render(),
        ROOT / "deploy/prometheus/alertmanager.yml": alertmanager.render(),
        _DETECTORS: detectors_page.render(_DETECTORS.read_text(encoding="utf-8")),
        ROOT / "docs/metrics.md": metrics_page.render(),
        ROOT / "docs/settings.md": settings_page.render(),
    }
    for name, group in rules.items():
        for folder in _RULE_FOLDERS:
            files[ROOT / folder / f"poolwatch-{name}.rules.yml"] = rule_file(name, group)
    for board in dashboards.boards():
        for folder in _DASHBOARD_FOLDERS:
            files[ROOT / folder / f"{board['uid']}.json"] = _json(board)
    for name, schema in schemas.schemas().items():
        files[ROOT / "schemas" / name] = _json(schema)
    return files


def outdated(files: dict[Path, str]) -> list[Path]:
    return [
        path
        for path, text in files.items()
        if not path.exists() or path.read_text(encoding="utf-8") != text
    ]


def leftovers(files: dict[Path, str]) -> list[Path]:
    """A site's own files have other names, and schemas of older versions are kept."""
    folders = (*_RULE_FOLDERS, *_DASHBOARD_FOLDERS)
    found = {path for folder in folders for path in (ROOT / folder).glob("poolwatch-*")}
    return sorted(found - files.keys())


def _json(content: object) -> str:
    return json.dumps(content, indent=2) + "\n"
