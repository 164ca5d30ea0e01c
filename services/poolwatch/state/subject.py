"""What every subject holds for its detectors."""

from datetime import datetime

from msgspec import Struct

from poolwatch.model.findings import Record


class Verdict(Struct, array_like=True, gc=False):
    """What one detector last said of one subject."""

    findings: list[Record] = []
    wake: list[tuple[str, datetime]] = []
    memory: bytes = b""
    told: list[str] = []
    metrics: dict[str, float] = {}
    unseen: dict[str, float] = {}
    """For each finding that the history no longer shows, when that was first so, by arrival."""


class Progress(Struct, frozen=True, array_like=True, gc=False):
    """How far a host's logs have been read, from its latest mark."""

    time: datetime
    basis: str
    logged: datetime | None
    logs: tuple[str, ...]
    unreadable: int
    arrived: float
