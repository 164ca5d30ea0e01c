"""A quoted log line."""

from collections.abc import Callable
from datetime import datetime
from operator import attrgetter

from msgspec import Struct


class Evidence(Struct, frozen=True, array_like=True, gc=False):
    """A log line, without its secrets, and where it stands."""

    time: datetime
    host: str
    file: str
    offset: int
    text: str


in_order: Callable[[Evidence], tuple[datetime, str, str, int]]
in_order = attrgetter("time", "host", "file", "offset")
"""A sort key that does not depend on the order in which lines arrived."""
