"""Job event logs: user logs, DAGMan node logs and the EventLog, in text, XML or JSON."""

import re
from collections.abc import Iterator
from functools import lru_cache

from poolwatch.logs.event_ads import REASONS, read_ad
from poolwatch.logs.event_text import read_body
from poolwatch.logs.job_events import MEANINGFUL_CODES, job_event
from poolwatch.logs.parser import TEXT_LIMIT, Ending, Parser
from poolwatch.logs.redaction import clean
from poolwatch.logs.stamps import BUILT_IN
from poolwatch.model.events import JobOther

# Starts at the bracket, which is rarer than a newline, and so also finds a header that follows
# a half-written line.
HEADER = re.compile(
    rf"\((?<=(?P<code>\d\d\d) \()(?P<id>-?\d{{1,10}}\.-?\d{{1,10}})\.-?\d+\)"
    rf" +(?P<stamp>{BUILT_IN}).*"
)
_CODE_WIDTH = len("000 ")
_TERMINATOR = re.compile(r"\n[ >]{0,8}\.\.\. *(?=\n|\Z)")
_AD_START = re.compile(r"\n(?:\{|<c>)")
_AD_END = re.compile(r"\n(?:\}|</c>)")
_LAST_LINE = re.compile(r"(?:[ >]{0,8}\.\.\.|\},?|</c>|\{.*\},?|<c>.*</c>)\s*")
_AFTER_EVENT = re.compile(r"\n\.\.\. *+\n(?!\d\d\d \(-?\d+\.-?\d+\.-?\d+\) [\d/-]+[ T]\d|\Z)")
_FILLER = re.compile(r"[\s>.,\[\]]*|<\?xml.*|<!DOCTYPE.*|</?classads>\s*")
_TYPE_LINE = re.compile(r'"MyType" *: *"\w{1,60}"|<a n="MyType"><s>\w{1,60}</s></a>')
FILE_HEADER = "Global JobLog:"


class EventLogParser(Parser):
    def _boundary(self, text: str, ending: Ending) -> int:
        """Up to the end of the last finished event, or the start of the one being written."""
        end = text.rfind("\n") + 1
        while end:
            start = text.rfind("\n", 0, end - 1) + 1
            if _LAST_LINE.fullmatch(text, start, end):
                return end
            if text.startswith(("{", "<c>"), start) or _header_in(text, start, end):
                return start
            end = start
        return 0

    def _stamps(self) -> re.Pattern[str]:
        return HEADER

    def _scan(self, base: int) -> None:
        text, position = self._text, 0
        for start, end in _ads(text):
            self._scan_text(position, start, base)
            self._read_ad(text[start:end], start, base)
            position = end
        self._scan_text(position, len(text), base)

    def _scan_text(self, start: int, end: int, base: int) -> None:
        text, host, file, source = self._text, self.host, self.file, self.source
        headers = [
            found
            for found in HEADER.finditer(text, start, end)
            if text[found.start() - 5] == "\n" or not _in_body(text, found.start())
        ]
        self._count_strays(start, headers[0].start() - _CODE_WIDTH if headers else end)
        for found in _AFTER_EVENT.finditer(text, headers[0].start() if headers else end, end):
            following = HEADER.search(text, found.end(), end)
            self._count_strays(found.end(), following.start() - _CODE_WIDTH if following else end)
        wanted = self._everything or bool(self._patterns)
        last_stamp, time = "", None
        for number, found in enumerate(headers, 1):
            digits, ids, stamp = found.groups()
            code = int(digits)
            if not (wanted or code in MEANINGFUL_CODES or number == len(headers)):
                continue
            position = found.start() - _CODE_WIDTH
            line = clean(text[position : found.end()][: TEXT_LIMIT * 4])[:TEXT_LIMIT].rstrip()
            if code == 8 and FILE_HEADER in line:
                # It is rewritten at rotation, so its time says nothing of the file's order.
                last, last_stamp = self.clock.last, ""
                time, self.clock.last = self.clock.read(stamp), last
            elif stamp != last_stamp:
                last_stamp, time = stamp, self._time(stamp, position)
                self.logged = time or self.logged
            if time is None:
                self._unrecognised(line)
                continue
            job, body = _job_id(ids), ""
            if code in MEANINGFUL_CODES or self._patterns:
                limit = headers[number].start() - _CODE_WIDTH if number < len(headers) else end
                closing = _TERMINATOR.search(text, found.end(), limit)
                body = text[found.end() : closing.start() if closing else limit]
            at = (time, host, file, source, base + position, line)
            if code in MEANINGFUL_CODES:
                ad, reason = read_body(code, line, body)
                quoted = (*at[:5], f"{line}\n{reason}") if reason else at
                self._events.append(job_event(quoted, job, code, ad))
            elif self._everything:
                self._events.append(JobOther(*at, job, "events", code))
            if self._patterns:
                message = text[found.end("stamp") : found.end()].lstrip() + body
                self._note_patterns(at, clean(message[:TEXT_LIMIT]), job, host)

    def _read_ad(self, raw: str, position: int, base: int) -> None:
        ad = read_ad(raw) or {}
        code, time = ad.get("EventTypeNumber"), None
        if type(code) is int and 0 <= code < 1000 and isinstance(ad.get("EventTime"), str):
            last, time = self.clock.last, self.clock.read(ad["EventTime"])
            if code == 8 and FILE_HEADER in raw:
                self.clock.last = last
            else:
                self.logged = time or self.logged
        if time is None or code is None:
            self._unrecognised(" ".join(raw[:40].split()))
            return
        job = _job_id(f"{ad.get('Cluster', -1):d}.{ad.get('Proc', -1):d}")
        kind = _TYPE_LINE.search(raw)
        reason = next((ad[name] for name in REASONS if isinstance(ad.get(name), str)), "")
        text = f"{kind[0] if kind else raw[0]}\n{reason or f'event {code:03} of job {job}'}"
        at = (time, self.host, self.file, self.source, base + position, text)
        if self._everything or code in MEANINGFUL_CODES:
            self._events.append(job_event(at, job, code, ad))
        self._note_patterns(at, text, job, self.host)

    def _count_strays(self, start: int, end: int) -> None:
        for line in self._text[start:end].split("\n"):
            if not _FILLER.fullmatch(line):
                self._unrecognised(clean(line[:TEXT_LIMIT]))


def _ads(text: str) -> Iterator[tuple[int, int]]:
    """Where each XML or JSON event starts and ends."""
    found = _AD_START.search(text)
    while found:
        start, found = found.start() + 1, _AD_START.search(text, found.end())
        limit = found.start() if found else len(text)
        line_end = text.find("\n", start, limit)
        line_end = limit if line_end < 0 else line_end
        if _LAST_LINE.fullmatch(text, start, line_end):
            yield start, line_end
        else:
            closing = _AD_END.search(text, start, limit)
            header = HEADER.search(text, start, closing.start() if closing else limit)
            if header and not closing:
                yield start, header.start() - _CODE_WIDTH
            else:
                yield start, closing.end() if closing else limit


def _header_in(text: str, start: int, end: int) -> bool:
    return not text.startswith("\t", start) and HEADER.search(text, start, end) is not None


def _in_body(text: str, position: int) -> bool:
    """A reason is the user's own text, and must not pass for an event."""
    return text.startswith("\t", text.rfind("\n", 0, position) + 1)


@lru_cache(maxsize=4096)
def _job_id(padded: str) -> str:
    cluster, _, proc = padded.partition(".")
    return f"{int(cluster)}.{int(proc)}"
