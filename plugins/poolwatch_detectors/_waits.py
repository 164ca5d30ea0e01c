"""Whether a wait went on beside idle slots."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from poolwatch.sdk import IdleSlots

_FEWEST_CYCLES = 3


def beside_idle_slots(
    idle: IdleSlots, cycles: Sequence[datetime], enough: int, long_enough: timedelta
) -> tuple[int, int] | None:
    """The fewest slots, seen and unseen by the negotiator, that were idle in enough cycles.

    A slot must stay idle from one cycle to the next: in a full pool some are between jobs.
    """
    visible, hidden, beside, span = list[int](), list[int](), set[datetime](), timedelta()
    for earlier, later in pairwise(cycles):
        seen, unseen = idle.during(earlier, later), idle.hidden_during(earlier, later)
        if seen or unseen:
            visible.append(seen)
            hidden.append(unseen)
            beside.update((earlier, later))
            span += later - earlier
    if len(beside) >= enough or (span >= long_enough and len(beside) >= _FEWEST_CYCLES):
        mostly_visible = 2 * sum(map(bool, visible)) > len(visible)
        return min(filter(None, visible)) if mostly_visible else 0, max(hidden)
    return None
