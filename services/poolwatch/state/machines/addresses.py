"""Which machine had an address when. Addresses are handed on, and shared behind NAT."""

from datetime import datetime, timedelta

from msgspec import Struct

from poolwatch.model.history import EPISODE_GAP

CLAIM_EVERY = timedelta(hours=6)
"""A machine that goes on using an address says so this often."""
_CLOCKS_APART = timedelta(hours=1)
_KEPT = 8


class Holder(Struct, array_like=True, gc=False):
    """Logs showed the machine at the address from `first` to `last`."""

    machine: str
    first: datetime
    last: datetime
    released: bool = False


def add_claim(holders: list[Holder], machine: str, time: datetime) -> bool:
    """Whether the machine is new there."""
    for known in holders:
        if (
            known.machine == machine
            and known.first - EPISODE_GAP <= time <= known.last + EPISODE_GAP
        ):
            known.first, known.last = min(known.first, time), max(known.last, time)
            known.released = False
            return False
    holders.append(Holder(machine, time, time))
    holders.sort(key=lambda known: (known.last, known.machine))
    del holders[:-_KEPT]
    return True


def release(holders: list[Holder], machine: str) -> None:
    for known in holders:
        known.released |= known.machine == machine


def holders_during(holders: list[Holder], first: datetime, last: datetime) -> list[str]:
    """Those that had it then. Failing that, those that had it last, or else within a day after."""
    last += _CLOCKS_APART
    before = [known.last for known in holders if known.first <= last]
    if not before:
        last += EPISODE_GAP
    since = min(first, max(before, default=first)) - CLAIM_EVERY - _CLOCKS_APART
    return sorted(
        {known.machine for known in holders if known.first <= last and known.last >= since}
    )
