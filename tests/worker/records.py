"""Records for the topic of jobs."""

from datetime import UTC, datetime, timedelta

from poolwatch.model import wire
from poolwatch.model.events import RunStartedEvent

TIME = datetime(2026, 1, 1, tzinfo=UTC)


def start_of(number):
    """The line that says that a job has started. Higher numbers are later in the log."""
    origin = TIME + timedelta(seconds=number), "ap1", "ShadowLog", "f00d", number, "a line"
    return wire.encode([RunStartedEvent(*origin, f"{number}.0", "shadow", machine="ep1")])[0]


NEWER = start_of(999).replace(b'"v":1', b'"v":99')
INVALID = start_of(999).replace(b'"999.0"', b"999")
UNDECODABLE = b"\xff\x00 not JSON"
