"""Alerts on findings: one for each pool, detector and cause, however many subjects it has."""

from poolwatch.reports.policy import CRITICAL_FINDINGS
from poolwatch.sdk._detectors import Detector
from poolwatch.settings.schema import Settings
from scripts.generate import built_in
from scripts.generate.rules import Rule, alert, link, listing, record
from scripts.generate.series import ALERTING, LINKS, OPEN, SITE_LINKS, UNOWNED

# Detectors have their own thresholds and quiet times, so these only ride out one odd scrape.
_WAIT = _LINGER = "30s"
# Logs of other hosts often bring the cause minutes later, which would be a second alert.
_WAIT_FOR_A_CAUSE = "5m"
# A rolling drain can chase one job over several machines. The finding outlasts that by an hour.
_PLANNED = '{detector="eviction_loop", cause=~"drain|startd_shutdown"}'
_PLANNED_WAIT = "3h"
# A stale ad resolves as soon as the ad is back, so one that comes and goes needs holding.
_FLAP_WINDOW = "15m"
# How long a pool is missed after its last worker was seen.
_POOL_MEMORY = "1d"
_NAMED = 5


def rules() -> list[Rule]:
    """Rules of one group run in order, which the holding of findings depends on."""
    detectors = built_in.detectors()
    return [
        *_records(),
        *(map(_of_detector, detectors.values())),
        _finding_alert(
            "PlannedEvictionsPersist",
            f"{ALERTING}{_PLANNED}",
            "Drains or restarts have kept evicting jobs for hours.",
            unit="eviction",
            runbook="detectors/eviction_loop.md",
            wait=_PLANNED_WAIT,
        ),
        _finding_alert(
            "SiteFinding",
            f'{ALERTING}{{detector!~"{"|".join(detectors)}"}}',
            "One of this site's own detectors has found something.",
        ),
        _finding_alert(
            "Widespread",
            f'{ALERTING}{{severity="warning"}} >= {CRITICAL_FINDINGS}\nunless {ALERTING}{_PLANNED}',
            "One cause has hit very many jobs or machines.",
            severity="critical",
            linger="15m",
        ),
    ]


def _records() -> list[Rule]:
    by = "by (pool, detector, cause, severity)"
    return [
        record(
            UNOWNED,
            f"""
            (
              max by (pool) (poolwatch_partitions_expected)
              - sum by (pool) (poolwatch_partitions_owned)
            )
            or max by (pool) (last_over_time(poolwatch_partitions_expected[{_POOL_MEMORY}]))
            """,
        ),
        record(
            LINKS,
            f"""
            # A pool's own links, or else the site's, or else the defaults.
            label_replace(label_replace(
              topk by (pool) (1, group by (pool, docs, page) ({SITE_LINKS}))
              or on (pool) (
                group by (pool) ({UNOWNED})
                * on () group_left (docs, page) topk(1, {SITE_LINKS}{{pool=""}})
              )
              or on (pool) group by (pool) ({UNOWNED} or vector(1)),
            "docs", "docs", "docs", ""), "page", "http://{Settings().listen}", "page", "")
            """,
        ),
        record(
            OPEN,
            f"""
            sum {by} (poolwatch_findings{{severity!="info"}}) > 0
            # While a partition has no owner, a finding that is missing may still be open.
            or ({OPEN} and on (pool) {UNOWNED} > 0)
            """,
        ),
        record(
            ALERTING,
            f"""
            # An unknown cause is given time to become known.
            {OPEN} unless (
              {OPEN}{{cause="unknown", severity="warning"}}
              unless {OPEN} offset {_WAIT_FOR_A_CAUSE}
            )
            # A machine that has dropped out more than once is likely to do it again.
            or (
              {ALERTING}{{detector="stale_ad"}}
              and on (pool, cause, severity)
              max_over_time(poolwatch_finding_count{{detector="stale_ad"}}[{_FLAP_WINDOW}]) > 1
            )
            """,
        ),
    ]


def _of_detector(detector: type[Detector]) -> Rule:
    name = detector.name
    expression = f'{ALERTING}{{detector="{name}"}}'
    if name == "eviction_loop":
        expression += f"\nunless {ALERTING}{_PLANNED}"
    title = name.title().replace("_", "")
    runbook = f"detectors/{name}.md"
    return _finding_alert(title, expression, detector.alert_summary, detector.unit, runbook)


def _finding_alert(
    name: str,
    expression: str,
    summary: str,
    unit: str = "",
    runbook: str = "",
    severity: str = "",
    wait: str = _WAIT,
    linger: str = _LINGER,
) -> Rule:
    counts = "poolwatch_finding_count{pool=%[1]q, detector=%[2]q, cause=%[3]q, severity=%[4]q}"
    # An alert that is being held names the subjects that were last seen.
    latest = f"{counts} or on () last_over_time({counts}[{_FLAP_WINDOW}])"
    count = f' ({{{{ printf "%.0f" .Value }}}} {unit}{{{{ if ne .Value 1.0 }}}}s{{{{ end }}}})'
    subjects = listing(
        "Worst",
        f"sort_desc(topk({_NAMED}, max by (subject) ({latest})))",
        "$labels.pool $labels.detector $labels.cause $labels.severity",
        "{{ .Labels.subject }}" + (count if unit else ""),
    )
    return alert(
        name,
        expression,
        summary=summary,
        description='Pool {{ $labels.pool }} has {{ printf "%.0f" $value }} {{ $labels.detector }} '
        "finding{{ if ne $value 1.0 }}s{{ end }} with the cause {{ $labels.cause }}." + subjects,
        severity=severity,
        wait=wait,
        linger=linger,
        runbook=runbook,
        findings_url=link("page")
        + "/?detector={{ $labels.detector | urlquery }}&cause={{ $labels.cause | urlquery }}",
    )
