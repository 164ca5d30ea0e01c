"""Records for the topic of jobs."""

import re
from datetime import UTC, datetime, timedelta
from itertools import count

from poolwatch.model import wire
from poolwatch.model.events import RunStartedEvent
from poolwatch.model.routing import partition_of

TIME = datetime(2026, 1, 1, tzinfo=UTC)


def start_of(number):
    """The line that says that a job has started. Higher numbers are later in the log."""
    origin = TIME + timedelta(seconds=number), "ap1", "ShadowLog", "f00d", number, "a line"
    return wire.encode([RunStartedEvent(*origin, f"{number}.0", "shadow", machine="ep1")])[0]


def placed(record, partition):
    """The record, with its jobs renumbered to belong in that one of two partitions."""

    def renumbered(found):
        jobs = (f"{int(found[1])}.{proc}" for proc in count())
        return b'"job":"%s"' % next(j for j in jobs if partition_of(j, 2) == partition).encode()

    return re.sub(rb'"job":"(\d+)\.0"', renumbered, record)


NEWER = start_of(999).replace(b'"v":1', b'"v":99').replace(b'"999.0"', b'"999.1"')
INVALID = start_of(999).replace(b'"999.0"', b"999")
UNDECODABLE = b"\xff\x00 not JSON"
