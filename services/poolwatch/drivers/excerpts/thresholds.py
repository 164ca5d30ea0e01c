"""Runs detectors once more, taking a single occurrence for enough."""

from collections.abc import Sequence

from poolwatch.engine.pipeline import Pipeline
from poolwatch.model.events import Event
from poolwatch.model.words import plural
from poolwatch.registry.install import install
from poolwatch.registry.plugins import Plugins
from poolwatch.reports import public
from poolwatch.reports.knobs import Knobs
from poolwatch.reports.policy import Policy
from poolwatch.reports.queries import FindingQuery
from poolwatch.reports.report import local_report

# What these say is as true of one occurrence as of many. Others judge by comparing, as black_hole
# does, or are about the repetition itself, as hold_loop is.
_TRUE_OF_ONE = (
    "auth_failure", "claim_failure", "collector_down", "crash_loop", "eviction_loop",
    "schedd_unreachable", "shadow_exception_loop",
)  # fmt: skip


def below_thresholds(
    events: list[Event], plugins: Plugins, knobs: Knobs, findings: Sequence[public.Finding]
) -> list[public.Observation]:
    keen = Plugins(plugins.settings)
    for name in _TRUE_OF_ONE:
        if (usual := plugins.detectors.get(name)) and usual.enabled:
            lowered = {key: 1 for key, value in usual.settings.items() if type(value) is int}
            keen.detectors[name] = install(type(usual.detector), usual.origin, lowered)
    pipeline = Pipeline(keen.context(keep_findings=True))
    pipeline.feed(events, 0)
    pipeline.commit()
    report = local_report("", pipeline.stages, Policy(keen), FindingQuery(), knobs)
    known = [(finding.detector, finding.subject) for finding in findings]
    told = {(line.file, line.offset) for finding in findings for line in finding.evidence}
    return [
        public.Observation(
            topic=incident.detector,
            summary=worst.summary.replace("once in 0 seconds", "once")
            + _others(incident.findings - 1),
            advice=worst.advice,
            evidence=worst.evidence,
        )
        for incident in report.incidents
        for worst in [x for x in incident.examples if (x.detector, x.subject) not in known][:1]
        if not told.issuperset((line.file, line.offset) for line in worst.evidence)
    ]


def _others(count: int) -> str:
    return f" The same goes for {plural(count, 'other')}." if count else ""
