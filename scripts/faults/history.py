"""Recorded pools, joined end to end into one long history of the same hosts."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from poolwatch.model.rotation import age_of, family_of
from scripts.devtools import pools

_FORMS = {17: "%m/%d/%y %H:%M:%S", 14: "%m/%d %H:%M:%S", 19: "%Y-%m-%d %H:%M:%S"}
_ENTRY = re.compile(
    r"^(?:\d{3} \([-\d.]+\) )?((?:\d\d/\d\d(?:/\d\d)?|\d{4}-\d\d-\d\d) \d\d:\d\d:\d\d)", re.M
)
# The recordings' clusters have three digits, and so have the addresses that this passes over.
_CLUSTER = re.compile(r"(?<![\d.])0*([1-9]\d\d)(?=\.\d)(?!(?:\.\d+){3})")
_OF_ROTATION = re.compile(r"Global JobLog: |MaxLog = |Saving log file to|Now in new log file")


class Entry(NamedTuple):
    time: datetime
    host: str
    log: str
    text: str


def usable_recordings() -> list[str]:
    """All whose logs have the usual time stamps."""
    return [
        name
        for name in pools.names()
        if pools.recording(name).parent.name == "recordings" and not name.endswith("log-formats")
    ]


def join(recordings: Sequence[str], start: datetime) -> list[Entry]:
    """Every line or event in order of time. Each recording gets job numbers of its own."""
    history: list[Entry] = []
    for number, name in enumerate(recordings):
        entries = sorted(_read(name, number), key=lambda entry: entry.time)
        shift = start - entries[0].time
        history += [_moved(entry, shift, number) for entry in entries]
        start = history[-1].time + timedelta(seconds=2)
    return history


def overlay(recordings: Sequence[str], start: datetime) -> list[Entry]:
    """All recordings at once, each on hosts of its own. One cut then falls in every incident."""
    history: list[Entry] = []
    for number, name in enumerate(recordings):
        entries = sorted(_read(name, number), key=lambda entry: entry.time)
        for entry in (_moved(entry, start - entries[0].time, number) for entry in entries):
            domain = f"site{number}.example.org"
            text = entry.text.replace("example.org", domain).replace(
                "192.0.2.", f"198.18.{number}."
            )
            history.append(
                entry._replace(host=entry.host.replace("example.org", domain), text=text)
            )
    return sorted(history, key=lambda entry: entry.time)


def _read(name: str, number: int) -> Iterator[Entry]:
    for host in pools.hosts(name):
        files = sorted(host.iterdir(), key=lambda file: (family_of(file.name), age_of(file.name)))
        year = _year_of(host / "MasterLog")
        latest: dict[str, datetime] = {}
        for file in files:
            log = family_of(file.name)
            log = f"{number}-{log}" if log.endswith(".log") else log
            text = file.read_text("latin-1")
            starts = list(_ENTRY.finditer(text))
            for found, end in zip(starts, [*(s.start() for s in starts[1:]), None], strict=False):
                if not _OF_ROTATION.search(entry := text[found.start() : end]):
                    time = _parse(found[1], year)
                    latest[log] = max(time, latest.get(log, time))
                    yield Entry(latest[log], host.name, log, entry)


def _year_of(log: Path) -> int:
    return 2000 + int(log.read_text("latin-1")[6:8])


def _parse(stamp: str, year: int) -> datetime:
    if len(stamp) == 19:
        return datetime.fromisoformat(stamp).replace(tzinfo=UTC)
    day = f"{year}-{stamp[:2]}-{stamp[3:5]}"
    return datetime.fromisoformat(f"{day} {stamp[-8:]}").replace(tzinfo=UTC)


def _moved(entry: Entry, shift: timedelta, number: int) -> Entry:
    found = _ENTRY.match(entry.text)
    assert found
    stamp = (_parse(found[1], entry.time.year) + shift).strftime(_FORMS[len(found[1])])
    text = entry.text[: found.start(1)] + stamp + entry.text[found.end(1) :]
    text = _CLUSTER.sub(lambda cluster: str(int(cluster[1]) + 1000 * number), text)
    return entry._replace(time=entry.time + shift, text=text)
