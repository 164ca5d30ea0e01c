"""Job event logs: user logs, DAGMan node logs and the EventLog, in text, XML or JSON."""

import re
from collections.abc import Iterator
from functools import lru_cache

from poolwatch.logs.decoding import BLANKS
from poolwatch.logs.event_ads import REASONS, read_ad
from poolwatch.logs.event_text import SINFUL, read_body
from poolwatch.logs.event_usage import (
    MEMORY_USAGE,
    NO_TABLE,
    TRANSFER_STEPS,
    OpenRuns,
    allotted_in_text,
    cpu_seconds,
    read_table,
    usage_in_ad,
    usage_in_text,
)
from poolwatch.logs.job_events import MEANINGFUL_CODES, job_event
from poolwatch.logs.names import address_of, split_slot
from poolwatch.logs.parser import Ending, Parser, excerpt
from poolwatch.logs.stamps import BUILT_IN
from poolwatch.logs.transfer_queue import queued_transfer
from poolwatch.logs.users_text import is_htcondors_own
from poolwatch.model.events import (
    JobEvent,
    JobHeldEvent,
    JobOtherEvent,
    JobRemovedEvent,
    JobSubmittedEvent,
    Origin,
    RunEndedEvent,
    RunStartedEvent,
)
from poolwatch.model.ids import NO_JOB
from poolwatch.model.usage import NO_USAGE, Usage
from poolwatch.redaction import is_plain

# Starts at the bracket, which is rarer than a newline, and so also finds a header that follows
# a half-written line.
HEADER = re.compile(
    r"\((?P<id>[0-9-](?<=(?P<code>[0-9][0-9][0-9]) \(.)[0-9]{0,10}+\.[0-9-][0-9]{0,10}+)"
    r"\.[0-9-]++\)"
    rf" ++(?P<stamp>{BUILT_IN})(?P<title>.*)",
    re.ASCII,
)
_CODE_WIDTH = len("000 ")
_AD_START = re.compile(r"\n(?:\{|<c>)")
_LAST_LINE = re.compile(r"(?:[ >]{0,8}\.\.\.|\},?|</c>|\{.*\},?|<c>.*</c>)[ \t]*+(?=\n|\Z)")
_TERMINATOR = re.compile(rf"\n{_LAST_LINE.pattern}")
# An event's first line and its indented ones. They end in its `...`, unless that is still to come.
_INDENTED = re.compile(
    r"([ >]*+)[0-9]{3} \(.*+\n(?>(?:\1[ \t].*+\n){1,30})(?:(?=\1\.\.\.)()|(?=.*+\Z))"
)
_MOST_NOTES, _LONGEST_BODY = 3, 40
_AFTER_EVENT = re.compile(r"\n\.\.\. *+\n(?![0-9]{3} \([0-9.-]++\) [0-9/-]++[ T]..:..:..|\Z)")
_SLOT_NAME = re.compile(
    r"\n\tSlotName: ([\w.@-]{1,200}+) *+(?=\n)"
    r"(?:\n\t(?!Cpus).*+){0,4}(\n\tCpus = [0-9]++ *+(?:\n\t[A-Za-z]++ = [0-9]++ *+){0,8})?",
    re.ASCII,
)
_NORMAL_END = re.compile(
    r"\n\t\(1\) Normal termination \(return value ([0-9]{1,10})\) *+"
    r"\n\t\t(Usr .{1,40}?)  -  Run Remote.*+\n\t.*+\n\t.*+\n\t.*+"
    r"\n\t([0-9]{1,15})  -  Run Bytes Sent.*+\n\t([0-9]{1,15})  -  Run Bytes Rec.*+\n\t.*+\n\t.*+"
    r"(?>(\n\tPartitionable Resources.*+(?:\n\t   (?!Time).*+){0,40})|(?!\n\t))"
)
_WITH_FIGURES = (4, 5, 7)
_FILLER = re.compile(r"[\s>.,\[\]]*|<\?xml.*|<!DOCTYPE.*|</?classads>\s*")
_QUEUED = "\n\tSeconds"
_LONG_QUEUED = re.compile(r"\n\tSeconds spent in queue: ([0-9]{2,9})\b")
_LINE = re.compile(".+")
_CODES = {f"{code:03}": code for code in range(1000)}
_TYPE_LINE = re.compile(r'"MyType" *: *"\w{1,60}"|<a n="MyType"><s>\w{1,60}</s></a>')
FILE_HEADER = "Global JobLog:"


