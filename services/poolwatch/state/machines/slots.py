"""A machine's slots by its StartLog: their states, their jobs, and when they stood idle."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from sys import intern

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model import events as e
from poolwatch.model.evidence import Evidence
from poolwatch.model.facts import StartdRun
from poolwatch.model.idle import MOST_SKEW, Spell

_SHORTEST_SPELL = timedelta(seconds=10)
_DYNAMIC = re.compile(r"(\D+\d+)[_.]\d+")
_RUNNING = ("Busy", "Retiring", "Suspended")


class SlotJob(Struct, array_like=True, gc=False):
    """The job on a slot."""

    job: str
    address: str
    owner: str
    start: datetime
    cause: str = ""
    line: Evidence | None = None
    ending: datetime | None = None
    """When the startd began to evict it. Until then a cause is only a threat."""
    released: bool = False


class SlotState(Struct, array_like=True, gc=False):
    since: datetime
    state: str = ""
    activity: str = ""
    cpus: float = 0
    memory: int = 0
    slot_job: SlotJob | None = None
    has_worked: bool = True


class Slots(Struct, array_like=True, gc=False):
    slots: dict[str, SlotState] = {}
    threat: tuple[str, Evidence] | None = None
    """A drain or shutdown, which the startd logs once for all its slots."""
    idle: dict[str, Spell] = {}
    closed: list[Spell] = []
    idle_changed: bool = False
    ended: list[tuple[str, StartdRun]] = []
    """Jobs whose runs ended badly, until the stage has passed them on."""
    counts: dict[str, int] = {}
    """Slots by `State|Activity`."""
    partitioned: bool = False
    worked_until: datetime | None = None
    """When a startd whose slots had worked was last seen to go."""

    def size(self, event: e.SlotSizedEvent) -> None:
        slot = self.slots.get(event.slot)
        if slot is None:
            # Work before a restart counts as long as doubt about the clock could reach back to it.
            worked = bool(self.worked_until and event.time - self.worked_until < 2 * MOST_SKEW)
            slot = self.slots[intern(event.slot)] = SlotState(event.time, has_worked=worked)
        slot.cpus, slot.memory = event.cpus, event.memory

    def change(self, event: e.SlotChangedEvent) -> bool:
        """Whether the slot became claimed."""
        name, state = event.slot, event.state
        slot = self.slots.get(name) or self._new(name, event.time)
        if slot_job := slot.slot_job:
            if state == "Preempting":
                if not slot_job.released and slot_job.ending is None:
                    slot_job.ending = event.time
                    if not slot_job.cause and self.threat:
                        slot_job.cause, slot_job.line = self.threat
            elif event.activity == "Idle" or (state and state != "Claimed"):
                self._vacate(name, slot, event)
        was, counts = slot.state, self.counts
        if was:
            counts[f"{was}|{slot.activity}"] -= 1
        # Machines stay unpacked, so their slots share the words that they all have.
        slot.since, slot.activity = event.time, intern(event.activity) or slot.activity or "Idle"
        slot.state = intern(state) or was or ("Claimed" if event.activity in _RUNNING else "")
        if state == "Delete":
            del self.slots[name]
        elif slot.state:
            key = f"{slot.state}|{slot.activity}"
            counts[key] = counts.get(key, 0) + 1
        if not state:
            return False
        parent = parent_of(name)
        if parent != name:
            self.partitioned = True
            if state in ("Delete", "Claimed"):
                self._judge_idleness(parent, event.time)
        elif state == "Unclaimed" or name in self.idle or not slot.has_worked:
            self._judge_idleness(name, event.time)
        return state == "Claimed" and was != "Claimed"

    def activate(self, event: e.SlotActivatedEvent) -> None:
        slot = self.slots.get(event.slot) or self._new(event.slot, event.time)
        self._vacate(event.slot, slot, event)
        slot.slot_job = SlotJob(event.job, intern(event.address), intern(event.owner), event.time)

    def signal(self, event: e.SlotSignalledEvent) -> None:
        what = event.what
        if what in ("drain", "startd_shutdown"):
            self.threat = what, event.quote()
        elif what == "drain_over":
            self.threat = None if self.threat and self.threat[0] == "drain" else self.threat
        elif not event.slot:
            for name, slot in self.slots.items():
                self._signal_job(name, slot, event)
        elif found := self.slots.get(event.slot):
            self._signal_job(event.slot, found, event)

    def clear(self, event: e.Event) -> None:
        """The startd is gone, and its slots with it."""
        for name, slot in self.slots.items():
            slot_job = slot.slot_job
            if slot_job and self.threat and not (slot_job.cause or slot_job.released):
                (slot_job.cause, slot_job.line), slot_job.ending = self.threat, self.threat[1].time
            self._vacate(name, slot, event)
            if slot.has_worked:
                self.worked_until = event.time
        self.slots, self.counts, self.threat = {}, {}, None
        for name in list(self.idle):
            self._judge_idleness(name, event.time)

    def _new(self, name: str, time: datetime) -> SlotState:
        slot = self.slots[intern(name)] = SlotState(time)
        return slot

    def _signal_job(self, name: str, slot: SlotState, event: e.SlotSignalledEvent) -> None:
        slot_job, what = slot.slot_job, event.what
        if slot_job is None:
            return
        if what == "released":
            slot_job.released = slot_job.ending is None
        elif what in ("starter_exited", "starter_died"):
            if what == "starter_died" and slot_job.ending is None and not slot_job.released:
                slot_job.cause, slot_job.line, slot_job.ending = what, event.quote(), event.time
            self._vacate(name, slot, event)
        elif what == "unretired":
            slot_job.cause, slot_job.line = "", None
        elif slot_job.ending is None or what == "hold":
            # A later cause may cut short the retirement that an earlier one began.
            slot_job.cause, slot_job.line = what, event.quote()

    def _vacate(self, name: str, slot: SlotState, event: e.Event) -> None:
        slot_job, slot.slot_job = slot.slot_job, None
        if slot_job and slot_job.ending and slot_job.line:
            startd_run = StartdRun(
                machine=event.host.lower(),
                slot=name,
                start=slot_job.start,
                ending=slot_job.ending,
                end=event.time,
                cause=slot_job.cause,
                line=slot_job.line,
                submitter_address=slot_job.address,
                owner=slot_job.owner,
            )
            self.ended.append((slot_job.job, startd_run))

    def take_spells(self) -> tuple[Spell, ...]:
        spells = (*self.closed, *self.idle.values())
        self.closed, self.idle_changed = [], False
        return spells

    def _judge_idleness(self, name: str, time: datetime) -> None:
        slot = self.slots.get(name)
        is_idle = slot is not None and slot.state == "Unclaimed" and self._has_room(name, slot)
        if slot and is_idle and name not in self.idle:
            self.idle[name], self.idle_changed = Spell(name, time, slot.has_worked), True
        elif not is_idle:
            if slot and slot.state not in ("", "Owner"):
                slot.has_worked = True
            if spell := self.idle.pop(name, None):
                self.idle_changed = True
                if time - spell.since >= _SHORTEST_SPELL:
                    self.closed.append(replace(spell, until=time))

    def _has_room(self, name: str, slot: SlotState) -> bool:
        """A partitionable slot is always Unclaimed. It has room if its largest job fits again."""
        if not self.partitioned:
            return True
        cpus, memory, most_cpus, most_memory = slot.cpus, slot.memory, 0.0, 0
        for other, child in self.slots.items():
            if other != name and parent_of(other) == name:
                cpus, memory = cpus - child.cpus, memory - child.memory
                if child.cpus > most_cpus:
                    most_cpus = child.cpus
                if child.memory > most_memory:
                    most_memory = child.memory
                if not child.cpus or cpus < most_cpus or memory < most_memory:
                    return False
        return True


@lru_cache(maxsize=4096)
def parent_of(slot: str) -> str:
    found = _DYNAMIC.fullmatch(slot)
    return found[1] if found else slot
