"""One file of a log, under whatever name it has now."""

import errno
import os
from bisect import bisect_right
from datetime import datetime, timedelta
from itertools import accumulate, pairwise
from zlib import crc32

from msgspec.structs import astuple, replace

from poolwatch.files.listing import Found, Pasted
from poolwatch.logs.decoding import clean
from poolwatch.logs.parser import ENTRY_LIMIT, Ending, Parser
from poolwatch.logs.stamps import Clock, TimeFormat
from poolwatch.model.events import Event, FileReadEvent, LogGapEvent
from poolwatch.model.rotation import family_of
from poolwatch.storage.positions import Position

PREFIX = 4096
_TAIL = 128
_CHECKED = 1024


class LogFile:
    """It is opened for each read and never held, so that it cannot hinder rotation."""

    def __init__(self, position: Position, parser: Parser) -> None:
        self.at, self.parser = position, parser
        self.saved = replace(position)
        self.found: Found | None = None
        self.pending: list[Event] = []
        self.started = position.parser is not None
        self.reported = position.offset
        self.drained_at = -1
        """The size at which only an unfinished entry was left."""
        self.error = ""
        self.gap_told = False
        if position.parser:
            parser.restore(position.parser)
        self._counted = astuple(parser.counts)

    @property
    def reached(self) -> datetime:
        return self.parser.logged or self.at.first

    @property
    def family(self) -> str:
        return os.path.join(self.at.folder, family_of(self.at.name))

    @property
    def has_more(self) -> bool:
        size = self.found.size if self.found and not self.error else 0
        return size > self.at.offset and size != self.drained_at

    @property
    def is_job_log(self) -> bool:
        """The log of some jobs or of a DAG, as opposed to the EventLog of all."""
        return self.at.kind == "events" and self.at.sequence is None

    @property
    def is_all_repeats(self) -> bool:
        repeats = self.at.repeats
        return len(repeats) == 1 and repeats[0][0] == 0 and repeats[0][1] >= self.at.size

    def new_clock(self) -> Clock:
        """For reading its stamps from the start, as they are written."""
        return Clock(self.parser.clock.form, self.parser.clock.zone, self.at.first)

    def set_shift(self, seconds: int) -> None:
        at, clock = self.at, self.parser.clock
        if change := timedelta(seconds=seconds - at.shift):
            at.shift, at.first = seconds, at.first + change
            self.parser.clock = Clock(clock.form, clock.zone, clock.last + change, seconds)

    def set_day_first(self, day_first: bool, form: TimeFormat) -> None:
        self.at.day_first, clock = day_first, self.parser.clock
        if day_first:
            self.parser.clock = Clock(form.day_first, clock.zone, clock.last, self.at.shift)

    def is_at(self, found: Found) -> None:
        self.found, at = found, self.at
        at.folder, at.name, at.inode, at.gone = found.folder, found.name, found.inode, 0
        at.size, self.parser.file = found.size, printable(found.name)

    def continues_in(self, found: Found) -> bool:
        """Whether that file starts as this one does, and differs in nothing that was read."""
        with found.open() as stream:
            return self._fits(stream.fileno())

    def is_copy(self, found: Found) -> bool:
        """Whether the shorter of that file and this one is the start of the other."""
        if not self.found or self.error:
            return self.continues_in(found)
        size = min(found.size, self.found.size)
        with self.found.open() as own, found.open() as other:
            ends = [_ends(stream.fileno(), size) for stream in (own, other)]
            if not self._fits(own.fileno()):
                raise _truncated()
            # The EventLog's header is rewritten at rotation.
            is_same_log = self.at.sequence is not None and self._fits(other.fileno())
        return is_same_log or ends[0] == ends[1]

    def read(self, block: int, last_ending: Ending) -> bool:
        """Read one block into `pending`. False if the file has changed since it was listed."""
        assert self.found
        at, left = self.at, self.found.size - self.at.offset
        with self.found.open() as stream:
            if at.repeats and at.repeats[0][0] <= at.offset < at.repeats[0][1]:
                return self._skip_to(min(at.repeats[0][1], self.found.size), stream.fileno())
            before = os.pread(stream.fileno(), min(at.offset, _TAIL), max(at.offset - _TAIL, 0))
            if not at.checksum and at.kind != "events" and self.found.size >= _CHECKED:
                head = os.pread(stream.fileno(), _CHECKED, 0)
                at.checksum = crc32(head) if self._fits(stream.fileno()) else 0
            while True:
                data = os.pread(stream.fileno(), min(block, left), at.offset)
                # Checked after the read, so that a truncation in between cannot go unseen.
                if len(data) < min(block, left) or not self._fits(stream.fileno()):
                    return False
                ending = last_ending if len(data) == left else Ending.MORE
                events, used = self.parser.feed(data, at.offset, ending)
                if used or ending is not Ending.MORE:
                    break
                block = min(block * 4, ENTRY_LIMIT)
        tail = (before + data[max(used - _TAIL, 0) : used])[-_TAIL:]
        at.offset, at.tail = at.offset + used, crc32(tail)
        events = [e for e in events if not self._repeats(e.offset)] if at.repeats else events
        if self.found.pasted:
            _put_back(events, self.found.pasted)
        elif self.found.forwarded:
            self.found.forwarded[1].put_back(events, self.parser, at.kind, at.offset)
        self.pending += events
        if not used:
            self.drained_at = self.found.size
        return True

    def report(self) -> FileReadEvent:
        at, counts = self.at, self.parser.counts
        self.reported, earlier, self._counted = at.offset, self._counted, astuple(counts)
        return FileReadEvent(
            self.reached, at.host, self.parser.file, at.source, at.offset, "", at.kind,
            counts.lines, counts.unrecognised, counts.dropped, earlier,
        )  # fmt: skip

    def gap_after(self, what: str) -> LogGapEvent:
        at, self.gap_told = self.at, True
        return LogGapEvent(
            self.reached, at.host, self.parser.file, f"{at.source}.gap", 0, what, at.kind
        )

    def position(self) -> Position:
        """Where to go on from, given that every event that was handed out is safe."""
        at, saved = self.at, self.saved
        handed_out = self.started and not self.pending and self.reported == at.offset
        if handed_out and (saved.offset != at.offset or saved.parser is None):
            saved = replace(at, parser=self.parser.save())
        self.saved = replace(at, offset=saved.offset, tail=saved.tail, parser=saved.parser)
        return self.saved

    def _skip_to(self, offset: int, descriptor: int) -> bool:
        """The parser goes on from the file that had these lines, and must not see them again."""
        tail = os.pread(descriptor, min(offset, _TAIL), max(offset - _TAIL, 0))
        if len(tail) < min(offset, _TAIL) or not self._fits(descriptor):
            return False
        self.at.offset, self.at.tail = offset, crc32(tail)
        return True

    def _repeats(self, offset: int) -> bool:
        stretch = bisect_right(self.at.repeats, offset, key=lambda known: known[0]) - 1
        return stretch >= 0 and offset < self.at.repeats[stretch][1]

    def _fits(self, descriptor: int) -> bool:
        at = self.at
        length, checksum = at.prefix
        if at.sequence is not None:
            return header_checksum(os.pread(descriptor, 1024, 0)) == checksum
        if crc32(os.pread(descriptor, length, 0)) != checksum:
            return False
        # A file that was found with one line has a prefix that other daemons' logs share.
        head = os.pread(descriptor, _CHECKED, 0) if at.checksum and length < _CHECKED else b""
        if len(head) == _CHECKED and crc32(head) != at.checksum:
            return False
        start = max(at.offset - _TAIL, 0)
        tail = os.pread(descriptor, at.offset - start, start)
        # A copy made before the last lines were read has nothing new, but is no other file.
        return len(tail) < at.offset - start or crc32(tail) == at.tail


