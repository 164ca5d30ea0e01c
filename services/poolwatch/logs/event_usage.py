"""What a job event log says of the resources that a run asked for and used."""

import re
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model.usage import MOST, NO_RESOURCES, NO_USAGE, Resources, Usage

Table = tuple[Resources, Resources, Resources]
"""Requested, allocated and used."""
NO_TABLE: Table = NO_RESOURCES, NO_RESOURCES, NO_RESOURCES
TRANSFER_STEPS = {
    "Started transferring input files": 2,
    "Finished transferring input files": 3,
    "Started transferring output files": 5,
    "Finished transferring output files": 6,
}
"""The titles of event 040, with the `Type` that its ad has."""
MEMORY_USAGE = re.compile(r"\n[\t >]*+([0-9]{1,12}) +- +MemoryUsage")

_NAMES = ("Cpus", "GPUs", "Memory", "Disk")
_CPU_TIME = re.compile(r"(\d{1,6}) (\d\d):(\d\d):(\d\d)")
_REMOTE = re.compile(r"(Usr [\d :]{1,20}+, Sys [\d :]{1,20}+)- +Run Remote")
_BYTES = re.compile(r"(?<![\d.+-])(\d{1,15}) +- +Run Bytes (Sent|Received)")
# The figures end at the first word: a number after that is part of some text, and may be a secret.
_ROW = re.compile(
    r"\n[\t >]*+(cpus|gpus|memory|disk)(?: \(\w+\))? *+:"
    r"((?:[ \t]*+(?:[\d.e+-]++|undefined|error)(?!\S)){0,4})",
    re.IGNORECASE,
)
_CELL = re.compile(r"(?<!\S)\d{1,15}(?:\.\d+)?(?!\S)")
_SIZE = re.compile(r"\b(Cpus|GPUs|Memory|Disk) = (\d{1,15})\b(?!\.)")
_HEADING = re.compile(r"Request|Allocated|Usage")
# Output is also transferred as a run ends. Only a run that goes on after it has checkpointed.
_GOES_ON = 2.0
# More jobs than any schedd runs: beyond it, the events that ended them were lost.
_MOST_RUNS = 200_000


@lru_cache(maxsize=4096)
def read_table(text: str) -> Table:
    """From the line `Partitionable Resources` on. A blank cell shows only by its place."""
    heading = text.lstrip("\n").partition("\n")[0].partition(":")[2]
    ends = {found[0]: found.end() for found in _HEADING.finditer(heading)}
    columns: dict[str, dict[str, float]] = {"Request": {}, "Allocated": {}, "Usage": {}}
    for name, row in _ROW.findall(text) if ends else ():
        cells = list(_CELL.finditer(row))[: len(ends)]
        if len(cells) == len(ends):
            places = list(ends)
        elif "   " in heading:
            # Whole numbers stand three places short of the edge beside fractions.
            places = [min(ends, key=lambda title: abs(ends[title] - c.end() - 1)) for c in cells]
        else:  # The spaces were squeezed out, as in a mail.
            continue
        for title, cell in zip(places, cells, strict=True):
            columns[title][name.lower()] = float(cell[0])
    requested, allocated, used = (
        _resources(*(column.get(name.lower()) for name in _NAMES)) for column in columns.values()
    )
    return requested, allocated, used


@lru_cache(maxsize=4096)
def cpu_seconds(text: str) -> int | None:
    """The sum of `Usr 0 00:01:05, Sys 0 00:00:02`."""
    times = [map(int, parts) for parts in _CPU_TIME.findall(text)]
    return sum(d * 86400 + h * 3600 + m * 60 + s for d, h, m, s in times) if times else None


def usage_in_text(body: str) -> Usage:
    start, remote = body.find("Partitionable Resources"), _REMOTE.search(body)
    moved = {way: int(count) for count, way in _BYTES.findall(body)}
    return Usage(
        *(read_table(body[start : start + 4000]) if start >= 0 else NO_TABLE),
        cpu_seconds(remote[1]) if remote else None,
        moved.get("Sent"),
        moved.get("Received"),
    )


def allotted_in_text(body: str) -> str:
    return "\n".join(found[0] for found in _SIZE.finditer(body, 0, 4000))


def usage_in_ad(ad: Mapping[str, Any]) -> Usage:
    used = (ad.get(f"{name}AverageUsage", ad.get(f"{name}Usage")) for name in _NAMES)
    return Usage(
        requests_in_ad(ad),
        _resources(*(ad.get(name) for name in _NAMES)),
        _resources(*used),
        cpu_seconds(remote) if isinstance(remote := ad.get("RunRemoteUsage"), str) else None,
        _whole(ad.get("SentBytes")),
        _whole(ad.get("ReceivedBytes")),
    )


