"""Turns saved output of `condor_status -json` and `condor_q -json` into events."""

import hashlib
import logging
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from poolwatch.ads import jobs, slots
from poolwatch.ads.analysis import Analyser, attributes_needed
from poolwatch.ads.pool import Pool, UnreadableAd
from poolwatch.ads.table import AdTable, Reach, Row, number, text
from poolwatch.model.errors import UserError
from poolwatch.model.events import Event, SlotsPolledEvent
from poolwatch.model.words import plural

log = logging.getLogger(__name__)

_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*\[\s*\{\s*"')
# The collector's clock comes first: it is one clock, and the one that the negotiator's log shares.
_SLOT_CLOCKS = ("lastheardfrom", "mycurrenttime")


class _File(NamedTuple):
    table: AdTable
    source: str
    saved: int


def is_ads(head: bytes) -> bool:
    """Whether a file that starts with these bytes holds slot ads or job ads."""
    if not _OPENING.match(head):
        return False
    keys = set(re.findall(rb'"(\w+)"\s*:', head.lower()))
    kinds = ({b"clusterid", b"jobstatus"}, {b"state", b"machine"}, {b"activity", b"cpus"})
    return any(kind <= keys for kind in kinds)


def read_snapshots(files: Sequence[tuple[str, Path]]) -> list[Event]:
    """The idle slots, and a verdict on each idle job. Of two ads of one thing, the newer counts."""
    read = sorted((_read(*file) for file in files), key=lambda file: (file.source, file.table.name))
    slot_files = [f for f in read if f.table.attributes & {"state", "jobstatus"} == {"state"}]
    job_files = [file for file in read if "jobstatus" in file.table.attributes]
    reach = Reach(file.table for file in (*slot_files, *job_files))
    names = attributes_needed(reach) if job_files else slots.FACTS

    rows, now, newest = _newest_slots(slot_files, names)
    if newest is None:
        if job_files:
            log.warning(
                "%s cannot be analysed without slot ads; add the output of `condor_status -json`",
                job_files[0].table.name,
            )
        return []
    idle = slots.idle_by_machine(rows)
    summary = f"{sum(idle.values()):,} of {plural(len(rows), 'slot')} idle"
    events: list[Event] = [
        SlotsPolledEvent(_time(now), "", newest.table.name, newest.source, 0, summary, idle)
    ]
    waiting = _waiting_jobs(job_files, names, now)
    if not waiting:
        return events
    analyser = Analyser(Pool(rows, reach, max(now, *(time for time, _, _ in waiting.values()))))
    for offset, ((schedd, job), (time, file, row)) in enumerate(waiting.items(), 1):
        try:
            verdict = analyser.verdict(row)
        except UnreadableAd as error:
            raise UserError(
                f"job {job} in {file.table.name}, or a slot in {newest.table.name}, has an "
                f"expression that does not parse (in {error}); save the ads again, unedited"
            ) from None
        origin = (_time(time), "", file.table.name, file.source, offset)
        events.append(verdict.event(origin, job, schedd))
    return events


def _read(name: str, path: Path) -> _File:
    try:
        content, saved = path.read_bytes(), int(path.stat().st_mtime)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}; check the path") from None
    return _File(AdTable(name, content), f"ads-{hashlib.sha256(content).hexdigest()[:16]}", saved)


def _newest_slots(files: list[_File], names: frozenset[str]) -> tuple[list[Row], int, _File | None]:
    dated = []
    for file in files:
        rows = [row for row in file.table.rows(names | {*_SLOT_CLOCKS}) if "state" in row]
        times = (max(_clock(row, clock) for row in rows) for clock in _SLOT_CLOCKS)
        dated.append((next(filter(None, times), file.saved), file, rows))
    by_name: dict[str, Row] = {}
    now, newest = 0, None
    for now, newest, rows in sorted(dated, key=lambda entry: entry[0]):  # noqa: B007
        # A machine's newer ads replace all its older ones, since dynamic slots come and go.
        machines = {slots.machine(row) for row in rows}
        by_name = {key: row for key, row in by_name.items() if slots.machine(row) not in machines}
        by_name |= {text(row, "name") or f"{now}#{i}": row for i, row in enumerate(rows)}
    return [by_name[name] for name in sorted(by_name)], now, newest


def _waiting_jobs(
    files: list[_File], names: frozenset[str], now: int
) -> dict[tuple[str, str], tuple[int, _File, Row]]:
    newest: dict[tuple[str, str], tuple[int, _File, Row]] = {}
    for file in files:
        for row in file.table.rows(names):
            time = _clock(row, "servertime") or now
            if (key := jobs.identity(row)) and (key not in newest or newest[key][0] < time):
                newest[key] = (time, file, row)
    return {key: entry for key, entry in newest.items() if jobs.wants_slot(entry[2])}


def _clock(row: Row, name: str) -> int:
    seconds = number(row, name) or 0
    return int(seconds) if 0 < seconds < 2**33 else 0


def _time(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
