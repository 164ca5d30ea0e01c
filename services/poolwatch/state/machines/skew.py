"""How far a machine's clock is from the central manager's, by events that both of them log."""

from bisect import bisect_right, insort
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import filterfalse
from sys import intern

from msgspec import Struct

from poolwatch.state.machines.activity import second_of

_KEPT = 12
_MOST = 15 * 60
_CLAIM_SPREAD = 4
_MOST_BY_ZONE = 26 * 3600
_MAJORITY = 0.6
# A daemon's first ad follows its banner by some seconds, so that pair is no more exact than this.
_START_DELAY = 15
_IN_STEP = timedelta()

Moments = list[tuple[int, str]]
"""Seconds since the epoch, and the slot or daemon that it happened to."""


class Skew(Struct, array_like=True, gc=False):
    matches: Moments = []
    claims: Moments = []
    first_ads: Moments = []
    returns: Moments = []
    """Ads that came back after they had expired, which only sometimes follows a start."""
    banners: Moments = []
    changed: bool = False
    proven: int | None = None
    """The last offset that many pairs agreed on. It holds while one log is ahead of the other."""
    rival: tuple[int, int, int] | None = None
    """Another offset that pairs agree on, and the last claim and match when they first did."""

    def note(
        self, moments: Moments, time: datetime, name: str, partners: Moments | None = None
    ) -> None:
        """A partitionable slot is matched many times at once. That is one vote, not many."""
        if (moment := (second_of(time), intern(name))) not in moments:
            insort(moments, moment)
            if len(moments) > _KEPT:
                _drop_partner(partners or [], *moments.pop(0))
            self.changed = True

    def note_ad(self, time: datetime, daemon: str, returned: bool) -> None:
        second = second_of(time)
        known = (*self.first_ads, *self.returns)
        if not any(name == daemon and abs(second - at) <= _START_DELAY for at, name in known):
            self.note(self.returns if returned else self.first_ads, time, daemon)

    def offset(self, silences: Sequence[tuple[float, float]]) -> timedelta | None:
        """How far the machine is ahead, or None if nothing pairs up.

        A silent machine is matched in every cycle until its ads expire. Cycles are evenly spaced,
        so those matches would pair up with its last claims as well as the true ones do.
        """
        if self._in_step():
            self.proven, self.rival = 0, None
            return _IN_STEP
        matches = self._matches_outside(silences)
        gaps = _gaps(self.claims, matches)
        support, best = _commonest(gaps, _CLAIM_SPREAD)
        unambiguous = bool(best) and best[-1] - best[0] <= _START_DELAY
        # Among a dozen of each, a few pairs agree on some offset by chance.
        most = support >= _MAJORITY * min(len(self.claims), len(matches))
        if support >= _KEPT // 2 and most and unambiguous:
            self._prove(best[0], matches)
        if self.proven is not None:
            return timedelta(seconds=self.proven)
        if support > 1 and unambiguous and (most or abs(best[0]) <= _CLAIM_SPREAD):
            return timedelta(seconds=best[0])
        if (rough := self._by_starts()) is not None:
            near = (gap for gap in gaps if 0 <= gap - rough <= 2 * _START_DELAY)
            return timedelta(seconds=rough and min(near, default=rough))
        nearest = min(best, key=abs, default=None)
        if nearest is not None and ((unambiguous and most) or abs(nearest) <= _CLAIM_SPREAD):
            return timedelta(seconds=nearest)
        return None if gaps else self._by_hours(matches)

    def is_far_off(self, silences: Sequence[tuple[float, float]]) -> bool:
        """Whether both logs tell of its matches, yet never at about the same time."""
        if _gaps(self.claims, self.matches):
            return False
        # Matches to a silent machine are not claimed, so there only a round offset is a sign.
        return bool(_gaps(self.claims, self._matches_outside(silences), _MOST_BY_ZONE)) or any(
            map(_is_round, _gaps(self.claims, self.matches, _MOST_BY_ZONE))
        )

    def _matches_outside(self, silences: Sequence[tuple[float, float]]) -> Moments:
        matches = self.matches
        for since, until in silences:
            matches = [match for match in matches if not since < match[0] <= until]
        return matches

    def _by_hours(self, matches: Moments) -> timedelta | None:
        """A wrong zone or a wild clock. So wide a search takes more pairs, or a round offset."""
        support, best = _commonest(_gaps(self.claims, matches, _MOST_BY_ZONE), _CLAIM_SPREAD)
        if support < max(2, _MAJORITY * min(len(self.claims), len(matches))):
            return None
        round_ones = list(filter(_is_round, best))
        if round_ones and round_ones[-1] - round_ones[0] <= _START_DELAY:
            return timedelta(seconds=round_ones[0])
        sure = support >= _KEPT // 3 and best[-1] - best[0] <= _START_DELAY
        return timedelta(seconds=best[0]) if sure else None

    def _prove(self, offset: int, matches: Moments) -> None:
        """While one log is ahead, a steady load pairs up by chance at about the lag.

        So a new offset counts only where the kept claims refute the old one, or once it has held
        for a whole new set of claims and of matches.
        """
        claims, old, rival = self.claims, self.proven, self.rival
        if old is not None and abs(offset - old) > _START_DELAY:
            covered = [m for m in matches if claims[0][0] <= m[0] + old <= claims[-1][0]]
            paired = sum(abs(gap - old) <= _CLAIM_SPREAD for gap in _gaps(claims, covered))
            if len(covered) < _KEPT // 2 or 2 * paired >= len(covered):
                if rival is None or abs(offset - rival[0]) > _CLAIM_SPREAD:
                    rival = self.rival = offset, claims[-1][0], matches[-1][0]
                if claims[0][0] <= rival[1] or matches[0][0] <= rival[2]:
                    return
        self.proven, self.rival = offset, None

    def _in_step(self) -> bool:
        """The usual case, which needs no vote: each of the latest matches was claimed at once."""
        if len(self.matches) < _KEPT // 2:
            return False
        claims = set(self.claims)
        others = filterfalse(claims.__contains__, self.matches)
        unclaimed = sum([(time + 1, slot) not in claims for time, slot in others])
        return unclaimed <= len(self.matches) // 4

    def _by_starts(self) -> int | None:
        if not (sure := _gaps(self.banners, self.first_ads)):
            return None
        _, best = _commonest(sorted(2 * sure + _gaps(self.banners, self.returns)), _START_DELAY)
        # A daemon that is restarted finds its ad still there, so the first start is the pair.
        if any(-2 * _START_DELAY <= gap <= _CLAIM_SPREAD for gap in best):
            return 0
        # Once the oldest have been dropped, the true pair may be among them.
        return best[0] if max(len(self.banners), len(self.first_ads)) < _KEPT else None


