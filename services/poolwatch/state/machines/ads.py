"""What one collector's log says of one machine's ads."""

from datetime import datetime, timedelta

from msgspec import Struct

from poolwatch.model import events as e
from poolwatch.model.evidence import Evidence
from poolwatch.model.history import BEGINNING, EPISODE_GAP, FOREVER
from poolwatch.model.machine import HostState
from poolwatch.state.histories import INSTANT
from poolwatch.state.machines.slot_ads import SlotAds, current, lapse
from poolwatch.state.machines.slots import parent_of

DEFAULT_LIFETIME = timedelta(minutes=15)
_KEPT = 16
_MOST_ADS = 1024
_SWEEP = timedelta(seconds=30)
_SAME_UPDATE = timedelta(seconds=2)


class Outage(Struct, array_like=True, gc=False):
    """Ads that expired together, or one after another with none coming back."""

    lines: list[Evidence]
    lifetime: timedelta | None
    last_heard: datetime | None
    interval: timedelta | None
    swept: datetime
    ads: dict[str, list[str]] = {}
    """The names that expired, by daemon."""
    back: dict[str, datetime] = {}
    machines: int = 1
    heard: dict[str, datetime] = {}
    """When each daemon whose own ad did not expire was last heard of, around that time."""
    slots_stayed: bool = False
    number: int = 1
    """Its place in its episode."""
    collector_deaf: bool = False
    startd: str | None = None
    """Which one, if all slots of one startd went while other startds' stayed."""
    host: HostState | None = None
    """What the signs of life showed of that time before they were thinned."""
    shift: timedelta = timedelta()
    """How far ahead the machine's clock was then thought to be."""
    read_late: bool = False
    """The machine's own logs were so far ahead that its starts of that time had been dropped."""

    @property
    def time(self) -> datetime:
        return self.lines[0].time

    @property
    def returned(self) -> datetime | None:
        return max(self.back.values()) if len(self.back) == len(self.ads) else None

    def lone_slots(self, logs: dict[str, str]) -> tuple[str, ...]:
        """The slots that went while others stayed. `logs` has each startd's StartLog suffix."""
        ads = self.ads["STARTD"] if self.slots_stayed else ()
        names = (ad.rpartition("@")[0].lower().partition("@") for ad in ads)
        return tuple(f"{slot}@{logs.get(startd, startd)}".rstrip("@") for slot, _, startd in names)


