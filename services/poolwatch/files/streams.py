"""Parses forwarded logs as their records come, for `run`, `ship` and `relay`."""

import logging
import os
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple, replace

from poolwatch.files.hosts import Zones, digest, source_of
from poolwatch.files.log_file import printable
from poolwatch.files.senders import Sender, Senders
from poolwatch.files.years import Years
from poolwatch.logs.banner import is_in_banner
from poolwatch.logs.decoding import clean
from poolwatch.logs.forwarded.pieces import Log, Offsets, Piece
from poolwatch.logs.forwarded.records import stamp_of
from poolwatch.logs.forwarded.sorter import (
    MIXED,
    MOST_LOGS,
    TOO_LONG,
    Sorter,
    kinds_in,
    may_be_mixed,
    name_of,
)
from poolwatch.logs.parser import Counts, Ending, Parser
from poolwatch.logs.patterns import LinePattern
from poolwatch.logs.recognise import PARSERS, SAMPLE, Head, own_name, recognise, usual_kind
from poolwatch.logs.stamps import Clock, TimeFormat
from poolwatch.logs.system import SYSLOG, first_line
from poolwatch.model.events import Event, FileReadEvent
from poolwatch.model.words import plural
from poolwatch.settings.schema import Settings

log = logging.getLogger(__name__)

_ENTRY_SECONDS = 3
"""How long a daemon's last line waits for more lines of its entry."""
_WARN_EVERY = 600
_FOREIGN = "of logs that poolwatch does not know, such as"
_AD_STARTS = (b"{\n", b"{\r", b"[", b"<c>", b"<?xml")


class _Reader(Struct, array_like=True):
    """How one piece is parsed."""

    kind: str
    source: str
    day_first: bool
    parser: Any
    """A `Parser`, which is stored as what it saves."""
    kinds: set[str] = set()
    """The logs that its lines are of, if it has only a tag."""


class _SavedLog(Struct, array_like=True):
    log: Log
    readers: list[_Reader | None]


class _Saved(Struct):
    logs: list[Raw] = []
    senders: dict[str, Sender] = {}
    counts: Counts = msgspec.field(default_factory=Counts)


