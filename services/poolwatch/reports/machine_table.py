"""The table of machines, which the gauges and the table of slots are made from too."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta
from functools import lru_cache

from poolwatch.engine.stage import Stage
from poolwatch.model.history import BEGINNING
from poolwatch.model.ids import is_called, machine_name
from poolwatch.reports import tables
from poolwatch.reports.listings import of_stage, packed_listings, part_of, unpacked
from poolwatch.reports.partitions import Stages
from poolwatch.state.machines.listing import MISSING, UNHEARD, UNKNOWN, MachineListing

RETIRED = "Retired"
# Even an idle collector logs a sweep every 15 minutes.
_LEFT_BEHIND = timedelta(minutes=20)
_NUMBER = re.compile(r"\d+")
_NO_COLLECTOR = "No CollectorLog is read, so nothing shows which slots are advertised or missing."
_BEGAN_LATE = (
    "The CollectorLog was not read from the collector's start, so slots that it has not named "
    "since may be lacking."
)


class PartialMachines(tables.Part, kw_only=True):
    machines: list[tables.Machine]
    notes: list[str]


class Collectors:
    """The collectors whose logs reach one partition."""

    def __init__(self, stage: Stage) -> None:
        marks = stage.store.saved.watermarks.items()
        logged = {
            host: mark.logged or mark.time for host, mark in marks if "collector" in mark.logs
        }
        latest = max(logged.values(), default=BEGINNING)
        self.serving = {host for host, time in logged.items() if latest - time < _LEFT_BEHIND}

    def is_dead(self, listing: MachineListing) -> bool:
        """Whether its collector has fallen silent while another goes on."""
        return (
            bool(listing.logged and self.serving) and listing.collector.lower() not in self.serving
        )

    def best(self, listings: Sequence[MachineListing]) -> MachineListing:
        """A slot is in the pool as long as one collector has it."""
        if len(listings) == 1:
            return listings[0]
        return max(
            listings,
            key=lambda each: (
                not self.is_dead(each),
                each.advertised - each.dynamic,
                each.states.get(MISSING, 0),
                each.logged or BEGINNING,
                each.collector,
            ),
        )


def shown_state(state: str, is_dead: bool, is_retired: bool) -> str:
    """Of a slot."""
    if is_dead and state != MISSING:
        state = UNHEARD
    if is_retired and state in (MISSING, UNHEARD):
        return RETIRED
    return state if state in tables.SlotQuery.STATES else UNKNOWN


def machines_of(stages: Stages, retired: Collection[str]) -> Iterator[tables.Machine]:
    for stage in of_stage(stages, "slots"):
        collectors, every = Collectors(stage), unpacked(packed_listings(stage), MachineListing)
        for name, listings in zip(stage.store.saved.rows, every, strict=True):
            if listings:
                listing = collectors.best(listings)
                yield _machine(name, listing, collectors.is_dead(listing), name in retired)


def is_whole(stage: Stage) -> bool:
    """Whether all that the collector holds is known."""
    return "slot_ads" in stage.store.saved.ledger.whole_since


def machine_part(
    stages: Stages,
    query: tables.MachineQuery | tables.SlotQuery,
    retired: Collection[str],
    unlisted: int = 0,
) -> PartialMachines:
    """Those whose names fit."""
    name, search = query.machine and machine_name(query.machine), query.search.strip().lower()
    return PartialMachines(
        **part_of(stages, "slots"),
        unlisted=unlisted,
        machines=[
            machine
            for machine in machines_of(stages, retired)
            if search in machine.name and (not name or is_called(machine.name, name))
        ],
        notes=[
            _BEGAN_LATE if Collectors(stage).serving else _NO_COLLECTOR
            for stage in of_stage(stages, "slots")
            if not is_whole(stage)
        ],
    )


def machine_table(
    query: tables.MachineQuery, parts: Sequence[PartialMachines], expected: Iterable[str] = ()
) -> tables.MachineTable:
    states, field = query.states(), query.order.removeprefix("-")
    machines = [m for m in by_name(parts, query.order == "-name") if m.state in states]
    if field == "state":
        machines.sort(key=lambda m: query.STATES.index(m.state), reverse=field != query.order)
    elif field == "slots":
        machines.sort(key=lambda m: sum(m.slots.values()), reverse=field != query.order)
    slots: dict[str, int] = {}
    for machine in machines:
        for state, count in machine.slots.items():
            slots[state] = slots.get(state, 0) + count
    page, counts = machines[query.offset : query.end], Counter(m.state for m in machines)
    return tables.MachineTable(
        **tables.frame(query, parts, expected, counts, len(page), notes_of(parts)),
        slots=tables.in_order(slots, tables.SlotQuery.STATES),
        machines=page,
    )


def by_name(parts: Sequence[PartialMachines], reverse: bool) -> list[tables.Machine]:
    # While a partition moves, two workers may both answer for it.
    machines = {machine.name: machine for part in parts for machine in part.machines}
    return [machines[name] for name in sorted(machines, key=natural, reverse=reverse)]


def notes_of(parts: Sequence[PartialMachines]) -> list[str]:
    return sorted({note for part in parts for note in part.notes})


@lru_cache(maxsize=32768)
def natural(name: str) -> str:
    """To sort by, so that node9 comes before node10."""
    return _NUMBER.sub(lambda digits: digits[0].zfill(10), name) + " " + name


def _machine(name: str, listing: MachineListing, is_dead: bool, is_retired: bool) -> tables.Machine:
    slots: dict[str, int] = {}
    for own, count in listing.states.items():
        shown = shown_state(own, is_dead, is_retired)
        slots[shown] = slots.get(shown, 0) + count
    advertised = 0 if is_dead else listing.advertised
    if is_retired:
        state = "retired"
    elif MISSING in slots:
        state = "partly_missing" if advertised else "missing"
    else:
        state = "unheard" if UNHEARD in slots and not advertised else "present"
    return tables.Machine(
        name=name,
        state=state,
        slots=slots,
        advertised=advertised,
        dynamic=advertised and listing.dynamic,
        missing_since=None if is_retired else listing.missing_since,
        collector=listing.collector if listing.logged else "",
    )
