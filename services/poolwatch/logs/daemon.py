"""Reads a daemon's log: line headers, and a table of rules for its messages."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from itertools import pairwise
from operator import itemgetter
from typing import ClassVar, TypeVar

from poolwatch.logs.decoding import BLANKS
from poolwatch.logs.parser import TEXT_LIMIT, Ending, Parser, excerpt, is_wrapped
from poolwatch.logs.stamps import BUILT_IN
from poolwatch.logs.users_text import may_be_users
from poolwatch.model.events import DaemonExitedEvent, Origin
from poolwatch.redaction import is_plain

JOB = r"(\d{1,10}\.\d{1,10})"
SINFUL = r"(<[^>\s]*+>)"

_Handler = Callable[..., None]
_Fields = Callable[[re.Match[str]], tuple[str, ...]]
_H = TypeVar("_H", bound=_Handler)
_FLAG = r"\((?:pid:|D_|fd:|tid:|cid:|bt:)[^)\n]{0,60}+\)[ \t]*+"
_FLAGS = rf"[ \t]*+(?>{_FLAG}(?:{_FLAG})*|)"
_GROUP = re.compile(r"(?<!\\)\((?!\?)")
# Lines with no header that HTCondor itself writes: ad dumps, stack dumps, old rotation markers.
_CONTINUATION = re.compile(
    r"[A-Z_+][\w.]*+ = |Caught signal |Stack dump for |\S+ ?\[0x[0-9a-f]+\]|Saving log file"
    r"|Now in new log file|[-=*]{3}"
)
_LOOSE_CONTINUATION = re.compile(r"[\w.]++ = |[-=*\[\]]")
_STACK_DUMP = re.compile(r"Stack dump for process \d+ at timestamp (\d{9,10})\b")
_LONGEST_QUIET = timedelta(hours=12)
_DATED_LINE = re.compile(r"\n[ >]{0,8}+([0-9/-]{3,10}+[ T])\d\d:\d\d:\d\d(.*)")
_DAY = re.compile(r"\n([0-9/-]{3,10}+ )\d\d:\d\d:\d\d(\.\d+)? ")
_DAMAGED_HEADER = re.compile(r"\S{3,24} ..:..:..")


def rule(message: str) -> Callable[[_H], _H]:
    """Call the method for each message that starts so.

    It gets the event's origin, the line's prefix (slot or job) and the pattern's groups.
    A space in the pattern stands for any number of spaces. A pattern that starts with a plain
    letter costs other lines next to nothing.
    """

    def mark(handler: _H) -> _H:
        handler.__dict__.setdefault("messages", []).append(message.replace(" ", " ++"))
        return handler

    return mark


class DaemonParser(Parser):
    daemon: ClassVar[str] = ""
    prefix: ClassVar[str] = "()"
    """What may stand between header and message, with one group."""
    has_users_text: ClassVar[bool] = True
    _base = _dated = 0
    _spans_days = False

    @classmethod
    def knows_a_line_of(cls, text: str, stamp: str) -> bool:
        return _rules(cls, _header(stamp))[0].search(text) is not None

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
        """Finds every entry, with its stamp in the group `stamp`."""
        return _line_pattern(self.clock.form.pattern, self.prefix)

    def _time(self, stamp: str, position: int) -> datetime | None:
        clock, before = self.clock, self.clock.last
        time = clock.read(stamp)
        if clock.in_repeated_hour or self._spans_days:
            # Only the lines passed over show that the clocks went back, or that a year went by.
            clock.last = before
            for entry in self._stamps().finditer(self._text, self._dated, position):
                clock.read(entry["stamp"])
            time = clock.read(stamp)
        self._dated = position
        if time:
            self._widen_span(time)
        return time

    def _scan(self, base: int) -> None:
        text, self._dated = self._text, 0
        if uniform := self._uniform_header():
            self._spans_days = False
            self._scan_lines(base, *uniform)
            return
        stamp = self.clock.form.pattern
        for start, end in pairwise([1, *self._second_headers(), len(text)]):
            self._text, self._dated = "\n" + text[start:end], 0
            self._newlines = text.count("\n", start, end)
            uniform = self._uniform_header()
            self._spans_days = not uniform
            self._scan_lines(
                base + start - 1,
                *uniform or (_header(stamp), list(_headerless_pattern(stamp).finditer(self._text))),
            )

    def _second_headers(self) -> Iterator[int]:
        """Where a header stands in the middle of a line, because a message lacks its newline."""
        text = self._text
        for line in _DATED_LINE.finditer(text):
            if (day := line[1]) not in line[2]:
                continue
            start = line.start() + 1
            for found in _second_header(day).finditer(text, *line.span(2)):
                before = f"\n{text[start : found.start()]}"
                header = self._stamps().match(before)
                is_open = header and self._has_users_text(header[2])
                if header and is_open and may_be_users(before, header.end(), len(before)):
                    break
                yield (start := found.start())

    def _has_users_text(self, prefix: str | None) -> bool:
        """Whether messages with this prefix ever quote a user."""
        return self.has_users_text

    def _uniform_header(self) -> tuple[str, list[re.Match[str]]] | None:
        """A far cheaper pattern for this block's headers, and its lines that have none.

        There is one if all headers are of one day and one width, and stand at a line's start.
        """
        text, stamp = self._text, self.clock.form.pattern
        first = _DAY.match(text)
        if not first or stamp != BUILT_IN:
            return None
        day, time = first[1], "..:..:.." + ("\\." + "." * (len(first[2]) - 1) if first[2] else "")
        others = [found.start() for found in _other_lines(day + time).finditer(text)]
        if text.count(day) != self._newlines + 1 - len(others):
            return None
        if any(self._stamps().match(text, start) for start in others):
            return None
        headerless = (_headerless_pattern(stamp).match(text, start) for start in others)
        shape = re.sub(r"\d", ".", day) + time
        return rf"\n({shape}) {_FLAGS}", list(filter(None, headerless))

    def _scan_lines(self, base: int, header: str, headerless: list[re.Match[str]]) -> None:
        known, before = len(self._events), self.clock.last
        self._sort_out(headerless, base)
        unordered = len(self._events) > known
        self._apply_rules(header, base)
        if self.patterns:
            self.clock.last, self._dated = before, 0
            self._apply_patterns(base)
        if unordered or self.patterns:
            self._in_file_order(known)
        self._read_last_line()

    def _apply_rules(self, header: str, base: int) -> None:
        """The hot loop of daemon logs."""
        pattern, handlers = _rules(type(self), header)
        self._base = base
        host, file, source, base = self.host, self.file, self.source, base + 1
        matches = self._matches(pattern)
        joined = "".join(map(re.Match.group, matches))
        lines = joined.split("\n")[1:]
        plain = is_plain(joined) and max(map(len, lines), default=0) <= TEXT_LIMIT
        lines = list(map(str.rstrip if plain else excerpt, lines))
        last_stamp, time = "", None
        for found, line in zip(matches, lines, strict=True):
            position = found.start()
            if found[1] != last_stamp or self._spans_days:
                last_stamp = found[1]
                time = self._time(last_stamp, position)
            read: re.Match[str] | None = found
            if not plain and line != found[0][1:].rstrip(BLANKS):
                # Fields must come from the cleaned line, so that no secret reaches one.
                read = pattern.match("\n" + line)
            if time and read:
                handler, fields = handlers[read.lastindex]
                handler(self, (time, host, file, source, base + position, line), *fields(read))
            else:
                self._unrecognised(position + 1, found.end())

    def _matches(self, rules: re.Pattern[str]) -> list[re.Match[str]]:
        return list(rules.finditer(self._text))

    def _apply_patterns(self, base: int) -> None:
        text, searches = self._text, self._searches()
        for header in self._stamps().finditer(text):
            end = text.find("\n", header.end())
            end = len(text) if end < 0 else end
            message = text[header.end() : end].rstrip(BLANKS)
            start = message[:TEXT_LIMIT]
            if start.isascii() and not any(search(start) for search in searches):
                continue
            line = excerpt(text[header.start() + 1 : end])
            if time := self._time(header["stamp"], header.start()):
                at = (time, self.host, self.file, self.source, base + header.start() + 1, line)
                self._note_patterns(at, excerpt(message), *self._job_of(header[2] or ""))

    def _searches(self) -> list[Callable[[str], object]]:
        """A message is given to `_note_patterns` if one of these finds something in it."""
        return [pattern.search for pattern in self.patterns]

    def _message(self, at: Origin) -> str:
        header = self._stamps().match("\n" + at[5])
        return at[5][header.end() - 1 if header else 0 :]

    def _lines_below(self, at: Origin) -> str:
        """The lines of this entry that have no header, each after a newline."""
        start = self._text.find("\n", at[4] - self._base)
        if start < 0:
            return ""
        following = self._stamps().search(self._text, start)
        return self._text[start : following.start() if following else None]

    def _job_of(self, prefix: str) -> tuple[str, str]:
        """The job and the schedd that a line with this prefix is about, where the log knows."""
        return "", ""

    def _sort_out(self, headerless: list[re.Match[str]], base: int) -> None:
        """Mend lines that a mail client wrapped, note crashes, and count the rest."""
        text, joins = self._text, list[tuple[int, int]]()
        for found in headerless:
            start, line = found.start(), found[1][:TEXT_LIMIT]
            previous = text.rfind("\n", 0, start)
            if dump := _STACK_DUMP.match(line):
                time = self._time_of_dump(datetime.fromtimestamp(int(dump[1]), UTC), start)
                offset = base + found.start(1)
                at = (time, self.host, self.file, self.source, offset, excerpt(found[1]))
                if self.daemon not in ("", "SHADOW", "STARTER"):
                    self._events.append(DaemonExitedEvent(*at, self.daemon, "signal", "", "self"))
            elif _CONTINUATION.match(line):
                self.sealed |= line.startswith("Saving log file")
            elif (
                is_wrapped(text[previous + 1 : start], line)
                and not _DAMAGED_HEADER.match(line)
                and ((joins and joins[-1][0] == previous) or self._stamps().match(text, previous))
            ):
                joins.append((start, found.start(1)))
            elif not _LOOSE_CONTINUATION.match(line):
                self._unrecognised(*found.span(1))
        if joins:
            # Spaces take the place of the break and of quote marks, so that offsets hold.
            pieces = pairwise([(0, 0), *joins, (len(text), len(text))])
            self._text = "".join(text[a:b] + " " * (c - b) for (_, a), (b, c) in pieces)

    def _time_of_dump(self, stated: datetime, position: int) -> datetime:
        """It states UTC. Where the lines' zone or dates disagree, it must stay among its lines."""
        before, header = (self.clock.last, self._dated), self._last_header(position)
        logged = (header and self._time(header["stamp"], header.start())) or self.logged
        self.clock.last, self._dated = before
        return logged if logged and not logged <= stated <= logged + _LONGEST_QUIET else stated

    def _read_last_line(self) -> None:
        self.sealed |= "Saving log file to" in self._text[-600:]
        if header := self._last_header(len(self._text)):
            self.logged = self._time(header["stamp"], header.start()) or self.logged

    def _last_header(self, end: int) -> re.Match[str] | None:
        while (end := self._text.rfind("\n", 0, end)) >= 0:
            if header := self._stamps().match(self._text, end):
                return header
        return None


