"""NegotiatorLog and MatchLog: cycles, matches and rejections."""

from datetime import datetime

from msgspec import Struct

from poolwatch.logs.daemon import JOB, SINFUL, rule
from poolwatch.logs.names import address_of, host_of, split_slot
from poolwatch.logs.service import ServiceParser
from poolwatch.model.events import (
    CycleFinishedEvent,
    CycleStartedEvent,
    MatchedEvent,
    NegotiatorConfiguredEvent,
    Origin,
    RejectedEvent,
)


class _Memory(Struct):
    cycle: datetime | None = None
    match_without_slot: tuple[str, str, str, str] | None = None


class NegotiatorParser(ServiceParser):
    daemon = "NEGOTIATOR"
    memory: _Memory

    def _new_memory(self) -> _Memory:
        return _Memory()

    @rule(r"NEGOTIATOR_INTERVAL = (\d{1,6}) sec")
    def _configured(self, at: Origin, _: str, seconds: str) -> None:
        self._events.append(NegotiatorConfiguredEvent(*at, int(seconds)))

    @rule(r"--++ Started Negotiation Cycle")
    def _cycle_started(self, at: Origin, _: str) -> None:
        self.memory.cycle = at[0]
        self._events.append(CycleStartedEvent(*at))

    @rule(r"--++ Finished Negotiation Cycle")
    def _cycle_finished(self, at: Origin, _: str) -> None:
        self.memory.cycle = None
        self._events.append(CycleFinishedEvent(*at))

    @rule(rf"Matched {JOB} \S+ {SINFUL} preempting (\S++)[^<\n]*+{SINFUL}\x20*(\S*)")
    def _matched(
        self, at: Origin, _: str, job: str, schedd: str, victim: str, startd: str, slot: str
    ) -> None:
        match = job, host_of(schedd), address_of(startd), "" if victim == "none" else victim
        self.memory.match_without_slot = match
        if slot:
            self._slot_named(at, _, slot)

    @rule(r"Successfully matched with (\S+)")
    def _slot_named(self, at: Origin, _: str, name: str) -> None:
        if match := self.memory.match_without_slot:
            self.memory.match_without_slot = None
            job, schedd, address, victim = match
            slot, machine = split_slot(name)
            self._events.append(MatchedEvent(*at, job, schedd, machine, slot, address, victim))

    @rule(rf"Rejected {JOB} (\S+) {SINFUL}: (.*)")
    def _rejected(self, at: Origin, _: str, job: str, owner: str, schedd: str, why: str) -> None:
        cycle = self.memory.cycle or at[0]
        owner = owner.partition("@")[0]
        self._events.append(RejectedEvent(*at, job, host_of(schedd), owner, why.strip(), cycle))
