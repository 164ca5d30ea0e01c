"""Pairs a startd's runs with the submit host's, though their clocks may be minutes apart."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from poolwatch.model.facts import StartdRun
from poolwatch.model.ids import is_address
from poolwatch.model.machine import UNKNOWN_HOST

_SLACK = 5.0
_MOST_OFFSET = 15 * 60.0
OUT_OF_REACH = timedelta(seconds=_MOST_OFFSET + _SLACK)
"""A startd's run that ended this long before a run began cannot be that run."""
_LOOSE = 0.6


class Span(NamedTuple):
    """A run by the submit host's clock."""

    machine: str
    slot: str
    start: datetime | None
    exact: bool
    """`start` is when the slot took the job, not when it began after its input came."""
    end: datetime | None
    """None if the submit host did not see it end."""


class _Fit(NamedTuple):
    """The two runs agree if the execute host's clock is `low` to `high` seconds ahead."""

    low: float
    high: float
    weight: float
    run: int
    startd_run: int


def pair(
    spans: dict[int, Span], startd_runs: dict[int, StartdRun], only_tight: set[int]
) -> dict[int, StartdRun]:
    """The startd's runs, by the number of the submit host's run that each one is.

    Lengths do not depend on clocks, so each pair that agrees in length votes for an offset, and
    the offset that explains the most runs on a machine wins. Those in `only_tight` are in
    doubt already, and must agree in both slot and length.
    """
    fits: dict[tuple[str, str], list[_Fit]] = {}
    for v, startd_run in startd_runs.items():
        for r, span in spans.items():
            if span.machine == startd_run.machine or _may_be(span.machine, startd_run.machine):
                fit = _fit(span, startd_run, r, v)
                if fit and (v not in only_tight or (fit.weight == 1 and span.slot)):
                    fits.setdefault((startd_run.machine, span.machine), []).append(fit)
    paired: dict[int, StartdRun] = {}
    taken = set()
    for _, agreeing in sorted(map(_best_offset, fits.values())):
        for fit in agreeing:
            if fit.run not in paired and fit.startd_run not in taken:
                paired[fit.run] = startd_runs[fit.startd_run]
                taken.add(fit.startd_run)
    return paired


def _may_be(name: str, machine: str) -> bool:
    if not name or machine.startswith(UNKNOWN_HOST) or is_address(name):
        return True
    short = "." not in name or "." not in machine
    return short and name.partition(".")[0] == machine.partition(".")[0]


def _fit(span: Span, startd_run: StartdRun, run: int, number: int) -> _Fit | None:
    if span.slot and startd_run.slot and span.slot != startd_run.slot:
        return None
    low, high, weight = -_MOST_OFFSET, _MOST_OFFSET, _LOOSE
    if span.end:
        low = max(low, (startd_run.ending - span.end).total_seconds() - _SLACK)
        high = min(high, (startd_run.end - span.end).total_seconds() + _SLACK)
    if span.start:
        ahead = (startd_run.start - span.start).total_seconds()
        if span.end and low <= ahead <= high:
            weight = 1
        low = max(low, ahead - _SLACK)
        latest = ahead if span.exact else (startd_run.end - span.start).total_seconds()
        high = min(high, latest + _SLACK)
    return _Fit(low, high, weight, run, number) if low <= high else None


def _best_offset(fits: list[_Fit]) -> tuple[tuple[float, float], list[_Fit]]:
    """A rank, best first, and the fits that agree with the best offset."""
    if len(fits) == 1:
        return (-fits[0].weight, abs(fits[0].low + fits[0].high) / 2), fits
    edges = sorted(
        [(fit.low, 0, fit.weight) for fit in fits] + [(fit.high, 1, -fit.weight) for fit in fits]
    )
    best, support = (0.0, 0.0, 0.0), 0.0
    for (low, _, weight), (high, _, _) in pairwise(edges):
        support += weight
        offset = min(max(0.0, low), high)
        best = min(best, (-round(support, 3), abs(offset), offset))
    offset = best[2]
    agreeing = [fit for fit in fits if fit.low <= offset <= fit.high]
    agreeing.sort(key=lambda fit: (-fit.weight, abs((fit.low + fit.high) / 2 - offset), fit.run))
    return best[:2], agreeing
