"""Reads what checkpoints keep of each subject for the tables, without unpacking the subjects."""

import time
from itertools import chain
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from poolwatch.engine.stage import Stage
from poolwatch.reports.partitions import Stages, place_name

_L = TypeVar("_L")
_NONE = msgspec.msgpack.encode(())


def make_listings(stages: Stages, name: str, seconds: float | None) -> int:
    """For the subjects that have none: those of saved logs, and those that an old release stored.

    It stops after `seconds`, and says how many are left.
    """
    deadline, left = None if seconds is None else time.monotonic() + seconds, 0
    for stage in of_stage(stages, name):
        rows = stage.store.saved.rows
        for key in [key for key, row in rows.items() if row.listing is None]:
            if left or (deadline and time.monotonic() > deadline):
                left += 1
            else:
                listing = stage.listing(key, stage.store.saved_state(key))
                rows[key] = replace(rows[key], listing=listing)
    return left


def packed_listings(stage: Stage) -> list[bytes]:
    """One for each of the saved rows, in their order."""
    return [row.listing or _NONE for row in stage.store.saved.rows.values()]


def unpacked(packed: list[bytes], kind: type[_L]) -> list[tuple[_L, ...]]:
    """They are joined into one MessagePack array, as one call is far quicker than many."""
    whole = b"".join(chain([b"\xdd", len(packed).to_bytes(4)], packed))
    each: Any = tuple.__class_getitem__((kind, ...))
    return msgspec.msgpack.decode(whole, type=list[each])


def of_stage(stages: Stages, name: str) -> list[Stage]:
    return [stage for stage in stages.values() if stage.name == name]


def part_of(stages: Stages, name: str) -> dict[str, Any]:
    """The fields of a `Part` that the partitions themselves give."""
    marks = (mark for s in of_stage(stages, name) for mark in s.store.saved.watermarks.values())
    marks = (mark for mark in marks if name != "jobs" or mark.of_submit_host)
    return {
        "partitions": [place_name(place) for place in stages if place[0] == name],
        "read_to": max((mark.time for mark in marks), default=None),
    }
