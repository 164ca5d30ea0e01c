"""StarterLog: jobs that could not be started, and the names of submit hosts."""

from msgspec import Struct

from poolwatch.logs.daemon import JOB, SINFUL, DaemonParser, rule
from poolwatch.logs.names import address_of, host_of
from poolwatch.model.events import AddressNamed, Origin, StarterFailed


class _Memory(Struct):
    job: str = ""
    schedd: str = ""
    address: str = ""
    error: tuple[str, str] = ("", "")


class StarterParser(DaemonParser):
    daemon = "STARTER"
    memory: _Memory

    def _new_memory(self) -> _Memory:
        return _Memory()

    @rule(rf"Communicating with shadow {SINFUL}")
    def _connected(self, at: Origin, _: str, sinful: str) -> None:
        memory, address, name = self.memory, address_of(sinful), host_of(sinful)
        memory.error = "", ""
        if name != address and (address, name) != (memory.address, memory.schedd):
            self._events.append(AddressNamed(*at, address, name))
        memory.address, memory.schedd = address, name

    @rule(rf"Starting a \w+ universe job with ID: {JOB}")
    def _starting(self, at: Origin, _: str, job: str) -> None:
        self.memory.job, self.memory.error = job, ("", "")

    @rule(
        r"((?:Cannot find/execute|Create_Process.{0,500}? failed|Failed to (?:execute|create)"
        r"|Failed to open .{0,500}? as standard|Singularity test failed|ERROR).*)"
    )
    def _error(self, at: Origin, _: str, message: str) -> None:
        self.memory.error = message.strip(), at[5]

    @rule(r"Failed to start job, exiting")
    def _failed(self, at: Origin, _: str) -> None:
        if job := self.memory.job:
            reason, line = self.memory.error
            self._events.append(StarterFailed(*at[:5], f"{at[5]}\n{line}".strip(), job, reason))
            self.memory.job = ""
