"""The table of slots. Only the machines whose counts put them on the page are unpacked."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from poolwatch.reports import tables
from poolwatch.reports.listings import of_stage, part_of
from poolwatch.reports.machine_table import (
    Collectors,
    PartialMachines,
    by_name,
    natural,
    notes_of,
    shown_state,
)
from poolwatch.reports.partitions import Stages
from poolwatch.state.machines import slot_ads
from poolwatch.state.machines.listing import KnownSlot, machine_listings, slots_of
from poolwatch.state.machines.machine import MachineState


class FetchedSlots(Struct):
    slots: dict[str, list[tables.Slot]]
    partitions: list[str]


class SlotPage:
    def __init__(self, query: tables.SlotQuery, parts: Sequence[PartialMachines]) -> None:
        self._query, self._parts = query, parts
        self._counts = Counter[str]()
        self._pieces: list[tuple[str, Collection[str], slice]] = []
        """For each stretch of the page: a machine, and which of its slots in which states."""
        states, machines = query.states(), by_name(parts, query.order == "-name")
        groups = [states]
        if query.order.endswith("state"):
            groups = [{state} for state in query.STATES if state in states]
            groups = groups[:: -1 if query.order == "-state" else 1]
        start, end = query.offset, query.end
        for group in groups:
            for machine in machines:
                count = 0
                for state in group.intersection(machine.slots):
                    count += machine.slots[state]
                    self._counts[state] += machine.slots[state]
                if count and start < count and (end is None or end > max(start, 0)):
                    self._pieces.append((machine.name, group, slice(max(start, 0), end)))
                start, end = start - count, None if end is None else end - count

    @property
    def machines(self) -> list[str]:
        return list(dict.fromkeys(name for name, _, _ in self._pieces))

    def table(
        self, fetched: Sequence[FetchedSlots], expected: Iterable[str] = ()
    ) -> tables.SlotTable:
        query, slots = self._query, {k: v for some in fetched for k, v in some.slots.items()}
        page: list[tables.Slot] = []
        for name, states, piece in self._pieces:
            own = [slot for slot in slots.get(name, ()) if slot.state in states]
            page += own[:: -1 if query.order == "-name" else 1][piece]
        page, expected = page[: query.limit], list(expected)
        frame = tables.frame(
            query, self._parts, expected, self._counts, len(page), notes_of(self._parts)
        )
        twice = {name for some in fetched for name in some.partitions}
        twice -= set(frame["missing_partitions"])
        frame["missing_partitions"] = [name for name in expected if name not in twice]
        return tables.SlotTable(**frame, slots=page)


def fetch_slots(stages: Stages, machines: list[str], retired: Collection[str]) -> FetchedSlots:
    slots = {}
    for stage in of_stage(stages, "slots"):
        collectors = Collectors(stage)
        for name in stage.store.saved.rows.keys() & machines:
            state = stage.store.saved_state(name)
            if isinstance(state, MachineState) and (listings := machine_listings(state)):
                listing = collectors.best(listings)
                is_dead = collectors.is_dead(listing)
                known = sorted(slots_of(state, listing.collector), key=lambda s: natural(s[0]))
                slots[name] = [_slot(s, name, state, is_dead, name in retired) for s in known]
    return FetchedSlots(slots, part_of(stages, "slots")["partitions"])


def _slot(
    known: KnownSlot, machine: str, state: MachineState, is_dead: bool, is_retired: bool
) -> tables.Slot:
    name, own, ad, logged = known
    shown = shown_state(own, is_dead, is_retired)
    # What a startd last logged of a slot that is gone may have ceased to be true long ago.
    logged = logged if logged and logged.state == shown else None
    job = logged.slot_job if logged else None
    return tables.Slot(
        name=f"{name}@{machine}" if name else machine,
        machine=machine,
        state=shown,
        activity=logged.activity if logged else "",
        since=logged.since if logged else ad.time if ad and ad.state != "held" else None,
        advertised=bool(ad and ad.state == "held" and not is_dead),
        dynamic=slot_ads.parent(name) != name,
        job=job.job if job else "",
        schedd=state.submitters.get(job.address, "") if job else "",
        owner=job.owner if job else "",
    )