class EventLogParser(Parser):
    log = "events"

    memory: OpenRuns

    def _new_memory(self) -> OpenRuns:
        return OpenRuns()

    def _boundary(self, text: str, ending: Ending) -> int:
        """Up to the end of the last finished event, or the start of the one being written."""
        end = text.rfind("\n") + 1
        while end:
            start = text.rfind("\n", 0, end - 1) + 1
            if text[start] in " >" and _is_note(text, start, closed=False):
                pass
            elif _LAST_LINE.match(text, start, end):
                return end
            elif text.startswith(("{", "<c>"), start) or _header_in(text, start, end):
                return start
            end = start
        return 0

    def _scan(self, base: int) -> None:
        text, position = self._text, 0
        for start, end in _ads(text):
            self._scan_text(position, start, base)
            self._read_ad(text[start:end], start, base)
            position = end
        self._scan_text(position, len(text), base)

    def _scan_text(self, start: int, end: int, base: int) -> None:
        """The hot loop of job event logs. It reads the events of a healthy job by itself."""
        text, host, file, source = self._text, self.host, self.file, self.source
        add, everything, patterns = self._events.append, self._everything, self.patterns
        self._count_strays(start, end)
        last_stamp, time, runs = "", None, self.memory
        for found in HEADER.finditer(text, start, end):
            ids, digits, stamp, title = found.groups()
            if "(" in title and (later := _in_torn_title(text, found)):
                self._unrecognised(found.start() - _CODE_WIDTH, later.start() - _CODE_WIDTH)
                found = later
                ids, digits, stamp, title = found.groups()
            position, body = found.span()
            position -= _CODE_WIDTH
            if text[position - 1] != "\n" and _is_quoted(text, position):
                continue
            code = _CODES[digits]
            if code == 8 and FILE_HEADER in title:
                # It is rewritten at rotation, so its time says nothing of the file's order.
                last, last_stamp = self.clock.last, ""
                time, self.clock.last = self.clock.read(stamp), last
            elif stamp != last_stamp:
                last_stamp, time = stamp, self.clock.read(stamp)
                if time:
                    self.logged = time
                    self._widen_span(time)
            if time is None:
                self._unrecognised(position, body)
                continue
            job = _job_id(ids)
            if code == 40:
                runs.transferred(job, TRANSFER_STEPS.get(title.strip(), 0), time)
                if text.startswith(_QUEUED, body) and (queued := _LONG_QUEUED.match(text, body)):
                    line = f"{excerpt(text[position:body])}\n{queued[0].strip()}"
                    at = (time, host, file, source, base + position, line)
                    self._queued(at, "input" in title, int(queued[1]))
            elif code == 6 and (memory := MEMORY_USAGE.match(text, body)):
                runs.measured(job, int(memory[1]))
            elif code == 3:
                runs.checkpointed(job, time)
            meaningful = code in MEANINGFUL_CODES
            if not (meaningful or everything or patterns):
                continue
            offset, line = base + position, text[position:body]
            address = _routine_title(title) if body - position < 500 else None
            if address is None or patterns or "-" in job:
                line = excerpt(line)
                self._read_event((time, host, file, source, offset, line), job, found, end)
                continue
            line = line.rstrip()
            if not meaningful:
                add(JobOtherEvent(time, host, file, source, offset, line, job, "events", code))
            elif code == 0 and address and text.startswith("\n...", body):
                add(
                    JobSubmittedEvent(
                        time, host, file, source, offset, line, job, "events", 0, address
                    )
                )
            elif code == 1 and (name := _SLOT_NAME.match(text, body)) and (on := _slot(name[1])):
                began = RunStartedEvent(time, host, file, source, offset, line, job, "events", 1)
                (began.machine, began.slot), began.earlier_usage = (
                    on,
                    runs.began(job, time, name[2] or ""),
                )
                add(began)
            elif code == 5 and (status := _NORMAL_END.match(text, body)):
                ended = RunEndedEvent(time, host, file, source, offset, line, job, "events", 5)
                value, cpu, sent, received, rows = status.groups()
                ended.outcome, ended.exit_code = "completed", int(value)
                table = read_table(rows) if rows else NO_TABLE
                ended.usage = runs.completed(job, table, cpu_seconds(cpu), int(sent), int(received))
                add(ended)
            else:
                self._read_event((time, host, file, source, offset, line), job, found, end)

    def _queued(self, at: Origin, is_input: bool, seconds: int) -> None:
        if not self._everything:  # `parse` gives one line for each event.
            self._events += queued_transfer(at, is_input, seconds)

    def _read_event(self, at: Origin, job: str, header: re.Match[str], end: int) -> None:
        text, code, line = self._text, int(header["code"]), at[5]
        body = text[header.end() : _end_of_body(text, header.end(), end)[0]]
        # In an edited log, a number that its title belies must not end a run.
        if code in MEANINGFUL_CODES and (code != 7 or "exception" in line):
            ad, reason = read_body(code, line, body)
            quoted = (*at[:5], f"{line}\n{reason}") if reason else at
            stated = usage_in_text(body) if code in _WITH_FIGURES else NO_USAGE
            allotted = allotted_in_text(body) if code == 1 else ""
            self._add(job_event(quoted, job, code, ad), stated, allotted)
        elif self._everything:
            self._events.append(JobOtherEvent(*at, job, "events", code))
        if self.patterns:
            message = (header["title"] + body).strip(BLANKS)
            self._note_patterns(at, excerpt(message), job, self.host)

    def _add(self, event: JobEvent, stated: Usage, allotted: str = "") -> None:
        if isinstance(event, RunStartedEvent):
            event.earlier_usage = self.memory.began(event.job, event.time, allotted)
        elif isinstance(event, RunEndedEvent | JobHeldEvent | JobRemovedEvent):
            evicted = isinstance(event, RunEndedEvent) and event.outcome == "evicted"
            event.usage = self.memory.ended(event.job, event.time, stated, evicted)
        is_needed = type(event) is not JobOtherEvent or event.code == 16 or event.job == NO_JOB
        if self._everything or is_needed:
            self._events.append(event)

    def _read_ad(self, raw: str, position: int, base: int) -> None:
        ad = read_ad(raw) or {}
        code, time = ad.get("EventTypeNumber"), None
        if type(code) is int and 0 <= code < 1000 and isinstance(ad.get("EventTime"), str):
            last, time = self.clock.last, self.clock.read(ad["EventTime"])
            if code == 8 and FILE_HEADER in raw:
                self.clock.last = last
            elif time:
                self.logged = time
                self._widen_span(time)
        if time is None or code is None:
            self._unrecognised(position, position + len(raw.partition("\n")[0][:20]))
            return
        job = _job_id(f"{_id_part(ad.get('Cluster'))}.{_id_part(ad.get('Proc'))}")
        kind = _TYPE_LINE.search(raw)
        reason = next((ad[name] for name in REASONS if isinstance(ad.get(name), str)), "")
        text = f"{kind[0] if kind else raw[0]}\n{reason or f'event {code:03} of job {job}'}"
        at = (time, self.host, self.file, self.source, base + position, text)
        if code == 40:
            self.memory.transferred(job, ad.get("Type", 0), time)
            if type(delay := ad.get("QueueingDelay")) is int:
                self._queued(at, ad.get("Type") == 2, delay)
        elif code == 6 and (memory := usage_in_ad(ad).used.memory) is not None:
            self.memory.measured(job, memory)
        elif code == 3:
            self.memory.checkpointed(job, time)
        stated = usage_in_ad(ad) if code in _WITH_FIGURES else NO_USAGE
        self._add(job_event(at, job, code, ad), stated)
        self._note_patterns(at, text, job, self.host)

    def _count_strays(self, start: int, end: int) -> None:
        """Count the lines that stand between events."""
        text, counted = self._text, 0
        for gap in [start, *(found.end() for found in _AFTER_EVENT.finditer(text, start, end))]:
            if gap >= counted:
                counted = _next_event(text, gap, end)
                for line in _LINE.finditer(text, gap, counted):
                    if not _FILLER.fullmatch(line[0]):
                        self._unrecognised(*line.span())