def _drop_partner(partners: Moments, second: int, name: str) -> None:
    """Half a pair that was in step would pair up with another cycle's, as if the clock were off."""
    for index, (time, other) in enumerate(partners):
        if time > second + _CLAIM_SPREAD:
            return
        if time >= second - _CLAIM_SPREAD and (name == other or not (name and other)):
            del partners[index]
            return


def _gaps(own: Moments, managers: Moments, most: int = _MOST) -> list[int]:
    return sorted(
        [
            time - other
            for time, name in own
            for other, other_name in managers
            if (name == other_name or not other_name) and -most <= time - other <= most
        ]
    )


def _is_round(gap: int) -> bool:
    """Zones differ by whole quarter hours."""
    return (gap + _CLAIM_SPREAD) % (15 * 60) <= _START_DELAY


def _commonest(gaps: list[int], spread: int) -> tuple[int, list[int]]:
    """How many of the sorted gaps at most lie within `spread`, and where such stretches begin."""
    counts = [bisect_right(gaps, gap + spread) - number for number, gap in enumerate(gaps)]
    most = max(counts, default=0)
    return most, [gap for gap, count in zip(gaps, counts, strict=True) if count == most]


def is_far(seconds: float | None) -> bool:
    """Whether an offset is more than a clock drifts by."""
    return seconds is not None and abs(seconds) > _MOST
