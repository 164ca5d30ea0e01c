"""The hosts whose logs are forwarded, and how far each has been read.

A forwarder sends no heartbeat, so only a line shows that its host is up. The logs of a quiet host
are therefore said to have ended, as saved ones do. A central manager is never quiet for long, so
its watermarks stop instead, as those of a dead shipper would.
"""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct

from poolwatch.files.log_file import printable
from poolwatch.logs.patterns import LinePattern
from poolwatch.model.events import Watermark
from poolwatch.model.routing import MANAGER_LOGS, SUBMIT_LOGS

_QUIET, _MANAGER_GONE, _FORGOTTEN = 15, 120, 7 * 24 * 3600
_HEARTBEAT, _EXECUTE_HEARTBEAT = 5, 60
_WILD = timedelta(days=1)


class Sender(Struct, array_like=True):
    name: str = ""
    """Settled when the first of its logs is parsed, as its events must all go to one partition."""
    kinds: set[str] = set()
    logged: datetime | None = None
    heard: float = 0
    marked: float = 0


class Senders:
    def __init__(self, by_name: dict[str, Sender], patterns: Sequence[LinePattern]) -> None:
        self.by_name, self._patterns = by_name, patterns
        """By the name in the records."""
        self._busy: dict[str, Sender] = {}
        self._next_round = 0.0

    def is_named(self, host: str) -> bool:
        return "." in host or host in self.by_name

    def learn_name(self, host: str, own_name: str) -> None:
        """syslog leaves the domain out, while the pool knows its hosts by their full names."""
        if own_name.startswith(f"{host.lower()}."):
            self.by_name[host] = Sender(own_name, heard=time.time())

    def name_of(self, host: str) -> str:
        return self._of(host).name

    def logged(self, host: str) -> datetime | None:
        return self._of(host).logged

    def hear(self, host: str, kind: str, logged: datetime | None) -> None:
        sender = self._busy[host] = self._of(host)
        sender.kinds.add(kind)
        sender.heard = time.time()
        known = sender.logged
        if logged and (not known or logged > known or known > datetime.now(UTC) + _WILD):
            sender.logged = logged

    def watermarks(self, now: float, caught_up: bool) -> list[Watermark]:
        """Silence says nothing until all that has been sent is `caught_up` with."""
        due, self._busy = self._busy, {}
        if caught_up and now >= self._next_round:
            self._next_round = now + 1
            for host, sender in list(self.by_name.items()):
                if now - sender.heard > _FORGOTTEN:
                    del self.by_name[host]
                elif _is_due(sender, now):
                    due[host] = sender
        return [self._mark(s, s.logged, now, caught_up) for s in due.values() if s.logged]

    def _of(self, host: str) -> Sender:
        if host not in self.by_name:
            self.by_name[host] = Sender(printable(host.lower()), heard=time.time())
        return self.by_name[host]

    def _mark(self, sender: Sender, logged: datetime, now: float, caught_up: bool) -> Watermark:
        sender.marked, quiet = now, now - sender.heard
        basis: Literal["log", "clock", "end"] = "clock" if caught_up else "log"
        reached = logged
        if caught_up and quiet >= _QUIET:
            reached += timedelta(seconds=int(quiet))
            basis = "end" if MANAGER_LOGS.isdisjoint(sender.kinds) else "clock"
        kinds = tuple(sorted(sender.kinds))
        checksums = {p.checksum for p in self._patterns if any(map(p.applies_to, kinds))}
        patterns = tuple(sorted(checksums))
        return Watermark(
            reached, sender.name, "", "", 0, "", basis, logged, kinds, patterns=patterns
        )


def _is_due(sender: Sender, now: float) -> bool:
    if sender.marked < sender.heard + _QUIET <= now:
        return True
    if not MANAGER_LOGS.isdisjoint(sender.kinds):
        return now - sender.heard < _MANAGER_GONE and now - sender.marked >= _HEARTBEAT
    every = _EXECUTE_HEARTBEAT if SUBMIT_LOGS.isdisjoint(sender.kinds) else _HEARTBEAT
    return now - sender.marked >= every
