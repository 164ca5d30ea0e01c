"""Writes a history to disk as HTCondor and logrotate would, keeping every rotated file."""

import os
import shutil
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from scripts.faults.history import Entry

_STAMP = "%m/%d/%y %H:%M:%S"
_COPIED_AND_TRUNCATED = ("StartLog", "NegotiatorLog")


class Log:
    """A job's own log, which is never rotated."""

    def __init__(self, path: Path, time: datetime) -> None:
        self.path, self.size = path, 0
        path.parent.mkdir(parents=True, exist_ok=True)

    def append(self, text: str) -> None:
        with self.path.open("ab") as file:
            self.size += file.write(text.encode("latin-1"))

    def rotate(self, time: datetime) -> str:
        """How it was rotated, if it was."""
        return ""

    def _make_room(self) -> Path:
        count = len(list(self.path.parent.glob(f"{self.path.name}.[0-9]*")))
        for number in range(count, 0, -1):
            os.rename(f"{self.path}.{number}", f"{self.path}.{number + 1}")
        return Path(f"{self.path}.1")


class DaemonLog(Log):
    def rotate(self, time: datetime) -> str:
        old, stamp = Path(f"{self.path}.{time:%Y%m%dT%H%M%S}"), time.strftime(_STAMP)
        if old.exists():
            return ""
        self.append(f"{stamp} MaxLog = {self.size} bytes, length = {self.size}\n")
        self.append(f'{stamp} Saving log file to "{old}"\n')
        self.path.rename(old)
        self.size = 0
        self.append(f"{stamp} Now in new log file {self.path}\n")
        return "time-stamped"


class TruncatedLog(Log):
    def rotate(self, time: datetime) -> str:
        shutil.copyfile(self.path, self._make_room())
        os.truncate(self.path, 0)
        self.size = 0
        return "copied and truncated"


class EventLog(Log):
    def __init__(self, path: Path, time: datetime) -> None:
        super().__init__(path, time)
        self._sequence, self._before, self._created = 1, 0, time
        self.append(self._header(0))

    def rotate(self, time: datetime) -> str:
        with self.path.open("r+b") as file:
            file.write(self._header(self.size).encode())
        self.path.rename(self._make_room())
        self._sequence, self._before = self._sequence + 1, self._before + self.size
        self._created, self.size = time, 0
        self.append(self._header(0))
        return "numbered"

    def _header(self, size: int) -> str:
        created = int(self._created.timestamp())
        fields = (
            f"Global JobLog: ctime={created} id=0.4179.{created}.{self._sequence} "
            f"sequence={self._sequence} size={size} events=0 offset={self._before} event_off=0 "
            "max_rotation=999 creator_name=<>"
        )
        return f"008 (-01.-01.-01) {self._created:%m/%d %H:%M:%S} {fields:256}\n...\n"


class Writer:
    """Logs go to `root/ROLE/HOST/`. The file `clock` holds the time that they have reached."""

    def __init__(self, history: list[Entry], root: Path, clock: Path, random: Random) -> None:
        self._history, self._root, self._clock, self._random = history, root, clock, random
        self._logs: dict[tuple[str, str], Log] = {}
        self._limits: dict[Log, int] = {}
        self._begun = 0
        """Characters of the next entry that are already on disk."""
        self.written = 0
        self.rotations = Counter[str]()
        self.folders = sorted({root / entry.host[:2] for entry in history})
        for folder in self.folders:
            folder.mkdir(parents=True)
        self._set_clock(history[0].time)

    def write(self, count: int) -> None:
        """That many more entries, and part of the next."""
        for entry in self._history[self.written : self.written + count]:
            self._log_for(entry).append(entry.text[self._begun :])
            self.written, self._begun = self.written + 1, 0
        if self.written < len(self._history) and not self._begun:
            entry = self._history[self.written]
            log, self._begun = self._log_for(entry), self._random.randrange(len(entry.text))
            log.append(entry.text[: self._begun])
            self._set_clock(entry.time)

    def finish(self) -> None:
        """Every host logs a last line as the clock stops, so `analyze` ends at the same time."""
        self.write(len(self._history))
        end = self._history[-1].time + timedelta(minutes=1)
        self._set_clock(end)
        for (_, name), log in self._logs.items():
            if name == "MasterLog":
                log.append(f"{end.strftime(_STAMP)} Preen pid is 4242\n")

    def _log_for(self, entry: Entry) -> Log:
        if (log := self._logs.get((entry.host, entry.log))) is None:
            path = self._root / entry.host[:2] / entry.host / entry.log
            log = self._logs[entry.host, entry.log] = _kind_of(entry.log)(path, entry.time)
            self._limits[log] = self._random.randrange(20_000, 60_000)
        if not self._begun and log.size > self._limits[log] and (how := log.rotate(entry.time)):
            self.rotations[how] += 1
            self._limits[log] = self._random.randrange(20_000, 200_000)
        return log

    def _set_clock(self, time: datetime) -> None:
        fresh = self._clock.with_suffix(".new")
        fresh.write_text(time.isoformat())
        fresh.replace(self._clock)


def _kind_of(name: str) -> type[Log]:
    if name.endswith(".log"):
        return Log
    if name == "EventLog":
        return EventLog
    return TruncatedLog if name in _COPIED_AND_TRUNCATED else DaemonLog
