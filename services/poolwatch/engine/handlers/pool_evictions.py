"""Counts the evictions that came while slots stood idle.

The StartLog that shows an idle slot may arrive after the eviction, so an eviction waits in a row
until some slot is known to have been idle then, or the row is dropped.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec.structs import replace

from poolwatch.engine.handler import Workspace
from poolwatch.model.events import Event, SlotsPolledEvent
from poolwatch.model.facts import JobsEvicted, MachineUsed
from poolwatch.model.idle import MOST_SKEW, IdleSlots, MachineUse, Poll
from poolwatch.state.pool import rows
from poolwatch.storage.checkpoint import IndexEntry

_PREFIX, _PERIOD, _KEPT = "evictions/", 600, 2 * 3600
# The slot that a job is evicted from becomes idle itself, so look at a moment before.
_JUST_BEFORE = 5
# Each review looks at every moment that waits, and in a full pool they all do.
_GRAIN = 15


class PoolEvictions:
    def __init__(self, work: Workspace[rows.PoolRow]) -> None:
        self._work, self._store = work, work.store
        self._keys = {key for key in self._store.entries if key.startswith(_PREFIX)}
        self._changed: set[str] | None = None
        """The rows that may show an idle slot at a moment that waits. None stands for all."""

    def hear(self, event: Event) -> None:
        if type(event) is SlotsPolledEvent:
            self._changed = None
        elif type(event) is MachineUsed and self._changed is not None:
            self._changed.add(f"use/{event.machine}")

    def add(self, fact: JobsEvicted) -> None:
        entry = IndexEntry(fact.host, fact.time, self._work.arrived, _KEPT)
        for exact in fact.seconds:
            second = exact - exact % _GRAIN
            row = self._store.get(key := f"{_PREFIX}{second // _PERIOD}")
            row = row if isinstance(row, rows.EvictionRow) else rows.EvictionRow()
            if second not in row.seconds:
                self._changed = None
            row.seconds[second] = row.seconds.get(second, 0) + 1
            self._store.put(key, row, entry)
            self._keys.add(key)

    def review(self) -> None:
        store = self._store
        waiting = {k: row for k in self._keys if isinstance(row := store.get(k), rows.EvictionRow)}
        self._keys, changed, self._changed = set(waiting), self._changed, set()
        if not waiting or changed == set():
            return
        idle = _idle_since(
            _moment(min(min(row.seconds) for row in waiting.values())),
            store.unpacked() if changed is None else ((key, store.get(key)) for key in changed),
        )
        for key, row in waiting.items() if idle.known else ():
            if shown := [second for second in row.seconds if idle.at_moment(_moment(second))]:
                store.count("evictions_beside_idle_slots", sum(map(row.seconds.pop, shown)))
                if row.seconds:
                    store.put(key, row, store.entries[key])
                else:
                    store.drop(key)


def _idle_since(time: datetime, some: Iterable[tuple[str, rows.PoolRow | None]]) -> IdleSlots:
    """Leaves out the earlier spells, which in a large pool are most of the work."""
    uses, polls = list[tuple[str, MachineUse]](), list[Poll]()
    for key, row in some:
        if isinstance(row, rows.UseRow) and (use := row.use).spells:
            since = time + (use.offset or -MOST_SKEW)
            spells = tuple([s for s in use.spells if s.until is None or s.until >= since])
            uses.append((key, replace(use, spells=spells)))
        elif isinstance(row, rows.PollRow) and any(poll.idle for poll in row.polls):
            polls = row.polls
    return IdleSlots(uses, polls)


def _moment(second: int) -> datetime:
    return datetime.fromtimestamp(second - _JUST_BEFORE, UTC)
