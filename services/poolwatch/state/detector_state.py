"""What a subject holds for each of its detectors."""

from datetime import datetime

from msgspec import Struct

from poolwatch.model.findings import StoredFinding


class DetectorState(Struct, array_like=True, gc=False):
    """What one detector last said of one subject."""

    findings: list[StoredFinding] = []
    wake: list[tuple[str, datetime]] = []
    """The host whose logs must have been read, and how far. No host means the subject's own."""
    memory: bytes = b""
    notes_sent: list[str] = []
    """Digests of its latest notes, so that each is sent once."""
    gauges: dict[str, float] = {}
    unseen: dict[str, float] = {}
    """For each finding that the history no longer shows, when that was first so, by arrival."""
    counted: dict[str, float] = {}
    """How much the subject has added to each of the detector's counters."""
