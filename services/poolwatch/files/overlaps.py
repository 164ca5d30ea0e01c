"""Finds the entries that a file shares with another: an excerpt, a tail, a grep or a later copy."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, groupby, islice
from typing import NamedTuple

from poolwatch.files.log_file import LogFile
from poolwatch.logs.event_log import HEADER
from poolwatch.logs.parser import ENTRY_LIMIT, Ending, Parser
from poolwatch.model.events import JobEvent
from poolwatch.model.rotation import age_of, family_of
from poolwatch.storage.positions import Position

_OWN_NAME = re.compile(
    r"(?:Collector|Master|Match|Negotiator|Sched|Shadow|SharedPort|Start|Event)Log"
    r"|StarterLog(?:\.slot[\d_]+|\.\d+\.\d+|\.testing)?"
)
_FOR_EVER = 2**43
_PID = "**PID="
_END_BYTES = 16 << 10
# People save a few excerpts, while a folder may hold a great many logs.
_MOST_NEIGHBOURS, _MOST_ORIGINALS, _MOST_JOB_LOGS = 256, 32, 64
_SAME = 0.9
"""The share of entries that must be alike, as an excerpt may have been edited."""
# The writers of one log disagree by seconds on the order of lines around a rotation.
_AT_ONCE = timedelta(seconds=5)
_SET_BACK = timedelta(days=1)
_NEVER = datetime.max.replace(tzinfo=UTC) - _SET_BACK

NewParser = Callable[[Position], Parser]
"""Gives a parser that reads the file from its start."""


class _Entry(NamedTuple):
    offset: int
    time: datetime
    text: str
    """Without spaces, which mail and web pages change."""


def mark_repeats(new: Sequence[LogFile], files: Sequence[LogFile], parser: NewParser) -> list[str]:
    """Set `repeats` of the new files, and say which they are.

    An entry is left to the file that was known first, or else to the larger one. That has the
    lines around it, which may change its meaning.
    """
    fresh, finder = set(new), _Finder(parser, files)
    originals: dict[LogFile, LogFile | None] = {}
    nearby: dict[tuple[bool, str], list[LogFile]] = defaultdict(list)
    for file in sorted(
        (file for file in files if file.found),
        key=lambda f: (f in fresh, f.is_job_log, -f.at.size, not _has_own_name(f), f.at.name),
    ):
        keys = [(file.at.kind == "events", place) for place in (file.at.folder, file.at.host)]
        if file in fresh:
            with suppress(OSError):
                others = [nearby[key] for key in keys]
                original = originals[file] = finder.mark(file, chain(*others))
                if original and original in fresh and finder.hand_over(file, original):
                    originals[original] = file
                    originals[file] = finder.mark(
                        file, (f for f in chain(*others) if f != original)
                    )
        for key in keys:
            nearby[key].append(file)
    return [
        f"{file.parser.file} repeats entries of {original.parser.file}, which were counted once."
        for file, original in originals.items()
        if original
    ]


def last_time(file: LogFile, new_parser: NewParser) -> datetime:
    """The time of its last entry, or the end of time if that cannot be told."""
    assert file.found
    parser = new_parser(file.at)
    with file.found.open() as stream:
        stream.seek(max(file.found.size - _END_BYTES, 0))
        parser.feed(stream.read(4 * _END_BYTES), 0, Ending.END)
    last = parser.logged
    # Without a year, a date long after the first is taken for one before it.
    return last if last and last >= file.at.first - _SET_BACK else _NEVER


def seconds_of_its_own(file: LogFile, logs: list[LogFile], parser: NewParser) -> set[datetime]:
    """When it has entries, leaving out the seconds of each log that it shares entries with.

    An excerpt may have been edited, but that adds no second.
    """
    entries = list(_entries(file, parser))
    seconds = {entry.time for entry in entries}
    for log in logs:
        if seconds and _shared(entries, _entries(log, parser)):
            seconds -= {entry.time for entry in _entries(log, parser)}
    return seconds


class _Finder:
    def __init__(self, parser: NewParser, files: Sequence[LogFile]) -> None:
        self._paths = {file.found.shown for file in files if file.found}
        self._job_logs_left = _MOST_JOB_LOGS
        self._parser = parser
        self._ends: dict[LogFile, datetime] = {}

    def mark(self, file: LogFile, others: Iterator[LogFile]) -> LogFile | None:
        """Returns one of the files that it repeats."""
        if file.is_job_log:
            # The engine joins the whole logs of a job, unless they are named as files of one log.
            is_rotated = family_of(file.at.name) != file.at.name and file.family in self._paths
            is_part = is_rotated or (file.found and file.found.pasted)
            if not self._job_logs_left or (not is_part and _is_whole(file)):
                return None
            self._job_logs_left -= 1
        near = dict.fromkeys(islice(others, _MOST_NEIGHBOURS))
        originals = [other for other in near if self._may_overlap(file, other)]
        if not (originals and (own := list(_entries(file, self._parser)))):
            return None
        repeated: dict[int, LogFile] = {}
        for other in originals[:_MOST_ORIGINALS]:
            if len(repeated) < len(own):
                repeated = (
                    dict.fromkeys(_shared(own, _entries(other, self._parser)), other) | repeated
                )
        if not repeated:
            return None
        at, last = file.at, repeated.get(len(own) - 1)
        # What has no header of its own goes with the entry above it.
        bounds = [0, *(entry.offset for entry in own[1:]), at.size]
        if last and _has_own_name(last) and not (_has_own_name(file) or at.rotated_in):
            bounds[-1] = _FOR_EVER  # It may be growing with the log, as under `tail -f`.
        runs = [list(run) for both, run in groupby(range(len(own)), repeated.__contains__) if both]
        at.repeats = [(bounds[run[0]], bounds[run[-1] + 1]) for run in runs]
        if 0 in repeated:
            at.follows = repeated[runs[0][-1]].at.source
        return repeated[runs[0][0]]

    def hand_over(self, file: LogFile, original: LogFile) -> bool:
        """Turn the two about if the smaller leads into the larger, so that it is read unbroken."""
        at = original.at
        if file.at.follows or at.repeats or not self.mark(original, iter([file])):
            return False
        if at.follows and len(at.repeats) == 1 and not original.is_all_repeats:
            file.at.repeats = []
            return True
        at.repeats, at.follows = [], ""
        return False

    def _may_overlap(self, file: LogFile, other: LogFile) -> bool:
        at, theirs = file.at, other.at
        if file.found and other.found and file.found.shown == other.found.shown:
            return False  # Two logs of one paste.
        if at.name.endswith(".dagman.out") and theirs.name.endswith(".dagman.out"):
            return False  # DAGs that start together write many lines alike.
        if other.is_job_log and (_has_own_name(file) or not file.is_job_log):
            return False
        # A few lines say little of their log's kind, but they never name another host.
        if at.kind != theirs.kind and _has_own_name(file):
            return False
        if at.host != theirs.host and (at.own_name or _has_own_name(file)):
            return False
        if file.family == other.family and age_of(at.name) != age_of(theirs.name):
            older, newer = sorted((file, other), key=lambda f: age_of(f.at.name))
            local = newer.at.first.astimezone(newer.parser.clock.zone)
            if local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset():
                return False  # In the hour that is repeated, equal stamps are not equal times.
            begins_after = newer.at.rotated_in or older.at.first < newer.at.first
            if begins_after and self._end(older) <= newer.at.first + _AT_ONCE:
                return False
        elif (
            _has_own_name(file)
            and _has_own_name(other)
            and family_of(at.name) != family_of(theirs.name)
        ):
            return False
        return at.first <= self._end(other) and theirs.first <= self._end(file)

    def _end(self, file: LogFile) -> datetime:
        if file not in self._ends:
            self._ends[file] = last_time(file, self._parser)
        return self._ends[file]


def _entries(file: LogFile, new_parser: NewParser) -> Iterator[_Entry]:
    assert file.found
    parser, offset = new_parser(file.at), 0
    clock = parser.clock
    line = re.compile(clock.form.line_start.pattern + "(.*)")
    with file.found.open() as stream:
        while data := stream.read(ENTRY_LIMIT):
            last = len(data) < ENTRY_LIMIT
            if file.at.kind == "events":
                events, used = parser.feed(data, offset, Ending.END if last else Ending.MORE)
                for event in events:
                    if isinstance(event, JobEvent):
                        yield _Entry(event.offset, event.time, f"{event.job} {event.code};")
            else:
                # Lines are compared, as the events that they give hang on the lines before.
                used = len(data) if last else data.rfind(b"\n") + 1 or len(data)
                for found in line.finditer("\n" + data[:used].decode("latin-1")):
                    if time := clock.read(found[1]):
                        yield _Entry(offset + found.start(), time, "".join(found[2].split()))
            if last or not used:
                return
            offset = stream.seek(offset + used)


def _shared(own: list[_Entry], other: Iterator[_Entry]) -> list[int]:
    """The indexes of the entries that both have, if one has all of the other's while both go on.

    Different logs, such as those of two slots, have a line in common now and then.
    """
    start, end = min(entry.time for entry in own), max(entry.time for entry in own)
    theirs: dict[datetime, list[_Entry]] = defaultdict(list)
    own_pids, their_pids = [entry for entry in own if _PID in entry.text], list[_Entry]()
    first, last = end, start
    for entry in other:
        if own_pids and _PID in entry.text:
            their_pids.append(entry)
        first, last = min(first, entry.time), max(last, entry.time)
        if start <= entry.time <= end:
            theirs[entry.time].append(entry)
    shared, offsets = [], []
    for index, (_, time, text) in enumerate(own):
        # A line that was wrapped or cut short is still the same line.
        for place, (offset, _, known) in enumerate(theirs.get(time, ())):
            if known.startswith(text) or (known and text.startswith(known)):
                shared.append(index)
                offsets.append(offset)
                del theirs[time][place]
                break
    if not shared or _started_side_by_side(own_pids, their_pids):
        return []
    # A file may begin or end in the middle of a second, so of those seconds only the entries
    # between shared ones are held against it. Two daemons' banners differ in just such entries.
    start, end, low, high = max(start, first), min(end, last), min(offsets), max(offsets)
    here = sum(shared[0] <= i <= shared[-1] or start < e.time < end for i, e in enumerate(own))
    there = len(shared) + sum(
        e.time not in (start, end) or low < e.offset < high for e in chain(*theirs.values())
    )
    return shared if len(shared) >= _SAME * min(here, there) else []


def _started_side_by_side(own: list[_Entry], theirs: list[_Entry]) -> bool:
    """Whether the files are of two daemons that started together, by the lines with their PIDs."""
    if not own or {entry.text for entry in own} & {entry.text for entry in theirs}:
        return False
    return any(abs(entry.time - own[0].time) <= _AT_ONCE for entry in theirs)


def _has_own_name(file: LogFile) -> bool:
    return _OWN_NAME.fullmatch(family_of(file.at.name)) is not None


def _is_whole(file: LogFile) -> bool:
    """Whether a job log begins as HTCondor begins one: with whole events, submits first."""
    assert file.found
    with file.found.open() as stream:
        text = stream.read(4096).decode("latin-1")
    headers = list(HEADER.finditer(text))
    if not headers:
        return "SubmitEvent" in text
    first_codes = {header["id"]: header["code"] for header in reversed(headers)}
    closed = len(headers) == 1 or "..." in text[headers[0].end() : headers[1].start()]
    return closed and text.startswith("0") and {*first_codes.values()} <= {"000", "035"}
