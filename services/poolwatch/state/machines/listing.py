"""A machine's slots, by its StartLog and a collector's log together."""

from datetime import datetime

from msgspec import Struct

from poolwatch.state.machines import slot_ads
from poolwatch.state.machines.machine import MachineState
from poolwatch.state.machines.slot_ads import SlotAd, SlotAds
from poolwatch.state.machines.slots import SlotState

MISSING, UNHEARD, ADVERTISED, UNKNOWN = "Missing", "Unheard", "Advertised", "Unknown"
_GONE = {"expired": MISSING, "unheard": UNHEARD}

KnownSlot = tuple[str, str, SlotAd | None, SlotState | None]
"""Its name without the machine, its state, and what the collector and the startd say of it."""


class MachineListing(Struct, frozen=True, array_like=True, gc=False):
    """A machine has one for each collector, or else one with no `collector`."""

    collector: str
    states: dict[str, int]
    advertised: int
    dynamic: int
    """How many of those that are advertised."""
    missing_since: datetime | None
    logged: datetime | None
    """The collector's last line on any of its slots."""


def machine_listings(state: MachineState) -> list[MachineListing]:
    listings = []
    for collector in list(state.ads) or [""]:
        states: dict[str, int] = {}
        advertised, dynamic, times, missed = 0, 0, [], []
        for name, shown, ad, _ in slots_of(state, collector):
            states[shown] = states.get(shown, 0) + 1
            if ad:
                times.append(ad.time)
                if ad.state == "held":
                    advertised += 1
                    dynamic += slot_ads.parent(name) != name
                elif ad.state == "expired":
                    missed.append(ad.time)
        if states:
            since, logged = min(missed, default=None), max(times, default=None)
            listings.append(MachineListing(collector, states, advertised, dynamic, since, logged))
    return listings


def slots_of(state: MachineState, collector: str) -> list[KnownSlot]:
    known = state.ads.get(collector)
    ads = slot_ads.current(known.slot_ads, state.changed) if known else {}
    logged = _by_ad_name(state, ads)
    slots: list[KnownSlot] = []
    for name, ad in ads.items():
        slot = logged.pop(name, None)
        shown = (slot and slot.state) or ADVERTISED if ad.state == "held" else _GONE[ad.state]
        slots.append((name, shown, ad, slot))
    return slots + [(name, slot.state or UNKNOWN, None, slot) for name, slot in logged.items()]


def _by_ad_name(state: MachineState, ads: SlotAds) -> dict[str, SlotState]:
    """A StartLog gives neither the name of its startd, nor that a lone slot's ad has none."""
    main = state.slots.slots
    if not (state.other_startds or (main and "@" in "".join(ads))):
        return {"": next(iter(main.values()))} if "" in ads and len(main) == 1 else dict(main)
    logs = {"": state.slots, **dict(state.named_startds())}
    return {
        f"{name}@{startd}".rstrip("@"): slot
        for log, startd in startds_by_log(state, ads).items()
        for name, slot in logs[log].slots.items()
    }


def startds_by_log(state: MachineState, ads: SlotAds) -> dict[str, str]:
    """For each StartLog's suffix, the name that its startd has in the ads, if that can be told."""
    logs = [name for name, own in [("", state.slots), *state.named_startds()] if own.slots]
    startds = {name.lower(): name for name in {ad.partition("@")[2] for ad in ads}}
    spare = [name for key, name in startds.items() if key not in logs]
    unpaired = set(logs) - startds.keys()
    is_clear = not spare or (len(spare), len(unpaired)) == (1, 1)
    return {
        log: startds.get(log, spare[0] if spare else log)
        for log in logs
        if is_clear or log not in unpaired
    }
