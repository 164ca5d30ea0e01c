"""A generated pool as the Kafka records that its shippers would send.

The real parsers read each recorded piece. Its events are then multiplied, and not its lines.
"""

import hashlib
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Literal

from benchmarks.generator import (
    RACK,
    RACK_SLOTS,
    ROLES,
    TICKS,
    Pool,
    Timetable,
    append,
    seconds_for,
)
from benchmarks.steps import RECORDED, Piece, blanked, stamps, steps
from poolwatch.files.live import _EXECUTE_GATHER, _EXECUTE_HEARTBEAT, _HEARTBEAT, _REPORT_LINES
from poolwatch.files.saved import saved_logs
from poolwatch.logs.collector import _PULSE
from poolwatch.model import wire
from poolwatch.model.events import (
    CollectorHeardEvent,
    Event,
    FileReadEvent,
    SlotAdsLapsedEvent,
    StageName,
    Watermark,
)
from poolwatch.model.routing import StagePartition, key_of, partition_of, route
from poolwatch.registry.plugins import load_plugins
from poolwatch.settings.schema import Settings

Record = tuple[StagePartition, bytes]
PARTITIONS = Settings().kafka.partitions
_RACKS_AT_ONCE = 4
_POSITION = re.compile(r'"source":"[^"]*","offset":\d+')


@dataclass(frozen=True)
class _Line:
    """An event on the wire, with blanks."""

    form: str
    offset: int
    stages: tuple[tuple[StageName, str | int], ...]
    """Where it goes: the partition, or which of the names picks it."""
    is_pulse: bool
    """The parser gives at most one such in each pulse, however many machines there are."""


@dataclass
class _Parsed:
    kind: str
    size: int
    turns: tuple[list[_Line], list[_Line]]
    """Its events the first time, and later: a parser says some things only once."""


@cache
def _parsed() -> dict[Piece, _Parsed]:
    settings = Settings(timezone=["UTC"])
    written: dict[tuple[str, str], list[tuple[int, Piece, int | None]]] = defaultdict(list)
    sizes: dict[tuple[str, str], int] = defaultdict(int)
    second, found = Pool(0, 0).start, {}
    with tempfile.TemporaryDirectory() as folder:
        for step, turn in _rehearsal():
            second += 60
            for piece in steps()[step]:
                names = RECORDED | stamps(second + piece.delay)
                file, text = (str(names[piece.role]), piece.file % names), piece.text % names
                written[file].append((sizes[file], piece, turn))
                sizes[file] += len(text)
                append(Path(folder, *file), text)
        with saved_logs([folder], settings, load_plugins(settings).patterns) as logs:
            events = [event for batch in logs.batches() for event in batch]
    for report in events:
        if isinstance(report, FileReadEvent):
            for _, piece, _ in written[report.host, report.file]:
                size = len(piece.text % (RECORDED | stamps(second)))
                found[piece] = _Parsed(report.log, size, ([], []))
    for event in events:
        if not isinstance(event, FileReadEvent | Watermark):
            before = [w for w in written[event.host, event.file] if w[0] <= event.offset]
            start, piece, turn = before[-1]
            if turn is not None:
                found[piece].turns[turn].extend(_lines_of(event, event.offset - start))
    return found


def _rehearsal() -> Iterator[tuple[str, int | None]]:
    """Each step with its turn. One that has none only prepares the parsers for the next."""
    for turn in 0, 1:
        for step in steps():
            if step == "completed":  # An ending carries sums over its run.
                yield "started", None
            if not (turn and step.endswith("_up")):
                yield step, turn


def _lines_of(event: Event, offset: int) -> list[_Line]:
    if isinstance(event, SlotAdsLapsedEvent):  # Each partition gets its own copy.
        copies = route([event], PARTITIONS).items()
        return [_Line(_form(copy), offset, (place,), False) for place, [copy] in copies]
    stages = tuple((stage, _key_of(event, stage)) for stage, _ in route([event], 1))
    return [_Line(_form(event), offset, stages, isinstance(event, CollectorHeardEvent))]


def _form(event: Event) -> str:
    form, replaced = _POSITION.subn("\0", wire.encode([event])[0].decode())
    assert replaced == 1, "the wire format has changed"
    return blanked(form).replace("\0", '"source":"%(source)s","offset":%(offset)d')


def _key_of(event: Event, stage: StageName) -> str | int:
    if stage != "slots":
        return "job" if stage == "jobs" else 0
    return next(key for key, name in RECORDED.items() if name == key_of(event))


@dataclass(eq=False)
class _File:
    name: str
    kind: str
    source: str
    size: int = 0
    lines: int = 0
    logged: int = 0
    pulsed: int | None = None

    def takes_pulse(self, second: int) -> bool:
        if self.pulsed is not None and abs(second - self.pulsed) < _PULSE.total_seconds():
            return False
        self.pulsed = second
        return True


@dataclass(eq=False)
class _Host:
    name: str
    central: bool
    files: dict[str, _File] = field(default_factory=dict)
    logs: tuple[str, ...] = ()
    unreported: dict[_File, None] = field(default_factory=dict)
    waiting: dict[StagePartition, list[str]] = field(default_factory=lambda: defaultdict(list))
    marked: int = 0
    logged: int = 0


