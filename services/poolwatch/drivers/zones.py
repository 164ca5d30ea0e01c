"""Notices hosts whose logs are in different time zones, by the job starts that both of them log."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from statistics import median_low
from typing import NamedTuple
from zlib import crc32

from poolwatch.model import events as e

_REMEMBERED = 2000
_SAMPLES = 25
# Clocks drift by minutes, while zones differ by half an hour or more.
_LEAST, _MOST = timedelta(minutes=20), timedelta(hours=26)
_QUARTER = timedelta(minutes=15)
_NEARLY = timedelta(minutes=2)
MOST_NOTES = 10


class OddHost(NamedTuple):
    name: str
    other: str
    """A host that it disagrees with."""
    ahead: timedelta
    sure: bool
    """Whether several starts agree on the offset, so that its times may be moved by that."""

    def note(self, outcome: str) -> str:
        side = "ahead of" if self.ahead > timedelta() else "behind"
        remedy = f"Give its time zone with --timezone {self.name}=ZONE."
        if self.ahead % _QUARTER:
            remedy = "No time zone explains that, so check its clock."
        return (
            f"The logs of {self.name} are {abs(self.ahead) / timedelta(hours=1):.4g} h {side} "
            f"those of {self.other}, so {outcome}. {remedy}"
        )

    def choice(self, assumed: timedelta) -> str:
        """The value of --timezone that puts it right. `assumed` is the offset of its zone."""
        minutes = round((assumed + self.ahead).total_seconds() / 60)
        sign = "-" if minutes < 0 else "+"
        return f"{self.name}={sign}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


class ZoneCheck:
    def __init__(self) -> None:
        self._first_seen: dict[tuple[str, str], dict[str, datetime]] = {}
        self._one_in = 1
        self._offsets: dict[tuple[str, str], list[timedelta]] = defaultdict(list)

    def observe(
        self, event: e.SlotActivatedEvent | e.RunStartedEvent | e.MatchedEvent, machine: str
    ) -> None:
        if self._one_in > 1 and crc32(event.job.encode()) % self._one_in:
            return
        host, key = event.host.lower(), (event.job, machine)
        seen = self._first_seen.get(key)
        if seen is None:
            self._first_seen[key] = {host: event.time}
            if len(self._first_seen) > _REMEMBERED:
                self._thin_out()
        elif host not in seen:
            for other, time in seen.items():
                first, second = sorted((host, other))
                if len(offsets := self._offsets[first, second]) < _SAMPLES:
                    offsets.append(event.time - time if second == host else time - event.time)
            seen[host] = event.time

    def _thin_out(self) -> None:
        """By the job's number, so that every host goes on looking for the same jobs."""
        self._one_in *= 2
        self._first_seen = {
            key: seen
            for key, seen in self._first_seen.items()
            if not crc32(key[0].encode()) % self._one_in
        }

    def odd_hosts(self) -> list[OddHost]:
        # One start on which two hosts agree shows that their zones do.
        apart = {
            pair: offset
            for pair, offsets in self._offsets.items()
            if min(map(abs, offsets)) >= _LEAST and abs(offset := median_low(offsets)) <= _MOST
        }
        agreeing = Counter(host for pair in self._offsets if pair not in apart for host in pair)
        disagreeing = Counter(host for pair in apart for host in pair)
        found: dict[str, OddHost] = {}
        for (first, second), offset in sorted(apart.items()):
            odd = min((second, first), key=lambda host: (agreeing[host], -disagreeing[host]))
            other, ahead = (first, offset) if odd == second else (second, -offset)
            offsets = self._offsets[first, second]
            alike = sum(abs(each - offset) <= _NEARLY for each in offsets)
            sure = alike > 1 and 2 * alike > len(offsets)
            quarters = round(ahead / _QUARTER) * _QUARTER
            minutes = timedelta(minutes=round(ahead.total_seconds() / 60))
            ahead = quarters if abs(ahead - quarters) <= _NEARLY else minutes
            if odd not in found or (sure and not found[odd].sure):
                found[odd] = OddHost(odd, other, ahead, sure)
        return [
            host._replace(sure=host.sure and host.other not in found) for host in found.values()
        ]

    def notes(self) -> list[str]:
        return [host.note("they could not be joined") for host in self.odd_hosts()[:MOST_NOTES]]