def _id_part(number: object) -> int:
    return number if type(number) is int and 0 <= number < 10**10 else -1


def _next_event(text: str, start: int, end: int) -> int:
    for found in HEADER.finditer(text, start, end):
        if not _is_quoted(text, found.start() - _CODE_WIDTH):
            return found.start() - _CODE_WIDTH
    return end


def _ads(text: str) -> Iterator[tuple[int, int]]:
    """Where each XML or JSON event starts and ends."""
    # Most logs have no such event, and these searches are quicker than the pattern's.
    found = _AD_START.search(text) if "{" in text or "<c>" in text else None
    while found:
        start, found = found.start() + 1, _AD_START.search(text, found.end())
        limit = found.start() if found else len(text)
        line_end = text.find("\n", start, limit)
        line_end = limit if line_end < 0 else line_end
        whole = _LAST_LINE.match(text, start, line_end)
        yield start, line_end if whole else _end_of_body(text, line_end, limit)[1]


def _end_of_body(text: str, start: int, end: int) -> tuple[int, int]:
    """Where an event's closing line starts and ends. The next event will do for a missing one."""
    if (following := _next_event(text, start, end)) < end:
        end = max(text.rfind("\n", start, following), start)
    closing = _TERMINATOR.search(text, start, end)
    return closing.span() if closing else (end, end)


