"""StartLog: slot states, the jobs that they run, and why those are put off."""

from typing import Any

from poolwatch.logs.claims import ClaimedMemory, ClaimedParser
from poolwatch.logs.daemon import JOB, rule
from poolwatch.logs.disks import LOG_UNWRITABLE, log_unwritable
from poolwatch.logs.names import address_of
from poolwatch.model.events import (
    Origin,
    PolicyFailedEvent,
    SlotActivatedEvent,
    SlotChangedEvent,
    SlotSignalledEvent,
    SlotSizedEvent,
)

LONE_SLOT = "slot1"
"""Before 8.8 a machine with one slot prints no prefix."""

_REASONS: dict[str, Any] = {
    "preempting claim based on machine rank": "machine_rank",
    "preempting claim based on user priority": "user_priority",
    "preempt is true": "preempt_policy",
    "want_hold is true": "hold",
    "received vacate_": "vacate_command",
    "claim lease expired": "lease_expired",
    "claim no longer recognized": "lease_expired",
    "unretiring": "unretired",
    "starter exited": "starter_exited",
}

_POLICIES = r"(?:PREEMPT|SUSPEND|CONTINUE|KILL)(?:_VANILLA|_VM)?|WANT_\w+|IS_?OWNER|\w+_BACKFILL"


class _Memory(ClaimedMemory):
    shadow: str = ""
    owners: dict[str, str] = {}
    dead_starter: str = ""
    deleted: str = ""
    warned: tuple[str, str] = ("", "")
    """The slot and the expression of the last warning."""


class StartdParser(ClaimedParser):
    daemon, has_users_text = "STARTD", False
    prefix = r"(?>([A-Za-z][A-Za-z_]{0,30}+\d[\d_.]*+)[\[\d.\]]*+:[ \t]++|)"
    memory: _Memory

    def _new_memory(self) -> _Memory:
        return _Memory()

    @rule(r"Changing state: \w+ -> (\w+)()")
    @rule(r"Changing activity: \w+ -> ()(\w+)")
    @rule(r"Changing state and activity: [\w/]+ -> (\w+)/(\w+)")
    def _changed(self, at: Origin, slot: str | None, state: str, activity: str) -> None:
        self._events.append(SlotChangedEvent(*at, slot or LONE_SLOT, state, activity))
        if state == "Delete":
            self.memory.deleted = slot or LONE_SLOT
            self.memory.owners.pop(self.memory.deleted, None)

    @rule(r"Slot (\S+) no longer needed, deleting")
    def _deleting(self, at: Origin, _: str | None, slot: str) -> None:
        # From 24.9.2 only this line tells. Before, it follows a change to the state Delete.
        if slot != self.memory.deleted:
            self._changed(at, slot, "Delete", "")
        self.memory.deleted = ""

    @rule(r"Cpus: (\d{1,6}(?:\.\d+)?), Memory: (\d{1,12})")
    def _sized(self, at: Origin, slot: str | None, cpus: str, memory: str) -> None:
        if slot:
            self._events.append(SlotSizedEvent(*at, slot, float(cpus), int(memory)))

    @rule(r"Remote owner is ([^@\s]+)")
    def _claimed(self, at: Origin, slot: str | None, owner: str) -> None:
        self.memory.owners[slot or LONE_SLOT] = owner

    @rule(r"Got activate_claim request from shadow \(([^)\s]+)")
    def _activating(self, at: Origin, slot: str | None, shadow: str) -> None:
        self.memory.shadow = address_of(shadow)

    @rule(rf"Remote job ID is {JOB}")
    def _activated(self, at: Origin, slot: str | None, job: str) -> None:
        slot, memory = slot or LONE_SLOT, self.memory
        memory.refused_claims = 0
        self._events.append(
            SlotActivatedEvent(*at, slot, job, memory.shadow, memory.owners.get(slot, ""))
        )

    @rule(rf"State change: (?i:({'|'.join(_REASONS)}))(?! reverting)")
    def _reason(self, at: Origin, slot: str | None, reason: str) -> None:
        what = _REASONS[" ".join(reason.lower().split())]
        if what == "starter_exited" and (death := self.memory.dead_starter):
            # The line that tells of the death names no slot, and this one does.
            self.memory.dead_starter = ""
            what, at = "starter_died", (*at[:5], f"{at[5]}\n{death}")
        if not slot and what != "vacate_command":
            slot = LONE_SLOT
        self._events.append(SlotSignalledEvent(*at, slot or "", what))

    @rule(r"Starter pid \d+ died on signal")
    def _starter_died(self, at: Origin, _: str | None) -> None:
        self.memory.dead_starter = at[5]

    @rule(rf"Starter pid \d+ exited with status {LOG_UNWRITABLE}\b")
    def _starter_could_not_log(self, at: Origin, _: str | None) -> None:
        self._events.append(log_unwritable(at, "STARTER"))

    @rule(r"Called deactivate_claim")
    def _released(self, at: Origin, slot: str | None) -> None:
        self._events.append(SlotSignalledEvent(*at, slot or LONE_SLOT, "released"))

    @rule(r"Initiating (?:graceful|quick|fast) draining")
    def _draining(self, at: Origin, _: str | None) -> None:
        self._events.append(SlotSignalledEvent(*at, "", "drain"))

    @rule(r"State change: slot is no longer draining")
    def _drained(self, at: Origin, _: str | None) -> None:
        self._events.append(SlotSignalledEvent(*at, "", "drain_over"))

    @rule(r"shutdown (?:graceful|fast)")
    @rule(r"startd exiting because of fatal exception")
    def _shutdown(self, at: Origin, _: str | None) -> None:
        self._events.append(SlotSignalledEvent(*at, "", "startd_shutdown"))

    @rule(r"Error evaluating rank\.()")
    @rule(r"Error evaluating machine rank expression: (.*)")
    def _rank_failed(self, at: Origin, slot: str | None, expression: str) -> None:
        self._events.append(PolicyFailedEvent(*at, slot or "", "RANK", expression.strip()))

    # START is undefined whenever there is no job to judge, so its warning shows no fault.
    @rule(rf"WARNING: EvalBool of ((?i:{_POLICIES})) resulted in")
    def _policy_undefined(self, at: Origin, slot: str | None, knob: str) -> None:
        self.memory.warned = slot or "", knob
        self._events.append(PolicyFailedEvent(*at, slot or "", knob, ""))

    @rule(rf"Can't evaluate ((?i:START|{_POLICIES}))\b")
    def _policy_failed(self, at: Origin, slot: str | None, knob: str) -> None:
        # Where the failure is fatal, this line follows the warning.
        if self.memory.warned != (slot or "", knob):
            self._events.append(PolicyFailedEvent(*at, slot or "", knob, ""))
        self.memory.warned = "", ""
