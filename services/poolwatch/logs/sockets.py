"""Lines that say how a connection failed, and those that show that it was to a collector."""

from datetime import datetime, timedelta

from msgspec import Struct

from poolwatch.logs.daemon import SINFUL, DaemonParser, rule
from poolwatch.logs.names import address_of, host_of
from poolwatch.model.events import CollectorMissedEvent, Origin, UpdateFailedEvent
from poolwatch.model.outages import Symptom

# The line that says what failed follows the one that says how.
_NEXT_LINE = timedelta(seconds=2)
_SYMPTOMS: dict[str, Symptom] = {
    "timeout reading": "no_answer",
    "Connection refused": "refused",
    "connection refused": "refused",
    "reset by peer": "refused",
    "timed out": "no_connection",
    "No route to host": "no_connection",
    "unreachable": "no_connection",
}


class SocketFailure(Struct):
    time: datetime
    how: Symptom
    address: str


class SocketMemory(Struct):
    socket_failure: SocketFailure | None = None
    own_name: str = ""
    """The host's name in the daemon's own address."""


class SocketParser(DaemonParser):
    memory: SocketMemory

    def _new_memory(self) -> SocketMemory:
        return SocketMemory()

    @rule(rf"attempt to connect to [^<\n]{{0,300}}+{SINFUL} failed(.*)")
    def _not_connected(self, at: Origin, _: str, sinful: str, reason: str) -> None:
        self.memory.socket_failure = SocketFailure(at[0], _symptom(reason), address_of(sinful))

    @rule(r"condor_read\(\)(.{0,300}?) from (collector )?(?:at )?(\S+)(.*)")
    def _not_read(
        self, at: Origin, _: str, start: str, collector: str | None, peer: str, end: str
    ) -> None:
        how = _symptom(start + end)
        if collector and how != "unknown":
            self.memory.socket_failure = None
            self._collector_missed(at, peer, how)
        else:
            address = address_of(peer) if peer.startswith("<") else ""
            self.memory.socket_failure = SocketFailure(at[0], how, address)

    @rule(r"condor_write\(\)(.{0,80}?) to collector(?: at)?\x20*+(\S*)(.*)")
    def _not_written(self, at: Origin, _: str, start: str, peer: str, end: str) -> None:
        if self.daemon:
            self._events.append(UpdateFailedEvent(*at, self.daemon))
        # Every restart closes connections. Writes time out both to a dead host and a stuck daemon.
        if "timed out" in start:
            self._collector_missed(at, peer, "unknown", index=1)
        elif _symptom(end) == "no_connection":
            self._collector_missed(at, peer, "no_connection", index=1)

    @rule(r"ERROR: SECMAN:2003:TCP connection to collector (?:at )?(\S+)")
    def _collector_named(self, at: Origin, _: str, peer: str) -> None:
        failure = self._take_socket_failure(at) or SocketFailure(at[0], "unknown", "")
        self._collector_missed(at, peer, failure.how, failure.address)

    @rule(r"Failed to (?:send|start) (?:non-blocking |TCP |UDP )?update")
    @rule(r"Error sending update to collector")
    def _update_failed(self, at: Origin, _: str) -> None:
        if self.daemon:
            self._events.append(UpdateFailedEvent(*at, self.daemon))
        self._query_failed(at, _, index=1)

    # The negotiator is unknown because the collector could not be asked for it.
    @rule(r"Failed to send RESCHEDULE to unknown daemon")
    @rule(r"Couldn't fetch ads")
    def _query_failed(self, at: Origin, _: str, index: int = 0) -> None:
        if (failure := self._take_socket_failure(at)) and failure.how != "unknown":
            self._collector_missed(at, failure.address, failure.how, failure.address, index)

    @rule(r"Negotiator Socket activated, but could not read command")
    @rule(r"Socket activated, but could not read command")
    def _negotiator_gone(self, at: Origin, _: str) -> None:
        # Its keep-alive probes went unanswered. In a quiet pool nothing notices a dead host sooner.
        if (failure := self._take_socket_failure(at)) and failure.how == "no_connection":
            self._collector_missed(at, failure.address, failure.how, failure.address)

    def _take_socket_failure(self, at: Origin) -> SocketFailure | None:
        failure, self.memory.socket_failure = self.memory.socket_failure, None
        return failure if failure and abs(at[0] - failure.time) <= _NEXT_LINE else None

    def _collector_missed(
        self, at: Origin, peer: str, how: Symptom, address: str = "", index: int = 0
    ) -> None:
        machine = host_of(peer.rstrip(".,")).lower()
        # A collector reports to others that are no part of the pool.
        if machine and self.daemon not in ("", "COLLECTOR"):
            self._events.append(
                CollectorMissedEvent(*at, machine, self.daemon, how, address, index=index)
            )


def _symptom(words: str) -> Symptom:
    return next((how for sign, how in _SYMPTOMS.items() if sign in words), "unknown")
