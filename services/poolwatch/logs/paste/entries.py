"""Finds the entries of logs among pasted lines, and mends those that were wrapped."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from poolwatch.logs.event_log import HEADER
from poolwatch.logs.parser import is_wrapped
from poolwatch.logs.paste.lines import FENCE, Line, is_prose
from poolwatch.logs.recognise import kind_of_message
from poolwatch.logs.stamps import TimeFormat

HEADING = re.compile(
    r"\s*(?:==> (?P<file>.+) <=="
    r"|(?:\(\S+\) )?\[?[\w.-]+@(?P<host>[\w.-]+)(?:[ :][^$#%>\n]{0,200})?[$#%>](?: (?P<typed>.*))?"
    r"|(?:[$#%]|(?:PS )?[A-Z]:\\[^>\n]{0,200}>) ?"
    r"(?P<command>(?:sudo|ssh|cat|tail|head|less|type|[ez]?grep|condor_\w+) .*))$"
)
# What grep, cat -n, pdsh and a list put in front of a line.
_PREFIX = r"\s*+(?:[*-] |`)?(?:(?P<file>[^\s:]{1,200}?)(?::\d+:|-\d+-|: ?|-)|\d{1,9}[:\t-] *)??"
_EVENT = re.compile(_PREFIX + r"(?P<entry>\d\d\d \([\d-]+\.[\d-]+\.[\d-]+\) .*)")
_UNDATED = re.compile(r"\s*+(?P<entry>(?P<time>\d\d:\d\d:\d\d )?.*)")
_OMISSION = re.compile(r"\s*(?:[\[(<]?(?:\.{2,}|…|-*\s*snip\w*\s*-*|cut)[\])>]?|--)$", re.I)
_ATTRIBUTE = re.compile(r"\s*[\w.+]+ = ")
_KNOB = re.compile(r"\s*[A-Z][A-Z_.\d]{3,}\w* *=")
_BODY = re.compile(
    r"\(\d\) |Usr \d|[\d.]+ +- +|Code -?\d+ Subcode|SlotName: |DAG Node: |Partitionable Res"
    r"|\w+(?: \(\w+\))? +: |Job terminated of its own|Reason"
)
_OWN_LINE = re.compile(r"Caught signal |Stack dump for |\S+ ?\[0x[0-9a-f]+\]")
_OPEN_ADDRESS = re.compile(r"<[\d\[][^<>\s]*$")
_WITH_REASON = ("007", "009", "012", "013", "021", "022", "024")
_NARROWEST, _LONGEST = 56, 8000


@dataclass
class Entry:
    """One line of a daemon's log, or one event, with the lines that belong to it."""

    line: Line
    offset: int
    texts: list[str]
    kind: str
    """The log that alone could have written it, if there is one."""
    time: datetime | None
    stamp: str
    """Empty if its time was left out."""
    file: str = ""
    """What stood in front of it."""
    above: list[Line] = field(default_factory=list)
    """What stands between it and the entry before, and is of no log."""
    last: int = 0

    @property
    def message(self) -> str:
        return self.texts[0].removeprefix(self.stamp).strip()


def find_entries(lines: list[Line], form: TimeFormat) -> tuple[list[Entry], list[Line]]:
    """The entries, and all other lines."""
    stamped = re.compile(rf"{_PREFIX}(?P<entry>(?P<stamp>{form.pattern}).*)")
    entries: list[Entry] = []
    others: list[Line] = []
    placed, current, before = 0, None, ""
    for line in lines:
        if len(line.text) > _LONGEST:
            line = line._replace(text=line.text[:_LONGEST])
        if current and line.depth > current.line.depth:
            current = None
        entry = _dated(line, stamped, form, current)
        if not entry and current and _goes_on(current, line, before):
            current.last = line.number
            current = None if current.texts[-1] in ("...", "}", "</c>") else current
        elif entry := entry or _undated(line):
            entry.above, placed, current = others[placed:], len(others), entry
            entry.last = line.number
            entries.append(entry)
        elif not _OMISSION.match(line.text):
            others.append(line)
            # An event has blank lines of its own, and some mail programs double every line end.
            current = current if current and current.kind == "events" and not line.text else None
        before = line.text
    return [e for e in entries if e.texts[0] not in ("{", "<c>") or _is_event(e)], others


