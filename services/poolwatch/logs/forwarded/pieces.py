"""Puts one log's lines back into the files that they came from, each line once."""

from bisect import bisect_right
from datetime import datetime, timedelta
from zlib import crc32

from msgspec import Struct, field

from poolwatch.logs.forwarded.records import stamp_of
from poolwatch.logs.parser import Parser
from poolwatch.logs.stamps import TimeFormat
from poolwatch.model.events import Event, LogGapEvent

_SLACK = 8
"""Bytes that may be missing between two lines: forwarders drop blank lines and carriage returns."""
# The writers of one file disagree by seconds on the order of its lines.
_SURELY_LATER = timedelta(minutes=1)


class Offsets(Struct, eq=False, array_like=True):
    """Where the bytes that came stood in their file. Each of `starts` has an item in `offsets`."""

    starts: list[int] = []
    offsets: list[int] = []
    gaps: list[tuple[int, int]] = []
    """Where bytes are missing, and how many."""

    def of(self, position: int) -> int:
        stretch = max(bisect_right(self.starts, position) - 1, 0)
        return self.offsets[stretch] + position - self.starts[stretch]

    def put_back(self, events: list[Event], parser: Parser, kind: str, end: int) -> None:
        """Give events their offsets in the file, and add one for the gaps before `end`."""
        if self.starts != self.offsets:
            for event in events:
                event.offset = self.of(event.offset)
        if passed := bisect_right(self.gaps, (end, 0)):
            gaps, self.gaps = self.gaps[:passed], self.gaps[passed:]
            lost = sum(size for _, size in gaps)
            what = f"{lost:,} bytes of {parser.file} were not forwarded, or not in order"
            source, offset = f"{parser.source}.lost", self.of(gaps[-1][0])
            time = parser.clock.last
            events.append(LogGapEvent(time, parser.host, parser.file, source, offset, what, kind))

    def forget_before(self, position: int) -> None:
        stretch = max(bisect_right(self.starts, position) - 1, 0)
        del self.starts[:stretch], self.offsets[:stretch]


class Piece(Struct, eq=False, array_like=True):
    """What has come of one file."""

    start: int
    """The offset of its first line."""
    checksum: int
    """Of that line."""
    began: str
    """That line's stamp."""
    recent: bytes = b""
    """The last line that may have a stamp."""
    last: int = -1
    end: int = -1
    """The offsets of the last line, and of the byte after it."""
    text: bytearray = field(default_factory=bytearray)
    """The lines that its reader has not yet taken."""
    taken: int = 0
    offsets: Offsets = field(default_factory=Offsets)

    def goes_on_with(self, offset: int, line: bytes) -> bool:
        # Some versions of Filebeat give the offset of a line's end.
        return self.last < offset <= self.end + _SLACK or (
            self.last >= 0 and 0 < offset - self.last - len(line) <= _SLACK
        )

    def add(self, offset: int, line: bytes) -> None:
        if offset != self.end:
            if self.last >= 0 and not self.goes_on_with(offset, line):
                if self.recent[3:5] == b" (":  # What follows may be the body of another event.
                    self.text += b"...\n"
                self.offsets.gaps.append((self.taken + len(self.text), offset - self.end))
            self.offsets.starts.append(self.taken + len(self.text))
            self.offsets.offsets.append(offset)
        self.text += line + b"\n"
        self.last, self.end = offset, offset + len(line) + 1
        if line[:1].isdigit():
            self.recent = line

    def take(self, size: int) -> None:
        del self.text[:size]
        self.taken += size


class Log(Struct, eq=False, array_like=True):
    """One path or tag of one host. Its offsets fall at a rotation, and when lines come again."""

    host: str
    path: str
    pieces: list[Piece] = []
    """The last two. After a rotation, a forwarder may send from both for a while."""
    current: int = -1
    """Which of them the last record was of."""
    repeated_to: int = -1
    """Where that record ended, if it had come before."""

    def add(self, offset: int | None, line: bytes, form: TimeFormat) -> Piece | None:
        """The piece that took the line. None if it has had it."""
        piece = self.pieces[self.current] if self.pieces else self._begin(offset or 0, line, form)
        if offset is None:
            offset = max(piece.end, 0)
        elif piece.last >= 0 and (self.repeated_to >= 0 or self._is_a_leap(piece, offset, line)):
            piece = self._piece_of(offset, line, form)
            self.current = self.pieces.index(piece)
            self.repeated_to = offset + len(line) + 1 if offset <= piece.last else -1
            if offset <= piece.last:
                return None
        piece.add(offset, line)
        return piece

    def _is_a_leap(self, piece: Piece, offset: int, line: bytes) -> bool:
        """An offset that only nearly fits may be of the file before."""
        old = self.pieces[0]
        may_be_old = piece is not old and offset <= old.last
        return offset != piece.end and (may_be_old or not piece.goes_on_with(offset, line))

    def _piece_of(self, offset: int, line: bytes, form: TimeFormat) -> Piece:
        old, new = self.pieces[0], self.pieces[-1]
        time = _time(stamp_of(line, form), form)
        if offset == 0 or (new.start and 0 < offset - len(line) <= 2):
            for piece in new, old:
                # All logs in JSON begin alike, so their readers must tell a copy.
                same = (piece.start, piece.checksum) == (offset, crc32(line))
                if same and (time or piece.last == offset):
                    return piece
            return self._begin(offset, line, form)
        if old is not new and offset <= old.end + _SLACK:
            began, ended = _time(new.began, form), _time(stamp_of(old.recent, form), form)
            # Both bounds, as a stamp with no year steps back each January.
            if time and began and (_time(old.began, form) or time) <= time < began:
                return old
            # The second of a rotation is in both files.
            in_doubt = not time or (ended and time <= ended)
            if in_doubt and 0 <= self.repeated_to <= offset <= self.repeated_to + _SLACK:
                return self.pieces[self.current]
            beyond = offset > new.last and not new.goes_on_with(offset, line)
            if beyond and (old.goes_on_with(offset, line) or not (time and ended and time > ended)):
                return old
        latest = _time(stamp_of(new.recent, form), form)
        if offset <= new.last and time and latest and time > latest + _SURELY_LATER:
            piece = self._begin(offset, line, form)  # A new file, whose start was lost.
            piece.offsets.gaps.append((0, offset))
            return piece
        return new

    def _begin(self, offset: int, line: bytes, form: TimeFormat) -> Piece:
        piece = Piece(offset, crc32(line), stamp_of(line, form))
        self.pieces, self.current = [*self.pieces[-1:], piece], -1
        return piece


def _time(stamp: str, form: TimeFormat) -> datetime | None:
    parsed = form.parse(stamp) if stamp else None
    return parsed[0].replace(tzinfo=None) if parsed else None
