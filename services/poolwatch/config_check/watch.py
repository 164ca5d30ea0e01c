"""Reads the policy knobs of the hosts whose logs are followed, and tells of changes."""

import hashlib
import logging
import os
import re
import subprocess
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from poolwatch.model.errors import UserError
from poolwatch.model.events import ConfigurationReadEvent, Event
from poolwatch.redaction import MASK

log = logging.getLogger(__name__)

DUMP = "config.dump"
"""Beside a host's logs, the output of `condor_config_val -summary` there."""

_EVERY, _RESEND_EVERY = 60, 12 * 3600
_LONGEST_VALUE, _MOST_TEXT = 2000, 32_000
# Only what remedies and advice read leaves the host. Paths, keys and the like stay.
_KEPT = re.compile(
    r"(?:\w+\.)?(?:"
    r"(?:ALLOW|DENY|DEFRAG|GROUP|PREEMPTION|SYSTEM_PERIODIC|WANT|MAX_CONCURRENT)_\w+"
    r"|NEGOTIATOR_(?:\w+_RANK|CONSIDER_\w+|INTERVAL)|\w*UPDATE_INTERVAL|CLASSAD_LIFETIME"
    r"|START|RANK|PREEMPT|SUSPEND|CONTINUE|KILL|MAXJOBRETIREMENTTIME|MAX_JOBS_RUNNING"
    r"|DAEMON_LIST|CONDOR_HOST|UPDATE_COLLECTOR_WITH_TCP|JOB_DEFAULT_\w+|USER_JOB_WRAPPER"
    r"|RESERVED_DISK|FILE_TRANSFER_DISK_LOAD_THROTTLE)"
)


class ConfigurationWatch:
    """Reads in a thread of its own, as `condor_config_val` may wait for a slow include."""

    def __init__(
        self, host: str, is_own_pool: Callable[[], bool], folders: Callable[[], Mapping[str, str]]
    ) -> None:
        """`folders` gives a folder of each host's logs. `host` is this one."""
        self._host, self._is_own_pool, self._folders = host, is_own_pool, folders
        # A new source for each process, so that offsets can start again from 0.
        self._source, self._offsets = f"config-{uuid.uuid4().hex[:16]}", count()
        self._sent: dict[str, tuple[bytes, float]] = {}
        self._ready: deque[Event] = deque()
        self._thread: threading.Thread | None = None
        self._due, self._hosts = 0.0, 0

    def collect(self) -> list[Event]:
        """What has been read since the last call."""
        if not (self._thread and self._thread.is_alive()):
            folders = self._folders()
            if time.monotonic() >= self._due or len(folders) > self._hosts:
                self._due, self._hosts = time.monotonic() + _EVERY, len(folders)
                self._thread = threading.Thread(target=self._read, args=[folders], daemon=True)
                self._thread.start()
        return [self._ready.popleft() for _ in range(len(self._ready))]

    def _read(self, folders: Mapping[str, str]) -> None:
        from poolwatch.config_check.reader import knobs_in, read_file

        for host, folder in {self._host: "", **folders}.items():
            dump, data = Path(folder, DUMP), b""
            try:
                if folder and os.path.isfile(dump):
                    data = read_file(dump)
                elif host == self._host and self._is_own_pool():
                    data = _summary()
                before, sent = self._sent.get(host, (b"", 0.0))
                digest = hashlib.sha256(data).digest()
                if data and (digest != before or time.monotonic() - sent >= _RESEND_EVERY):
                    self._sent[host] = digest, time.monotonic()
                    self._tell(host, kept(knobs_in(data, DUMP)))
            except (UserError, OSError, subprocess.SubprocessError) as error:
                if self._sent.get(host, (b"",))[0] != b"failed":
                    log.warning("cannot read the configuration of %s: %s", host, error)
                self._sent[host] = b"failed", 0.0

    def _tell(self, host: str, knobs: dict[str, str]) -> None:
        origin = datetime.now(UTC), host, DUMP, self._source, next(self._offsets)
        self._ready.append(ConfigurationReadEvent(*origin, f"knobs: {len(knobs)}", knobs))


def kept(knobs: Mapping[str, str]) -> dict[str, str]:
    """A value that is too long is masked and never cut, so that no remedy builds on a part."""
    chosen, room = {}, _MOST_TEXT
    # A site may have thousands of groups, and those must not crowd out the rest.
    for name in sorted(filter(_KEPT.fullmatch, knobs), key=lambda n: ("GROUP_" in n, n)):
        value = knobs[name] if len(knobs[name]) <= min(_LONGEST_VALUE, room) else MASK
        if (room := room - len(name) - len(value)) < -_LONGEST_VALUE:
            break
        chosen[name] = value
    return chosen


def _summary() -> bytes:
    command = ["condor_config_val", "-summary"]
    return subprocess.run(command, capture_output=True, timeout=30, check=True).stdout
