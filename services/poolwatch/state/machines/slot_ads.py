"""Which of a machine's slots one collector holds, and which it has lost."""

from datetime import datetime, timedelta
from sys import intern
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model import events as e
from poolwatch.state.machines.slots import parent_of

_MOST_ADS = 4096
# A machine that is there without some slot for this long has been divided anew.
_AWAITED = timedelta(days=1)


class SlotAd(Struct, frozen=True, array_like=True, gc=False):
    state: Literal["held", "expired", "unheard"]
    """An `unheard` ad is gone with no line of its own, as when the collector has restarted."""
    time: datetime
    address: str = ""


SlotAds = dict[str, SlotAd]
"""By the ad's name without its machine: `slot1`, `slot1@NAME` of a named startd, or empty."""


def apply(ads: SlotAds, event: e.SlotAdEvent) -> None:
    slot, known = event.slot, ads.get(event.slot)
    # Up to 10.7 a startd with a new address has new ads, and the old ones go later.
    is_another = known and known.address and event.address not in ("", known.address)
    if is_another and event.what != "heard":
        return
    if event.what == "withdrawn":
        ads.pop(slot, None)
        return
    if known and known.state == "expired" and event.what == "heard" and parent(slot) == slot:
        # Its dynamic slots come back behind it, if their jobs still run.
        for name in [n for n, ad in ads.items() if ad.state == "expired" and parent(n) == slot]:
            del ads[name]
    if known or len(ads) < _MOST_ADS:
        state: Literal["held", "expired"] = "held" if event.what == "heard" else "expired"
        ads[intern(slot)] = SlotAd(state, event.time, intern(event.address))


def lapse(ads: SlotAds, event: e.SlotAdsLapsedEvent) -> bool:
    """Whether it changed anything."""
    since = event.unless_heard_since
    gone = [n for n, ad in ads.items() if ad.state == "held" and not (since and ad.time >= since)]
    for name in gone:
        if parent(name) == name:
            ads[name] = replace(ads[name], state="unheard", time=event.time)
        else:
            del ads[name]
    return bool(gone)


def current(ads: SlotAds, now: datetime) -> SlotAds:
    """Without those that are gone and not waited for."""
    gone = [name for name, ad in ads.items() if ad.state != "held"]
    if not gone:
        return ads
    kept, is_there = dict(ads), len(gone) < len(ads)
    if is_there:
        for name in gone:
            if now - ads[name].time > _AWAITED:
                del kept[name]
    for name in gone:
        # A dynamic slot expires by itself when its withdrawal was lost, and then nothing is amiss.
        own = kept.get(parent(name))
        if parent(name) != name and not (own and own.state == "expired"):
            kept.pop(name, None)
    return kept


def parent(slot: str) -> str:
    """The partitionable slot of a dynamic one. Any other is its own."""
    if "@" not in slot:
        return parent_of(slot)
    name, _, startd = slot.partition("@")
    return f"{parent_of(name)}@{startd}"