def _is_event(entry: Entry) -> bool:
    return any("EventTypeNumber" in text for text in entry.texts)


def _dated(
    line: Line, stamped: re.Pattern[str], form: TimeFormat, current: Entry | None
) -> Entry | None:
    text = line.text
    in_body = current and current.kind == "events" and _indent(text) > _indent(current.line.text)
    is_note = in_body and current and len(current.texts) < 4 and current.texts[0].startswith("000")
    if in_body and (is_note or text.startswith("\t") or not _EVENT.match(text)):
        return None  # A reason or a note may quote any log.
    if text.strip() in ("{", "<c>"):
        return Entry(line, line.offset + _indent(text), [text.strip()], "events", None, "")
    if (found := _EVENT.match(text)) and (header := HEADER.search(found["entry"])):
        stamp, kind = header["stamp"], "events"
    elif found := stamped.match(text):
        stamp = found["stamp"]
        kind = kind_of_message(found["entry"][len(stamp) :])
    else:
        return None
    parsed = form.parse(stamp) or form.day_first.parse(stamp)
    if parsed is None:
        return None
    offset = line.offset + len(text[: found.start("entry")].encode())
    time = parsed[0].replace(tzinfo=None)
    return Entry(line, offset, [found["entry"].rstrip("`")], kind, time, stamp, found["file"] or "")


def _undated(line: Line) -> Entry | None:
    """People leave out the date, or all of the stamp."""
    found = _UNDATED.match(line.text)
    assert found
    text = found["entry"]
    if kind := kind_of_message(text.removeprefix(found["time"] or ""), sure=True):
        return Entry(line, line.offset + found.start("entry"), [text], kind, None, "")
    return None


def _goes_on(entry: Entry, line: Line, before: str) -> bool:
    """Add the line to the entry if it is a part of it."""
    text = line.text
    if entry.file and (rest := re.match(rf"\s*{re.escape(entry.file)}(?:[:-]\d+)?[:-]", text)):
        text = text[rest.end() :]
    bare, texts = text.strip(), entry.texts
    if not bare or FENCE.match(text) or HEADING.match(text):
        return False
    indented = _indent(text) > _indent(entry.line.text)
    if texts[0] in ("{", "<c>"):
        texts.append(f" {bare}" if indented or bare not in ("}", "},", "</c>") else bare.strip(","))
        return True
    if entry.kind == "events":
        if bare in ("...", "…"):
            texts.append("...")
            return True
        lacks_reason = len(texts) == 1 and texts[0].startswith(_WITH_REASON)
        if _BODY.match(bare) or (before and indented) or lacks_reason:
            texts.append(f"\t{bare}")
            return True
    if _OMISSION.match(text) or not before or len(texts[-1]) > _LONGEST:
        return False
    if _OWN_LINE.match(bare) or (
        _ATTRIBUTE.match(text) and (len(texts) > 1 or not _KNOB.match(text))
    ):
        texts.append(bare)
        return True
    if _KNOB.match(text) or kind_of_message(bare, sure=True):
        return False
    if _OPEN_ADDRESS.search(texts[-1]):
        # Either a terminal broke the address, or it cut the rest off.
        if ">" not in bare.split()[0] and " " in bare:
            return False
        texts[-1] += bare
    elif bare[0] == "<" or (_was_wrapped(before, bare, line.depth) and not _is_remark(bare)):
        texts[-1] += f" {bare}"
    elif (
        len(texts[-1]) > _NARROWEST
        and (bare[0].islower() or " " not in bare)
        and bare[-1] not in ":?"
    ):
        texts[-1] += f" {bare}"  # Wrapping twice leaves short lines among the long.
    elif indented and not _is_remark(bare):
        texts.append(f"\t{bare}")
    else:
        return False
    return True


def _was_wrapped(before: str, text: str, depth: int) -> bool:
    # Each reply wraps again what its quote marks have made too long, and tabs count as eight.
    return is_wrapped("> " * (depth + 2) + before.expandtabs(), text) or is_wrapped(before, text)


def _is_remark(text: str) -> bool:
    return text.endswith((":", "?")) and text[0].isupper() and is_prose(text)


def _indent(text: str) -> int:
    return len(text.expandtabs()) - len(text.expandtabs().lstrip())
