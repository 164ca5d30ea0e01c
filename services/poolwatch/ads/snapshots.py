"""Turns saved output of `condor_status`, `condor_q` and `condor_history` into events."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

from poolwatch.ads import AdsUnavailable, job_ads, jobs, slots, syntax
from poolwatch.ads.analysis import Analyser, attributes_needed
from poolwatch.ads.formats import to_json
from poolwatch.ads.job_ads import JobAd, kept, words
from poolwatch.ads.pool import Pool, UnreadableAd
from poolwatch.ads.table import AdTable, Reach, Row, clock, number, text
from poolwatch.model.errors import TooLarge, UserError
from poolwatch.model.events import Event, IdleAdReadEvent, SlotsPolledEvent
from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.words import plural

MOST_BYTES = 4 << 30
"""Of all files together, which are held in memory. A job's ad is some 4 KB, and a slot's 8 KB."""
# The collector's clock comes first: it is one clock, and the one that the negotiator's log shares.
_SLOT_CLOCKS = ("lastheardfrom", "mycurrenttime")
_JOB_FACTS = jobs.FACTS | jobs.WAIT_FACTS | job_ads.FACTS


class AdFile(NamedTuple):
    table: AdTable
    source: str
    saved: datetime
    lines: int
    size: int


@dataclass
class Snapshot:
    files: list[AdFile] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """The idle slots, and why each idle job waits."""
    jobs: list[JobAd] = field(default_factory=list)
    slots: int = 0
    notes: list[str] = field(default_factory=list)
    """What could not be used, and why."""


def read_snapshots(files: Sequence[tuple[str, Path]]) -> Snapshot:
    """Of two ads of one thing, the newer counts. A damaged file costs only its own ads."""
    found, room = Snapshot(), MOST_BYTES
    for name, path in files:
        try:
            found.files.append(_read(name, path, room))
            room -= found.files[-1].size
        except MemoryError:
            found.notes.append(f"The ads in {name} were not used: they do not fit in memory.")
        except AdsUnavailable as error:
            found.notes.append(f"The ads in {name} were not used: {error}.")
        except UserError as error:
            found.notes.append(f"Some ads were not used: {error}.")
    found.notes += [
        f"{file.table.name} has {plural(file.table.outsize, 'ad')} that went unused, for a "
        f"value that {syntax.OUTSIZE}."
        for file in found.files
        if file.table.outsize
    ]
    found.files.sort(key=lambda file: (file.source, file.table.name))
    slot_files = [file for file in found.files if "state" in file.table.attributes]
    job_files = [file for file in found.files if "jobstatus" in file.table.attributes]
    reach = Reach(file.table for file in found.files)
    names = attributes_needed(reach) if job_files and slot_files else slots.FACTS

    rows, now, newest = _newest_slots(slot_files, names)
    found.slots, offsets = len(rows), count()
    if newest and now:
        idle = slots.idle_by_machine(rows)
        summary = f"{sum(idle.values()):,} of {plural(len(rows), 'slot')} idle"
        origin = (now, "", newest.table.name, newest.source, next(offsets), summary)
        found.events.append(SlotsPolledEvent(*origin, idle))
    found.jobs = _newest_jobs(job_files, names | _JOB_FACTS, now)
    with_jobs = {ad.source for ad in found.jobs}
    found.notes += [
        f"The ads in {file.table.name} were not used: they need numbers for ClusterId, ProcId and "
        "JobStatus; save them again, unedited and without -attributes."
        for file in job_files
        if not (file.source in with_jobs or file.table.outsize)
        and not any(map(_is_a_job, file.table.rows(jobs.FACTS)))
    ]
    waiting = [ad for ad in found.jobs if jobs.wants_slot(ad.row)]
    if newest and now and waiting:
        try:
            time = max(now, *(ad.read for ad in waiting))
            analyser = Analyser(Pool(rows, reach, int(time.timestamp())))
            found.events += _verdicts(analyser, waiting, newest, offsets, found.notes)
        except AdsUnavailable as error:
            found.notes.append(f"The slot ads were not set against the idle jobs: {error}.")
    found.events += _waits(found.jobs, offsets)
    return found


def _read(name: str, path: Path, room: int) -> AdFile:
    try:
        if path.stat().st_size > room:
            raise TooLarge(
                f"{name} goes past the limit of {MOST_BYTES >> 30} GiB of ads; save fewer, with "
                "-constraint"
            )
        content, saved = path.read_bytes(), int(path.stat().st_mtime)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}; check the path") from None
    return AdFile(
        table=_table(name, content),
        source=f"ads-{hashlib.sha256(content).hexdigest()[:16]}",
        saved=datetime.fromtimestamp(saved, UTC),
        lines=content.count(b"\n") + (not content.endswith(b"\n")),
        size=len(content),
    )


def _table(name: str, content: bytes) -> AdTable:
    if content.startswith(b"["):  # As the tools wrote it, it needs no search for banners.
        with suppress(UserError):
            return AdTable(name, content)
    return AdTable(name, to_json(name, content))


def _newest_slots(
    files: list[AdFile], names: frozenset[str]
) -> tuple[list[Row], datetime | None, AdFile | None]:
    dated = []
    for file in files:
        every = file.table.rows(names | {*_SLOT_CLOCKS, "jobstatus"})
        if rows := [row for row in every if "state" in row and "jobstatus" not in row]:
            times = (_latest(rows, name) for name in _SLOT_CLOCKS)
            dated.append((next(filter(None, times), file.saved), file, rows))
    by_name: dict[str, Row] = {}
    now, newest = None, None
    for now, newest, rows in sorted(dated, key=lambda entry: entry[0]):  # noqa: B007
        # A machine's newer ads replace all its older ones, since dynamic slots come and go.
        machines = {slots.machine(row) for row in rows}
        by_name = {key: row for key, row in by_name.items() if slots.machine(row) not in machines}
        by_name |= {text(row, "name") or f"{now}#{i}": row for i, row in enumerate(rows)}
    return [by_name[name] for name in sorted(by_name)], now, newest


def _is_a_job(row: Row) -> bool:
    return bool(number(row, "jobstatus") and jobs.identity(row))


def _newest_jobs(files: list[AdFile], names: frozenset[str], now: datetime | None) -> list[JobAd]:
    newest: dict[tuple[str, str, datetime | None], JobAd] = {}
    for file in files:
        for row in file.table.rows(names):
            if number(row, "jobstatus") and (named := jobs.identity(row)):
                schedd, job = kept(text(row, "globaljobid").partition("#")[0]).lower(), named[1]
                read = clock(row, "servertime") or now or file.saved
                ad = JobAd(job, schedd or UNKNOWN_HOST, row, file.table.name, file.source, read)
                known = newest.setdefault(key := (ad.schedd, job, ad.submitted), ad)
                if (known.changed, known.read) < (ad.changed, ad.read):
                    newest[key] = ad
    # Logs name a schedd by its host. That will do unless the host has several.
    on_host = defaultdict(set)
    for ad in newest.values():
        on_host[ad.schedd.rpartition("@")[2]].add(ad.schedd)
    for ad in newest.values():
        if len(on_host[host := ad.schedd.rpartition("@")[2]]) == 1:
            ad.schedd = host
    return list(newest.values())


def _verdicts(
    analyser: Analyser,
    ads: list[JobAd],
    slot_file: AdFile,
    offsets: Iterator[int],
    notes: list[str],
) -> Iterator[Event]:
    unreadable = 0
    for ad in ads:
        try:
            verdict = analyser.verdict(ad.row)
        except UnreadableAd as error:
            if (unreadable := unreadable + 1) == 1:
                notes.append(
                    f"Some ads were not used: job {ad.job} in {ad.file}, or a slot in "
                    f"{slot_file.table.name}, has an expression that does not parse (in {error}); "
                    "save the ads again, unedited."
                )
        else:
            yield verdict.event((ad.read, "", ad.file, ad.source, next(offsets)), ad.job, ad.schedd)


def _waits(ads: list[JobAd], offsets: Iterator[int]) -> Iterator[Event]:
    idle = [ad for ad in ads if jobs.is_idle(ad.row)]
    # The schedd notes a rejection only on the first of a group of like jobs.
    rejections: dict[tuple[object, ...], tuple[datetime, str]] = {}
    for ad in idle:
        if said := words(ad.row, "lastrejmatchreason"):
            time = clock(ad.row, "lastrejmatchtime") or ad.changed
            if time >= ad.changed:
                rejections[_kind(ad)] = max((time, said), rejections.get(_kind(ad), (time, said)))
    for ad in idle:
        _, rejection = rejections.get(_kind(ad), (None, ""))
        yield IdleAdReadEvent(
            *(ad.read, "", ad.file, ad.source, next(offsets), f"Job {ad.job}: JobStatus = 1"),
            job=ad.job,
            schedd=ad.schedd,
            owner=words(ad.row, "owner"),
            since=clock(ad.row, "enteredcurrentstatus"),
            rejection=rejection,
            group=ad.group,
            obstacle=jobs.obstacle(ad.row, ad.read.timestamp()),
        )


def _kind(ad: JobAd) -> tuple[object, ...]:
    alike = number(ad.row, "autoclusterid")
    group = ad.job.partition(".")[0] if alike is None or alike < 0 else alike
    return ad.schedd, text(ad.row, "owner"), text(ad.row, "accountinggroup"), group


def _latest(rows: list[Row], name: str) -> datetime | None:
    return max(filter(None, (clock(row, name) for row in rows)), default=None)
