"""One partition of one stage: it drops duplicates, and gives the other events to its handler.

Applying the same records to the same checkpoint gives the same state and the same facts.
"""

from collections.abc import Iterable
from typing import Any

from msgspec.msgpack import encode as _encode

from poolwatch.engine.context import NEVER, Context
from poolwatch.engine.duplicates import Duplicates
from poolwatch.engine.handler import Handler, Workspace
from poolwatch.engine.handlers.jobs import JobHandler
from poolwatch.engine.handlers.pool import PoolHandler
from poolwatch.engine.handlers.slots import SlotHandler
from poolwatch.engine.retention import Retention
from poolwatch.model.events import (
    LOG_KINDS,
    Event,
    FileReadEvent,
    NotedEvent,
    StageName,
    Watermark,
)
from poolwatch.model.findings import StoredFinding
from poolwatch.model.routing import StagePartition
from poolwatch.model.watermarks import advanced_by
from poolwatch.storage.checkpoint import Checkpoint, SavedState
from poolwatch.storage.store import Store

HANDLERS: dict[StageName, type[Handler[Any]]] = {
    "slots": SlotHandler,
    "jobs": JobHandler,
    "pool": PoolHandler,
}
_SWEEP_EVERY = 60
_LINE_COUNTERS = {
    log: [f"lines_{what}|{log}" for what in ("read", "unrecognised", "dropped")]
    for log in LOG_KINDS
}


class Stage:
    def __init__(
        self, place: StagePartition, context: Context, saved: SavedState | None = None
    ) -> None:
        self.name, self.context = place[0], context
        kind = HANDLERS[self.name]
        self.store = Store[Any](self.name, kind.state_type, kind.unpacked, saved, kind.other_types)
        self.refused: list[Event] = []
        """Events of the last record that could not be applied."""
        self._source = f"{place[0]}/{place[1]}"
        self._work = Workspace(context, self.store)
        self.handler = kind(self._work)
        self._duplicates = Duplicates(self.store.sources)
        self._retention = Retention(self._work, self.handler, self._source)

    def apply(self, events: Iterable[Event], offset: int, arrived: float) -> list[Event]:
        """Apply one record, and return the facts for other partitions.

        `arrived` is when the record was stored, in seconds since the epoch. Only retention uses it.
        """
        work, ledger, self.refused = self._work, self.store.ledger, []
        work.arrived = work.checks.arrived = arrived
        advanced: dict[str, None] = {}
        applied, fold, is_new = 0, self.handler.fold, self._duplicates.is_new
        for event in events:
            if type(event) is Watermark:
                if self.handler.heeds(event):
                    advanced[self._advance(event)] = None
            elif type(event) is FileReadEvent:
                self._count_lines(event)
            elif is_new(event):
                applied += event.file != ""
                try:
                    fold(event)
                except Exception:
                    work.fault(f"an event of {event.file} on {event.host}")
                    self.refused.append(event)
        self._duplicates.end_record(arrived)
        if applied:
            self.store.count("events", applied)
        self.handler.end_record(advanced)
        if arrived >= ledger.next_sweep:
            swept, ledger.next_sweep = ledger.next_sweep - _SWEEP_EVERY, arrived + _SWEEP_EVERY
            self.handler.catch_up()
            self._retention.drop_old()
            self._duplicates.expire(arrived, swept)
        ledger.next_offset = offset + 1
        return self._take_facts(offset) if work.facts or work.checks.notes else []

    def checkpoint(self) -> Checkpoint:
        """Give it to the store's `commit` once it is durable, and take no other before that."""
        self.handler.catch_up()
        self._retention.resolve_orphans()
        self._retention.keep_dropped()
        # Saved logs are seldom listed, so there it is left until somebody asks.
        return self.store.take_changes(self.listing if self.context.findings < NEVER else None)

    def listing(self, key: str, state: Any) -> bytes:
        try:
            return _encode(self.handler.listing(key, state))
        except Exception:
            self._work.fault(key)
            return _encode(())

    def review(self) -> None:
        self.handler.review()

    def findings(self, key: str) -> list[StoredFinding]:
        """The findings of one subject, as of the last checkpoint."""
        state = self.store.saved_state(key)
        tables = self.handler.detector_states(state) if state else []
        return [found for table in tables for said in table.values() for found in said.findings]

    def _advance(self, watermark: Watermark) -> str:
        host = watermark.host.lower()
        before = self.store.watermarks.get(host)
        now = advanced_by(watermark, before, self._work.arrived)
        self.store.watermarks.put(host, now)
        self.handler.on_watermark(host, before, now)
        return host

    def _count_lines(self, event: FileReadEvent) -> None:
        read, unrecognised, dropped = self._duplicates.new_lines(event, self._work.arrived)
        names = _LINE_COUNTERS.get(event.log) or _LINE_COUNTERS["other"]
        if read:
            self.store.count(names[0], read)
        if unrecognised:
            self.store.count(names[1], unrecognised)
        if dropped:
            self.store.count(names[2], dropped)

    def _take_facts(self, offset: int) -> list[Event]:
        work = self._work
        # Append notes last, so that fact indexes, which deduplication uses, are the same on replay.
        facts, work.facts, work.checks.notes = work.facts + work.checks.notes, [], []
        for index, fact in enumerate(facts):
            if isinstance(fact, NotedEvent):
                fact.line_offset = fact.offset
            fact.source, fact.offset, fact.index = self._source, offset, index
        return facts
