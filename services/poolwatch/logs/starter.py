"""StarterLog: jobs that could not be started, checkpoints, and the names of submit hosts."""

import re
from collections.abc import Callable
from datetime import datetime

from msgspec import Struct

from poolwatch.logs.daemon import JOB, SINFUL, DaemonParser, rule
from poolwatch.logs.names import address_of, host_of
from poolwatch.logs.starter_notes import TURN, Starter, StarterNotes
from poolwatch.model.events import (
    AddressNamedEvent,
    Origin,
    StarterCheckpointedEvent,
    StarterFailedEvent,
)

_MOST_NAMES = 50
# The socket's name differs with each run, and says nothing of the host.
_SHADOW = re.compile(r"Communicating ++with ++shadow ++<(?>(?:[^>\s&]++|&(?!sock=[\w.-]*+>))*)")
_FAILURE = re.compile(r"job, ++exiting")
_RESTARTED, _TAKEN = "unhandled job exit", "about CheckpointTaken"


class _Memory(Struct):
    job: str = ""
    names: dict[str, str] = {}
    error: tuple[str, str] = ("", "")
    starters: dict[str, Starter] = {}
    began: datetime | None = None
    processes: int = 0


class StarterParser(DaemonParser):
    daemon = "STARTER"
    memory: _Memory

    def _new_memory(self) -> _Memory:
        return _Memory()

    def _searches(self) -> list[Callable[[str], object]]:
        return [TURN.match, *super()._searches()]

    def _note_patterns(self, at: Origin, message: str, job: str, schedd: str) -> None:
        StarterNotes(self.memory.starters, self.patterns, self._events.append).read(at, message)

    def _end(self, offset: int) -> None:
        at = self.clock.last, self.host, self.file, self.source, offset, ""
        StarterNotes(self.memory.starters, self.patterns, self._events.append).end(at)

    def _matches(self, rules: re.Pattern[str]) -> list[re.Match[str]]:
        """These are a pool's longest logs, and seldom say anything.

        Unless a job failed to start or checkpointed, only shadows' names and the last job count.
        """
        text = self._text
        last_job = text.rfind(" universe job with ID: ")
        shadows = dict.fromkeys(_SHADOW.findall(text, 0, max(last_job, 0)))
        if last_job < 0 or len(shadows) > _MOST_NAMES or _FAILURE.search(text):
            return super()._matches(rules)
        if _RESTARTED in text or _TAKEN in text:
            return super()._matches(rules)
        places = sorted(text.find(shadow) for shadow in shadows)
        found = [rules.match(text, text.rfind("\n", 0, place)) for place in [*places, last_job]]
        addresses = {address_of(shadow.partition("<")[2]) for shadow in shadows}
        sound = all(line and self.clock.form.parse(line[1]) for line in found)
        if not (sound and self._is_a_start(last_job)) or len(addresses) < len(shadows):
            return super()._matches(rules)
        *first_mentions, last = filter(None, found)
        return [*first_mentions, *rules.finditer(text, last.start())]

    def _is_a_start(self, position: int) -> bool:
        """An error may quote those words too, from a job's arguments."""
        header = self._stamps().match(self._text, self._text.rfind("\n", 0, position))
        return header is not None and self._text.startswith("Starting a ", header.end())

    @rule(rf"Communicating with shadow {SINFUL}")
    def _connected(self, at: Origin, _: str, sinful: str) -> None:
        memory, address, name = self.memory, address_of(sinful), host_of(sinful)
        memory.error = "", ""
        if name != address and memory.names.get(address) != name:
            if len(memory.names) >= _MOST_NAMES:
                memory.names.clear()
            memory.names[address] = name
            self._events.append(AddressNamedEvent(*at, address, name))

    @rule(rf"Starting a \w+ universe job with ID: {JOB}")
    def _starting(self, at: Origin, _: str, job: str) -> None:
        self.memory.job, self.memory.error = job, ("", "")
        self.memory.began, self.memory.processes = at[0], 0

    @rule(r"Create_Process succeeded")
    def _spawned(self, at: Origin, _: str) -> None:
        self.memory.processes += 1

    @rule(_RESTARTED)
    def _restarted(self, at: Origin, message: str) -> None:
        """Older versions show a checkpoint only so: the program exited and was started again."""
        if self.memory.processes > 1:
            self.memory.processes = 1
            self._checkpointed(at, message)

    @rule(rf"Requesting guidance from the shadow {_TAKEN}")
    def _checkpointed(self, at: Origin, _: str) -> None:
        if (job := self.memory.job) and (began := self.memory.began) and began <= at[0]:
            self._events.append(StarterCheckpointedEvent(*at, job, (at[0] - began).total_seconds()))

    @rule(r"Cannot find/execute")
    @rule(r"Create_Process(?! succeeded).{0,500}? failed")
    @rule(r"Failed to (?:execute|create|open .{0,500}? as standard)")
    @rule(r"Singularity test failed")
    @rule(r"ERROR")
    def _error(self, at: Origin, _: str) -> None:
        self.memory.error = self._message(at), at[5]

    @rule(r"Failed to start job, exiting")
    def _failed(self, at: Origin, _: str) -> None:
        if job := self.memory.job:
            reason, line = self.memory.error
            self._events.append(
                StarterFailedEvent(*at[:5], f"{at[5]}\n{line}".strip(), job, reason)
            )
            self.memory.job = ""
