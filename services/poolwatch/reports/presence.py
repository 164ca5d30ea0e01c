"""Whether a retired machine has come back, and the removal of what has ended."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model.ids import is_called
from poolwatch.model.keys import ROW_PREFIX
from poolwatch.model.routing import POOL, partition_of
from poolwatch.reports.partitions import Stages, place_name
from poolwatch.reports.service import Service
from poolwatch.reports.silences import Entry, NotStored, Retirement
from poolwatch.state.machines.machine import MachineState

log = logging.getLogger(__name__)

# A machine may be retired first, and switched off afterwards.
_TIME_TO_LEAVE = timedelta(hours=1)
# Its findings from before must stay resolved until they have ended by themselves.
_KEPT_AFTER_RETURN = timedelta(days=30)
_LOOK_EVERY = 2


class Arrivals(Struct):
    machines: dict[str, datetime | None]
    """When each machine of a name last joined the pool."""
    partitions: list[str]


def arrivals(stages: Stages, name: str) -> Arrivals:
    stores = [stage.store for stage in stages.values() if stage.name == "slots"]
    found = {
        key: _last_arrival(state)
        for store in stores
        for key in store.saved.rows
        if is_called(key, name)
        and not key.startswith(ROW_PREFIX)
        and (state := store.saved_state(key))
    }
    return Arrivals(found, [place_name(place) for place in stages])


class Housekeeper:
    """Each entry is changed only by the process that has its partition."""

    def __init__(self, source: Service) -> None:
        self._source = source
        self._seen: dict[str, object] = {}
        """The row of each retired machine as it was last looked at."""

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            with suppress(NotStored):
                await self.tidy()

    async def tidy(self) -> None:
        silences, now = self._source.silences, datetime.now(UTC)
        self._seen = {key: row for key, row in self._seen.items() if key in silences.entries}
        for key, entry in silences.entries.items():
            if silences.entries.get(key) is entry and (new := self._next(key, entry, now)) != entry:
                self._seen.pop(key, None)
                await silences.put(key, new)
                if isinstance(new, Retirement):
                    log.info("%s is back, and is watched again", new.machine)

    def _next(self, key: str, entry: Entry, now: datetime) -> Entry | None:
        stages = self._source.stages()
        if not isinstance(entry, Retirement):
            return None if POOL in stages and entry.until and entry.until < now else entry
        stage = stages.get(("slots", partition_of(entry.machine, self._source.partitions)))
        if stage is None:
            return entry
        if entry.returned:
            is_old = now - max(entry.created, entry.returned) > _KEPT_AFTER_RETURN
            return None if is_old else entry
        if (row := stage.store.saved.rows.get(entry.machine)) is None:
            return None  # It has been forgotten, so it is missed no more.
        if self._seen.get(key) is row:
            return entry
        self._seen[key], state = row, stage.store.saved_state(entry.machine)
        return replace(entry, returned=_return_of(state, entry)) if state else entry


def _return_of(state: MachineState, retirement: Retirement) -> datetime | None:
    arrived = _last_arrival(state)
    if arrived and not (retirement.arrived and arrived <= retirement.arrived):
        return arrived
    signs = [state.activity.latest, state.seen_at_work.latest]
    signs += [time for ads in state.ads.values() for time, _ in ads.heard.values()]
    signs += [start.time for daemon in state.daemons.values() for start in daemon.starts]
    deadline = retirement.created + _TIME_TO_LEAVE
    return deadline if any(sign and sign > deadline for sign in signs) else None


def _last_arrival(state: MachineState) -> datetime | None:
    times = [
        outage.returned
        for ads in state.ads.values()
        for outage in ads.outages
        if outage.returned and outage.returned > outage.swept
    ]
    master = state.daemons.get("MASTER")
    return max([*times, *(start.time for start in (master.starts if master else ()))], default=None)
