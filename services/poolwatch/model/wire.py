"""Events as lines of JSON. A Kafka record holds one or more.

A line's `v` is the lowest format that can read it, and not that of its writer. So an older worker
goes on with all that it understands, and waits for its upgrade only at a line that it does not.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache, reduce
from operator import or_
from typing import Any

import msgspec

from poolwatch.model import facts
from poolwatch.model.events import Event

RECORD_LIMIT = 512 * 1024
"""Records are cut at this size, which is half of what a broker takes by default."""
_EARLIEST, _LATEST = datetime(1969, 1, 1, tzinfo=UTC), datetime(2300, 1, 1, tzinfo=UTC)


def _leaves(kind: type[Event]) -> Iterator[type[Event]]:
    for child in kind.__subclasses__():
        if child.__struct_config__.tag != child.__name__:
            yield child
        yield from _leaves(child)


ALL_TYPES = tuple(_leaves(Event))
FORMAT = 2
"""The highest that this release reads."""
PUBLIC_TYPES = tuple(kind for kind in ALL_TYPES if not issubclass(kind, facts.Fact))
_ENDINGS = {kind: b',"v":%d}\n' % kind.added_in for kind in ALL_TYPES}
_encoder = msgspec.json.Encoder()


class BadLine(msgspec.Struct):
    line: bytes
    reason: str
    detail: str
    newer_format: int = 0
    """The format that the line states, if this release cannot read it."""


def encode(events: Iterable[Event]) -> list[bytes]:
    return as_lines(events).splitlines()


def as_lines(events: Iterable[Event]) -> bytes:
    """One line for each event, with its newline."""
    lines, append = bytearray(), _encoder.encode_into
    for event in events:
        append(event, lines, -1)
        # Fields that have their default are left out, but every line must state its version.
        lines.pop()
        lines += _ENDINGS[type(event)]
    return bytes(lines)


def records(events: Iterable[Event]) -> Iterator[bytes]:
    lines, start = as_lines(events), 0
    while start < len(lines):
        end = lines.rfind(b"\n", start, start + RECORD_LIMIT + 1)
        end = end if end > 0 else lines.index(b"\n", start)
        yield lines[start:end]
        start = end + 1


@cache
def _decoder() -> msgspec.json.Decoder[Any]:
    """It is slow to make, and only workers need it."""
    return msgspec.json.Decoder(reduce(or_, ALL_TYPES))


def decode(record: bytes) -> tuple[list[Event], list[BadLine]]:
    """The events of a record. A bad line does not cost the good ones beside it."""
    try:
        events = _decoder().decode_lines(record)
        for event in events:
            if not _EARLIEST < event.time < _LATEST:
                break
        else:
            if events:
                return events, []
    except (ValueError, RecursionError):
        pass
    events, bad = [], []
    for line in filter(bytes.strip, record.split(b"\n")):
        try:
            event = _decoder().decode(line)
            if not _EARLIEST < event.time < _LATEST:
                raise ValueError(f"no log was written in the year {event.time.year}")
            events.append(event)
        except (ValueError, RecursionError) as error:
            bad.append(_bad_line(line, str(error)[:300]))
    return events, bad if events or bad else [BadLine(record, "undecodable", "an empty record")]


def _bad_line(line: bytes, detail: str) -> BadLine:
    import orjson

    try:
        fields = orjson.loads(line)
    except orjson.JSONDecodeError:
        return BadLine(line, "undecodable", detail)
    version = fields.get("v") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT:
        return BadLine(line, "newer_schema", detail, version)
    return BadLine(line, "invalid", detail)
