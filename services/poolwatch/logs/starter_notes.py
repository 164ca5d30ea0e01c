"""Gives each StarterLog line that a plugin asked for to the job that its starter ran.

A starter names its job only after the input transfer, so the lines before that wait for it.
"""

import re
from collections.abc import Callable, Sequence
from datetime import datetime

from msgspec import Struct

from poolwatch.logs.daemon import JOB, SINFUL
from poolwatch.logs.names import host_of
from poolwatch.logs.patterns import LinePattern
from poolwatch.model.events import Event, LineEvent, NotedEvent, Origin
from poolwatch.model.ids import is_address

TURN = re.compile(
    r"(?P<begins>\*\* \S+ \(CONDOR_STARTER\) STARTING UP)"
    r"|(?P<ends>\*\*\*\* \S+ \(condor_STARTER\) .*EXITING)"
    rf"|Communicating with shadow (?P<shadow>{SINFUL})"
    rf"|(?:Starting a \w+ universe job with ID:|Skipping execution of Job) (?P<job>{JOB})"
    rf"|Job (?P<due>{JOB}) (?:set to execute|deferred for)"
)
"""The messages that say whose lines follow."""
_PID = re.compile(r"\(pid:(\d+)\)")
_MOST_STARTERS, _MOST_WAITING = 256, 200
_FIRST_INDEX = 1 << 18


class _Waiting(Struct, array_like=True):
    pattern: str
    time: datetime
    file: str
    offset: int
    text: str
    fields: dict[str, str]


class Starter(Struct, array_like=True):
    job: str = ""
    schedd: str = ""
    waiting: list[_Waiting] = []


class StarterNotes:
    def __init__(
        self,
        starters: dict[str, Starter],
        patterns: Sequence[LinePattern],
        add: Callable[[Event], None],
    ) -> None:
        """`starters` are by process id, oldest first. Several may write to one log."""
        self._starters, self._patterns, self._add = starters, patterns, add
        self._index = _FIRST_INDEX

    def read(self, at: Origin, message: str) -> None:
        starters, turn = self._starters, TURN.match(message)
        pid = found[1] if (found := _PID.search(at[5], 0, 100)) else ""
        self._index = _FIRST_INDEX
        if turn and not turn["ends"]:
            if pid not in starters or turn["begins"]:
                self._close(pid, at)
                starters[pid] = Starter()
                if len(starters) > _MOST_STARTERS:
                    self._close(next(iter(starters)), at)
            starters[pid].job = turn["job"] or turn["due"] or starters[pid].job
            if turn["shadow"] and not is_address(name := host_of(turn["shadow"])):
                starters[pid].schedd = name
        # A process that is no starter is a child of the latest, such as a file transfer.
        starter = starters.get(pid) or next(reversed(starters.values()), None)
        if starter and (starter.job or len(starter.waiting) >= _MOST_WAITING):
            self._release(starter, at)
        for pattern in self._patterns:
            if (fields := pattern.fields(message)) is None:
                continue
            needs_job = pattern.kind in ("job", "key") and "job" not in fields
            if starter and needs_job and not starter.job:
                starter.waiting.append(_Waiting(pattern.name, at[0], at[2], at[4], at[5], fields))
            else:
                self._send(pattern.event(at, fields, *_job_of(starter)), at)
        if turn and turn["ends"]:
            self._close(pid, at)

    def end(self, at: Origin) -> None:
        """The log has ended for good, so no line may wait any longer."""
        for starter in self._starters.values():
            self._release(starter, at)

    def _close(self, pid: str, at: Origin) -> None:
        if starter := self._starters.pop(pid, None):
            self._release(starter, at)

    def _release(self, starter: Starter, at: Origin) -> None:
        waiting, starter.waiting = starter.waiting, []
        for line in waiting:
            for pattern in (p for p in self._patterns if p.name == line.pattern):
                own = line.time, at[1], line.file, at[3], line.offset, line.text
                self._send(pattern.event(own, line.fields, *_job_of(starter)), at)

    def _send(self, event: Event | None, at: Origin) -> None:
        if isinstance(event, NotedEvent | LineEvent):
            # Offsets must rise, or the event would pass for a duplicate.
            if event.offset != at[4]:
                event.line_offset, event.offset = event.offset, at[4]
            event.index, self._index = self._index, self._index + 1
            self._add(event)


def _job_of(starter: Starter | None) -> tuple[str, str]:
    return (starter.job, starter.schedd) if starter else ("", "")
