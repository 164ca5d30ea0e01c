"""Tells daemon logs whose dates have the day first from those in HTCondor's own order."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice

from poolwatch.files.log_file import LogFile
from poolwatch.files.moments import Moments
from poolwatch.logs.stamps import Clock, TimeFormat, is_day_first

_SAMPLES, _SAMPLE_BYTES = 8, 2 << 10
_MOST_JOB_LOGS = 20
# A stamp is local time, which is up to 14 hours from UTC.
_ANY_ZONE = timedelta(hours=15)


def settle_day_order(files: Sequence[LogFile], form: TimeFormat, live: bool) -> None:
    """Set `day_first` wherever the logs show it. Other files are looked at again as they grow."""
    doubtful: dict[LogFile, list[str]] = {}
    for file in files:
        if file.at.day_first is None and file.has_more and file.at.kind != "events":
            with suppress(OSError):
                rest = _stamps(file, form)
                stamps = list(islice(rest, 1))
                if is_day_first(stamps) is None:
                    stamps += rest
                if not any(map(form.may_be_day_first, stamps)):
                    order = False if stamps else None
                elif (order := is_day_first(stamps)) is None and live:
                    order = _by_last_change(file, stamps[-1], form)
                if order is not None:
                    file.set_day_first(order, form)
                elif any(form.parse(s) != form.day_first.parse(s) for s in stamps):
                    doubtful[file] = stamps
    if not doubtful:
        return
    job_logs: dict[str, list[Moments]] = {}
    for file in files:
        if file.at.kind == "events" and file.found:
            job_logs.setdefault(file.at.host, []).append(Moments(file))
    for file in doubtful:
        if file.at.kind in ("shadow", "schedd"):
            with suppress(OSError):
                if (order := _by_runs(file, job_logs.get(file.at.host, []), form)) is not None:
                    file.set_day_first(order, form)
    # One setting gives the format of all a host's daemons, and often of a whole pool's.
    if not (day_first := [file for file in files if file.at.day_first]):
        return
    hosts = {file.at.host for file in day_first}
    with suppress(OSError):
        known = [
            time
            for file in day_first[:_MOST_JOB_LOGS]
            for stamp in _stamps(file, form)
            if (time := _written(stamp, form.day_first))
        ]
        for file, stamps in doubtful.items():
            if file.at.day_first is None and (file.at.host in hosts or _fits(stamps, known, form)):
                file.set_day_first(True, form)


def _stamps(file: LogFile, form: TimeFormat) -> Iterator[str]:
    """Some from all over the part that is still to be read."""
    if not file.found:
        return
    start, size = 0 if file.at.day_first else file.at.offset, file.found.size
    step = max((size - start) // _SAMPLES, _SAMPLE_BYTES)
    with file.found.open() as stream:
        for offset in *range(start, size, step), max(size - _SAMPLE_BYTES, start):
            text = os.pread(stream.fileno(), _SAMPLE_BYTES, offset).decode("latin-1")
            found = form.line_start.findall("\n" * (offset == start) + text)
            yield from found[:1] + found[-1:]


def _by_last_change(file: LogFile, stamp: str, form: TimeFormat) -> bool | None:
    """A live log's last line was written when the file last changed."""
    assert file.found
    changed = datetime.fromtimestamp(file.found.modified, UTC)
    usual, swapped = (
        (time := _written(stamp, reading)) is not None and abs(time - changed) <= _ANY_ZONE
        for reading in (form, form.day_first)
    )
    return swapped if usual != swapped else None


def _by_runs(file: LogFile, job_logs: list[Moments], form: TimeFormat) -> bool | None:
    """Job event logs never have the day first, and they tell of the same runs."""
    own, zone = Moments(file), file.parser.clock.zone
    for other in sorted(job_logs, key=lambda log: -log.file.at.size)[:_MOST_JOB_LOGS]:
        if own.begins_like(other):
            return False
        matches = (own.match(other, Clock(f, zone, file.at.first)) for f in (form, form.day_first))
        usual, swapped = (match.moments if match else 0 for match in matches)
        if usual != swapped:
            return swapped > usual
    return None


def _fits(stamps: list[str], known: list[datetime], form: TimeFormat) -> bool:
    """Whether the stamps are of the known times' days only if they have the day first."""
    if not known:
        return False
    start, end = min(known) - _ANY_ZONE, max(known) + _ANY_ZONE
    usual, swapped = (
        any((time := _written(stamp, reading)) and start <= time <= end for stamp in stamps)
        for reading in (form, form.day_first)
    )
    return swapped and not usual


def _written(stamp: str, form: TimeFormat) -> datetime | None:
    parsed = form.parse(stamp)
    return parsed[0].replace(tzinfo=UTC) if parsed else None
