"""When a submit host's log says that jobs began and ended, to compare its clock with another's."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from poolwatch.files.log_file import LogFile
from poolwatch.logs.stamps import BUILT_IN, Clock

# Every zone is a whole number of quarters of an hour from every other, and at most 26 hours.
_QUARTER, _FURTHEST = 15 * 60, 26 * 3600
_SLACK = 3
"""Seconds by which two daemons of one host may differ on one moment."""
_MOST_JOBS, _MOST_TRIED = 50, 8
_FIRST_BLOCK, _LARGEST_BLOCK = 8 << 10, 1 << 20
# A parser would cost several times as much, and these lines are all that is needed.
_DAEMON_LINES = {
    "shadow": re.compile(
        r"\((\d+\.\d+)\) +\(\d+\): +(?:Request to run on|Job \S+ (?:is being|terminated|going))"
    ),
    "schedd": re.compile(r"(?:Started shadow|Shadow pid \d+) for job (\d+\.\d+)"),
}
_CODES = "0|1|2|4|5|7|9|12|24|40"
_TEXT_EVENT = re.compile(rf"\n[ >]*+0?0({_CODES}) \(0*(\d+)\.0*(\d+)\.\d+\) +({BUILT_IN})")
_AD_START = re.compile(r"\n(?:\{|<c>)")
_AD_FIELD = re.compile(r'"(EventTypeNumber|Cluster|Proc|EventTime)"(?: *: *"?|><\w>)([^"<,}\s]+)')


class Match(NamedTuple):
    moments: int
    """How many moments the two logs then agree on."""
    shift: int
    """Seconds to add to one log's times to get the other's."""


class Moments:
    """Reads no more of the file than it is asked about, and nothing twice."""

    def __init__(self, file: LogFile) -> None:
        self.file = file
        self._submits: dict[str, str] = {}
        self._runs: dict[str, list[str]] = defaultdict(list)
        self._offset, self._block = 0, _FIRST_BLOCK

    def first_job(self) -> str:
        while not (self._runs or self._submits) and self._scan():
            pass
        return next(iter(self._runs or self._submits), "")

    def begins_like(self, other: "Moments") -> bool:
        """The usual case, which needs no vote: both logs have one time for the first run."""
        job = self.first_job()
        if job not in self._runs:
            return False
        while job not in other._runs and other._scan():
            pass
        if job not in other._runs:
            return False
        own = self._seconds(self._runs[job][:1], self.file.new_clock())
        theirs = self._seconds(other._runs[job][:1], other.file.new_clock())
        return bool(own and theirs) and abs(own[0] - theirs[0]) <= _SLACK

    def match(self, other: "Moments", clock: Clock | None = None) -> Match | None:
        """The difference of zones that makes both tell one story. `clock` reads this one's stamps.

        None if they share no run, as when one log is from before the other.
        """
        for moments in self, other:
            while moments._scan():
                pass
        submits = self.file.at.kind == other.file.at.kind == "events"
        jobs = (self._runs.keys() | self._submits) if submits else self._runs.keys()
        shared = (job for job in sorted(jobs) if other._stamps(job, submits))
        pairs = [
            (
                self._seconds(self._stamps(job, submits), clock or self.file.new_clock()),
                self._seconds(other._stamps(job, submits), other.file.new_clock()),
            )
            for job in islice(shared, _MOST_JOBS)
        ]
        # A job event log has more moments of a run than a daemon's log, so it is the one searched.
        if turned := self.file.at.kind == "events":
            pairs = [(theirs, own) for own, theirs in pairs]
        best = _best_match([pair for pair in pairs if all(pair)])
        return best and Match(best.moments, -best.shift if turned else best.shift)

    def _stamps(self, job: str, with_submit: bool) -> list[str]:
        runs = self._runs.get(job, [])
        return [self._submits[job], *runs] if with_submit and job in self._submits else runs

    @staticmethod
    def _seconds(stamps: list[str], clock: Clock) -> list[int]:
        # A log without a year took it from its neighbours, whose dates are what is in question.
        times = filter(None, map(clock.read, stamps))
        return sorted(int(time.replace(year=2000).timestamp()) for time in times)

    def _scan(self) -> bool:
        """Take in the next block. False at the end of the file."""
        assert self.file.found
        if self._offset >= self.file.found.size:
            return False
        with self.file.found.open() as stream:
            stream.seek(self._offset)
            data = stream.read(self._block)
        self._block = min(2 * self._block, _LARGEST_BLOCK)
        text = "\n" + data.decode("latin-1")
        end = text.rfind("\n")
        if self.file.at.kind == "events" and (ads := list(_AD_START.finditer(text))):
            whole = text.rstrip().endswith(("}", "</c>"))
            end = len(data) if whole else ads[-1].start()
        if not end and len(data) >= _FIRST_BLOCK:
            end = len(data)
        self._offset += end
        for job, stamp, is_submit in self._find(text[: end + 1]):
            if is_submit:
                self._submits.setdefault(job, stamp)
            else:
                self._runs[job].append(stamp)
        return end > 0

    def _find(self, text: str) -> Iterator[tuple[str, str, bool]]:
        if lines := _DAEMON_LINES.get(self.file.at.kind):
            header = self.file.parser.clock.form.line_start
            for found in lines.finditer(text):
                if stamp := header.match(text, text.rfind("\n", 0, found.start())):
                    yield found[1], stamp[1], False
            return
        for code, cluster, proc, time in _TEXT_EVENT.findall(text):
            yield f"{cluster}.{proc}", time, code == "0"
        for entry in _AD_START.split(text)[1:]:
            ad = dict(_AD_FIELD.findall(entry))
            if len(ad) == 4 and ad["EventTypeNumber"] in _CODES.split("|"):
                yield f"{ad['Cluster']}.{ad['Proc']}", ad["EventTime"], ad["EventTypeNumber"] == "0"


def _best_match(pairs: list[tuple[list[int], list[int]]]) -> Match | None:
    """Each pair has one job's moments in two logs."""
    shifts = {
        shift
        for own, theirs in pairs
        for time in (*own[:_MOST_TRIED], *own[-_MOST_TRIED:])
        for other in theirs
        if abs(shift := round((other - time) / _QUARTER) * _QUARTER) <= _FURTHEST
        and abs(other - time - shift) <= _SLACK
    }
    total, best = sum(len(own) for own, _ in pairs), None
    for shift in sorted(shifts, key=lambda shift: (abs(shift), shift)):
        found = expected = 0
        for own, theirs in pairs:
            for time in own:
                if theirs[0] - _SLACK <= time + shift <= theirs[-1] + _SLACK:
                    nearest = theirs[bisect_left(theirs, time + shift - _SLACK)]
                    expected += 1
                    found += nearest <= time + shift + _SLACK
        # Among many moments, some are a whole number of hours apart by chance.
        convincing = not shift or found == total or (found > 1 and 3 * found >= expected)
        if convincing and (best is None or found > best.moments):
            best = Match(found, shift)
    return best
