"""Sorts the records of many hosts and logs, and counts those that it cannot place."""

import re
from collections import Counter
from collections.abc import Iterable

from poolwatch.logs.forwarded.pieces import Log, Piece
from poolwatch.logs.forwarded.records import read_record
from poolwatch.logs.parser import ENTRY_LIMIT
from poolwatch.logs.recognise import LOG_NAMES, foreign_kinds, has_usual_name
from poolwatch.logs.stamps import TimeFormat

MOST_LOGS = 100_000
NO_RECORD = "in no forwarder's format"
TOO_LONG = f"over the limit of {ENTRY_LIMIT >> 20} MiB"
NO_HOST = "with no host; add one in the forwarder, or give --host"
MIXED = "of several logs under one tag; forward each file's path, or give each log its own tag"
_HOST = re.compile(r"[\w.:-]{1,255}", re.ASCII)
_DAEMON = re.compile(r"(?:(?:ht)?condor[._-]?)?(?P<kind>[a-z]+?)(?:[._-]?log)?")
_LONGEST_PATH, _LAST_OFFSET = 4096, 2**42


class Sorter:
    def __init__(self, form: TimeFormat) -> None:
        self._form = form
        self.logs: dict[tuple[str, str], Log] = {}
        self.unplaced = Counter[str]()
        """Lines, by what is wrong with them."""
        self.repeated = 0

    def sort(self, records: Iterable[bytes], own_host: str) -> dict[Piece, Log]:
        """The pieces that grew, oldest first. `own_host` is for records that name none."""
        grown, logs, form = {}, self.logs, self._form
        for raw in records:
            if len(raw) >= ENTRY_LIMIT:
                self.unplaced[TOO_LONG] += 1
                continue
            if not (record := read_record(raw)):
                self.unplaced[NO_RECORD] += bool(raw.strip())
                continue
            host, path, offset, line = record
            if host in ("", "-", "localhost"):
                host = own_host
            if not (log := logs.get((host, path))):
                if not (_HOST.fullmatch(host) or host == own_host != ""):
                    self.unplaced[NO_RECORD if host else NO_HOST] += 1
                    continue
                if len(path) <= _LONGEST_PATH:
                    log = logs[host, path] = Log(host, path)
            if not log or (offset and not 0 < offset < _LAST_OFFSET):
                self.unplaced[NO_RECORD] += 1
            elif piece := log.add(offset, line.removesuffix(b"\n"), form):
                grown[piece] = log
            else:
                self.repeated += 1
        return grown


def name_of(log: Log) -> str:
    """Its file's name. A tag such as `condor_startd` stands for that daemon's log."""
    if len(parts := re.split(r"[/\\]", log.path.rstrip(":"))) > 1:
        return parts[-1] or "log"
    daemon = _DAEMON.fullmatch(parts[0].lower())
    return LOG_NAMES.get(daemon["kind"] if daemon else "", parts[0] or "log")


def may_be_mixed(log: Log) -> bool:
    """Whether it has only a tag, which several files may share."""
    return not (re.search(r"[/\\]", log.path) or has_usual_name(name_of(log)))


def kinds_in(text: bytes | bytearray) -> set[str]:
    return foreign_kinds(b"\n" + text, "")
