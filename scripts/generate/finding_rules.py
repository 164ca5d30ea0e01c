"""Alerts on findings: one for each pool, detector, cause and machine, however many jobs it hits."""

from poolwatch.metrics.rules import FLAP_WINDOW, Rule, finding_alert, link, record
from poolwatch.metrics.series import ALERTING, LINKS, OPEN, OWN_ALERT, SITE_LINKS, TOTAL, UNOWNED
from poolwatch.reports.policy import CRITICAL_FINDINGS
from poolwatch.sdk._detectors import Detector
from poolwatch.settings.schema import Settings
from scripts.generate import built_in

# Logs of other hosts often bring the cause minutes later, which would be a second alert.
_WAIT_FOR_A_CAUSE = "5m"
# A rolling drain can chase one job over several machines. The finding outlasts that by an hour.
_PLANNED = '{detector="eviction_loop", cause=~"drain|startd_shutdown"}'
_PLANNED_WAIT = "3h"
# How long a pool is missed after its last worker was seen.
_POOL_MEMORY = "1d"


def rules() -> list[Rule]:
    """Rules of one group run in order, which the holding of findings depends on."""
    detectors = built_in.detectors()
    return [
        *_records(),
        *(map(_of_detector, detectors.values())),
        finding_alert(
            "PlannedEvictionsPersist",
            f"{ALERTING}{_PLANNED}",
            "Drains or restarts have kept evicting jobs for hours.",
            unit="eviction",
            runbook="detectors/eviction_loop.md",
            wait=_PLANNED_WAIT,
        ),
        finding_alert(
            "SiteFinding",
            f'{ALERTING}{{detector!~"{"|".join(detectors)}"}}\nunless on (detector) {OWN_ALERT}',
            _said("summary", "One of this site's own detectors has found something."),
            advice=_said("advice", ""),
            runbook_url=_said("runbook", f"{link('docs')}/alerts.md#poolwatchsitefinding"),
        ),
        finding_alert(
            "Widespread",
            f'{TOTAL}{{severity="warning"}} >= {CRITICAL_FINDINGS}\n'
            f"and on (pool, detector, cause, severity) {ALERTING}\nunless {TOTAL}{_PLANNED}",
            "One cause has hit very many jobs or machines.",
            severity="critical",
            linger="15m",
        ),
    ]


def _said(label: str, otherwise: str) -> str:
    """A template for what the detector says of its alert, through its metric."""
    info = f'poolwatch_detector_info{{pool=%q, detector=%q, {label}!=""}}'
    return (
        f"{{{{ with printf `{info}` $labels.pool $labels.detector | query }}}}"
        f"{{{{ (first .).Labels.{label} }}}}{{{{ else }}}}{otherwise}{{{{ end }}}}"
    )


def _records() -> list[Rule]:
    kind = "pool, detector, cause, severity"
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
            # A pool's own links, or else the site's, or else what the pool's workers say.
            label_replace(label_replace(label_join(
              topk by (pool) (1, group by (pool, docs, page) ({SITE_LINKS}{{page!=""}}))
              or on (pool) (
                group by (pool) ({UNOWNED})
                * on () group_left (docs, page) topk(1, {SITE_LINKS}{{pool="", page!=""}})
              )
              or on (pool) (
                group by (pool, page) (
                  topk by (pool) (1, poolwatch_page_info)
                  or on (pool) topk by (pool) (
                    1, last_over_time(poolwatch_page_info[{_POOL_MEMORY}])
                  )
                  or on (pool) label_replace(
                    {UNOWNED} or vector(1), "page", "http://{Settings().listen}", "", ""
                  )
                )
                * on () group_left (docs) (topk(1, {SITE_LINKS}{{page=""}}) or on () vector(1))
              ),
            # With no address for the docs, they are those that the page's server has.
            "docs", " ", "docs", "page"), "docs", "$1/docs", "docs", " (.*)"),
            "docs", "$1", "docs", "(.+) .*")
            """,
        ),
        record(
            TOTAL,
            f"""
            sum by ({kind}) (poolwatch_findings{{severity!="info"}}) > 0
            # While a partition has no owner, a finding that is missing may still be open.
            or ({TOTAL} and on (pool) {UNOWNED} > 0)
            """,
        ),
        record(
            OPEN,
            f"""
            sum by ({kind}, about, machine) (poolwatch_alert_findings)
            or ({OPEN} and on (pool) {UNOWNED} > 0)
            # Workers of 6e172b9 do not give the machine.
            or on ({kind}) {TOTAL}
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
              and on (pool, cause, severity, machine) label_replace(
                max_over_time(poolwatch_finding_count{{detector="stale_ad"}}[{FLAP_WINDOW}]) > 1,
                "machine", "$1", "subject", "(.*)"
              )
              unless on (pool, machine) poolwatch_muted_machine_info{{detector="stale_ad"}}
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
    return finding_alert(title, expression, detector.alert_summary, detector.unit, runbook)
