"""Which findings are the worst."""

import heapq
from collections.abc import Iterable
from functools import partial
from typing import Any

from poolwatch.model.findings import RANK, FindingHeader
from poolwatch.reports.policy import Policy

EXAMPLES = 5
_MOST_IN_HEAP = 10_000


def order(header: FindingHeader, policy: Policy) -> tuple[Any, ...]:
    """Worst first."""
    return (
        not header.open,
        header.stands_for > 0,
        RANK[policy.severity(header)],
        -header.count,
        -header.lost_seconds,
        header.id,
    )


def worst_first(
    headers: Iterable[FindingHeader], policy: Policy, most: int | None = None
) -> list[FindingHeader]:
    key = partial(order, policy=policy)
    if most is None or most > _MOST_IN_HEAP:
        return sorted(headers, key=key)[:most]
    return heapq.nsmallest(most, headers, key=key) if most else []


def examples_of(headers: list[FindingHeader], policy: Policy) -> list[FindingHeader]:
    """The worst that are open come first, but the worst of all is among them."""
    examples = worst_first(headers, policy, EXAMPLES)
    if len(headers) > EXAMPLES and examples[0].open:
        resolved = worst_first((header for header in headers if not header.open), policy, 1)
        worst = worst_of([examples[0], *resolved], policy)
        examples[-1] = examples[-1] if worst in examples else worst
    return examples


def worst_of(headers: Iterable[FindingHeader], policy: Policy) -> FindingHeader:
    """Whether it is open or not. Of equals, the first."""
    return min(headers, key=lambda header: order(header, policy)[1:-1])
