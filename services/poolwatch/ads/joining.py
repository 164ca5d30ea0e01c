"""Lets job ads go on from where the logs leave off, so that a job which is in both counts once.

An ad's times are UTC and it names its schedd in full. A log may have been read in the wrong zone,
and may name its host in another way or not at all. So each ad is fitted to the logs.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count

from msgspec.structs import replace

from poolwatch.ads.job_ads import JobAd
from poolwatch.model import events as e
from poolwatch.model.ids import may_be_one_host

_ZONE_STEP, _MOST_ZONES_APART = timedelta(minutes=15), timedelta(hours=27)
_SLACK, _SAME_ENDING = timedelta(seconds=2), timedelta(seconds=10)
_BATCH = 2000
ADS = "ads"
"""The `file` of a watermark that ads have moved on."""


@dataclass(slots=True)
class _Logged:
    """What one host's logs say of a job number."""

    last: datetime
    submitted: datetime | None = None
    finished: bool = False
    has_event_log: bool = False


class Joiner:
    def __init__(self, ads: Sequence[JobAd]) -> None:
        self._ads = sorted(ads, key=lambda ad: (ad.changed, ad.schedd, ad.job))
        self._logged: dict[str, dict[str, _Logged]] = {ad.job: {} for ad in ads}
        self._marks: dict[str, e.Watermark] = {}

    def after(self, batches: Iterable[list[e.Event]]) -> Iterator[list[e.Event]]:
        """The logs' batches, and then what the ads add to them."""
        for events in batches:
            self._observe(events)
            yield events
        # An ad's times are too rough to be set against the daemons' logs.
        if covering := [self._end(host, m.time) for host, m in self._marks.items() if m.covered]:
            yield [replace(mark, covered=()) for mark in covering]
        added = self._added()
        for start in range(0, len(added), _BATCH):
            yield list(added[start : start + _BATCH])
        ends: dict[str, datetime] = {}
        for event in added:
            ends[event.host] = max(event.time, ends.get(event.host, event.time))
        for ad in self._ads:  # Where there is no log, a job has been as it is up to the snapshot.
            if ad.schedd in ends and ad.schedd not in self._marks and "servertime" in ad.row:
                ends[ad.schedd] = max(ends[ad.schedd], ad.read)
        yield [self._end(host, time) for host, time in sorted(ends.items())]

    def _observe(self, events: list[e.Event]) -> None:
        for event in events:
            if type(event) is e.Watermark:
                self._marks[event.host.lower()] = event
            elif getattr(event, "job", "") in self._logged and isinstance(event, e.JobEvent):
                seen = self._logged[event.job].setdefault(event.host.lower(), _Logged(event.time))
                seen.last = max(seen.last, event.time)
                seen.has_event_log |= event.log == "events"
                if isinstance(event, e.JobSubmittedEvent):
                    seen.submitted, seen.finished = event.time, False
                elif isinstance(event, e.JobRemovedEvent) or (
                    isinstance(event, e.RunEndedEvent) and event.outcome == "completed"
                ):
                    seen.finished |= event.log == "events"

    def _added(self) -> list[e.JobEvent]:
        twins = [self._twin(ad) for ad in self._ads]
        # What jobs that are in both show of a schedd's name and zone holds for its other jobs.
        hosts, shifts = dict[str, str](), defaultdict[str, timedelta](timedelta)
        for ad, twin in zip(self._ads, twins, strict=True):
            if twin:
                hosts[ad.schedd] = twin[0]
                if (shift := _shift(ad, twin[1])) is not None:
                    shifts[ad.schedd] = shift
        added, offsets = list[e.JobEvent](), count(2**40)
        for ad, twin in zip(self._ads, twins, strict=True):
            host = twin[0] if twin else hosts.get(ad.schedd) or self._host_like(ad.schedd)
            shift = shifts[ad.schedd]
            if twin is None:
                added += ad.events(host, shift, offsets)
            elif not (logged := twin[1]).finished:
                _, description, *rest = ad.events(host, shift, offsets)
                description.time = logged.last
                # Daemons' logs often lack the reason or the exit code that the ad has.
                since = logged.last + (_SLACK if logged.has_event_log else -_SAME_ENDING)
                added += [description, *(rest if ad.changed + shift > since else ())]
        return added

    def _twin(self, ad: JobAd) -> tuple[str, _Logged] | None:
        for host, logged in sorted(self._logged[ad.job].items(), key=lambda i: i[0] != ad.schedd):
            if ad.submitted and logged.submitted:
                apart = logged.submitted - ad.submitted
                in_step = abs(apart - _whole_zones(apart)) <= _SLACK
                if may_be_one_host(host, ad.schedd):
                    # A log with no year may have been given the wrong one.
                    if in_step or abs(apart) < _MOST_ZONES_APART:
                        return host, logged
                elif "." not in host and in_step:  # It is named after its folder.
                    return host, logged
            elif may_be_one_host(host, ad.schedd):
                return host, logged
        return None

    def _host_like(self, schedd: str) -> str:
        short = schedd.partition(".")[0]
        return short if schedd not in self._marks and short in self._marks else schedd

    def _end(self, host: str, time: datetime) -> e.Watermark:
        mark = self._marks.get(host) or e.Watermark(time, host, "", "", 0, "", "end")
        kinds = tuple(sorted({*mark.logs, "events"}))
        return e.Watermark(max(time, mark.time), host, ADS, "", 0, "", "end", mark.logged, kinds)


def _shift(ad: JobAd, logged: _Logged) -> timedelta | None:
    if ad.submitted and logged.submitted:
        return _whole_zones(logged.submitted - ad.submitted)
    return None


def _whole_zones(span: timedelta) -> timedelta:
    return round(span / _ZONE_STEP) * _ZONE_STEP
