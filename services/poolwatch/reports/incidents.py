"""Sums up the findings of one incident, as far as one process has them."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from operator import attrgetter

from msgspec import Struct

from poolwatch.model.findings import RANK, FindingHeader, Severity
from poolwatch.reports.policy import Policy

_NAMES_PASSED_ON = 200


class Weight(Struct, frozen=True):
    """What an incident's severity goes by."""

    open: Severity | None
    resolved: Severity | None
    """The worst of its findings in each state."""
    findings: int
    lost_seconds: float
    """Of the findings above `info`."""


class PartialIncident(Struct):
    """One incident, as far as one process knows it."""

    findings: int
    open: int
    count: int
    lost_seconds: float
    weight: Weight
    first_seen: datetime
    last_seen: datetime
    owners: dict[str, int]
    machines: dict[str, int]
    examples: list[FindingHeader]


def incident_id(header: FindingHeader) -> str:
    return incident_named(header.detector, header.cause, header.group)


@lru_cache(maxsize=4096)
def incident_named(detector: str, cause: str, group: str) -> str:
    return hashlib.sha256(f"{detector}\0{cause}\0{group}".encode()).hexdigest()[:12]


def weight_of(headers: list[FindingHeader], policy: Policy) -> Weight:
    seen: dict[bool, set[Severity]] = {True: set(), False: set()}
    findings, lost = 0, 0.0
    for header in headers:
        seen[header.open].add(severity := policy.severity(header))
        if severity != "info":
            findings, lost = findings + (header.stands_for or 1), lost + header.lost_seconds
    return Weight(_worst(seen[True]), _worst(seen[False]), findings, lost)


def total_weight(parts: list[Weight]) -> Weight:
    return Weight(
        _worst(part.open for part in parts),
        _worst(part.resolved for part in parts),
        sum(part.findings for part in parts),
        sum(part.lost_seconds for part in parts),
    )


def _worst(severities: Iterable[Severity | None]) -> Severity | None:
    return min(filter(None, severities), key=RANK.__getitem__, default=None)


def partial_incident(
    headers: list[FindingHeader], examples: list[FindingHeader], weight: Weight
) -> PartialIncident:
    machines: dict[str, int] = defaultdict(int)
    for header in headers:
        for name, count in header.machines.items():
            machines[name] += count
    owners: dict[str, int] = defaultdict(int)
    for header in headers:
        owners[header.owner] += header.stands_for or 1
    findings = sum(owners.values())
    owners.pop("", None)
    return PartialIncident(
        findings,
        sum(map(attrgetter("open"), headers)),
        sum(map(attrgetter("count"), headers)),
        sum(map(attrgetter("lost_seconds"), headers)),
        weight,
        min(map(attrgetter("first_seen"), headers)),
        max(map(attrgetter("last_seen"), headers)),
        top(owners, _NAMES_PASSED_ON),
        top(machines, _NAMES_PASSED_ON),
        examples,
    )


def top(counts: Mapping[str, int], most: int) -> dict[str, int]:
    return dict(heapq.nsmallest(most, counts.items(), key=lambda item: (-item[1], item[0])))