@lru_cache(maxsize=64)
def _second_header(day: str) -> re.Pattern[str]:
    # After a space, all but the usual form is more likely a time that the message gives.
    glued = "" if day.count("/") == 2 else r"(?<!\s)"
    return re.compile(rf"{glued}{day}\d\d:\d\d:\d\d(?:\.\d+)? ++(?=\S)")


def _header(stamp: str) -> str:
    return rf"\n[ >]{{0,8}}+(?P<stamp>{stamp}){_FLAGS}"


@cache
def _line_pattern(stamp: str, prefix: str) -> re.Pattern[str]:
    return re.compile(_header(stamp) + prefix, re.ASCII)


@lru_cache(maxsize=64)
def _other_lines(start: str) -> re.Pattern[str]:
    return re.compile(rf"\n(?!{start} )")


@cache
def _headerless_pattern(stamp: str) -> re.Pattern[str]:
    return re.compile(rf"\n(?![ >]{{0,8}}+(?:{stamp}))(?>(?:> ?){{0,4}})([^>\s].*)", re.ASCII)


@cache
def _rules(
    parser: type[DaemonParser], header: str
) -> tuple[re.Pattern[str], dict[int | None, tuple[_Handler, _Fields]]]:
    """One pattern for all of a parser's rules, so that other lines never reach Python.

    Each rule ends in an empty group, whose number says which rule matched.
    """
    messages, group = [], 2
    handlers: dict[int | None, tuple[_Handler, _Fields]] = {}
    for ancestor in parser.__mro__:
        for name, member in vars(ancestor).items():
            for message in getattr(member, "messages", ()):
                first, group = group + 1, group + len(_GROUP.findall(message)) + 1
                messages.append(f"{message}()")
                fields = itemgetter(2, *range(first, group)) if group > first else _prefix_alone
                handlers[group] = getattr(parser, name), fields
    pattern = re.compile(f"{header}{parser.prefix}(?:{'|'.join(messages)}).*", re.ASCII)
    assert pattern.groups == group, "a rule has a bracket that is neither a group nor escaped"
    return pattern, handlers


def _prefix_alone(found: re.Match[str]) -> tuple[str]:
    return (found[2],)
