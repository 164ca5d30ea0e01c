"""CollectorLog: ads that arrive, expire and are withdrawn."""

import re
from datetime import datetime, timedelta
from typing import Literal

from poolwatch.logs.daemon import rule
from poolwatch.logs.names import is_dynamic, split_slot
from poolwatch.logs.service import ServiceParser
from poolwatch.logs.sockets import SocketMemory
from poolwatch.model.events import (
    AdExpiredEvent,
    AdHeardEvent,
    AdWithdrawnEvent,
    CollectorAliveEvent,
    CollectorHeardEvent,
    Origin,
    SlotAdEvent,
    SlotAdsLapsedEvent,
    SweepEndedEvent,
)

_KEY = r'"?<\x20*+([^\s>]++)(?: , ([^\s>]++))?\x20*+>'
# Ad types and tables by the start of their names. Submitter and accounting ads are left out:
# they go stale in every healthy pool.
_DAEMONS = {
    "Start": "STARTD",
    "Machi": "STARTD",
    "Maste": "MASTER",
    "Sched": "SCHEDD",
    "Negot": "NEGOTIATOR",
}
_DEFAULT_LIFETIME = 900
_PULSE = timedelta(seconds=30)
_SLOT_ADS, _SLOT_TABLES = ("MachineSlotAd", "StartdAd"), ("StartdSlotAds", "StartdAds")
# Slots' updates are too many to send. But the log may begin late or have gaps, so a roll call sends
# them up to its third sweep, and at its second, whatever has not been updated has lapsed.
_CALL_LASTS, _CALL_EVERY = 3, 48


class _Memory(SocketMemory):
    sweeping: bool = False
    swept: datetime | None = None
    lifetime: float | None = None
    table: str = ""
    last_expired: str = ""
    machines_hit: dict[str, bool] = {}
    invalidating: str = ""
    pulsed: datetime | None = None
    heard: datetime | None = None
    """When it last logged an update from another host, to within a pulse."""
    longest_deafness: float = 0
    """The longest time without one since the last sweep, in seconds."""
    deaf: bool = False
    sweeps: int = 0
    """Since the last roll call began."""
    logs_updates: bool = False
    absent: int = 0
    """Dropped slot ads that it kept as absent. Only an update shows that such a one is back."""


