"""What was done to a host: reconfigurations, planned restarts and new versions."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from poolwatch.model import events as e
from poolwatch.model.evidence import Evidence, in_order

_KEPT = 32
# The master passes a reconfiguration on, and starts its daemons one after another.
TOGETHER = timedelta(minutes=1)


class Upkeep(Struct, array_like=True, frozen=True, gc=False):
    line: Evidence
    what: Literal["reconfigured", "restarted", "new_version"]
    detail: str
    """The daemon, or the two versions."""


class UpkeepLog(Struct, array_like=True, gc=False):
    done: list[Upkeep] = []
    versions: dict[str, tuple[datetime, str]] = {}
    """By daemon, as only the lines of one log come in order."""
    stopped: list[str] = []
    """The daemons whose own log last said that they exited as they were told to."""

    def note_life(self, event: e.DaemonStartedEvent | e.DaemonExitedEvent) -> None:
        """A first start changes nothing, and one after a death is the trouble itself."""
        daemon, started = event.daemon, isinstance(event, e.DaemonStartedEvent)
        # A host that lost power logs no exit.
        if started and (daemon in self.stopped or (daemon == "MASTER" and daemon in self.versions)):
            self._add(Upkeep(event.quote(), "restarted", daemon))
        if isinstance(event, e.DaemonExitedEvent) and event.witness != "self":
            return
        self.stopped = [name for name in self.stopped if name != daemon]
        if isinstance(event, e.DaemonExitedEvent) and event.how == "planned":
            self.stopped.append(daemon)

    def apply(self, event: e.DaemonConfiguredEvent) -> None:
        if not event.version:
            self._add(Upkeep(event.quote(), "reconfigured", event.daemon))
            return
        time, before = self.versions.get(event.daemon, (event.time, event.version))
        if event.time >= time:
            self.versions[event.daemon] = event.time, event.version
            if before != event.version:
                self._add(Upkeep(event.quote(), "new_version", f"{before} to {event.version}"))

    def _add(self, upkeep: Upkeep) -> None:
        self.done = sorted([*self.done, upkeep], key=lambda known: in_order(known.line))[-_KEPT:]
