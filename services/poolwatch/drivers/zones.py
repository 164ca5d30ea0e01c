"""Notices hosts whose logs are in different time zones, by the job starts that both of them log."""

from collections import defaultdict
from datetime import datetime, timedelta
from statistics import median_low
from zlib import crc32

from poolwatch.model import events as e

_REMEMBERED = 2000
_SAMPLES = 25
# Clocks drift by minutes, while zones differ by half an hour or more.
_LEAST, _MOST = timedelta(minutes=20), timedelta(hours=26)
_QUARTER = timedelta(minutes=15)


class ZoneCheck:
    def __init__(self) -> None:
        self._first_seen: dict[tuple[str, str], dict[str, datetime]] = {}
        self._one_in = 1
        self._offsets: dict[tuple[str, str], list[timedelta]] = defaultdict(list)

    def observe(self, event: e.Event) -> None:
        host = event.host.lower()
        if isinstance(event, e.SlotActivatedEvent):
            key = event.job, host
        elif isinstance(event, e.RunStartedEvent | e.MatchedEvent):
            key = event.job, event.machine
        else:
            return
        if crc32(event.job.encode()) % self._one_in:
            return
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

    def notes(self) -> list[str]:
        # One start on which two hosts agree shows that their zones do.
        apart = {
            pair: offset
            for pair, offsets in self._offsets.items()
            if min(map(abs, offsets)) >= _LEAST and abs(offset := median_low(offsets)) <= _MOST
        }
        agreeing = [host for pair in self._offsets if pair not in apart for host in pair]
        notes: dict[str, str] = {}
        for (first, second), offset in sorted(apart.items()):
            disagreeing = [host for pair in apart for host in pair]
            odd = min(
                (second, first), key=lambda host: (agreeing.count(host), -disagreeing.count(host))
            )
            other, ahead = (first, offset) if odd == second else (second, -offset)
            hours = abs(round(ahead / _QUARTER)) / 4
            notes.setdefault(
                odd,
                f"The logs of {odd} are {hours:g} h "
                f"{'ahead of' if ahead > timedelta() else 'behind'} "
                f"those of {other}, so they could not be joined. Give its time zone with "
                f"--timezone {odd}=ZONE.",
            )
        return list(notes.values())[:10]
