"""Choosing one cause for several occurrences."""

from collections import Counter
from collections.abc import Iterable

VITAL_DAEMONS = frozenset({"COLLECTOR", "NEGOTIATOR", "SCHEDD"})
"""Without one of these, no job in the pool or on the submit host can start."""


def commonest(causes: Iterable[str]) -> str:
    """The most frequent known cause, and of equals the latest. `causes` come oldest first."""
    known = [cause for cause in causes if cause not in ("", "unknown")]
    if known and known.count(known[0]) == len(known):
        return known[0]
    counts = Counter(reversed(known))
    return max(counts, key=counts.__getitem__, default="unknown")
