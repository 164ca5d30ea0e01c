"""NegotiatorLog: schedds that the negotiator cannot reach."""

from datetime import datetime, timedelta

from msgspec import Struct

from poolwatch.logs.daemon import SINFUL, rule
from poolwatch.logs.names import host_of
from poolwatch.logs.service import ServiceParser
from poolwatch.logs.sockets import SocketMemory
from poolwatch.model.events import Origin, ScheddClearedEvent, ScheddMissedEvent

# Each submitter of a dead schedd costs a timeout, so one cycle can go on for very long.
_AGAIN_AFTER = timedelta(minutes=2)
_CYCLES_TO_CLEAR = 2
_FORGET_AFTER = timedelta(hours=1)
_MOST_SCHEDDS = 2000


class _Missed(Struct):
    since: datetime
    last: datetime
    count: int = 0
    cycles_ago: int = 1
    """How many cycles have ended since it last failed."""


class ContactMemory(SocketMemory):
    missed: dict[str, _Missed] = {}
    reached_another: bool = False


class ContactParser(ServiceParser):
    memory: ContactMemory

    @rule(
        r"Failed to (?:connect|send (?:NEGOTIATE command|negotiation header|submitterName/eom))"
        rf" to ([^\s\(<]*+)\x20*+\({SINFUL}"
    )
    def _schedd_missed(self, at: Origin, _: str, submitter: str, sinful: str) -> None:
        memory, time, machine = self.memory, at[0], host_of(sinful)
        failure, known = self._take_socket_failure(at), memory.missed.get(machine)
        if known is None or abs(time - known.last) > _FORGET_AFTER:
            if len(memory.missed) >= _MOST_SCHEDDS:
                return
            memory.reached_another = False
            known = memory.missed[machine] = _Missed(time, time)
        if known.cycles_ago or time - known.last >= _AGAIN_AFTER:
            known.last, known.count, known.cycles_ago = time, known.count + 1, 0
            self._events.append(
                ScheddMissedEvent(
                    *at,
                    machine=machine,
                    how=failure.how if failure else "unknown",
                    owner=submitter.partition("@")[0],
                    since=known.since,
                    in_a_row=known.count,
                    others_too=len(memory.missed) > 1 and not memory.reached_another,
                )
            )

    def _note_reached(self, schedd: str) -> None:
        self.memory.reached_another |= schedd not in self.memory.missed

    def _end_cycle(self, at: Origin) -> None:
        missed = self.memory.missed
        for index, (machine, known) in enumerate(list(missed.items()), 1):
            known.cycles_ago += 1
            if known.cycles_ago > _CYCLES_TO_CLEAR:
                del missed[machine]
                self._events.append(ScheddClearedEvent(*at, machine, index=index))
