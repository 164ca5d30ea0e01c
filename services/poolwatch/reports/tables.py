"""The questions and answers of `poolwatch list` and its routes. Their schemas come from here."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, ClassVar, Literal, get_args, get_type_hints

from msgspec import Struct

from poolwatch.model.words import plural
from poolwatch.settings.values import split_list, unknown_name


class TableQuery(Struct, frozen=True):
    state: str = ""
    """States with commas between them, in any case."""
    machine: str = ""
    offset: int = 0
    limit: int | None = None

    STATES: ClassVar[tuple[str, ...]]

    @classmethod
    def orders(cls) -> tuple[str, ...]:
        return get_args(get_type_hints(cls)["order"])

    def states(self) -> set[str]:
        known = {state.lower(): state for state in self.STATES}
        asked = split_list(self.state.lower())
        if wrong := [name for name in asked if name not in (*known, "all")]:
            raise unknown_name("state", wrong[0], known)
        return {known[name] for name in asked} if asked and "all" not in asked else set(self.STATES)

    @property
    def end(self) -> int | None:
        return None if self.limit is None else self.offset + self.limit


class SlotQuery(TableQuery, frozen=True):
    search: str = ""
    """A part of the machine's name."""
    order: Literal["name", "-name", "state", "-state"] = "name"

    STATES = (
        "Missing", "Unheard", "Preempting", "Drained", "Owner", "Claimed", "Matched", "Backfill",
        "Unclaimed", "Advertised", "Unknown", "Retired",
    )  # fmt: skip


class MachineQuery(TableQuery, frozen=True):
    search: str = ""
    order: Literal["name", "-name", "state", "-state", "slots", "-slots"] = "name"

    STATES = ("missing", "partly_missing", "unheard", "present", "retired")


class JobQuery(TableQuery, frozen=True):
    owner: str = ""
    schedd: str = ""
    cluster: int | None = None
    order: Literal[
        "job", "-job", "schedd", "-schedd", "owner", "-owner", "state", "-state", "machine",
        "-machine", "starts", "-starts", "submitted", "-submitted", "changed", "-changed",
    ] = "job"  # fmt: skip

    STATES = ("idle", "running", "held", "completed", "removed", "unknown")


class Slot(Struct, kw_only=True):
    """`state` is the startd's, or `Missing` if the ad has expired, or `Advertised` if only the
    collector tells of it. An `Unheard` ad has not come since the collector stopped or restarted.

    `advertised` says whether the collector's log shows that it holds the ad.
    """

    name: str
    machine: str
    state: str
    activity: str
    since: datetime | None
    advertised: bool
    dynamic: bool
    job: str
    schedd: str
    owner: str


class Machine(Struct, kw_only=True):
    """`slots` counts its slots by state. `collector` is the host whose log the counts go by."""

    name: str
    state: str
    slots: dict[str, int]
    advertised: int
    dynamic: int
    missing_since: datetime | None
    collector: str


class Job(Struct, kw_only=True):
    """`machine` is that of its last run, and `changed` the time of its last line."""

    job: str
    schedd: str
    owner: str
    state: str
    machine: str
    starts: int
    submitted: datetime | None
    changed: datetime


class Table(Struct, kw_only=True):
    total: int
    omitted: int
    next_offset: int | None
    states: dict[str, int]
    missing_partitions: list[str]
    read_to: datetime | None
    notes: list[str]


class SlotTable(Table, kw_only=True):
    """Of the `total` that fit, which `states` counts, `omitted` are on other pages.

    `missing_partitions` could not be asked, and `notes` say what else may be lacking.
    """

    slots: list[Slot]


class MachineTable(Table, kw_only=True):
    """As the table of slots. `slots` counts those of all the machines that fit, by state."""

    slots: dict[str, int]
    machines: list[Machine]


class JobTable(Table, kw_only=True):
    """As the table of slots."""

    jobs: list[Job]


class Part(Struct, kw_only=True):
    """What one process says of its own partitions."""

    partitions: list[str]
    read_to: datetime | None
    unlisted: int


def frame(
    query: TableQuery,
    parts: Sequence[Part],
    expected: Iterable[str],
    states: dict[str, int],
    shown: int,
    notes: Sequence[str] = (),
) -> dict[str, Any]:
    """The fields of `Table`. `expected` are the partitions of its stage."""
    total, answered = sum(states.values()), {name for part in parts for name in part.partitions}
    if unlisted := sum(part.unlisted for part in parts):
        rows = plural(unlisted, "stored subject")
        notes = [f"Left out: {rows} still to be read. Ask again in a moment.", *notes]
    return {
        "total": total,
        "omitted": max(total - shown, 0),
        "next_offset": query.end if query.limit and (query.end or 0) < total else None,
        "states": in_order(states, query.STATES),
        "missing_partitions": [name for name in expected if name not in answered],
        "read_to": max(filter(None, (part.read_to for part in parts)), default=None),
        "notes": list(notes),
    }


def in_order(counts: dict[str, int], states: Sequence[str]) -> dict[str, int]:
    return {state: counts[state] for state in states if counts.get(state)}
