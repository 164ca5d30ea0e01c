"""A finding as a stage keeps it."""

import hashlib
from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct

from poolwatch.model.evidence import Evidence
from poolwatch.model.job import Confidence
from poolwatch.model.job_ranges import JobRange

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
RANK = {severity: rank for rank, severity in enumerate(reversed(SEVERITIES))}
"""A sort key that puts the worst first."""


def reaches(severity: Severity, threshold: Severity) -> bool:
    return RANK[severity] <= RANK[threshold]


class FindingHeader(Struct, frozen=True, array_like=True, gc=False):
    """What counting, sorting and grouping need. It stays in memory when the rest is packed."""

    id: str
    detector: str
    subject: dict[str, str]
    severity: Severity
    open: bool
    cause: str
    count: int
    first_seen: datetime
    last_seen: datetime
    lost_seconds: float
    owner: str
    machines: dict[str, int]
    group: str
    first_id: str = ""
    """The id that the first episode of this detector and subject has, if this is another."""
    suspects: tuple[str, ...] = ()
    """The other machines whose own findings would explain this one. Alerts are split by them."""
    jobs: tuple[JobRange, ...] = ()
    owners: tuple[str, ...] = ()
    """Those that it hit, where it is about something else."""
    stands_for: int = 0
    """If it is a sum of past findings, how many."""

    @property
    def key(self) -> str:
        """What all episodes of one detector and subject share."""
        return self.first_id or self.id


class Quiet(Struct, frozen=True, gc=False):
    """Since when the trouble has not been seen, and in a sentence what shows that it is over."""

    since: datetime
    evidence: str


class StoredFinding(Struct, frozen=True, array_like=True, gc=False):
    header: FindingHeader
    confidence: Confidence
    summary: str
    advice: str
    evidence: tuple[Evidence, ...]
    knobs: tuple[str, ...]
    caused_by: tuple[str, ...]
    """Keys of findings that would explain this one, if they exist and were at the same time."""
    idle_at: tuple[tuple[datetime, str], ...]
    details: dict[str, str] = {}
    quiet: Quiet | None = None


def finding_key(pool: str, detector: str, subject: Mapping[str, str]) -> str:
    named = f"{pool}\0{detector}"
    for key in sorted(subject):
        named += f"\0{key}={subject[key]}"
    return _digest(named)


def later_id(earlier: str, first_seen: datetime) -> str:
    """An id for an episode that cannot have the id `earlier`."""
    return _digest(f"{earlier}\0{first_seen.date()}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
