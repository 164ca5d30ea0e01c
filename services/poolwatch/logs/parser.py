"""What all log parsers share: limits, counts, the clock and state that survives a restart."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime
from enum import Enum
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from poolwatch.logs.decoding import BLANKS, clean
from poolwatch.logs.patterns import LinePattern
from poolwatch.logs.stamps import Clock, TimeFormat
from poolwatch.model.events import Event, Origin
from poolwatch.redaction import MASK, redact_fragment

ENTRY_LIMIT = 1 << 20
"""The longest line or event that is read, in bytes. Real ones stay under a few kilobytes."""
TEXT_LIMIT = 2000
"""The most characters of a line that an event quotes or is parsed from."""
_LINES_ABOVE = 10
_BOM = "\xef\xbb\xbf"


class Ending(Enum):
    """What follows the bytes that a parser is given."""

    MORE = "more of the file"
    PAUSE = "nothing yet: the writer may be in the middle of a line"
    END = "nothing, ever"


class Counts(Struct):
    lines: int = 0
    unrecognised: int = 0
    dropped: int = 0


class _NoMemory(Struct):
    pass


class Parser(ABC):
    """Reads one file from its start, in blocks of any size.

    Blocks are decoded as Latin-1, so that a position in the text is a byte offset.
    """

    log: ClassVar[str] = ""
    """Its kind, if it is a submit host's log."""

    def __init__(
        self,
        host: str,
        file: str,
        source: str,
        clock: Clock,
        patterns: Sequence[LinePattern] = (),
        everything: bool = False,
    ) -> None:
        self.host, self.file, self.source = host, file, source
        self.clock = clock
        self.memory = self._new_memory()
        self.counts = Counts()
        self.logged: datetime | None = None
        self.span: tuple[datetime, datetime] | None = None
        """The earliest and latest time that was read. Joined logs need not be in order."""
        self.sealed = False
        self.example = ""
        self.patterns = patterns
        self._everything = everything
        self._skipping = False
        self._events: list[Event] = []
        self._text = ""
        self._newlines = 0

    def feed(self, data: bytes, offset: int, ending: Ending) -> tuple[list[Event], int]:
        """The events in `data`, which stands at `offset`, and how many bytes are done with.

        The caller gives the rest again, with more after it.
        """
        text = data.decode("latin-1")
        if self._skipping:
            end = text.find("\n") + 1
            self._skipping = not end
            self.counts.lines += bool(end)
            return [], end or len(text)
        # What stands in for a byte has its length, so that positions stay offsets.
        if "\r" in text:
            text = text.replace("\r", " ")
        mended = "\0" in text or not text.isascii()
        if mended:  # A file that was truncated under its writer starts with a hole.
            text = text.replace("\0", "\n")
            # Within a line, a byte order mark may be a user's, and must not begin another.
            text = f"\n{text}".replace(f"\n{_BOM}", "\n  \n")[1:].replace(_BOM, "   ")
            text = text.replace("\xc2\xa0", "  ")  # A web page's no-break space.
        if ending is Ending.END:
            end = len(text)
        else:
            end = text.rfind("\n") + 1 if text.isspace() else self._boundary(text, ending)
        if not end and len(text) >= ENTRY_LIMIT:
            end = text.rfind("\n") + 1
            if not end:
                self._skipping = True
                self.counts.dropped += 1
                return [], len(text)
        if not end:
            return [], 0
        text = text[:end]
        # This counts twice as fast as `count`, which looks at one byte at a time.
        lines = end - len(data[:end].replace(b"\n", b""))
        self.counts.lines += lines + (text[-1] != "\n")
        self._newlines = text.count("\n") if mended else lines
        # With a newline in front every line follows one, which patterns find fast.
        self._events, self._text = [], "\n" + text
        self._scan(offset - 1)
        if ending is Ending.END:
            self._end(offset + end - 1)
        self._text = ""
        return self._events, end

    def save(self) -> dict[str, Any]:
        saved: dict[str, Any] = msgspec.to_builtins(
            {
                "memory": self.memory,
                "counts": self.counts,
                "last": self.clock.last,
                "logged": self.logged,
                "sealed": self.sealed,
                "skipping": self._skipping,
            },
            str_keys=True,
        )
        return saved

    def restore(self, saved: dict[str, Any]) -> None:
        self.inherit(saved)
        self.counts = msgspec.convert(saved["counts"], Counts)
        self.logged = msgspec.convert(saved["logged"], datetime | None)
        self.sealed, self._skipping = saved["sealed"], saved["skipping"]

    @classmethod
    def check_saved(cls, saved: dict[str, Any]) -> None:
        """Raises ValueError unless `restore` would take it."""
        try:
            cls("", "", "", Clock(TimeFormat(), UTC, datetime.now(UTC))).restore(saved)
        except KeyError as error:
            raise ValueError(f"{error} is missing") from None

    def inherit(self, saved: dict[str, Any]) -> None:
        """Go on from where the file that was rotated away left off."""
        self.memory = msgspec.convert(saved["memory"], type(self.memory))
        self.clock.last = msgspec.convert(saved["last"], datetime)

    def _new_memory(self) -> Struct:
        """What earlier lines said that later ones need. It carries over to the next file."""
        return _NoMemory()

    def _end(self, offset: int) -> None:
        """The file's last byte is at `offset`. Add any events that were held back."""
        return

    @abstractmethod
    def _boundary(self, text: str, ending: Ending) -> int:
        """How much of `text` is whole entries."""

    @abstractmethod
    def _scan(self, base: int) -> None:
        """Add the events of `_text` to `_events`. A position plus `base` is a file offset."""

    def _widen_span(self, time: datetime) -> None:
        first, last = self.span or (time, time)
        self.span = (first, time) if time >= last else (min(first, time), last)

    def _note_patterns(self, at: Origin, message: str, job: str, schedd: str) -> None:
        for number, pattern in enumerate(self.patterns):
            fields = pattern.fields(message)
            if fields is not None and (note := pattern.event(at, fields, job, schedd, self.log)):
                note.index = (1 << 19) + number
                self._events.append(note)

    def _unrecognised(self, start: int, end: int) -> None:
        """Count the line at that place in `_text`, and keep the first as an example."""
        self.counts.unrecognised += 1
        if not self.example:
            text = self._text
            line = redact_fragment(clean(text[start : min(end, start + TEXT_LIMIT)]))
            # A line below arguments or an environment may be more of them.
            above = text[max(start - 4 * TEXT_LIMIT, 0) : start].split("\n")[-_LINES_ABOVE:]
            follows_secret = any(clean(other).rstrip().endswith(MASK) for other in above)
            self.example = MASK if follows_secret else line[:200].rstrip()

    def _in_file_order(self, first: int) -> None:
        self._events[first:] = sorted(self._events[first:], key=lambda e: (e.offset, e.index))


def excerpt(raw: str) -> str:
    """Log bytes as an event may quote them. They are cut last, as half a secret may not show."""
    return clean(raw[: TEXT_LIMIT * 4])[:TEXT_LIMIT].rstrip()


def is_wrapped(before: str, line: str) -> bool:
    """Whether a mail client would have broken one line into these two."""
    before = before.rstrip(BLANKS)
    fits = len(before) <= 100 or " " not in before
    return fits and len(before) + 1 + len(line.partition(" ")[0]) >= 70