class Streams:
    """What `save` gives, with the place in the input that it was given at, is a checkpoint."""

    def __init__(
        self,
        settings: Settings,
        patterns: Sequence[LinePattern],
        host: str,
        name: str,
        saved: bytes = b"",
    ) -> None:
        """Lines that cannot be placed are counted as those of the file `name` on `host`."""
        self._settings, self._patterns, self._host, self._name = settings, patterns, host, name
        self._form, self._zones = TimeFormat(settings.time_format), Zones(settings.timezone)
        self._system_logs = {os.path.basename(path) for path in settings.system_logs}
        self._years, self._sorter = Years(settings.year), Sorter(self._form)
        self._readers: dict[Log, dict[Piece, _Reader]] = {}
        """The logs that grew last come last."""
        self._held: dict[Piece, tuple[Log, float]] = {}
        self._stored: dict[Log, Raw] = {}
        self._warned: dict[str, float] = {}
        state = msgspec.msgpack.decode(saved, type=_Saved) if saved else _Saved()
        self.senders, self._counts = Senders(state.senders, patterns), state.counts
        for stored in state.logs:
            self._restore(stored)

    @property
    def is_empty(self) -> bool:
        return not (self._readers or self._counts.lines)

    def take(self, records: Iterable[bytes], own_host: str) -> list[Event]:
        grown, now = self._sorter.sort(records, own_host), time.time()
        for piece, of in grown.items():
            if not self.senders.is_named(of.host):
                self.senders.learn_name(of.host, own_name(piece.text[:SAMPLE].decode("latin-1")))
            self._readers[of] = self._readers.pop(of, {})
        events: list[Event] = []
        for piece, of in grown.items():
            self._held[piece] = of, now
            events += self._read(piece, of, Ending.MORE)
        for of in grown.values():
            self._keep_only(of, of.pieces)
        while len(self._readers) > MOST_LOGS:
            events += self._forget(next(iter(self._readers)))
        return events + self._count_unplaced()

    def tick(self, caught_up: bool) -> list[Event]:
        """What was held for more lines, and watermarks. Call it after `take`, and when idle."""
        events, now = list[Event](), time.time()
        for piece, (of, since) in list(self._held.items()):
            if now - since >= _ENTRY_SECONDS:
                del self._held[piece]
                events += self._read(piece, of, Ending.PAUSE) if of in self._readers else []
        return [*events, *self._count_unplaced(), *self.senders.watermarks(now, caught_up)]

    def save(self) -> bytes:
        logs = [self._stored.get(of) or self._store(of) for of in self._readers]
        return msgspec.msgpack.encode(_Saved(logs, self.senders.by_name, self._counts))

    def _read(self, piece: Piece, of: Log, ending: Ending) -> list[Event]:
        self._stored.pop(of, None)
        readers, events = self._readers[of], list[Event]()
        if not (reader := readers.get(piece)):
            earlier = next(reversed(readers), None)
            before = readers[earlier] if earlier else None
            if not (reader := self._recognise(piece, of, before, ending)):
                return []
            if earlier:
                events += self._read(earlier, of, Ending.PAUSE)
            if before and before.kind == reader.kind:
                reader.parser.inherit(before.parser.save() | {"last": reader.parser.clock.last})
            readers[piece] = reader
        parser: Parser = reader.parser
        if may_be_mixed(of):
            reader.kinds |= kinds_in(piece.text)
        # A MatchLog repeats the NegotiatorLog, whose lines may yet come, or go to another relay.
        if len(reader.kinds) > 1 or reader.kind == "match":
            why = MIXED if reader.kinds else "of a MatchLog, which the NegotiatorLog has too"
            self._skip(piece, why)
            return events
        counted = astuple(parser.counts)
        while piece.text:
            found, used = parser.feed(bytes(piece.text), piece.taken, ending)
            if not used:
                break
            piece.take(used)
            piece.offsets.put_back(found, parser, reader.kind, piece.taken)
            events += found
        piece.offsets.forget_before(piece.taken)
        if (counts := astuple(parser.counts)) != counted:
            self.senders.hear(of.host, reader.kind, parser.logged)
            at = (parser.clock.last, parser.host, parser.file, reader.source, piece.end, "")
            lines, unrecognised, dropped = counts
            events.append(FileReadEvent(*at, reader.kind, lines, unrecognised, dropped, counted))
        return events

    def _recognise(
        self, piece: Piece, of: Log, earlier: _Reader | None, ending: Ending
    ) -> _Reader | None:
        name, sample = name_of(of), bytes(piece.text[:SAMPLE])
        usual = usual_kind(name) or ""
        is_all = ending is Ending.PAUSE or len(sample) == SAMPLE
        if not (is_all or self.senders.is_named(of.host)):
            return None  # Another of its logs may yet give the host's full name.
        if is_in_banner(sample):
            return None
        if name in self._system_logs:
            head = Head("system", *line, host="") if (line := first_line(sample)) else None
        else:
            known = earlier.kind if earlier and earlier.kind != "events" else usual
            head = recognise(sample, name, self._form, known)
            if head and not (known or is_all or head.kind == "events"):
                return None  # More lines may tell its kind better.
        if not head:
            if is_all and (len(sample) == SAMPLE or not sample.startswith(_AD_STARTS)):
                self._skip(piece, f"{_FOREIGN} {printable(name)[:80]}")
            return None
        host = self.senders.name_of(of.host)
        if usual or head.kind in ("events", "system"):
            source = source_of(host, name, head)
        else:  # Its kind hangs on how many lines had come, and a replay must find the same source.
            source = source_of(host, name, Head("other", head.identity, "", ""))
        day_first = head.kind != "system" and not self._form.parse(head.stamp)
        day_first |= bool(earlier and earlier.day_first)
        reader = _Reader(head.kind, source, day_first, None)
        reader.parser = self._parser(of, reader)
        clock = reader.parser.clock
        self._years.learn(host, head.stamp, clock.form)
        if logged := self.senders.logged(of.host):
            self._years.learn(host, f"{logged:%F %T}", self._form)
        clock.last = self._years.start_of("", time.time(), host, head.stamp, clock.form, "")
        return reader

    def _parser(self, of: Log, reader: _Reader) -> Parser:
        form = self._form.day_first if reader.day_first else self._form
        host = self.senders.name_of(of.host)
        zone = self._zones.of(host)
        return PARSERS[reader.kind](
            host,
            printable(name_of(of)),
            reader.source,
            Clock(SYSLOG if reader.kind == "system" else form, zone, datetime.now(UTC)),
            [pattern for pattern in self._patterns if pattern.applies_to(reader.kind)],
        )

    def _skip(self, piece: Piece, why: str) -> None:
        self._sorter.unplaced[why] += piece.text.count(b"\n")
        piece.take(len(piece.text))
        piece.offsets.forget_before(piece.taken)
        piece.offsets.gaps.clear()

    def _keep_only(self, of: Log, pieces: list[Piece]) -> None:
        for piece in self._readers[of].keys() - pieces:
            del self._readers[of][piece]
            self._held.pop(piece, None)

    def _forget(self, of: Log) -> list[Event]:
        events = [event for piece in of.pieces for event in self._read(piece, of, Ending.PAUSE)]
        del self._readers[of], self._sorter.logs[of.host, of.path]
        self._stored.pop(of, None)
        return events

    def _count_unplaced(self) -> list[Event]:
        unplaced, counts, now = +self._sorter.unplaced, self._counts, time.time()
        if not unplaced:
            return []
        self._sorter.unplaced.clear()
        for why, lines in unplaced.items():
            if now - self._warned.get(kind := why.partition(",")[0], 0) >= _WARN_EVERY:
                self._warned[kind] = now
                log.warning("%s: left out %s %s", self._name, plural(lines, "line"), why)
        before = counts.lines, counts.unrecognised, counts.dropped
        counts.lines += unplaced.total()
        counts.dropped += unplaced.pop(TOO_LONG, 0)
        counts.unrecognised += unplaced.total()
        source = digest(f"{self._host}\0{self._name}")
        return [
            FileReadEvent(
                datetime.now(UTC), self._host, self._name, source, 0, "", "other",
                counts.lines, counts.unrecognised, counts.dropped, before,
            )
        ]  # fmt: skip

    def _store(self, of: Log) -> Raw:
        readers = [self._readers[of].get(piece) for piece in of.pieces]
        saved = _SavedLog(
            replace(of, pieces=[self._redacted(piece) for piece in of.pieces]),
            [reader and replace(reader, parser=reader.parser.save()) for reader in readers],
        )
        stored = self._stored[of] = Raw(msgspec.msgpack.encode(saved))
        return stored

    def _redacted(self, piece: Piece) -> Piece:
        """A copy that may be kept. Its lines keep their offsets, though masks change lengths."""
        recent = stamp_of(piece.recent, self._form).encode("latin-1") + b" "
        recent = b"000 (0) " + recent if piece.recent[3:5] == b" (" else recent
        text = clean(piece.text.decode("latin-1").replace("\r", " ")).encode()
        if text == piece.text:
            return replace(piece, recent=recent)
        offsets, old, new = Offsets(gaps=piece.offsets.gaps), piece.taken, piece.taken
        for line, masked in zip(piece.text.split(b"\n"), text.split(b"\n"), strict=False):
            offsets.starts.append(new)
            offsets.offsets.append(piece.offsets.of(old))
            old, new = old + len(line) + 1, new + len(masked) + 1
        text = text.removesuffix(b"\n") + b"\n"
        offsets.starts.append(piece.taken + len(text))
        offsets.offsets.append(piece.end)
        return replace(piece, recent=recent, text=bytearray(text), offsets=offsets)

    def _restore(self, stored: Raw) -> None:
        saved = msgspec.msgpack.decode(stored, type=_SavedLog)
        of = self._sorter.logs[saved.log.host, saved.log.path] = saved.log
        self._stored[of], self._readers[of] = stored.copy(), {}
        for piece, reader in zip(of.pieces, saved.readers, strict=True):
            if piece.text:
                self._held[piece] = of, time.time()
            if reader:
                state, reader.parser = reader.parser, self._parser(of, reader)
                reader.parser.restore(state)
                self._readers[of][piece] = reader
