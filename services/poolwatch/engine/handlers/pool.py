"""The pool stage: the negotiator's cycles, and the tallies that let detectors compare subjects."""

import logging
from collections.abc import Iterable
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from poolwatch.engine.context import NEVER
from poolwatch.engine.detectors.checks import ids_in, periods, summarise
from poolwatch.engine.detectors.episodes import Scope
from poolwatch.engine.detectors.installed import WAKES, Installed
from poolwatch.engine.handler import Handler, Workspace
from poolwatch.engine.handlers.pool_evictions import PoolEvictions
from poolwatch.engine.handlers.pool_rows import PoolRows
from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model.facts import JobsEvicted
from poolwatch.model.history import BEGINNING, EPISODE_GAP, FOREVER
from poolwatch.model.pool import Pool
from poolwatch.model.watermarks import HostWatermark
from poolwatch.state import histories
from poolwatch.state.detector_state import DetectorState
from poolwatch.state.notes import NOTES_KEPT, notes_view
from poolwatch.state.pool import rows
from poolwatch.state.pool.collectors import silence
from poolwatch.state.pool.view import pool_view
from poolwatch.storage.checkpoint import IndexEntry

log = logging.getLogger(__name__)

# The detectors whose evidence each kind of row holds, by the changes that wake them.
_READERS = {
    "use": WAKES[changes.SlotChanged],
    "polls": WAKES[changes.SlotChanged],
    "waiting": WAKES[changes.JobRejected],
    "stretches": WAKES[changes.LimitReached],
    "trouble": WAKES[changes.JobHeld] | WAKES[changes.JobsSettled],
    "cluster": WAKES[changes.JobsSettled],
    "general": WAKES[changes.JobsSettled],
    "day": 0,
    "batch": WAKES[changes.JobsFailed],
    "minute": WAKES[changes.JobsRemoved],
    "negotiator": WAKES[changes.Negotiated],
    "collector": WAKES[changes.ContactFailed],
}


