"""Counters without the worker that exports them.

A partition that goes to another worker and comes back leaves a step in the first worker's series.
A sum of rates over the raw series would count that step twice.
"""

from scripts.generate import series
from scripts.generate.rules import Rule, record


def rules() -> list[Rule]:
    return [
        record(series.steady(name), f"max by ({', '.join(labels)}) (poolwatch_{name})")
        for name, labels in series.MOVING.items()
    ]