def _header_in(text: str, start: int, end: int) -> bool:
    """One in a torn body does not count, as it is known only by the lines above it."""
    found = HEADER.search(text, start, end)
    return found is not None and not _in_body(text, found.start() - _CODE_WIDTH)


def _in_torn_title(text: str, torn: re.Match[str]) -> re.Match[str] | None:
    start, later = torn.start() - _CODE_WIDTH, HEADER.search(text, *torn.span("title"))
    if later and text[start - 1] == "\n" and is_htcondors_own(text[start : later.start()]):
        return later
    return None


def _is_quoted(text: str, position: int) -> bool:
    """Reasons, notes and attributes are the user's own text, and must not pass for an event."""
    if not _in_body(text, position):
        return False
    start = position
    for _ in range(_LONGEST_BODY):
        start = text.rfind("\n", 0, max(start - 1, 0)) + 1
        if text[start] != "\t":
            break
    event = text[start:position]
    # After an earlier tear, the body is that of the event which followed it.
    is_another = HEADER.search(event, _CODE_WIDTH + 1) is not None
    return is_another or not ("\n\t" in event and is_htcondors_own(event))


def _in_body(text: str, position: int) -> bool:
    start = text.rfind("\n", 0, position) + 1
    before = text[start:position]
    if "\t" in before or '"' in before:
        return True
    if not before.startswith((" ", ">")):
        return False
    return before.strip(" >.") != "" or _is_note(text, start, closed=True)


def _is_note(text: str, line: int, closed: bool) -> bool:
    """Whether the line is indented within an event, and not as the whole log is."""
    above = line
    for _ in range(_MOST_NOTES):
        above = text.rfind("\n", 0, max(above - 1, 0)) + 1
        if (event := _INDENTED.match(text, above)) and above < line < event.end():
            return not closed or event[2] is not None
    return False


@lru_cache(maxsize=8192)
def _routine_title(title: str) -> str | None:
    """None if the title needs cleaning, and otherwise any address in it."""
    if not is_plain(title):
        return None
    sinful = SINFUL.search(title)
    return address_of(sinful[0]) if sinful else ""


@lru_cache(maxsize=8192)
def _slot(name: str) -> tuple[str, str] | None:
    slot, machine = split_slot(name)
    return (machine, slot) if machine and is_plain(name) else None


@lru_cache(maxsize=4096)
def _job_id(padded: str) -> str:
    cluster, _, proc = padded.partition(".")
    return ".".join("-1" if "-" in number else str(int(number)) for number in (cluster, proc))
