"""How far each file has been read, and the file in which a shipper keeps that."""

import logging
import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from poolwatch.logs.recognise import PARSERS
from poolwatch.model.errors import UserError
from poolwatch.storage.formats import FORMAT, upgraded

log = logging.getLogger(__name__)


class Position(Struct, kw_only=True):
    """All that is needed to go on reading a file. It holds checksums of log text, not the text."""

    source: str
    host: str
    kind: str
    folder: str
    name: str
    first: datetime
    prefix: tuple[int, int]
    """The length and checksum of its first bytes. For the EventLog, that of its id."""
    inode: tuple[int, int]
    size: int = 0
    offset: int = 0
    tail: int = 0
    """The checksum of the bytes just before `offset`."""
    rotated_in: bool = False
    sequence: int | None = None
    bytes_before: int | None = None
    gone: float = 0
    """When it was found to be gone."""
    parser: dict[str, Any] | None = None
    own_name: str = ""
    """What the log calls its host, which `host` may overrule."""
    day_first: bool | None = None
    """Whether its dates have the day before the month. None while nothing shows it."""
    states_zone: bool = False
    shift: int = 0
    """Seconds that are added to its times, to put them on the clock of its host's other logs."""
    shift_zone: str = ""
    """The zone that the host was taken to be in when `shift` was settled. Empty until then."""
    repeats: list[tuple[int, int]] = []
    """Where each stretch of entries that another file has too starts and ends."""
    follows: str = ""
    """The source whose last entries it begins with."""
    alias: str = ""
    alias_host: str = ""
    """Another name that its host may be given, under which its source would be `alias`."""
    checksum: int = 0
    """Of a daemon log's first kibibyte, once it has one. Two hosts' first lines may be alike."""
    streams: bytes = b""
    """Of all forwarded logs, in a position of its own. Their unfinished entries are redacted."""
    whole: bool = False
    """It begins as a daemon begins a file, and so is no excerpt."""


class _Version(Struct):
    format: int


class _Positions(_Version):
    checksum: int
    """A wrong digit would pass for another file, whose events would then count twice."""
    files: Raw


def encode_positions(positions: list[Position]) -> bytes:
    files = msgspec.json.encode([_renamed(position, _escape) for position in positions])
    return msgspec.json.encode(_Positions(FORMAT, crc32(files), Raw(files)))


def decode_positions(data: bytes, name: str) -> list[Position]:
    """Raises ValueError if they are damaged."""
    if (version := msgspec.json.decode(data, type=_Version).format) > FORMAT:
        raise UserError(
            f"{name} has format {version}, from a newer poolwatch; upgrade, or use another "
            "--state-dir"
        )
    stored = msgspec.json.decode(data, type=_Positions)
    if crc32(stored.files) != stored.checksum:
        raise ValueError("its checksum is wrong")
    plain = msgspec.json.decode(stored.files, type=list[dict[str, Any]])
    files = [msgspec.convert(upgraded("position", each, version), Position) for each in plain]
    for position in files:
        if position.kind not in PARSERS or position.offset < 0:
            raise ValueError(f"the position of {position.name} is impossible")
        if position.parser:
            PARSERS[position.kind].check_saved(position.parser)
    return [_renamed(position, _unescape) for position in files]


class PositionFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._written = b""
        self._failing = False

    def load(self) -> list[Position]:
        try:
            self._written = self._path.read_bytes()
            return decode_positions(self._written, str(self._path))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise UserError(
                f"cannot read {self._path}: {error.strerror}; check --state-dir"
            ) from None
        except ValueError as error:
            log.warning(
                "%s is damaged (%s), so the logs are read again from their start. "
                "Workers drop what they already have.",
                self._path, error,
            )  # fmt: skip
            return []

    def save(self, positions: list[Position]) -> None:
        """A full disk stops nothing: the old file stays, and a restart sends some events again."""
        data, fresh = encode_positions(positions), self._path.with_suffix(".new")
        if data == self._written:
            return
        try:
            with open(os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as out:
                out.write(data)
                out.flush()
                os.fsync(out.fileno())
            os.replace(fresh, self._path)
        except OSError as error:
            if not self._failing:
                log.warning("cannot save %s: %s; shipping goes on", self._path, error.strerror)
            self._failing = True
        else:
            self._written, self._failing = data, False


def _renamed(position: Position, change: Callable[[str], str]) -> Position:
    if position.folder.isascii() and position.name.isascii():
        return position
    return replace(position, folder=change(position.folder), name=change(position.name))


def _escape(path: str) -> str:
    """A path need not be valid Unicode, so its bytes are stored one to a character."""
    return os.fsencode(path).decode("latin-1")


def _unescape(stored: str) -> str:
    return os.fsdecode(stored.encode("latin-1"))
