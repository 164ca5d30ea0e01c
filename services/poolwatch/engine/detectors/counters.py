"""Raises the counters of plugins, and keeps the series of those with open labels few."""

from poolwatch.engine.detectors.installed import Installed
from poolwatch.sdk._results import Counter
from poolwatch.storage.checkpoint import Ledger

NAMED_SERIES = 20
"""How many series of a metric with open labels keep their values."""
_CANDIDATES, _DROPPED_AT_ONCE = 200, 20
OTHER = "other"


def raise_counters(
    ledger: Ledger, found: Installed, samples: dict[str, float], counted: dict[str, float]
) -> dict[str, float]:
    """Take the counters out of `samples`. Returns what the subject has added to each by now."""
    counted = dict(counted)
    for name, metric in found.metrics.items():
        if not isinstance(metric, Counter):
            continue
        head = f"plugin_{found.name}_{name}"
        totals = {key: samples.pop(key) for key in list(samples) if key.partition("|")[0] == head}
        other = "|".join([head, *[OTHER] * len(metric.labels)])
        for key, total in totals.items():
            if key not in counted and other not in totals:
                # It was counted before its label was known, as when a job's owner comes late.
                counted[key] = counted.pop(other, 0)
            before = counted.get(key, 0)
            rise, counted[key] = max(total - before, 0), max(total, before)
            if metric.keeps_largest and not rise:
                continue
            if metric.keeps_largest and key != other and not _gets_name(ledger, key, rise, other):
                key = other
            ledger.counters[key] = ledger.counters.get(key, 0) + rise
    return counted


def _gets_name(ledger: Ledger, key: str, rise: float, other: str) -> bool:
    """A series that loses its name is added to `other`, so that the sum stays exact."""
    counters, totals = ledger.counters, ledger.label_totals.setdefault(other, {})
    totals[key] = totals.get(key, 0) + rise
    if key in counters:
        return True
    named = counters.keys() & totals.keys()
    if len(named) < NAMED_SERIES:
        return True
    smallest = min(sorted(named), key=totals.__getitem__)
    if totals[key] > totals[smallest]:
        counters[other] = counters.get(other, 0) + counters.pop(smallest)
    has_name = smallest not in counters
    if len(totals) > _CANDIDATES:
        rivals = [known for known in totals if known not in counters and known != key]
        for known in sorted(rivals, key=totals.__getitem__)[:_DROPPED_AT_ONCE]:
            del totals[known]
    return has_name