class PoolHandler(Handler[rows.PoolRow]):
    state_type = rows.PoolRow
    unpacked = None

    def __init__(self, work: Workspace[rows.PoolRow]) -> None:
        self._store, self._context, self._checks = work.store, work.context, work.checks
        self._rows = PoolRows(work)
        self._evictions = PoolEvictions(work)
        keys = (key.partition("/") for key in self._store.entries)
        self._stored_detectors = [name for kind, _, name in keys if kind == "verdict"]
        """The detectors that had findings at the start, even those that were removed."""

    def detector_states(self, state: rows.PoolRow) -> list[dict[str, DetectorState]]:
        return [state.detector_states] if isinstance(state, rows.DetectorRow) else []

    def view(self) -> Pool | None:
        watermarks = self._store.watermarks
        arrived = self._checks.arrived
        # The clock of a manager that has fallen silent goes on as other hosts' records arrive.
        managers = [
            mark.time + silence(mark, arrived) for mark in watermarks.values() if mark.of_manager
        ]
        times = managers or [p.time for p in watermarks.values()]
        times = times or [entry.changed for entry in self._store.entries.values()]
        if not times:
            return None
        return pool_view(
            self._context.runner.pool, max(times), self._store.unpacked(), watermarks, arrived
        )

    def knobs_of(self, hosts: Iterable[str]) -> dict[str, dict[str, str]]:
        found = ((host, self._store.get(f"configuration/{host}")) for host in hosts)
        return {host: row.knobs for host, row in found if isinstance(row, rows.ConfigurationRow)}

    def managers(self) -> dict[str, str]:
        """The host of the `collector` and of the `negotiator`. Of several, the last to log."""
        marks = self._store.watermarks.items()
        ordered = sorted((mark.logged or BEGINNING, host, mark.logs) for host, mark in marks)
        return {
            kind: host
            for _, host, logs in ordered
            for kind in ("collector", "negotiator")
            if kind in logs
        }

    def review(self) -> None:
        """Pool detectors look at everything, so they run once for many records."""
        ledger, store = self._store.ledger, self._store
        self._evictions.review()
        if not (self._context.runner.of_kind["pool"] or self._stored_detectors):
            ledger.pending, ledger.news = 0, FOREVER
            self._trim()
        if not ledger.pending or (view := self.view()) is None:
            return
        woken, news, ledger.pending, ledger.news = ledger.pending, ledger.news, 0, FOREVER
        detectors = {found.name: found for found in self._context.runner.of_kind["pool"]}
        for name in sorted({*detectors, *self._stored_detectors}):
            row = store.get(key := f"verdict/{name}")
            old = row.detector_states if isinstance(row, rows.DetectorRow) else {}
            detector_states = dict(old)
            if (found := detectors.get(name)) and _is_due(found, old.get(name), woken, view.now):
                with self._context.runner.guard:
                    self._check(found, view, detector_states, woken, news)
            self._checks.expire(detector_states, view.now)
            if old and not detector_states:
                store.drop(key)
            elif detector_states != old:
                headers, gauges = summarise(detector_states.values(), "", [])
                entry = IndexEntry("", view.now, self._checks.arrived, NEVER, (), gauges, headers)
                store.put(key, rows.DetectorRow(detector_states), entry)
        self._trim()

    def _check(
        self,
        found: Installed,
        view: Pool,
        detector_states: dict[str, DetectorState],
        woken: int,
        news: datetime,
    ) -> None:
        dropped = self._store.ledger.whole_since.items()
        views = [view]
        whole_since = [time for kind, time in dropped if found.wakes & _READERS.get(kind, 0)]
        general = self._store.get("general")
        missed = partial(_note_missed, found)
        if isinstance(general, rows.GeneralRow) and general.notes:
            views = [replace(view, notes=notes_view(general.notes, on_missed=missed))]
        if isinstance(general, rows.GeneralRow) and found.wakes & WAKES[changes.Noted]:
            notes = general.notes
            restarts = [time for known in notes.values() for time in histories.restarts(known)]
            began, ends = periods(restarts, news, detector_states.get(found.name))
            views = [replace(view, notes=notes_view(notes, end, missed)) for end in ends]
            whole_since += [began, *map(histories.whole_since, notes.values())]
        scope = Scope(
            news=news,
            # News of any subject counts for the whole pool, and so says little of one episode.
            old_before=view.now - EPISODE_GAP,
            whole_since=max(whole_since, default=BEGINNING),
            # A count with no unit is a measure, such as a share, which may well fall.
            exact=not found.detector.unit and not found.detector.patterns,
            ids_in_use=lambda: ids_in(detector_states.values()),
            ids_forgotten=self._store.ledger.has_forgotten,
        )
        self._checks.run(found, views, {"pool": view.name}, detector_states, woken, scope)

    def _trim(self) -> None:
        unseen, self._rows.unseen = self._rows.unseen, set()
        for key in sorted(unseen):
            if row := self._store.get(key):
                self._rows.note_dropped(key, row.trim())
                self._store.put(key, row, self._store.entries[key])

    def on_forgotten(self, watermark: HostWatermark) -> None:
        for kind in ("negotiator", "collector") if watermark.of_manager else ():
            self._rows.note_dropped(kind, watermark.time)

    def may_drop(self, key: str) -> bool:
        # Complaints about a collector give its address, and this row has the name to that.
        if isinstance(row := self._store.get(key), rows.UseRow):
            names = key.partition("/")[2], *row.use.addresses
            if any(f"collector/{name}" in self._store.entries for name in names):
                return False
        if key not in self._rows.unseen:
            self._rows.note_dropped(key, self._store.entries[key].changed + histories.INSTANT)
        return key not in self._rows.unseen

    def on_watermark(self, host: str, before: HostWatermark | None, now: HostWatermark) -> None:
        manages = now.of_manager
        self._store.ledger.pending |= WAKES[changes.Negotiated if manages else changes.Change]

    def fold(self, event: e.Event) -> None:
        if type(event) is JobsEvicted:
            self._evictions.add(event)
            return
        self._evictions.hear(event)
        self._rows.fold(event)


def _note_missed(found: Installed, name: str, total: int) -> None:
    if name not in found.health.notes_missed:
        log.warning(
            "detector %s goes through the pool's notes called %s, but only the latest %d are "
            "kept, so it may count too few. Make it a KeyDetector",
            found.name, name, NOTES_KEPT,
        )  # fmt: skip
    found.health.notes_missed[name] = total


def _is_due(found: Installed, old: DetectorState | None, woken: int, now: datetime) -> bool:
    waiting = old and (len(old.findings) > len(old.unseen) or any(t <= now for _, t in old.wake))
    return bool(found.wakes & woken or waiting)
