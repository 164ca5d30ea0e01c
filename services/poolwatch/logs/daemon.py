"""Reads a daemon's log: line headers, and a table of rules for its messages."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from typing import ClassVar, TypeVar

from poolwatch.logs.parser import TEXT_LIMIT, Ending, Parser, is_wrapped
from poolwatch.logs.redaction import clean
from poolwatch.model.events import DaemonExited

JOB = r"(\d{1,10}\.\d{1,10})"
SINFUL = r"(<[^>\s]*+>)"

_Handler = Callable[..., None]
_H = TypeVar("_H", bound=_Handler)
_FLAGS = r"(?: *+\((?:pid:|D_|fd:|tid:|cid:|bt:)[^)\n]{0,60}+\))*+[ \t]*+"
# Lines with no header that HTCondor itself writes: ad dumps, stack dumps, old rotation markers.
_CONTINUATION = re.compile(
    r"[\w.+]+ = |Caught signal |Stack dump for |\S+ ?\[0x[0-9a-f]+\]|Saving log file"
    r"|Now in new log file|[-=*\[\]]"
)
_STACK_DUMP = re.compile(r"Stack dump for process \d+ at timestamp (\d{9,10})\b")
# Two writers share a ShadowLog, and a few messages lack their newline.
_SECOND_HEADER = re.compile(
    r"/(?:(?<=[^\s/]\d\d/)(?<!\n>\d\d/)(?<!\n20\d\d/)\d\d(?:/\d\d)?|(?<=[^\s>] \d\d/)\d\d/\d\d)"
    r" \d\d:\d\d:\d\d[ .]"
)
_DATE = re.compile(r"\n(\d\d/\d\d/\d\d )")


def rule(message: str) -> Callable[[_H], _H]:
    """Call the method for each message that starts so.

    It gets the event's origin, the line's prefix (slot or job) and the pattern's groups.
    A space in the pattern stands for any number of spaces.
    """

    def mark(handler: _H) -> _H:
        handler.__dict__.setdefault("messages", []).append(message.replace(" ", " ++"))
        return handler

    return mark


class DaemonParser(Parser):
    daemon: ClassVar[str] = ""
    prefix: ClassVar[str] = "()"
    """What may stand between header and message, with one group."""

    def _boundary(self, text: str, ending: Ending) -> int:
        end = text.rfind("\n") + 1
        if ending is Ending.PAUSE:
            return end
        # The next line may go on with the last entry, so that entry waits.
        header = self._stamps()
        while (end := text.rfind("\n", 0, max(end - 1, 0)) + 1) > 0:
            if header.match(text, end - 1):
                break
        return end

    def _stamps(self) -> re.Pattern[str]:
        return _line_pattern(self.clock.form.pattern, self.prefix)

    def _scan(self, base: int) -> None:
        text = self._text
        cuts = _second_headers(text)
        for start, end in pairwise([1, *cuts, len(text)]):
            self._text, self._dated = "\n" + text[start:end] if cuts else text, 0
            self._scan_lines(base + start - 1)

    def _scan_lines(self, base: int) -> None:
        known, before = len(self._events), self.clock.last
        self._sort_out_headerless(base)
        unordered = len(self._events) > known
        self._apply_rules(base)
        if self._patterns:
            self.clock.last, self._dated = before, 0
            self._apply_patterns(base)
        if unordered or self._patterns:
            self._in_file_order()
        self._read_last_line()

    def _apply_rules(self, base: int) -> None:
        pattern, handlers = _rules(type(self), self.clock.form.pattern)
        host, file, source = self.host, self.file, self.source
        last_stamp, time = "", None
        for found in pattern.finditer(self._text):
            position = found.start()
            raw = found[0][1 : TEXT_LIMIT * 4]
            line = clean(raw)
            if line is not raw or len(line) > TEXT_LIMIT:
                # Fields must come from the cleaned line, so that no secret reaches one.
                line = line[:TEXT_LIMIT]
                if not (again := pattern.match("\n" + line)):
                    self._unrecognised(line)
                    continue
                found = again
            handler, groups = handlers[found.lastindex or 0]
            stamp, *fields = found.group(*groups)
            if stamp != last_stamp:
                last_stamp, time = stamp, self._time(stamp, position)
            if time is None:
                self._unrecognised(line)
            else:
                handler(
                    self, (time, host, file, source, base + position + 1, line.rstrip()), *fields
                )

    def _apply_patterns(self, base: int) -> None:
        text, searches = self._text, [pattern.regex.search for pattern in self._patterns]
        for header in self._stamps().finditer(text):
            end = text.find("\n", header.end())
            end = min(len(text) if end < 0 else end, header.start() + TEXT_LIMIT)
            message = text[header.end() : end].rstrip()
            if message.isascii() and not any(search(message) for search in searches):
                continue
            line = clean(text[header.start() + 1 : end]).rstrip()
            if time := self._time(header["stamp"], header.start()):
                at = (time, self.host, self.file, self.source, base + header.start() + 1, line)
                self._note_patterns(at, clean(message), *self._job_of(header[2] or ""))

    def _job_of(self, prefix: str) -> tuple[str, str]:
        """The job and the schedd that a line with this prefix is about, where the log knows."""
        return "", ""

    def _sort_out_headerless(self, base: int) -> None:
        """Mend lines that a mail client wrapped, note crashes, and count the rest."""
        text, joins = self._text, list[int]()
        for found in _headerless_pattern(self.clock.form.pattern).finditer(text):
            start, line = found.start(), found[1][:TEXT_LIMIT]
            previous = text.rfind("\n", 0, start)
            if dump := _STACK_DUMP.match(line):
                time = datetime.fromtimestamp(int(dump[1]), UTC)
                at = (time, self.host, self.file, self.source, base + start + 1, clean(line))
                if self.daemon not in ("", "SHADOW", "STARTER"):
                    self._events.append(DaemonExited(*at, self.daemon, "signal", "", "self"))
            elif _CONTINUATION.match(line) and not line.startswith("= "):
                self.sealed |= line.startswith("Saving log file")
            elif is_wrapped(text[previous + 1 : start], line) and (
                joins[-1:] == [previous] or self._stamps().match(text, max(previous, 0))
            ):
                joins.append(start)
            else:
                self._unrecognised(clean(line))
        if joins:
            pieces = (text[a + 1 : b] for a, b in pairwise([-1, *joins, len(text)]))
            self._text = " ".join(pieces)

    def _read_last_line(self) -> None:
        text, start = self._text, len(self._text)
        self.sealed |= "Saving log file to" in text[-600:]
        while (start := text.rfind("\n", 0, start)) >= 0:
            if header := self._stamps().match(text, start):
                self.logged = self._time(header["stamp"], start) or self.logged
                return


def _second_headers(text: str) -> list[int]:
    """Where a header stands in the middle of a line."""
    first, last = _DATE.match(text), _DATE.match(text, text.rfind("\n", 0, len(text) - 1))
    # Within one day, counting is far cheaper than searching.
    if first and last and first[1] == last[1] and text.count(first[1]) == text.count(first[0]):
        return []
    return [found.start() - 2 for found in _SECOND_HEADER.finditer(text)]


@cache
def _line_pattern(stamp: str, prefix: str) -> re.Pattern[str]:
    return re.compile(rf"\n[ >]{{0,8}}+(?P<stamp>{stamp}){_FLAGS}{prefix}")


@cache
def _headerless_pattern(stamp: str) -> re.Pattern[str]:
    return re.compile(rf"\n(?![ >]{{0,8}}+(?:{stamp})|[>\s]|\Z)(.*)")


@cache
def _rules(
    parser: type[DaemonParser], stamp: str
) -> tuple[re.Pattern[str], dict[int, tuple[_Handler, tuple[int, ...]]]]:
    """One pattern for all of a parser's rules, so that other lines never reach Python.

    Each rule ends in an empty group, whose number says which rule matched.
    """
    messages, handlers, group = [], {}, 2
    for ancestor in parser.__mro__:
        for name, member in vars(ancestor).items():
            for message in getattr(member, "messages", ()):
                first, group = group + 1, group + re.compile(message).groups + 1
                messages.append(f"{message}()")
                handlers[group] = getattr(parser, name), (1, 2, *range(first, group))
    header = _line_pattern(stamp, parser.prefix).pattern
    return re.compile(f"{header}(?:{'|'.join(messages)}).*"), handlers
