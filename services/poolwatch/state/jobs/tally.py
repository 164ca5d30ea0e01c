"""Exact counts of a job's runs."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from msgspec import Struct

from poolwatch.model.job import WASTEFUL_OUTCOMES, Run, Totals

_MOST_KINDS_OF_EXCEPTION = 64


class Tally(Struct, array_like=True, gc=False):
    runs: dict[str, int] = {}
    seconds: dict[str, float] = {}
    lost: dict[str, float] = {}
    first: dict[str, datetime] = {}
    exceptions: dict[tuple[str, str], int] = {}

    @classmethod
    def of(cls, totals: Totals) -> "Tally":
        lost = {outcome: span.total_seconds() for outcome, span in totals.lost.items()}
        return cls(dict(totals.runs), {}, lost, dict(totals.first), dict(totals.exceptions))

    def totals(self, holds: int) -> Totals:
        lost = {outcome: timedelta(seconds=seconds) for outcome, seconds in self.lost.items()}
        read_only = MappingProxyType
        return Totals(
            read_only(self.runs),
            read_only(lost),
            read_only(self.first),
            read_only(self.exceptions),
            holds,
        )

    def add(self, outcome: str, start: datetime, end: datetime, saved: timedelta | None) -> None:
        seconds = (end - start).total_seconds() if end > start else 0
        if outcome in self.runs:
            self.runs[outcome] += 1
            self.seconds[outcome] += seconds
        else:
            self.runs[outcome], self.seconds[outcome], self.first[outcome] = 1, seconds, end
        if outcome in WASTEFUL_OUTCOMES:
            lost = max(seconds - saved.total_seconds(), 0) if saved else seconds
            self.lost[outcome] = self.lost.get(outcome, 0) + lost

    def add_runs(self, runs: Iterable[Run]) -> None:
        for run in runs:
            if run.ended:
                saves = run.checkpointed or (run.usage and run.usage.committed_seconds)
                self.add(run.outcome, run.started, run.ended, run.committed if saves else None)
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

    def exclude(self, part: "Tally") -> None:
        self.runs, self.lost = less(self.runs, part.runs), less(self.lost, part.lost)
        self.exceptions = less(self.exceptions, part.exceptions)
        self.first = {outcome: self.first[outcome] for outcome in self.runs}


def less(amounts: dict[Any, Any], part: dict[Any, Any]) -> dict[Any, Any]:
    """What is left of each amount, where anything is."""
    return {key: left for key, value in amounts.items() if (left := value - part.get(key, 0)) > 0}


_PARTICULARS = re.compile(r"^Error from \S+ |<[^>\s]*>|\b\d+(?:\.\d+){3}\b|(?<=dir_)\d+|\b\d{4,}\b")


@lru_cache(maxsize=1024)
def gist(reason: str) -> str:
    """A message without the slots, addresses and process ids that differ from run to run."""
    without = _PARTICULARS.sub(lambda found: "" if found[0].startswith("Error") else "…", reason)
    return without.strip()[:200]
