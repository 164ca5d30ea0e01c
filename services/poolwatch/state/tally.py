"""Exact counts of a job's runs."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from msgspec import Struct

from poolwatch.model.job import WASTEFUL_OUTCOMES, Run

_MOST_KINDS_OF_EXCEPTION = 64


class Tally(Struct, array_like=True, gc=False):
    runs: dict[str, int] = {}
    seconds: dict[str, float] = {}
    lost: dict[str, float] = {}
    first: dict[str, datetime] = {}
    exceptions: dict[tuple[str, str], int] = {}

    def add(self, outcome: str, start: datetime, end: datetime, checkpointed: bool) -> None:
        seconds = (end - start).total_seconds() if end > start else 0
        if outcome in self.runs:
            self.runs[outcome] += 1
            self.seconds[outcome] += seconds
        else:
            self.runs[outcome], self.seconds[outcome], self.first[outcome] = 1, seconds, end
        if outcome in WASTEFUL_OUTCOMES and not checkpointed:
            self.lost[outcome] = self.lost.get(outcome, 0) + seconds

    def add_runs(self, runs: Iterable[Run]) -> None:
        for run in runs:
            if run.ended:
                self.add(run.outcome, run.started, run.ended, run.checkpointed)
                if run.exception:
                    self.add_exception(run.reason, run.machine)

    def add_exception(self, reason: str, machine: str) -> None:
        key = gist(reason), machine
        if key not in self.exceptions and len(self.exceptions) >= _MOST_KINDS_OF_EXCEPTION:
            key = key[0] if any(key[0] == known for known, _ in self.exceptions) else "", ""
        self.exceptions[key] = self.exceptions.get(key, 0) + 1

    def include(self, later: "Tally") -> None:
        for outcome, count in later.runs.items():
            self.runs[outcome] = self.runs.get(outcome, 0) + count
            self.seconds[outcome] = self.seconds.get(outcome, 0) + later.seconds[outcome]
            self.first.setdefault(outcome, later.first[outcome])
        for outcome, seconds in later.lost.items():
            self.lost[outcome] = self.lost.get(outcome, 0) + seconds
        for key, count in later.exceptions.items():
            self.exceptions[key] = self.exceptions.get(key, 0) + count


_PARTICULARS = re.compile(r"^Error from \S+ |<[^>\s]*>|\b\d+(?:\.\d+){3}\b|(?<=dir_)\d+|\b\d{4,}\b")


@lru_cache(maxsize=1024)
def gist(reason: str) -> str:
    """A message without the slots, addresses and process ids that differ from run to run."""
    without = _PARTICULARS.sub(lambda found: "" if found[0].startswith("Error") else "…", reason)
    return without.strip()[:200]
