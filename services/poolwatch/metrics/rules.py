"""The shape of Prometheus rules, and the pieces of templates that alerts share."""

import re
from textwrap import dedent
from typing import Any

import yaml

from poolwatch.metrics import series

Rule = dict[str, Any]

# Detectors have their own thresholds and quiet times, so these only ride out one odd scrape.
_WAIT = _LINGER = "30s"
# A stale ad resolves as soon as the ad is back, so one that comes and goes needs holding.
FLAP_WINDOW = "15m"
_NAMED = 5


def record(name: str, expression: str) -> Rule:
    return {"record": name, "expr": dedent(expression).strip()}


def alert(
    name: str,
    expression: str,
    *,
    summary: str,
    description: str,
    severity: str = "warning",
    wait: str = "",
    linger: str = "",
    runbook: str = "",
    **annotations: str,
) -> Rule:
    """With no `severity`, the series' own label stands. `runbook` is a path under docs/."""
    name = f"Poolwatch{name}"
    rule = {
        "alert": name,
        "expr": dedent(expression).strip(),
        "for": wait,
        "keep_firing_for": linger,
        "labels": {"severity": severity or "{{ $labels.severity }}"},
        "annotations": {
            "summary": summary,
            "description": description,
            "runbook_url": f"{link('docs')}/{runbook or f'alerts.md#{name.lower()}'}",
            **annotations,
        },
    }
    return {key: value for key, value in rule.items() if value}


def link(label: str) -> str:
    """A template for the base URL of the `docs` or of the findings `page`."""
    return (
        f"{{{{ range printf `{series.LINKS}{{pool=%q}}` $labels.pool | query }}}}"
        f"{{{{ .Labels.{label} }}}}{{{{ end }}}}"
    )


def listing(lead: str, query: str, arguments: str, item: str) -> str:
    """A template for a sentence that lists what a query finds, or for nothing."""
    return (
        f"{{{{ with printf `{query}` {arguments} | query }}}} {lead}: "
        f"{{{{ range $n, $_ := . }}}}{{{{ if $n }}}}, "
        f"{{{{ end }}}}{item}{{{{ end }}}}.{{{{ end }}}}"
    )


def finding_alert(
    name: str,
    expression: str,
    summary: str,
    unit: str = "",
    runbook: str = "",
    severity: str = "",
    wait: str = _WAIT,
    linger: str = _LINGER,
    **annotations: str,
) -> Rule:
    counts = "poolwatch_finding_count{pool=%[1]q, detector=%[2]q, cause=%[3]q, severity=%[4]q}"
    # An alert that is being held names the subjects that were last seen.
    latest = f"{counts} or on () last_over_time({counts}[{FLAP_WINDOW}])"
    count = f' ({{{{ printf "%.0f" .Value }}}} {unit}{{{{ if ne .Value 1.0 }}}}s{{{{ end }}}})'
    subjects = listing(
        "Worst",
        f"sort_desc(topk({_NAMED}, max by (subject) ({latest})))",
        "$labels.pool $labels.detector $labels.cause $labels.severity",
        "{{ .Labels.subject }}" + (count if unit else ""),
    )
    # A warning's words serve for the critical alert on very many of them too.
    info = "poolwatch_alert_info{pool=%[1]q, detector=%[2]q, cause=%[3]q" + (
        "}" if severity else ", severity=%[4]q, machine=%[5]q}"
    )
    arguments = "$labels.pool $labels.detector $labels.cause" + (
        "" if severity else " $labels.severity $labels.machine"
    )
    said = f"{info} or on () last_over_time({info}[{FLAP_WINDOW}])"
    words = {
        label: f"{{{{ with printf `{said}` {arguments} | query }}}}"
        f"{{{{ (first .).Labels.{label} }}}}{{{{ end }}}}"
        for label in ("why", "first_step")
    }
    return alert(
        name,
        expression,
        summary=summary,
        description='Pool {{ $labels.pool }} has {{ printf "%.0f" $value }} {{ $labels.detector }} '
        "finding{{ if ne $value 1.0 }}s{{ end }} with the cause {{ $labels.cause }}"
        "{{ if $labels.machine }} on {{ $labels.machine }}.{{ else }}." + subjects + "{{ end }}",
        severity=severity,
        wait=wait,
        linger=linger,
        runbook=runbook,
        findings_url=link("page")
        + "/?detector={{ $labels.detector | urlquery }}&cause={{ $labels.cause | urlquery }}"
        '{{ if match "^[^ ]+$" $labels.machine }}&search={{ $labels.machine | urlquery }}{{ end }}',
        **words | annotations,
    )


def steady_counter(name: str, labels: tuple[str, ...]) -> Rule:
    return record(series.recorded(name), f"max by ({', '.join(labels)}) (poolwatch_{name})")


def literal(text: str) -> str:
    """A template that gives the text as it is."""
    return re.sub(r"\{+", lambda braces: f"{{{{ `{braces[0]}` }}}}", text)


def rule_file(name: str, rules: list[Rule], comment: str) -> str:
    groups = {"groups": [{"name": f"poolwatch-{name}", "rules": rules}]}
    return f"# {comment}\n" + yaml.dump(groups, Dumper=_Dumper, sort_keys=False, width=100)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
