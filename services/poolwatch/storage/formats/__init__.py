"""The version of all that is stored, and the upgrades that bring older data up to it.

An upgrade works on plain lists and dicts, as the classes that wrote them may be gone.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from poolwatch.storage.formats import to_v2

Kind = Literal["slots", "jobs", "pool", "checkpoint", "position"]
"""A subject of a stage; the ledger, entries and summaries around subjects; a file's position."""
Upgrade = Mapping[Kind, Callable[[Any, str], Any]]
"""For each kind whose old form would be misread: from that form and its key to the new form."""

UPGRADES: tuple[Upgrade, ...] = (
    {"slots": to_v2.machine, "jobs": to_v2.job_number, "pool": to_v2.pool_row},
)
FORMAT = 1 + len(UPGRADES)


def upgraded(kind: Kind, value: Any, version: int, key: str = "") -> Any:
    for upgrade in UPGRADES[version - 1 :]:
        if step := upgrade.get(kind):
            value = step(value, key)
    return value
