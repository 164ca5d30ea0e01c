"""How far a machine's clock is from the central manager's, by events that both of them log."""

from bisect import bisect_right, insort
from datetime import datetime, timedelta
from statistics import median_low

from msgspec import Struct

_KEPT = 12
_MOST = 15 * 60
_CLAIM_SPREAD = 4
# A daemon's first ad follows its banner by some seconds, so that pair is no more exact than this.
_START_DELAY = 15

Moments = list[tuple[int, str]]
"""Seconds since the epoch, and the slot or daemon that it happened to."""


class Skew(Struct, array_like=True, gc=False):
    matches: Moments = []
    claims: Moments = []
    first_ads: Moments = []
    banners: Moments = []

    def offset(self) -> timedelta | None:
        """How far the machine is ahead, or None if nothing pairs up."""
        gaps = sorted(_gaps(self.claims, self.matches))
        support = [
            (bisect_right(gaps, gap + _CLAIM_SPREAD) - number, gap)
            for number, gap in enumerate(gaps)
        ]
        most = max(support, default=(0, 0))[0]
        best = [gap for count, gap in support if count == most]
        if most > 1 and best[-1] - best[0] <= _START_DELAY:
            return timedelta(seconds=best[0])
        if starts := _gaps(self.banners, self.first_ads):
            rough = median_low(sorted(starts, key=abs)[:2])
            near = [gap for gap in gaps if 0 <= gap - rough <= _START_DELAY]
            return timedelta(seconds=0 if abs(rough) <= _START_DELAY else min(near, default=rough))
        nearest = min(best, key=abs, default=None)
        if nearest is not None and (
            best[-1] - best[0] <= _START_DELAY or abs(nearest) <= _CLAIM_SPREAD
        ):
            return timedelta(seconds=nearest)
        return None


def remember(moments: Moments, time: datetime, name: str) -> None:
    insort(moments, (int(time.timestamp()), name))
    del moments[:-_KEPT]


def _gaps(own: Moments, managers: Moments) -> list[int]:
    return [
        time - other
        for time, name in own
        for other, other_name in managers
        if -_MOST <= time - other <= _MOST and (name == other_name or not other_name)
    ]