class CollectorParser(ServiceParser):
    daemon = "COLLECTOR"
    memory: _Memory

    def _new_memory(self) -> _Memory:
        return _Memory()

    def _started(self, at: Origin, _: str, daemon: str) -> None:
        self.memory = _Memory(sweeps=_CALL_LASTS)
        super()._started(at, _, daemon)
        self._events.append(SlotAdsLapsedEvent(*at, index=1))

    def _exited(self, at: Origin, _: str, daemon: str, status: str) -> None:
        super()._exited(at, _, daemon, status)
        self._events.append(SlotAdsLapsedEvent(*at, index=1))

    def _matches(self, rules: re.Pattern[str]) -> list[re.Match[str]]:
        """Leaves out the slots' updates, which are the most, if none of them can matter."""
        found, text, memory = super()._matches(rules), self._text, self.memory
        if memory.absent or "stale ad" in text or memory.sweeps < _CALL_LASTS:
            return found
        if memory.sweeps + text.count("Ready to clean") > _CALL_EVERY:
            return found
        return [line for line in found if "MachineSlotAd: Updating" not in line[0]]

    @rule(r"Housekeeper: Ready to clean old ads")
    def _sweep_began(self, at: Origin, _: str) -> None:
        memory = self.memory
        deafness = (at[0] - memory.heard - _PULSE).total_seconds() if memory.heard else 0
        # A collector that was stuck sweeps late, so the lifetime is still the one from before.
        usual = memory.lifetime or _DEFAULT_LIFETIME
        memory.deaf = max(deafness, memory.longest_deafness) > usual * 2 / 3
        memory.longest_deafness = 0
        self._pulse(at, _)
        memory.sweeps = memory.sweeps % _CALL_EVERY + 1
        if memory.sweeps == _CALL_LASTS - 1 and memory.logs_updates:
            self._events.append(SlotAdsLapsedEvent(*at, memory.swept, index=1))
        memory.logs_updates = False
        # A sweep runs once per CLASSAD_LIFETIME, which no line states.
        if memory.swept and at[0] > memory.swept:
            memory.lifetime = (at[0] - memory.swept).total_seconds()
        memory.sweeping, memory.swept, memory.table = True, at[0], ""
        memory.machines_hit = {}

    @rule(r"Cleaning (\w+)")
    def _table(self, at: Origin, _: str, table: str) -> None:
        self.memory.sweeping, self.memory.table, self.memory.last_expired = True, table, ""

    @rule(r"Housekeeper: Done cleaning")
    def _sweep_ended(self, at: Origin, _: str) -> None:
        hit = self.memory.machines_hit
        for index, machine in enumerate(hit):
            self._events.append(SweepEndedEvent(*at, machine, len(hit), index=index))
        self.memory.sweeping, self.memory.machines_hit = False, {}

    @rule(rf"\*\*\*\* Removing stale ad: {_KEY}")
    def _stale(self, at: Origin, _: str, ad: str, address: str | None) -> None:
        memory = self.memory
        if not memory.sweeping:
            if memory.invalidating:  # Up to 7.4 a withdrawal is logged in the same words.
                self._withdrawn(at, _, None, ad, address)
                return
            # An excerpt without the sweep's headings: only a slot's name says what the ad is.
            daemon = "STARTD" if ad.startswith(("slot", "vm")) and "@" in ad else None
        else:
            daemon = _DAEMONS.get(memory.table[:5])
        is_slot = memory.table in _SLOT_TABLES if memory.sweeping else bool(daemon)
        # From 7.8 an ad that is really dropped is logged twice.
        memory.absent += is_slot * (-1 if ad == memory.last_expired else 1)
        if daemon and ad != memory.last_expired:
            memory.last_expired = ad if memory.sweeping else ""
            machine = split_slot(ad)[1]
            memory.machines_hit[machine] = True
            self._events.append(
                AdExpiredEvent(*at, machine, daemon, ad, memory.lifetime, memory.deaf)
            )
            if is_slot:
                self._slot_ad(at, "expired", ad, address, 1)

    @rule(r"Got INVALIDATE_(\w+)_ADS")
    def _invalidating(self, at: Origin, _: str, daemon: str) -> None:
        self.memory.invalidating, self.memory.sweeping = daemon, False

    # Dynamic slots come and go with every job, so they have rules of their own that do little.
    @rule(rf'(?:MachineSlotAd|StartdAd)\x20*+: Inserting \*\* (?="?< slot\d+_){_KEY}')
    def _dynamic_inserted(self, at: Origin, _: str, ad: str, address: str | None) -> None:
        self._slot_ad(at, "heard", ad, address)

    @rule(
        r"\*\*\*\* (?:Removed\(\d+\) (?:Machine |stale )?ad\(s\)"
        rf'|Removing invalidated ad|Invalidating ad): (?="?< slot\d+_){_KEY}'
    )
    def _dynamic_withdrawn(self, at: Origin, _: str, ad: str, address: str | None) -> None:
        self.memory.absent += "stale ad" in at[5]
        self._slot_ad(at, "withdrawn", ad, address)

    @rule(
        r"\*\*\*\* (?:Removed\(\d+\) (\w+ )?(?:\(sim\) )?ad(?:\(s\))?"
        rf'|Removing invalidated ad|Invalidating ad): (?!"?< slot\d+_){_KEY}'
    )
    def _withdrawn(
        self, at: Origin, _: str, kind: str | None, ad: str, address: str | None
    ) -> None:
        daemon = _DAEMONS.get((kind or "")[:5]) or self.memory.invalidating
        if daemon in _DAEMONS.values() and not is_dynamic(ad):
            self._events.append(AdWithdrawnEvent(*at, split_slot(ad)[1], daemon, ad))
        if daemon == "STARTD" and kind in (None, "Machine ", "stale "):
            self.memory.absent += kind == "stale "
            self._slot_ad(at, "withdrawn", ad, address, 1)

    @rule(rf'(\w++)\x20*+: Inserting \*\* (?!"?< slot\d+_){_KEY}')
    def _inserted(self, at: Origin, _: str, kind: str, ad: str, address: str | None) -> None:
        daemon = _DAEMONS.get(kind[:5])
        if daemon and not is_dynamic(ad):
            self._events.append(
                AdHeardEvent(*at, split_slot(ad)[1], daemon, ad, True, address or "")
            )
        if kind in _SLOT_ADS:
            self._slot_ad(at, "heard", ad, address, 1)

    @rule(rf"(?:MachineSlotAd|StartdAd)\x20*+: Updating \.\.\. {_KEY}")
    def _slot_updated(self, at: Origin, _: str, ad: str, address: str | None) -> None:
        if self.memory.sweeps < _CALL_LASTS or self.memory.absent:
            self.memory.logs_updates = True
            self._slot_ad(at, "heard", ad, address)

    def _slot_ad(
        self,
        at: Origin,
        what: Literal["heard", "expired", "withdrawn"],
        ad: str,
        address: str | None,
        index: int = 0,
    ) -> None:
        slot, _, machine = ad.rpartition("@")
        self._events.append(
            SlotAdEvent(*at, machine.lower(), slot, what, address or "", index=index)
        )

    # A slot's ad is also sent at each change of state, so only these show a daemon's rhythm.
    @rule(rf"(MasterAd|StartDaemonAd|ScheddAd|NegotiatorAd)\x20*+: Updating \.\.\. {_KEY}")
    def _updated(self, at: Origin, _: str, kind: str, ad: str, address: str | None) -> None:
        machine, memory = split_slot(ad)[1], self.memory
        self._events.append(AdHeardEvent(*at, machine, _DAEMONS[kind[:5]], ad, False))
        gap = abs(at[0] - memory.heard) if memory.heard else _PULSE
        if gap >= _PULSE and machine.partition(".")[0] != self.host.lower().partition(".")[0]:
            memory.heard = at[0]
            memory.longest_deafness = max(memory.longest_deafness, (gap - _PULSE).total_seconds())
            self._events.append(CollectorHeardEvent(*at, index=1))

    @rule(r"Got QUERY_")
    @rule(r"CollectorAd")
    def _pulse(self, at: Origin, _: str) -> None:
        pulsed = self.memory.pulsed
        if pulsed is None or abs(at[0] - pulsed) >= _PULSE:
            self.memory.pulsed = at[0]
            self._events.append(CollectorAliveEvent(*at))
