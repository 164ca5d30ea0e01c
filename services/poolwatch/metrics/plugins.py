"""What a site's own detectors add to the metrics."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from heapq import nsmallest
from itertools import product

from poolwatch.engine.detectors.counters import NAMED_SERIES, OTHER
from poolwatch.engine.detectors.installed import Installed
from poolwatch.metrics.definitions import STORED, Metric
from poolwatch.model.routing import STAGE_OF_KIND
from poolwatch.model.watermarks import HostWatermark
from poolwatch.registry.plugins import Plugins
from poolwatch.sdk._results import Gauge

_LONGEST_TEXT = 1000


def stored(plugins: Plugins) -> Iterator[Metric]:
    """Every metric that stages keep: poolwatch's own, and then those of the detectors."""
    detectors = [found for found in plugins.detectors.values() if found.enabled]
    keyed = tuple((found.name,) for found in detectors if found.kind == "key")
    for metric in STORED:
        yield replace(metric, known=keyed) if metric.labels == ("detector",) else metric
    for found in detectors:
        yield from metrics_of(found)


def metrics_of(found: Installed) -> Iterator[Metric]:
    for name, own in found.metrics.items():
        key = f"plugin_{found.name}_{name}"
        yield Metric(
            name=key,
            type="gauge" if isinstance(own, Gauge) else "counter",
            help=own.help,
            labels=tuple(own.labels),
            key=key,
            stage=STAGE_OF_KIND[found.kind],
            known=tuple(product(*([OTHER] if v is None else v for v in own.labels.values()))),
            keeps_largest=own.keeps_largest,
        )


def largest(samples: Mapping[tuple[str, ...], float]) -> dict[tuple[str, ...], float]:
    """The largest series of a gauge, and the sum of the rest as `other`."""
    candidates = (labels for labels in samples if set(labels) != {OTHER})
    named = nsmallest(NAMED_SERIES, candidates, key=lambda labels: (-samples[labels], labels))
    kept = {labels: samples[labels] for labels in named}
    for labels in samples.keys() - set(named):
        other = (OTHER,) * len(labels)
        kept[other] = kept.get(other, 0) + samples[labels]
    return kept


def summary_of(found: Installed) -> str:
    about = (type(found.detector).__doc__ or "").strip().partition("\n\n")[0]
    return " ".join((found.detector.alert_summary or about).split())


def descriptions(plugins: Plugins) -> Iterator[tuple[str, ...]]:
    for found in plugins.of_site():
        texts = summary_of(found), found.detector.alert_advice, found.detector.alert_runbook
        yield (
            found.name,
            *(text[:_LONGEST_TEXT].encode(errors="replace").decode() for text in texts),
        )


def hosts_lacking_patterns(
    plugins: Plugins, watermarks: Mapping[str, HostWatermark]
) -> dict[str, list[str]]:
    """By detector. A shipper that does not say which patterns it has is not named."""
    alike: dict[tuple[tuple[str, ...], tuple[int, ...]], list[str]] = {}
    for host, watermark in watermarks.items():
        if watermark.patterns is not None:
            alike.setdefault((watermark.logs, watermark.patterns), []).append(host)
    lacking = {}
    for found in plugins.detectors.values():
        if found.enabled and found.detector.patterns:
            own = [p for p in plugins.patterns if p.name in found.detector.patterns]
            lacking[found.name] = sorted(
                host
                for (logs, present), hosts in alike.items()
                if any(p.checksum not in present and any(map(p.applies_to, logs)) for p in own)
                for host in hosts
            )
    return lacking
