"""Lines that every long-lived daemon writes: start, exit and refused peers."""

from poolwatch.logs.daemon import SINFUL, rule
from poolwatch.logs.disks import full_disk
from poolwatch.logs.names import address_of, host_of
from poolwatch.logs.sockets import SocketParser
from poolwatch.model.events import (
    AddressNamedEvent,
    DaemonConfiguredEvent,
    DaemonExitedEvent,
    DaemonStartedEvent,
    HostRenamedEvent,
    Origin,
    PeerRefusedEvent,
)

CLEAN_EXITS = (0, 99)
# These end a handshake that the peer broke off or that timed out. Nobody was refused.
_BROKEN_HANDSHAKES = ("AUTHENTICATE:1002:", "AUTHENTICATE:1006:")
_DENIED = (
    r"PERMISSION DENIED to (.{1,200}?) from host (\S++) for command \d+"
    r" \(([^)\n]*+)\)(?:, access level (\w+))?"
)


class ServiceParser(SocketParser):
    """Also serves as it is for daemons that have no parser of their own."""

    @rule(r"\*\* \S+ \(CONDOR_(\w+)\) STARTING UP")
    def _started(self, at: Origin, _: str, daemon: str) -> None:
        self._events.append(DaemonStartedEvent(*at, daemon))

    @rule(r"\*\* \$CondorVersion: (\d[\d.]{0,19}) ")
    def _version(self, at: Origin, _: str, version: str) -> None:
        if self.daemon:
            self._events.append(DaemonConfiguredEvent(*at, self.daemon, version))

    @rule(r"Got SIGHUP\. Re-reading config")
    @rule(r"Reconfiguring all (?:managed|running) daemons")
    def _reconfigured(self, at: Origin, _: str) -> None:
        if self.daemon:
            self._events.append(DaemonConfiguredEvent(*at, self.daemon))

    @rule(r"\*\*\*\* \S+ \([A-Za-z0-9]++_(\w++)\) (?:pid \d+ )?EXITING WITH STATUS (-?\d{1,10})")
    def _exited(self, at: Origin, _: str, daemon: str, status: str) -> None:
        if self.daemon:
            planned = int(status) in CLEAN_EXITS
            detail = f"exited with status {status}"
            self._events.append(
                DaemonExitedEvent(
                    *at, daemon, "planned" if planned else "fatal_error", detail, "self"
                )
            )

    @rule(r'ERROR "(.*)')
    def _fatal(self, at: Origin, _: str, rest: str) -> None:
        if self.daemon:
            self._events.append(
                DaemonExitedEvent(*at, self.daemon, "fatal_error", fatal_text(rest), "self")
            )
            self._events += full_disk(at, self.daemon, fatal_text(rest))

    @rule(rf"DaemonCore: [cC]ommand [sS]ocket at {SINFUL}")
    def _listening(self, at: Origin, _: str, sinful: str) -> None:
        address = address_of(sinful)
        if address and not address.startswith(("127.", "0.", "::")):
            self._events.append(AddressNamedEvent(*at, address, self.host.lower()))
        if (name := host_of(sinful)) != address:
            before, self.memory.own_name = self.memory.own_name, name
            if before not in ("", name):
                self._events.append(HostRenamedEvent(*at, before, name, index=1))

    @rule(_DENIED)
    @rule(f"DaemonCore: {_DENIED}")
    def _denied(
        self, at: Origin, _: str, user: str, peer: str, command: str, level: str | None
    ) -> None:
        self._events.append(
            PeerRefusedEvent(
                *at, self.daemon, address_of(peer), "not_authorized", command, level or "", user
            )
        )

    @rule(r"DaemonCore: PERMISSION DENIED for \d+ (?:\((\w+)\) )?via .{1,60}?from host (\S+)")
    def _denied_unnamed(self, at: Origin, _: str, command: str | None, peer: str) -> None:
        self._events.append(
            PeerRefusedEvent(*at, self.daemon, address_of(peer), "not_authorized", command or "")
        )

    @rule(r"DC_AUTHENTICATE: required authentication of (\S+) failed: (.*)")
    @rule(r"DC_AUTHENTICATE: authentication of (\S+) did not result in a valid mapped (.*)")
    def _not_authenticated(self, at: Origin, _: str, peer: str, errors: str) -> None:
        if "AUTHENTICATE:1003" in errors or not errors.startswith(_BROKEN_HANDSHAKES):
            self._events.append(
                PeerRefusedEvent(*at, self.daemon, address_of(peer), "not_authenticated")
            )

    @rule(
        r"DC_AUTHENTICATE: authentication of (\S+) was successful but resulted in a limited"
        r" authorization which did not include this command \(\d+ ([^)\n]*+)\)"
    )
    def _token_limited(self, at: Origin, _: str, peer: str, command: str) -> None:
        self._events.append(
            PeerRefusedEvent(
                *at, self.daemon, address_of(peer), "not_authorized", command, limited_token=True
            )
        )


def fatal_text(rest: str) -> str:
    """The message of `ERROR "<text>" at line <n> in file <path>`, given all after the quote."""
    text, found, _ = rest.rpartition('" at line ')
    return (text if found else rest).strip()