class Shippers:
    """One on each host of the pool. Ask for the ticks in order, and for each only once."""

    def __init__(self, pool: Pool, submit_hosts: bool = True) -> None:
        """Without `submit_hosts`, their logs are left to real shippers."""
        self.pool, self._schedds = pool, range(pool.schedds if submit_hosts else 0)
        self.events = self.lines = 0
        """So far. Marks and file reports do not count as events."""
        self._hosts: dict[str, _Host] = {}
        self._timetable = Timetable.whole(pool, ROLES if submit_hosts else ["manager", "execute"])

    def poll(self, tick: int) -> list[Record]:
        """What following shippers send in this tick: one record per host and partition."""
        self._read(self._timetable, [tick])
        records = []
        for host in self._hosts.values():
            if not host.central and tick - host.marked < TICKS * _EXECUTE_GATHER:
                continue
            wait = _REPORT_LINES if host.unreported else _EXECUTE_HEARTBEAT
            if host.waiting or tick - host.marked >= TICKS * (_HEARTBEAT if host.central else wait):
                records += _records(self._flush([host], tick, "clock"), wire.RECORD_LIMIT)
        return records

    def merged(self, ticks: range) -> list[Record]:
        """What one shipper sends that reads these ticks of all the hosts' logs: full records."""
        self._read(self._timetable, ticks)
        return _records(self._flush(self._hosts.values(), ticks[-1], "log"), wire.RECORD_LIMIT)

    def backlog(self, ticks: range) -> Iterator[list[Record]]:
        """One of the `spans` of the log, in uncut records, ordered to build its state fastest.

        All runs of a job come in one record, and so do all those of a machine.
        """
        pool, parts = self.pool, []
        for schedd in self._schedds:
            own = [lane for lane in range(pool.slots) if pool.schedd_of(lane) == schedd]
            parts.append(Timetable(pool, own, schedds=[schedd], roles=["submit"]))
        parts.append(Timetable(pool, [], negotiates=True))
        for first in range(0, pool.racks, _RACKS_AT_ONCE):
            last = min(first + _RACKS_AT_ONCE, pool.racks)
            lanes = range(first * RACK_SLOTS, last * RACK_SLOTS)
            machines = range(first * RACK, last * RACK)
            parts.append(Timetable(pool, lanes, machines, roles=["manager", "execute"]))
        for part in parts:
            self._read(part, ticks)
            busy = [host for host in self._hosts.values() if host.waiting]
            yield _records(self._flush(busy, ticks[-1], "log"), None)

    def _read(self, timetable: Timetable, ticks: Iterable[int]) -> None:
        parsed = _parsed()
        for tick in ticks:
            for pieces, names in timetable.at(tick):
                for piece in pieces:
                    known = parsed[piece]
                    host, file = self._file(str(names[piece.role]), piece.file % names, piece)
                    lines = known.turns[names["turn"] != 0]
                    names["source"] = file.source
                    for line in lines:
                        if line.is_pulse and not file.takes_pulse(tick // TICKS):
                            continue
                        self.events += 1
                        names["offset"] = file.size + line.offset
                        text = line.form % names
                        for stage, key in line.stages:
                            if isinstance(key, str):
                                key = partition_of(str(names[key]), PARTITIONS)
                            host.waiting[stage, key].append(text)
                    file.size += known.size
                    file.lines += piece.lines
                    file.logged, host.logged = tick, max(host.logged, tick)
                    host.unreported[file] = None
                    self.lines += piece.lines

    def _file(self, host_name: str, name: str, piece: Piece) -> tuple[_Host, _File]:
        if (host := self._hosts.get(host_name)) is None:
            host = self._hosts[host_name] = _Host(host_name, piece.role != "execute")
        if (file := host.files.get(name)) is None:
            source = hashlib.sha256(f"{host_name}/{name}".encode()).hexdigest()[:16]
            file = host.files[name] = _File(name, _parsed()[piece].kind, source)
            host.logs = tuple(sorted({*host.logs, file.kind}))
        return host, file

    def _flush(
        self, hosts: Iterable[_Host], tick: int, basis: Literal["log", "clock"]
    ) -> dict[StagePartition, list[str]]:
        lines: dict[StagePartition, list[str]] = defaultdict(list)
        closing: list[Event] = []
        for host in hosts:
            for place, waiting in host.waiting.items():
                lines[place] += waiting
            closing += [
                FileReadEvent(
                    self._time(f.logged), host.name, f.name, f.source, f.size, "", f.kind, f.lines,
                    0, 0,
                )
                for f in host.unreported
            ]  # fmt: skip
            now, logged = self._time(tick), self._time(host.logged)
            closing.append(Watermark(now, host.name, "", "", 0, "", basis, logged, host.logs))
            host.waiting.clear()
            host.unreported, host.marked = {}, tick
        for place, events in route(closing, PARTITIONS).items():
            lines[place] += [line.decode() for line in wire.encode(events)]
        return lines

    def _time(self, tick: int) -> datetime:
        return datetime.fromtimestamp(self.pool.start + tick // TICKS, UTC)


def spans(ticks: range) -> list[range]:
    """The parts in which to send a backlog. In more, a job would drop runs that await a cause."""
    step = seconds_for(3) * TICKS
    return [ticks[first : first + step] for first in range(0, len(ticks), step)]


def _records(lines: dict[StagePartition, list[str]], limit: int | None) -> list[Record]:
    records = []
    for place, texts in lines.items():
        rest = "\n".join(texts).encode()
        while limit and len(rest) > limit:
            cut = rest.rindex(b"\n", 0, limit)
            records.append((place, rest[:cut]))
            rest = rest[cut + 1 :]
        records.append((place, rest))
    return records
