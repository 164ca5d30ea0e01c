"""What a slot's ad says of it without any evaluation."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from poolwatch.ads.table import Row, number, text

IDLE_STATES = ("Unclaimed", "Backfill")
FACTS = frozenset(
    {"name", "machine", "state", "partitionableslot", "dynamicslot", "offline", "absent"}
    | {"cpus", "memory", "disk", "totalslotcpus", "totalslotmemory", "numdynamicslots"}
)
"""The attributes that this module reads."""
TOTAL = "totalslot"


def is_idle(slot: Row) -> bool:
    if text(slot, "state") not in IDLE_STATES:
        return False
    # A dynamic slot is unclaimed only for the moment before it is deleted.
    if any(number(slot, flag) for flag in ("dynamicslot", "offline", "absent")):
        return False
    if number(slot, "partitionableslot"):
        left = (number(slot, name) for name in ("cpus", "memory", "disk"))
        return all(amount is None or amount > 0 for amount in left)
    return True


def machine(slot: Row) -> str:
    return (text(slot, "machine") or text(slot, "name").rpartition("@")[2]).lower()


def idle_by_machine(slots: Iterable[Row]) -> dict[str, int]:
    """What is left of a partitionable slot counts only if it would hold its average job."""
    idle = [
        slot
        for slot in slots
        if is_idle(slot)
        and all((number(slot, name) or 0) >= per_job(slot, name) for name in ("cpus", "memory"))
    ]
    return dict(sorted(Counter(map(machine, idle)).items()))


def per_job(slot: Row, resource: str) -> float:
    """How much of it the jobs on a partitionable slot have on average. Zero if that is unknown."""
    jobs, total = number(slot, "numdynamicslots"), number(slot, TOTAL + resource)
    return (total - (number(slot, resource) or 0)) / jobs if jobs and total else 0


def taken(slot: Row) -> list[str]:
    """The resources of a partitionable slot that jobs have a part of."""
    if not number(slot, "partitionableslot"):
        return []
    shared = (name for name in slot if TOTAL + name in slot)
    return [n for n in shared if (number(slot, TOTAL + n) or 0) > (number(slot, n) or 0)]


class Remains(NamedTuple):
    left: float
    per_job: float


def remains(slot: Row) -> dict[str, Remains]:
    return {name: Remains(number(slot, name) or 0, per_job(slot, name)) for name in taken(slot)}


def emptied(slot: Row) -> Row:
    """A partitionable slot as it will be when its jobs have ended."""
    return slot | {name: slot[TOTAL + name] for name in taken(slot)}
