"""What a running service has been told: silences, and machines that are retired."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from poolwatch.model.errors import UserError

_Time = Annotated[datetime, Meta(tz=True)]


class AddedSilence(Struct, frozen=True, kw_only=True, tag="silence", tag_field="kind"):
    """One from the settings file has no `id` and no `created`, and may have no end."""

    id: str
    detector: str
    subject: dict[str, str]
    until: _Time | None
    reason: str
    created: _Time | None


class Retirement(Struct, frozen=True, kw_only=True, tag="retirement", tag_field="kind"):
    machine: str
    created: _Time
    arrived: _Time | None = None
    """When it had last joined the pool, by the logs. A later arrival is its return."""
    returned: _Time | None = None


class Listing(Struct):
    silences: list[AddedSilence]
    retired: list[Retirement]
    problem: str


Entry = AddedSilence | Retirement
_decoder: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Entry)


class NotStored(UserError):
    """A change could not be made durable, and so was not made."""


class Silences:
    """These are kept in memory only. `run` adds a file, and workers a topic."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        """Replaced whole at each change, so that any thread may read it."""
        self.revision = 0
        self.problem = ""
        """Why some may be missing, and none can be added."""

    async def put(self, key: str, entry: Entry | None) -> None:
        """None removes it. On return it is durable and in `entries`. Raises NotStored."""
        self.take({key: entry})

    def take(self, changes: dict[str, Entry | None]) -> None:
        self.entries = self.changed_by(changes)
        self.revision += 1

    def changed_by(self, changes: dict[str, Entry | None]) -> dict[str, Entry]:
        return {key: entry for key, entry in (self.entries | changes).items() if entry}

    def added(self) -> list[AddedSilence]:
        """Those that have not ended."""
        now = datetime.now(UTC)
        silences = [entry for entry in self.entries.values() if isinstance(entry, AddedSilence)]
        return [silence for silence in silences if silence.until and silence.until > now]

    def retirements(self) -> dict[str, Retirement]:
        """By machine, with those that have returned."""
        return {e.machine: e for e in self.entries.values() if isinstance(e, Retirement)}


def silence_key(name: str) -> str:
    return f"silence/{name}"


def retirement_key(machine: str) -> str:
    return f"retirement/{machine}"


def decode_entry(data: bytes | msgspec.Raw) -> Entry:
    """Raises ValueError."""
    return _decoder.decode(data)
