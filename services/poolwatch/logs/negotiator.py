"""NegotiatorLog and MatchLog: cycles, matches, rejections and quotas."""

from datetime import datetime, timedelta

from poolwatch.logs.daemon import JOB, SINFUL, rule
from poolwatch.logs.names import address_of, host_of, split_slot
from poolwatch.logs.schedd_contact import ContactMemory, ContactParser
from poolwatch.model.events import (
    CycleAbortedEvent,
    CycleFinishedEvent,
    CycleStartedEvent,
    LimitReachedEvent,
    MatchedEvent,
    NegotiatorConfiguredEvent,
    Origin,
    RejectedEvent,
)

_NUMBER = r"(\d{1,12}(?:\.\d+)?(?:e[+-]\d\d)?)"
_NO_GROUP = "<none>"
# A MatchLog does not say where a cycle ends.
_SAME_CYCLE = timedelta(seconds=3)
_MOST_MATCHES = 50_000


class _Memory(ContactMemory):
    cycle: datetime | None = None
    match_without_slot: tuple[str, str, str, str] | None = None
    matched: set[tuple[str, str]] = set()
    """The jobs that were matched in this cycle, each with its schedd."""
    last_match: datetime | None = None
    claimed: dict[str, float] = {}
    """The cores that each accounting group has. A new match counts as one."""
    group: str = ""
    quota: float | None = None
    """The limit of the group whose turn it is, until it is known to be reached."""


class NegotiatorParser(ContactParser):
    daemon, has_users_text = "NEGOTIATOR", False
    memory: _Memory

    def _new_memory(self) -> _Memory:
        return _Memory()

    @rule(r"NEGOTIATOR_INTERVAL = (\d{1,6}) sec")
    def _configured(self, at: Origin, _: str, seconds: str) -> None:
        self._events.append(NegotiatorConfiguredEvent(*at, int(seconds)))

    @rule(r"--++ Started Negotiation Cycle")
    def _cycle_started(self, at: Origin, _: str) -> None:
        self._forget_cycle()
        self.memory.cycle = at[0]
        self._events.append(CycleStartedEvent(*at))

    @rule(r"--++ Finished Negotiation Cycle")
    def _cycle_finished(self, at: Origin, _: str) -> None:
        self._forget_cycle()
        self._events.append(CycleFinishedEvent(*at))
        self._end_cycle(at)

    @rule(r"Aborting negotiation cycle")
    def _cycle_aborted(self, at: Origin, _: str) -> None:
        self._forget_cycle()
        self._events.append(CycleAbortedEvent(*at))

    def _forget_cycle(self) -> None:
        old = self.memory
        self.memory = _Memory(
            own_name=old.own_name, missed=old.missed, reached_another=old.reached_another
        )

    @rule(rf"Matched {JOB} \S+ {SINFUL} preempting (\S++)[^<\n]*+{SINFUL}\x20*(\S*)")
    def _matched(
        self, at: Origin, _: str, job: str, schedd: str, victim: str, startd: str, slot: str
    ) -> None:
        match = job, host_of(schedd), address_of(startd), "" if victim == "none" else victim
        memory = self.memory
        memory.match_without_slot = match
        if memory.missed:
            self._note_reached(match[1])
        if not self._is_same_cycle(at[0]) or len(memory.matched) >= _MOST_MATCHES:
            memory.matched.clear()
        memory.matched.add(match[:2])
        memory.last_match = at[0]
        if memory.group in memory.claimed:
            memory.claimed[memory.group] += 1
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
        memory, schedd = self.memory, host_of(schedd)
        if memory.missed:
            self._note_reached(schedd)
        event = RejectedEvent(
            *at, job, schedd, owner.partition("@")[0], why.strip(), memory.cycle or at[0]
        )
        event.after_match = (job, schedd) in memory.matched and self._is_same_cycle(at[0])
        event.group = memory.group
        self._events.append(event)
        # Past its quota a group may still preempt by rank, so it is told only "no match found".
        if memory.quota is not None and memory.claimed[memory.group] + 1 > memory.quota:
            self._at_quota(at, _, memory.group, f"{memory.quota:g}", index=1)
            memory.quota = None

    def _is_same_cycle(self, time: datetime) -> bool:
        memory = self.memory
        return bool(memory.cycle or (memory.last_match and time - memory.last_match <= _SAME_CYCLE))

    @rule(rf"(\S++) [\d.e+-]++ [\d.e+-]++ [YN] [YN] [YN] {_NUMBER} ")
    def _group_listed(self, at: Origin, _: str, group: str, claimed: str) -> None:
        self.memory.claimed[group] = float(claimed)

    @rule(rf"Group (\S+) - BEGIN NEGOTIATION(?: with a quota limit of {_NUMBER})?")
    def _group_begun(self, at: Origin, _: str, group: str, quota: str | None) -> None:
        memory = self.memory
        memory.group = "" if group == _NO_GROUP else group
        memory.quota = float(quota) if quota and memory.group in memory.claimed else None

    @rule(rf"Group (\S+) - skipping, at or over quota(?: \(quota={_NUMBER})?")
    @rule(rf"Group (\S+) is using its quota {_NUMBER}")
    def _at_quota(self, at: Origin, _: str, group: str, quota: str | None, index: int = 0) -> None:
        if group != _NO_GROUP:
            self._events.append(
                LimitReachedEvent(*at, "group_quota", group, quota or "", index=index)
            )

    @rule(r"Negotiation with ([^@\s]+)\S* skipped because submitterCeiling")
    def _at_ceiling(self, at: Origin, _: str, submitter: str) -> None:
        self._events.append(LimitReachedEvent(*at, "ceiling", submitter))
