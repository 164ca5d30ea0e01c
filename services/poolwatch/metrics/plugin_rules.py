"""The Prometheus rules of a site's own detectors, for `poolwatch plugin alerts`."""

from collections.abc import Iterator

from poolwatch.engine.detectors.installed import Installed
from poolwatch.metrics.definitions import labels_of
from poolwatch.metrics.plugins import metrics_of, summary_of
from poolwatch.metrics.rules import Rule, finding_alert, literal, record, rule_file, steady_counter
from poolwatch.metrics.series import ALERTING, OWN_ALERT
from poolwatch.model.errors import UserError
from poolwatch.registry.plugins import Plugins

_HEADING = "Made by `poolwatch plugin alerts`. Make it again when plugins or rules change."


def plugin_rules(plugins: Plugins) -> str:
    for problem in plugins.problems:
        raise UserError(f"the plugin {problem.name} would get no alert: {problem.reason}")
    if not (detectors := plugins.of_site()):
        raise UserError(
            "there is no plugin or rule to make an alert for; install one, or give the workers' "
            "settings with --config"
        )
    return rule_file("plugins", [rule for found in detectors for rule in _rules(found)], _HEADING)


def _rules(found: Installed) -> Iterator[Rule]:
    name, detector = found.name, found.detector
    yield record(OWN_ALERT, "vector(1)") | {"labels": {"detector": name}}
    for metric in metrics_of(found):
        if metric.type == "counter":
            yield steady_counter(f"{metric.name.removesuffix('_total')}_total", labels_of(metric))
    own = {"advice": detector.alert_advice, "runbook_url": detector.alert_runbook}
    yield finding_alert(
        name.title().replace("_", ""),
        f'{ALERTING}{{detector="{name}"}}',
        literal(summary_of(found) or f"{name} has found something."),
        literal(detector.unit),
        "alerts.md#alerts-for-plugins",
        **{annotation: literal(text) for annotation, text in own.items() if text},
    )
