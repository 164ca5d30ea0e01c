"""Detectors that are ready to run, and how each is faring."""

from dataclasses import dataclass, field
from typing import Any

from poolwatch.model import changes
from poolwatch.model.events import DetectorKind
from poolwatch.model.findings import Severity
from poolwatch.sdk._results import Counter, Gauge

_CHANGES = [kind for kind in vars(changes).values() if type(kind) is type]
BIT = {kind: 1 << number for number, kind in enumerate(_CHANGES)}
REVIEW = 1 << len(_CHANGES)
"""Wakes detectors that have a finding. Starts leave it out: they are many, and resolve none."""
WAKES = {
    kind: sum(BIT[parent] for parent in kind.__mro__[:-1])
    | REVIEW * (kind is not changes.RunStarted)
    for kind in _CHANGES
}


@dataclass
class Health:
    checks: int = 0
    seconds: float = 0
    errors: int = 0
    errors_in_a_row: int = 0
    hangs: int = 0
    last_hang: int = 0
    """The value of `checks` at the time."""
    switched_off: bool = False
    last_error: str = ""
    notes_missed: dict[str, int] = field(default_factory=dict)
    """The pool's notes that it went through when only the latest were kept, and their totals."""


@dataclass
class Installed:
    name: str
    origin: str
    kind: DetectorKind
    detector: Any
    wakes: int
    enabled: bool = True
    severity: Severity | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Gauge | Counter] = field(default_factory=dict)
    sends_notes: bool = True
    group_by: tuple[str, ...] = ()
    """Of a key detector: the names that make a key."""
    reads_jobs: bool = False
    """Whether it is a key detector with `notes_of`."""
    health: Health = field(default_factory=Health)
