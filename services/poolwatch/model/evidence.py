"""A quoted log line."""

from datetime import datetime

from msgspec import Struct


class Evidence(Struct, frozen=True, array_like=True, gc=False):
    """A log line, without its secrets, and where it stands."""

    time: datetime
    host: str
    file: str
    offset: int
    text: str


def in_order(line: Evidence) -> tuple[datetime, str, str, int]:
    """A sort key that does not depend on the order in which lines arrived."""
    return line.time, line.host, line.file, line.offset
