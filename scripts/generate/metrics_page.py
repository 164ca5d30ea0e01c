"""docs/metrics.md"""

import re

from poolwatch.metrics import definitions, series
from scripts.generate.markdown import code, page, table

_INTRODUCTION = """
`demo`, `run` and `worker` serve these at `/metrics`. Scrape every worker, and no shipper: a
shipper's health travels with its events. Every metric also has the label `pool`.

- A worker exports only its own partitions, as of their last checkpoint. Sum gauges over workers,
  and take the `max` of time stamps.
- A counter with the label `partition` survives restarts, and moves between workers with its
  partition. Take its rate from the [recorded series](#recorded-series).
- Job ids and host names appear only in the capped metrics. A detector's causes beyond the
  first 32 are labelled `other`.
"""
_OTHERS = """
`poolwatch_finding_count` behaves as a gauge. It is untyped because Prometheus reserves `_count` for
histograms. A detector's own metrics are named `poolwatch_plugin_DETECTOR_NAME`. On Linux there
are also the usual `process_*` metrics.
"""
_EXAMPLE = f"""
For example, the evictions of the last day by cause:

```promql
sum by (cause) (increase({series.steady("run_causes_total")}{{outcome="evicted"}}[1d]))
```
"""
_RECORDED = {
    "pool_partition:COUNTER:max": "Each counter that has a `partition`, and the parts of the "
    "histogram, without the labels of the worker. A sum of rates over the raw series counts twice "
    "when a partition leaves a worker and comes back.",
    series.OWN_ALERT: "The detectors that [`plugin alerts`](alerts.md#alerts-for-plugins) has "
    "given an alert. That command also records the counters of plugins.",
    series.UNOWNED: "Partitions that no scraped process exports.",
    series.OPEN: "Open findings above `info`. They are held while a partition has no owner.",
    series.ALERTING: "Those of them that [alerts](alerts.md) fire on.",
    series.LINKS: "The base URLs for [links](alerts.md#links), in the labels `docs` and `page`.",
}


def render() -> str:
    metrics = [
        (f"`poolwatch_{m.name}`", m.type, code(definitions.labels_of(m)[1:]), _marked_up(m.help))
        for m in definitions.ALL
    ]
    return page(
        "Metrics",
        _INTRODUCTION,
        table(("Metric", "Type", "Labels", "Meaning"), metrics),
        _OTHERS,
        "## Recorded series",
        "The rule files in `deploy/prometheus` record these.",
        table(("Series", "Meaning"), [(f"`{name}`", text) for name, text in _RECORDED.items()]),
        _EXAMPLE,
    )


def _marked_up(text: str) -> str:
    """Names of metrics and settings as code, since Markdown would eat `<SUBSYS>`."""
    return re.sub(r"(?<![`\w])[\w.]+_[\w<>]+(?![`\w])", r"`\g<0>`", text)
