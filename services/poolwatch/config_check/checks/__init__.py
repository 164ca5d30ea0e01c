"""Each module looks for one family of mistakes in the configurations of a pool's hosts."""

from collections.abc import Sequence

from poolwatch.config_check.checks import (
    grammar,
    groups,
    holds,
    preemption,
    rank,
    release,
    spelling,
    updates,
    values,
)
from poolwatch.config_check.config import Config
from poolwatch.config_check.results import Result
from poolwatch.model.findings import SEVERITIES

_FAMILIES = (grammar, values, spelling, rank, preemption, groups, updates, holds, release)


def run_checks(hosts: Sequence[Config]) -> list[Result]:
    """The worst first. A definition is reported once by each check."""
    results = [found for family in _FAMILIES for found in family.check(hosts)]
    results.sort(key=lambda found: (-SEVERITIES.index(found.severity), found.file, found.line))
    unique: dict[tuple[str, str, int, str], Result] = {}
    for found in results:
        unique.setdefault((found.check, found.file, found.line, found.knob), found)
    return list(unique.values())