def _ends(descriptor: int, size: int) -> tuple[bytes, bytes]:
    """The start and the end of a file's first `size` bytes."""
    length = min(size, PREFIX)
    ends = os.pread(descriptor, length, 0), os.pread(descriptor, length, size - length)
    if len(ends[1]) < length:
        raise _truncated()
    return ends


def _truncated() -> OSError:
    return FileNotFoundError(errno.ENOENT, "it was truncated while it was read")


def _put_back(events: list[Event], pasted: Pasted) -> None:
    """Make each event point at its line in the text that it was pasted into."""
    # Offsets must rise within a source, and excerpts may have been pasted in any order.
    turns = [0, *accumulate(int(b <= a) for a, b in pairwise(pasted.offsets))]
    for event in events:
        entry = bisect_right(pasted.starts, event.offset) - 1
        within = event.offset - pasted.starts[entry]
        event.offset, event.source = (
            pasted.offsets[entry] + within,
            f"{event.source}.{turns[entry]}",
        )
        event.text = event.text if within else event.text[pasted.added[entry] :]


def header_checksum(head: bytes) -> int:
    """The EventLog's header is rewritten in place at rotation, all but its id."""
    identity = head.partition(b"Global JobLog: ")[2].partition(b" size=")[0]
    return crc32(identity.partition(b"\n")[0].rstrip())


def printable(name: str) -> str:
    return clean(os.fsencode(name).decode("latin-1"))
