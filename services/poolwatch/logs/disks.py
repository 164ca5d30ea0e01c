"""Which volume a message says is full."""

import re

from poolwatch.model.events import DiskFullEvent, Origin
from poolwatch.model.outages import Volume

LOG_UNWRITABLE = "44"
"""The exit status of a daemon that cannot write its log."""
NO_SPACE = r"(?:errno\W{1,3}28\b|No space left on device)"

_NO_SPACE = re.compile(NO_SPACE)
_PATH = re.compile(r"(?<![\w/.])/[^\s'\"]*[^\s'\".,:;)]")
_VOLUMES: list[tuple[Volume, re.Pattern[str]]] = [
    ("execute", re.compile(r"/dir_\d+|/execute\b")),
    ("spool", re.compile(r"job_queue\.log|Accountantnew\.log|/spool\b", re.IGNORECASE)),
    ("log", re.compile(r"/log/|Log$")),
]


def full_disk(at: Origin, daemon: str, message: str) -> list[DiskFullEvent]:
    """The event for a fatal error, if that is for lack of space."""
    if not _NO_SPACE.search(message):
        return []
    path = found[0] if (found := _PATH.search(message)) else ""
    volume: Volume = next((name for name, sign in _VOLUMES if sign.search(path)), "unknown")
    return [DiskFullEvent(*at, volume, path, daemon, True, index=1)]


def log_unwritable(at: Origin, daemon: str) -> DiskFullEvent:
    return DiskFullEvent(*at, "log", "", daemon, False, index=1)
