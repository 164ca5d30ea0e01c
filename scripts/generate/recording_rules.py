"""Counters without the worker that exports them.

A partition that goes to another worker and comes back leaves a step in the first worker's series.
A sum of rates over the raw series would count that step twice.
"""

from poolwatch.metrics import series
from poolwatch.metrics.rules import Rule, steady_counter


def rules() -> list[Rule]:
    return [steady_counter(name, labels) for name, labels in series.MOVING.items()]