class Ads(Struct, array_like=True, gc=False):
    outages: list[Outage] = []
    heard: dict[str, tuple[datetime, timedelta | None]] = {}
    """For each daemon, its last update and the time since the one before."""
    slots: dict[str, bool] = {}
    """The slots that the collector is known to hold, but for dynamic ones."""
    every_update: dict[str, bool] = {}
    """The daemons whose updates are all logged. Before 23.5 only an ad's first one is."""
    pulse: tuple[datetime, timedelta | None] | None = None
    """As `heard`, of the startd's own ad. A slot's is also sent at each change of state."""
    slot_ads: SlotAds = {}

    def expire(self, event: e.AdExpiredEvent) -> bool:
        """Whether the ad is news: each one is logged again for its private twin."""
        lifetime = timedelta(seconds=event.lifetime) if event.lifetime else None
        outage = self.outages[-1] if self.outages else None
        reach = 1.5 * (lifetime or DEFAULT_LIFETIME)
        if outage is None or abs(event.time - outage.swept) > (
            min(reach / 3, _SWEEP) if outage.back else reach
        ):
            outage = self._begin(event, lifetime)
        names = outage.ads.setdefault(event.daemon, [])
        if event.ad in names:
            return False
        if not names and len(outage.ads) > 1:
            outage.lines.append(event.quote())
        names += [event.ad] if len(names) < _MOST_ADS else []
        outage.swept = event.time
        if event.daemon == "STARTD":
            self.slots.pop(event.ad, None)
            outage.slots_stayed = bool(self.slots)
            outage.startd = _lone_startd(names, list(self.slots))
        # A dynamic slot is gone for good once its job ends, so nothing is waited for.
        if all(map(_is_dynamic, names)):
            outage.back[event.daemon] = event.time
        else:
            outage.back.pop(event.daemon, None)
        return True

    def end_sweep(self, event: e.SweepEndedEvent) -> None:
        self.slot_ads = current(self.slot_ads, event.time)
        if self.outages:
            self.outages[-1].machines = max(self.outages[-1].machines, event.machines)

    def hear(self, event: e.AdHeardEvent) -> bool:
        """Whether this ends an outage of the daemon."""
        daemon = event.daemon
        if daemon == "STARTD" and "@" in event.ad and len(self.slots) < _MOST_ADS:
            self.slots[event.ad] = True
        if not event.new:
            self.every_update[daemon] = True
        last, interval = self.heard.get(daemon, (None, None))
        if last and event.new and self._began_anew(event, event.time - last):
            self.pulse = None if daemon == "STARTD" else self.pulse
            last = interval = None
        if last is None or event.time - last > _SAME_UPDATE:
            self.heard[daemon] = event.time, event.time - last if last else interval
        if daemon == "STARTD" and "@" not in event.ad:
            before = self.pulse[0] if self.pulse else None
            if before is None or event.time - before > _SAME_UPDATE:
                self.pulse = event.time, event.time - before if before else None
        is_news = event.new or bool(self.outages and self.awaited(daemon, event.ad, event.time))
        returned = is_news and self._come_back(event)
        if self.outages and not returned:
            outage = self.outages[-1]
            if (
                event.time - outage.time <= (outage.lifetime or DEFAULT_LIFETIME)
                and not outage.back
            ):
                outage.heard[daemon] = event.time
        return returned

    def awaited(self, daemon: str, ad: str, time: datetime) -> str:
        """The ad's name, if it expired before that time and is not back.

        ABSENT_REQUIREMENTS keeps such an ad in the collector, so only an update shows its return.
        """
        for outage in self.outages:
            for name in outage.ads.get(daemon, ()) if outage.time <= time else ():
                if name.lower() == ad.lower() and not _is_dynamic(name):
                    is_slot = daemon == "STARTD" and "@" in name
                    if name not in self.slots if is_slot else daemon not in outage.back:
                        return name
        return ""

    def withdraw(self, event: e.AdWithdrawnEvent) -> bool:
        self.slots.pop(event.ad, None)
        self.heard.pop(event.daemon, None)
        self.pulse = None if event.daemon == "STARTD" else self.pulse
        return self._come_back(event)

    def lapse(self, event: e.SlotAdsLapsedEvent) -> bool:
        """Whether it changed anything. A collector that starts anew logs each slot again."""
        is_emptied = bool(self.slots) and event.unless_heard_since is None
        if is_emptied:
            self.slots = {}
        return lapse(self.slot_ads, event) or is_emptied

    def holds_in_silence(self) -> bool:
        """Whether it has slot ads of which its log will say nothing until they go."""
        return not self.every_update and any(ad.state == "held" for ad in self.slot_ads.values())

    def missing(self, daemon: str) -> bool:
        return any(
            daemon in outage.ads and daemon not in outage.back and not outage.slots_stayed
            for outage in self.outages
        )

    def episode_before(self, end: datetime) -> list[Outage]:
        """The outages of the last episode that began before `end`."""
        episode: list[Outage] = []
        for outage in self.outages:
            if outage.number > 1 and episode:
                episode.append(outage)
            elif outage.time < end:
                episode = [outage]
            else:
                break
        return episode

    def restarts(self) -> list[datetime]:
        return [outage.time for outage in self.outages[1:] if outage.number == 1]

    def whole_since(self) -> datetime:
        """The time from which no outage has been dropped."""
        if len(self.outages) < _KEPT:
            return BEGINNING
        return self.outages[0].time + INSTANT * (self.outages[0].number > 1)

    def silences(self) -> list[tuple[float, float]]:
        """When the collector held slot ads that were no longer updated, in epoch seconds."""
        silences = []
        for outage in self.outages:
            if "STARTD" in outage.ads and not outage.slots_stayed:
                since = outage.time - 2 * (outage.lifetime or DEFAULT_LIFETIME)
                since = max(since, outage.last_heard or since)
                silences.append((since.timestamp(), outage.swept.timestamp()))
        return silences

    def master_missing(self, time: datetime) -> bool:
        return any(
            "MASTER" in outage.ads and outage.time <= time < outage.back.get("MASTER", FOREVER)
            for outage in self.outages
        )

    def _began_anew(self, event: e.AdHeardEvent, silence: timedelta) -> bool:
        """Whether the silence before a new ad says nothing of how often the daemon updates.

        A collector that is restarted has no ads, though none expired.
        """
        expired = any(event.daemon in o.ads and event.daemon not in o.back for o in self.outages)
        return silence > (EPISODE_GAP if expired else 2 * DEFAULT_LIFETIME)

    def _come_back(self, event: e.AdEvent) -> bool:
        waiting = [
            outage
            for outage in self.outages
            if event.daemon in outage.ads
            and event.daemon not in outage.back
            and (event.ad in outage.ads[event.daemon] or not outage.slots_stayed)
        ]
        for outage in waiting:
            outage.back[event.daemon] = event.time
            if outage.returned:
                outage.lines.append(event.quote())
        return bool(waiting) or any(
            event.ad in outage.ads.get(event.daemon, ())
            and event.time - outage.back.get(event.daemon, event.time) <= _SWEEP
            for outage in self.outages[-1:]
        )

    def _begin(self, event: e.AdExpiredEvent, lifetime: timedelta | None) -> Outage:
        number = self.outages[-1].number + 1 if self.outages else 1
        if self.outages and event.time - (self.outages[-1].returned or event.time) > EPISODE_GAP:
            number = 1
            # An ad that stayed away while the machine came back is not waited for any longer.
            for old in self.outages:
                old.back = dict.fromkeys(old.ads, old.swept) | old.back
        last_heard, interval = self.heard.get(event.daemon, (None, None))
        if self.pulse and event.daemon == "STARTD":
            # A startd's first update may lack its own ad, and then the slots' ads give the rhythm.
            interval = self.pulse[1] or interval
        last_heard = last_heard if event.daemon in self.every_update else None
        outage = Outage([event.quote()], lifetime, last_heard, interval, event.time, number=number)
        outage.collector_deaf = event.deaf
        outage.heard = {daemon: time for daemon, (time, _) in self.heard.items()}
        self.outages.append(outage)
        del self.outages[:-_KEPT]
        return outage


def _is_dynamic(ad: str) -> bool:
    slot, at, _ = ad.partition("@")
    return bool(at) and parent_of(slot) != slot


def _lone_startd(gone: list[str], stayed: list[str]) -> str | None:
    """A further startd's slots are called SLOT@NAME@HOST, and its own ad NAME@HOST."""
    parts = {ad: ad.split("@")[:-1] for ad in (*gone, *stayed)}
    named = {each[1] for each in parts.values() if len(each) > 1}
    if not (named and stayed):
        return None
    owners = {ad: each[-1] if each and each[-1] in named else "" for ad, each in parts.items()}
    startds = {owners[ad] for ad in gone}
    whole = startds.isdisjoint(owners[ad] for ad in stayed if parts[ad] != [owners[ad]])
    return min(startds) if whole and len(startds) == 1 else None
