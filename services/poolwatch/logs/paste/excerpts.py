"""Sorts pasted entries into excerpts, each of one log, and joins the excerpts of each log."""

import heapq
import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from poolwatch.logs.paste.entries import HEADING, Entry
from poolwatch.logs.paste.lines import FENCE
from poolwatch.logs.recognise import kind_by_votes, usual_kind

# The writers of one log disagree by seconds. A longer step back begins another excerpt.
_STEP_BACK, _NEW_YEAR = timedelta(minutes=1), timedelta(days=300)
_LOG_NAME = re.compile(r"\b\w+ ?Log\b|dagman\.out", re.IGNORECASE)
_OTHER_SPELLINGS = {"startdlog": "startd", "scheddlog": "schedd"}


@dataclass
class Excerpt:
    entries: list[Entry]
    kind: str
    """Empty if nothing shows it to be HTCondor's."""
    remark: str
    """The words that introduce it."""
    heading: re.Match[str] | None
    """The prompt or file name above it."""
    host: str = ""


def split_excerpts(entries: list[Entry]) -> list[Excerpt]:
    blocks: list[list[Entry]] = []
    for entry in entries:
        if not blocks or _begins_another(blocks[-1][-1], entry):
            blocks.append([])
        blocks[-1].append(entry)
    excerpts: list[Excerpt] = []
    for block in blocks:
        remark, heading = _introduction(block[0])
        for kind, part in _by_kind(block):
            kind = kind or _kind_of(part, f"{remark} {heading[0] if heading else ''}")
            if kind and excerpts and excerpts[-1].kind == kind and _follows(excerpts[-1], part):
                excerpts[-1].entries += part
            else:
                excerpts.append(Excerpt(part, kind, remark, heading))
            remark = ""
    return excerpts


def joined(excerpts: list[Excerpt]) -> list[Entry]:
    """One log's entries in order of time. What a reply quotes again counts once."""
    most, parts = Counter[str](), []
    for excerpt in excerpts:
        own, new = Counter[str](), []
        for entry in excerpt.entries:
            key = "".join("".join(entry.texts[: 1 if entry.stamp else None]).split())
            own[key] += 1
            if own[key] > most[key]:
                new.append(entry)
        most |= own
        parts.append(new)
    times = [entry.time for part in parts for entry in part if entry.time]
    if len(times) < sum(map(len, parts)):
        return [entry for part in parts for entry in part]
    # Stamps with no year are all in one, so January may stand for the month after December.
    years = {time.year for time in times}
    turns = {1, 12} <= {time.month for time in times}

    def order(entry: Entry) -> tuple[int, datetime]:
        assert entry.time
        year = int(turns and entry.time.month < 7) if 2000 in years else entry.time.year
        return year, entry.time.replace(year=2000)

    return list(heapq.merge(*parts, key=order))


def _begins_another(before: Entry, entry: Entry) -> bool:
    if any(line.text for line in entry.above) or entry.file != before.file:
        return True
    if (entry.kind == "events") != (before.kind == "events"):
        return True
    if entry.above and entry.kind != "events":
        return True
    return entry.line.depth != before.line.depth or _steps_back(before, entry)


def _steps_back(before: Entry, entry: Entry) -> bool:
    return bool(before.time and entry.time and _STEP_BACK < before.time - entry.time < _NEW_YEAR)


def _follows(excerpt: Excerpt, part: list[Entry]) -> bool:
    """Whether only blank lines stand between them."""
    last, first = excerpt.entries[-1], part[0]
    apart = any(line.text for line in first.above) or first.file != last.file
    return not (apart or first.line.depth != last.line.depth or _steps_back(last, first))


def _introduction(entry: Entry) -> tuple[str, re.Match[str] | None]:
    texts = [line.text.strip() for line in entry.above if not FENCE.match(line.text)]
    while texts and not texts[-1]:
        texts.pop()
    heading = HEADING.match(texts[-1]) if texts else None
    paragraphs = [list(group) for filled, group in groupby(texts, bool) if filled]
    remark = " ".join(paragraphs[-1]) if paragraphs and not heading else ""
    return remark[-400:], heading


def _by_kind(block: list[Entry]) -> list[tuple[str, list[Entry]]]:
    """A line that any daemon may write goes with the one above."""
    parts: list[tuple[str, list[Entry]]] = []
    kind = next((entry.kind for entry in block if entry.kind), "")
    for entry in block:
        kind = entry.kind or kind
        if not parts or parts[-1][0] != kind:
            parts.append((kind, []))
        parts[-1][1].append(entry)
    return parts


def _kind_of(entries: list[Entry], said: str) -> str:
    names = [name.replace(" ", "").lower() for name in _LOG_NAME.findall(said)]
    kinds = [usual_kind(name) or _OTHER_SPELLINGS.get(name) for name in [entries[0].file, *names]]
    named = kinds[0] or next(filter(None, reversed(kinds)), "")
    kind = kind_by_votes("\n".join(entry.texts[0] for entry in entries), named) or ""
    return "negotiator" if kind == "match" else kind
