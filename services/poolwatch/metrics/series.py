"""The names of recorded series, which rules, dashboards and docs share."""

from poolwatch.metrics import definitions

UNOWNED = "pool:poolwatch_partitions_unowned:sum"
TOTAL = "pool_detector_cause:poolwatch_findings:sum"
OPEN = "pool_detector_cause:poolwatch_findings:open"
ALERTING = "pool_detector_cause:poolwatch_findings:alerting"
LINKS = "pool:poolwatch_links:info"
SITE_LINKS = "poolwatch_links_info"
"""A site records this one itself, to say where its docs and its findings page are."""

_CYCLES, _WAITS = definitions.CYCLE_SECONDS.name, definitions.JOB_WAIT.name
MOVING = {
    **{m.name: definitions.labels_of(m) for m in definitions.STORED if m.type == "counter"},
    f"{_WAITS}_bucket": ("pool", "partition", "le"),
    f"{_WAITS}_sum": ("pool", "partition"),
    f"{_WAITS}_count": ("pool", "partition"),
    f"{_CYCLES}_bucket": ("pool", "le"),
    f"{_CYCLES}_sum": ("pool",),
    f"{_CYCLES}_count": ("pool",),
}
"""Counters that move between workers with their partition, and their labels."""


OWN_ALERT = "detector:poolwatch_own_alert:info"
"""The site's detectors that have an alert of their own, from `poolwatch plugin alerts`."""


def steady(counter: str) -> str:
    """One series for each partition of the counter, whichever worker exports it."""
    if counter not in MOVING:
        raise KeyError(f"{counter} is not a counter that partitions keep")
    return recorded(counter)


def recorded(counter: str) -> str:
    return f"pool_partition:poolwatch_{counter}:max"
