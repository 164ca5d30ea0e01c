"""People copy a line because it worries them, so none that says "failed" is passed over."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from poolwatch.files.log_file import LogFile
from poolwatch.files.pastes import Paste
from poolwatch.logs.paste.entries import Entry, find_entries
from poolwatch.logs.paste.lines import lines_of
from poolwatch.model.errors import TooLarge
from poolwatch.model.words import plural
from poolwatch.redaction import redact
from poolwatch.reports import public

_WORRY = re.compile(
    r"(?i)\b(?:error|fail(?:ed|ure|ing)|died|denied|refused|can(?:'t|not)|hold reason)\b"
    r"|(?P<stale>Removing stale ad)"
)
# Healthy daemons write these.
_ROUTINE = re.compile(r".*(?:can't find resource with ClaimId|attribute DAGNodeName).*|\(D_[^)]*\)")
_MOST_LINES = 3


def entries_of(files: Sequence[LogFile], pastes: Sequence[Paste]) -> dict[LogFile, list[Entry]]:
    """Of the daemon logs that someone cut out. A whole log has errors that worry nobody."""
    pasted = {path: entries for paste in pastes for path, entries in paste.logs.items()}
    chosen = {}
    for file in files:
        if file.found and file.at.kind != "events":
            with suppress(OSError, TooLarge), file.found.open() as stream:
                if entries := pasted.get(file.found.path):
                    chosen[file] = entries
                elif b"STARTING UP" not in (content := stream.read()):
                    chosen[file] = find_entries(lines_of(content), file.parser.clock.form)[0]
    return chosen


def worries(
    logs: Mapping[LogFile, list[Entry]], told: set[tuple[str, int]], topics: set[str]
) -> Iterator[public.Observation]:
    """`told` are the lines, and `topics` the detectors, that the report has spoken of."""
    quotes: dict[str, public.Quote] = {}
    for file, entries in logs.items():
        name, clock = file.parser.file, file.new_clock()
        for entry in () if file.at.kind == "dagman" and "dag_failed" in topics else entries:
            time = (entry.stamp and clock.read(entry.stamp)) or clock.last
            text = _ROUTINE.sub("", entry.message[:400])
            if not (worry := _WORRY.search(text)) or (worry["stale"] and "stale_ad" in topics):
                continue
            if told.isdisjoint({(name, entry.offset), (name, entry.line.offset)}):
                quote = redact(entry.texts[0])[:2000]
                line = public.Quote(file.at.host, name, entry.offset, time, quote)
                quotes.setdefault(re.sub(r"[\d\W]+", "", text)[:40], line)
    if quotes:
        yield public.Observation(
            topic="other_errors",
            summary=f"{plural(len(quotes), 'kind')} of line may mean trouble, and poolwatch cannot "
            "judge that from these logs.",
            advice="",
            evidence=list(quotes.values())[:_MOST_LINES],
        )
