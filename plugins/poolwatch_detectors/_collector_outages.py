"""Works out when a collector was down, from its own log and what other daemons say of it."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from poolwatch.sdk import AbortedCycles, Collector, CollectorMiss, Evidence, Period

# A daemon notices only at its next update, and TCP may take a quarter of an hour to give up.
_SLOWEST_NOTICE = timedelta(minutes=25)
# Clocks differ a little, and a collector's signs of life are sampled.
SLACK = timedelta(seconds=45)
# Any host may miss a collector for this long while it is restarted.
_RESTART = timedelta(minutes=2)
# Misses from just before its log begins may be later ones, by a clock that is behind.
_CLOCKS_APART = timedelta(minutes=10)
_TWO_UPDATES = timedelta(minutes=11)


@dataclass
class Outage:
    host: str
    since: datetime
    until: datetime
    """How long it is known to have lasted."""
    over: bool
    misses: list[CollectorMiss] = field(default_factory=list)
    exit: Evidence | None = None
    host_silent: bool = False
    ran_on: bool = False
    """The collector was at work all the while, but other hosts did not get through to it."""
    log_read: bool = False
    """Whether the collector's own log reaches back to it."""
    proven: bool = False
    """Whether an exit or its host's silence shows that it lasted, and not just the misses."""
    aborted: list[AbortedCycles] = field(default_factory=list)

    @property
    def witnesses(self) -> list[str]:
        return sorted({miss.line.host for miss in self.misses})

    @property
    def daemons(self) -> set[str]:
        return {miss.daemon for miss in self.misses}

    def lasted(self, least: timedelta) -> bool:
        """Scattered misses are no outage. Some host must keep failing, or very many."""
        span = self.until - self.since
        if span < least or self.proven or len(self.misses) >= 2 * span / timedelta(minutes=1):
            return span >= least
        failing: dict[str, Period] = {}
        for miss in self.misses:
            known = failing.get(miss.line.host)
            since = known.first if known and miss.time - known.last <= _TWO_UPDATES else miss.time
            failing[miss.line.host] = Period(since, miss.time)
            if miss.time - since >= least - SLACK:
                return True
        return False


def suspected(collector: Collector, now: datetime, quiet: timedelta) -> Iterator[Outage]:
    """Each spell of misses that the collector's own log does not put down to the other hosts."""
    misses = list(collector.misses)
    if collector.read_until and not collector.silent:
        # Its log may yet show it at work.
        misses = [miss for miss in misses if miss.time <= collector.read_until + SLACK]
    misses = _without_lone_hosts(misses, collector.hearing or collector.at_work, quiet)
    for spell in _spells(misses, collector.hearing, quiet):
        outages = [
            _outage(collector, part, now, quiet)
            for part in _spells(spell, collector.at_work, quiet)
        ]
        shut_out = _shut_out(collector, spell, now, quiet)
        yield from [shut_out] if shut_out else filter(None, outages)


def _without_lone_hosts(
    misses: list[CollectorMiss], signs: tuple[Period, ...], quiet: timedelta
) -> list[CollectorMiss]:
    """A host that was failing already while the collector served others is no witness."""
    kept, failing = [], dict[str, Period]()
    for miss in misses:
        time, host = miss.time, miss.line.host
        at = bisect_right(signs, time - SLACK, key=lambda span: span.first) - 1
        known = failing.get(host)
        known = known if known and time - known.last <= quiet / 2 else None
        if at >= 0 and time + SLACK < signs[at].last:
            failing[host] = Period(known.first if known else time, time)
        elif known and known.last - known.first > _RESTART:
            failing[host] = Period(known.first, time)
        else:
            kept.append(miss)
    return kept


def _spells(
    misses: list[CollectorMiss], signs: tuple[Period, ...], quiet: timedelta
) -> list[list[CollectorMiss]]:
    """The misses outside the signs of life, split at each of those and at each long gap."""
    spells: list[list[CollectorMiss]] = []
    before = -1
    for miss in misses:
        passed = bisect_right(signs, miss.time, key=lambda span: span.first)
        if passed and miss.time < signs[passed - 1].last:
            continue
        if passed != before or miss.time - spells[-1][-1].time > quiet:
            spells.append([])
        spells[-1].append(miss)
        before = passed
    return spells


def _outage(
    collector: Collector, misses: list[CollectorMiss], now: datetime, quiet: timedelta
) -> Outage | None:
    first, last = misses[0].time, misses[-1].time
    alive = max((span.last for span in collector.at_work if span.last <= first), default=None)
    back = min((span.first for span in collector.at_work if span.first > last), default=None)
    if back and not alive and back - first <= _CLOCKS_APART:
        return None
    earliest = alive - SLACK if alive else first - _SLOWEST_NOTICE
    exit = next((x for x in collector.exits if earliest <= x.time <= first + SLACK), None)
    read = collector.read_until
    gone: datetime | None = None
    if exit:
        gone = exit.time
    elif collector.silent and read and read <= first + SLACK:
        gone = read
    elif (back or not read) and any(miss.how == "no_connection" for miss in misses):
        # Its host has come back, or has been silent for so long that its watermark is forgotten.
        gone = alive
    outage = Outage(
        host=collector.host,
        since=first,
        until=last,
        over=back is not None or now - last > quiet,
        misses=misses,
        exit=exit,
        host_silent=gone is not None and not exit,
        log_read=bool(alive or exit),
    )
    # One execute host among thousands is always in trouble.
    trusted = len(outage.witnesses) > 1 or "NEGOTIATOR" in outage.daemons
    noticed = gone if gone and first - gone <= _SLOWEST_NOTICE else None
    # Hosts lose their network while a collector has nothing to log, but it then has no new start.
    if back and not (exit or any(last - SLACK < time <= back for time in collector.starts)):
        noticed = None
    if noticed and (exit or trusted or "SCHEDD" in outage.daemons):
        known = back or (now if collector.silent else read or last)
        outage.since, outage.proven = min(noticed, first), True
        outage.until = max(last, known) if known - last <= quiet else last
    elif outage.log_read and not (trusted or exit or noticed):
        return None
    return outage


def _shut_out(
    collector: Collector, misses: list[CollectorMiss], now: datetime, quiet: timedelta
) -> Outage | None:
    """Daemons on its own host go on using a collector that a firewall hides from the others."""
    misses = [miss for miss in misses if miss.line.host.lower() != collector.host]
    if not (collector.hearing and len({miss.line.host for miss in misses}) > 1):
        return None
    first, last = misses[0].time, misses[-1].time
    if not any(s.first <= first and last - 2 * SLACK <= s.last for s in collector.at_work):
        return None
    over = collector.hearing[-1].last > last or now - last > quiet
    return Outage(collector.host, first, last, over, misses, ran_on=True, log_read=True)
