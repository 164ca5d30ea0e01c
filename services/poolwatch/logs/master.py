"""MasterLog: how each daemon ended."""

import re

from poolwatch.logs.daemon import rule
from poolwatch.logs.disks import LOG_UNWRITABLE, log_unwritable
from poolwatch.logs.service import CLEAN_EXITS, ServiceParser
from poolwatch.logs.sockets import SocketMemory
from poolwatch.model.events import DaemonExitedEvent, Origin


class _Memory(SocketMemory):
    told_to_stop: dict[str, str] = {}


class MasterParser(ServiceParser):
    daemon, has_users_text = "MASTER", False
    memory: _Memory

    def _new_memory(self) -> _Memory:
        return _Memory()

    @rule(r"Sent (?:SIGTERM|SIGQUIT|SIGKILL|signal (?:15|3|9)) to (\w+) \(pid (\d+)\)")
    def _told_to_stop(self, at: Origin, _: str, daemon: str, pid: str) -> None:
        self.memory.told_to_stop[daemon] = pid

    @rule(r"The (\w+) \(pid (\d+)\) ((?:exited|died|was killed) .*)")
    def _reaped(self, at: Origin, _: str, daemon: str, pid: str, detail: str) -> None:
        event = DaemonExitedEvent(*at, daemon, "signal", detail.strip(), "master")
        status = re.match(r"exited +with +status +(-?\d{1,10})", detail)
        if "no longer responding" in detail:
            event.how = "hung"
        elif self.memory.told_to_stop.pop(daemon, None) == pid:
            event.how = "planned"
        elif status:
            event.how = "planned" if int(status[1]) in CLEAN_EXITS else "fatal_error"
        self._events.append(event)
        if status and status[1] == LOG_UNWRITABLE:
            self._events.append(log_unwritable(at, daemon))
