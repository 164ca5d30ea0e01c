"""Matches that do not become claims, in the SchedLog and in the StartLog."""

import re

from poolwatch.logs.daemon import JOB, SINFUL, rule
from poolwatch.logs.names import host_of, split_slot
from poolwatch.logs.parser import excerpt
from poolwatch.logs.service import ServiceParser
from poolwatch.logs.sockets import SocketMemory
from poolwatch.model.events import ClaimFailedEvent, Origin
from poolwatch.model.outages import ClaimSymptom

_MOST_MACHINES = 20_000
_STARTD = rf"(?:([^<\s]\S*) )?{SINFUL}"
_DENIED = re.compile(r'"DENIED"|AUTHENTICATE:100[34]')
_ANALYSIS = re.compile(r"(?:\n\D.*){0,40}?\n\[\d+\] +(?:never|0) +(.*)")


class ClaimingMemory(SocketMemory):
    failed_claims: dict[str, int] = {}
    """By machine, since a job last started there."""


class ClaimingParser(ServiceParser):
    memory: ClaimingMemory

    @rule(rf"Request was NOT accepted for claim {_STARTD}(?:.{{0,300}} {JOB})?")
    def _claim_refused(
        self, at: Origin, _: str, name: str | None, sinful: str, job: str | None
    ) -> None:
        self._claim_failed(at, name, sinful, "refused", job or "")

    @rule(rf"Failed to send REQUEST_CLAIM to (?:startd )?{_STARTD}(.*)")
    def _claim_not_sent(self, at: Origin, _: str, name: str | None, sinful: str, why: str) -> None:
        # A handshake that ran out of time shows only that one of the hosts was busy.
        if "AUTHENTICATE:1006" not in why:
            how: ClaimSymptom = "not_authorized" if _DENIED.search(why) else "unreachable"
            self._claim_failed(at, name, sinful, how, "")

    def _claim_failed(
        self, at: Origin, name: str | None, sinful: str, how: ClaimSymptom, job: str
    ) -> None:
        machine, failed = (
            split_slot(name)[1] if name else host_of(sinful),
            self.memory.failed_claims,
        )
        failed[machine] = count = failed.pop(machine, 0) + 1
        if len(failed) > _MOST_MACHINES:
            del failed[next(iter(failed))]
        self._events.append(ClaimFailedEvent(*at, machine, how, "schedd", count, job))


class ClaimedMemory(SocketMemory):
    refused_claims: int = 0
    """Since a job last started."""
    false_clause: str = ""


class ClaimedParser(ServiceParser):
    memory: ClaimedMemory

    @rule(r"(?:Slot|Machine) [Rr]equirements not satisfied")
    def _requirements_failed(self, at: Origin, _: str | None) -> None:
        found = _ANALYSIS.match(self._lines_below(at))
        self.memory.false_clause = excerpt(found[1])[:200] if found else ""

    @rule(r"Request to (?:claim|create dslot) resource refused")
    def _claim_refused(self, at: Origin, _: str | None) -> None:
        memory = self.memory
        memory.refused_claims += 1
        clause, memory.false_clause = memory.false_clause, ""
        self._events.append(
            ClaimFailedEvent(
                *at, self.host.lower(), "refused", "startd", memory.refused_claims, clause=clause
            )
        )