def requests_in_ad(ad: Mapping[str, Any]) -> Resources:
    return _resources(*(ad.get(f"Request{name}") for name in _NAMES))


def _resources(*values: object) -> Resources:
    cpus, gpus, memory, disk = values
    return Resources(_quantity(cpus), _quantity(gpus), _whole(memory), _whole(disk))


def _quantity(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value <= MOST else None


def _whole(value: object) -> int | None:
    return None if (number := _quantity(value)) is None else round(number)


class _OpenRun(Struct, array_like=True, gc=False):
    began: datetime | None = None
    transferring: datetime | None = None
    input_seconds: float | None = None
    output_seconds: float | None = None
    memory: int | None = None
    output_sent: datetime | None = None
    checkpoint: datetime | None = None
    """When output was sent before that."""
    allotted: str = ""
    """The lines of event 001 that give the slot's size. Few runs need them, so they wait."""

    def committed(self, end: datetime, evicted: bool) -> float | None:
        saved = self.output_sent
        if saved is None or self.began is None:
            return None
        # A job that checkpoints may well do so once more when it is told to leave.
        if (end - saved).total_seconds() < _GOES_ON and not (evicted and self.checkpoint):
            saved = self.checkpoint
        return _seconds(self.began, saved) if saved else None


class OpenRuns(Struct):
    """Events 003, 006 and 040 are most of a log, so they travel only as sums, with the ending."""

    runs: dict[str, _OpenRun] = {}

    def transferred(self, job: str, step: int, time: datetime) -> None:
        run = self.runs.get(job) or self._open(job)
        if step in (2, 5):
            run.transferring = time
        elif step in (3, 6):
            since, run.transferring = run.transferring or time, None
            seconds = _seconds(since, time) if since is not time else 0.0
            if step == 3:
                run.input_seconds = seconds
            else:
                run.output_seconds = (run.output_seconds or 0.0) + seconds
                run.checkpoint, run.output_sent = run.output_sent, time

    def checkpointed(self, job: str, time: datetime) -> None:
        run = self.runs.get(job) or self._open(job)
        run.checkpoint = run.output_sent = time

    def measured(self, job: str, memory: int) -> None:
        # The last measure may be logged after the ending, and belongs to no later run.
        if (run := self.runs.get(job)) and run.began and memory >= (run.memory or 0):
            run.memory = memory

    def began(self, job: str, time: datetime, allotted: str = "") -> Usage | None:
        """The figures of the run before, if no event ended it."""
        run, earlier = self.runs.get(job) or self._open(job), None
        if run.began:
            self.runs[job] = _OpenRun(time, input_seconds=run.input_seconds, allotted=allotted)
            run.input_seconds = None
            earlier = _with_sums(NO_USAGE, run, time, False)
        run.began, run.allotted = time, allotted
        return earlier

    def ended(self, job: str, time: datetime, stated: Usage, evicted: bool = False) -> Usage | None:
        run = self.runs.pop(job, None)
        usage = _with_sums(stated, run, time, evicted) if run else stated
        return None if usage == NO_USAGE else usage

    def completed(self, job: str, table: Table, cpu: int | None, sent: int, received: int) -> Usage:
        """`ended` for the hot loop. Checkpoints no longer matter once the job has completed."""
        if run := self.runs.pop(job, None):
            if table is NO_TABLE and run.memory is not None:
                table = NO_RESOURCES, NO_RESOURCES, Resources(memory=run.memory)
            return Usage(*table, cpu, sent, received, run.input_seconds, run.output_seconds)
        return Usage(*table, cpu, sent, received)

    def _open(self, job: str) -> _OpenRun:
        if len(self.runs) >= _MOST_RUNS:
            del self.runs[next(iter(self.runs))]
        run = self.runs[job] = _OpenRun()
        return run


def _with_sums(stated: Usage, run: _OpenRun, end: datetime, evicted: bool) -> Usage:
    used, allocated = stated.used, stated.allocated
    if run.allotted and allocated == NO_RESOURCES:
        sizes = {name: int(number) for name, number in _SIZE.findall(run.allotted)}
        allocated = _resources(*map(sizes.get, _NAMES))
    return replace(
        stated,
        allocated=allocated,
        used=replace(used, memory=run.memory) if used.memory is None else used,
        input_seconds=run.input_seconds,
        output_seconds=run.output_seconds,
        committed_seconds=run.committed(end, evicted),
    )


def _seconds(since: datetime, until: datetime) -> float:
    return max((until - since).total_seconds(), 0.0)
