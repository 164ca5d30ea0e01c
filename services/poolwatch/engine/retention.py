"""Drops the subjects that have grown old, and resolves the findings of removed detectors."""

from typing import Generic

from msgspec.structs import replace

from poolwatch.engine.context import DAY, WEEK
from poolwatch.engine.detectors.checks import summarise
from poolwatch.engine.handler import Handler, Workspace
from poolwatch.engine.past import Past
from poolwatch.storage.checkpoint import IndexEntry
from poolwatch.storage.store import S

_ORPHANS_AT_ONCE = 2000


class Retention(Generic[S]):
    def __init__(self, work: Workspace[S], handler: Handler[S], place: str) -> None:
        context = work.context
        self._past = Past(work.store, context.runner.pool, place, context.past)
        self._work, self._handler = work, handler
        self._orphans = self._find_orphans()

    def drop_old(self) -> None:
        """A subject must be old both by its host's log and by when its records were stored."""
        store, arrived = self._work.store, self._work.arrived
        # Sorted, as a drop may send facts, which must be the same on replay.
        overdue = sorted(
            item for item in store.entries.items() if arrived - item[1].arrived > item[1].keep
        )
        for key, entry in overdue:
            read = store.watermarks.get(entry.host)
            old_by_log = read and (read.time - entry.changed).total_seconds() > entry.keep
            # A host that has gone for good sends no more watermarks.
            abandoned = arrived - entry.arrived > entry.keep + WEEK
            if old_by_log or abandoned:
                self._drop(key, entry)
        self._past.expire(arrived)
        keep = max(self._work.context.findings, DAY)
        for host in [h for h, read in store.watermarks.items() if arrived - read.arrived > keep]:
            self._handler.on_forgotten(store.watermarks[host])
            store.watermarks.drop(host)

    def _drop(self, key: str, entry: IndexEntry) -> None:
        store = self._work.store
        try:
            if not self._handler.may_drop(key):
                return
            store.ledger.has_forgotten |= bool(entry.headers)
            if entry.headers and (state := store.get(key)):
                tables = self._handler.detector_states(state)
                found = [f for table in tables for said in table.values() for f in said.findings]
                self._past.add(found, self._work.arrived)
        except Exception:
            self._work.fault(key)
        store.drop(key)

    def keep_dropped(self) -> None:
        checks = self._work.checks
        self._past.add(checks.dropped, self._work.arrived)
        checks.dropped = []

    def resolve_orphans(self) -> None:
        """Only some at each checkpoint, as a subject stays unpacked until it has been written."""
        store = self._work.store
        some, self._orphans = self._orphans[:_ORPHANS_AT_ONCE], self._orphans[_ORPHANS_AT_ONCE:]
        for key in some:
            if state := store.get(key):
                tables = self._handler.detector_states(state)
                for table in tables:
                    self._work.checks.retire(table)
                headers, _ = summarise((s for table in tables for s in table.values()), "", [])
                store.put(key, state, replace(store.entries[key], headers=headers))

    def _find_orphans(self) -> list[str]:
        """The subjects that have findings of a detector that was removed."""
        entries = self._work.store.entries
        names = {header.detector for entry in entries.values() for header in entry.headers}
        if not (removed := set(filter(self._work.context.runner.is_removed, names))):
            return []
        return [
            key
            for key, entry in entries.items()
            if any(header.detector in removed for header in entry.headers)
        ]
