"""What the three stages share: dropping duplicates, marks, timers, detectors and retention.

Applying the same records to the same checkpoint gives the same state and the same facts.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Generic

from msgspec.structs import replace

from poolwatch.engine.checks import Checks, summarise
from poolwatch.engine.duplicates import Duplicates
from poolwatch.engine.runner import Runner
from poolwatch.engine.store import Checkpoint, Entry, S, Saved, Store
from poolwatch.engine.timers import Timers
from poolwatch.model.events import LOG_KINDS, Event, FileRead, Mark, Noted
from poolwatch.model.findings import Record
from poolwatch.model.routing import StageName
from poolwatch.state.subject import Progress, Verdict

log = logging.getLogger(__name__)

_SWEEP_EVERY = 60
_LINE_COUNTERS = {
    log: [f"lines_{what}|{log}" for what in ("read", "unrecognised", "dropped")]
    for log in LOG_KINDS
}
_ORPHANS_AT_ONCE = 2000
_EPOCH = datetime.fromtimestamp(0, UTC)
WEEK = timedelta(days=7).total_seconds()
NEVER = 1e12


@dataclass(frozen=True)
class Context:
    runner: Runner
    finished_jobs: float
    findings: float
    """Seconds that subjects are kept for."""
    history: int = 12
    """Runs that are kept of each job."""
    timeline: int = 24
    """Lines that are kept of each machine."""
    every_line: bool = False
    """Whether old runs keep all their evidence, for one job's story."""


class Stage(ABC, Generic[S]):
    name: ClassVar[StageName]
    state_type: ClassVar[Any]
    unpacked: ClassVar[int | None]

    def __init__(self, partition: int, context: Context, saved: Saved | None = None) -> None:
        self.partition, self.context = partition, context
        self.store = Store[S](self.name, self.state_type, self.unpacked, saved)
        self._source = f"{self.name}/{partition}"
        self._woken: dict[str, int] = {}
        self._touched: dict[str, S] = {}
        self._just_marked: dict[str, None] = {}
        self._facts: list[Event] = []
        self._news: dict[str, datetime] = {}
        """For each subject, the earliest time that anything since its last check was about."""
        self._arrived = 0.0
        self._has_faulted = False
        self.refused: list[Event] = []
        """Events of the last record that could not be applied."""
        self._duplicates = Duplicates(self.store.sources)
        self._timers = Timers(self.store.entries)
        self._checks = Checks(context.runner, self.store, context.findings)
        self._checks.arrived = max((p.arrived for p in self.store.progress.values()), default=0)
        self._orphans = self._find_orphans()
        self.count = self.store.count

    def apply(self, events: Iterable[Event], offset: int, arrived: float) -> list[Event]:
        """Apply one record, and return the facts for other partitions.

        `arrived` is when the record was stored, in seconds since the epoch. Only retention uses it.
        """
        store, self._arrived, self.refused = self.store, arrived, []
        self._checks.arrived = arrived
        marked = self._just_marked = {}
        applied, fold, is_new = 0, self._fold, self._duplicates.is_new
        for event in events:
            if type(event) is Mark:
                marked[self._mark(event)] = None
                continue
            if type(event) is FileRead:
                self._file_read(event)
                continue
            if is_new(event):
                applied += event.file != ""
                try:
                    fold(event)
                except Exception:
                    self._fault(f"an event of {event.file} on {event.host}")
                    self.refused.append(event)
        self._duplicates.end_record(arrived)
        if applied:
            self.count("events", applied)
        rung: list[str] = []
        for host in marked:
            rung += self._timers.rung(host, store.progress[host])
        # Facts are numbered in this order, so it must not hang on which timer rang first.
        for key in sorted(rung):
            self._touch(key)
        if self._touched:
            self._finish_all()
        if arrived >= store.ledger.next_sweep:
            store.ledger.next_sweep = arrived + _SWEEP_EVERY
            self._sweep()
        store.ledger.next_offset = offset + 1
        return self._stamped_facts(offset) if self._facts or self._checks.notes else []

    def checkpoint(self) -> Checkpoint:
        """Give it to the store's `commit` once it is durable, and take no other before that."""
        self._catch_up()
        self._retire_orphans()
        return self.store.take_changes()

    def review(self) -> None:
        """Do work that may wait for the next checkpoint, and that gives no facts."""
        return

    def records(self, key: str) -> list[Record]:
        """The findings of one subject, as of the last checkpoint."""
        state = self.store.saved_state(key)
        verdicts = (
            [v for by_name in self._verdicts(state) for v in by_name.values()] if state else []
        )
        return [record for verdict in verdicts for record in verdict.findings]

    @abstractmethod
    def _verdicts(self, state: S) -> list[dict[str, Verdict]]:
        """What detectors have said of the subject, by their names."""

    @abstractmethod
    def _fold(self, event: Event) -> None:
        """Change the subjects that the event is about, and put them in `_touched` and `_woken`."""

    @abstractmethod
    def _finish(self, key: str, state: S, woken: int) -> Entry:
        """Once for each touched subject in a record: run detectors, send facts, trim."""

    def _catch_up(self) -> None:
        """Bring up to date the entries for which `_finish` put work off."""
        return

    def _marked(self, host: str, before: Progress | None, now: Progress) -> None:
        return

    def _let_go(self, key: str) -> bool:
        """Whether a subject that is old may be dropped now."""
        return True

    def _touch(self, key: str) -> S | None:
        state = self._touched.get(key)
        if state is None and (state := self.store.get(key)) is not None:
            self._touched[key] = state
            self._woken[key] = 0
        return state

    def _mark(self, mark: Mark) -> str:
        host, time, logged = mark.host.lower(), mark.time, mark.logged
        before = self.store.progress.get(host)
        logs = mark.logs
        if before:
            # Only a running clock may take time back, which undoes a line with a wild date.
            time = time if mark.basis == "clock" else max(time, before.time)
            logged = logged or before.logged
            if mark.basis != "clock" and logs != before.logs:
                logs = tuple(sorted({*logs, *before.logs}))
        now = Progress(time, mark.basis, logged, logs, mark.unreadable, self._arrived)
        self.store.progress.put(host, now)
        self._marked(host, before, now)
        return host

    def _file_read(self, event: FileRead) -> None:
        amounts = self._duplicates.new_lines(event, self._arrived)
        for counter, amount in zip(_LINE_COUNTERS[log_label(event.log)], amounts, strict=True):
            if amount:
                self.count(counter, amount)

    def _finish_all(self) -> None:
        with self.context.runner.guard:
            for key, state in self._touched.items():
                try:
                    entry = self._finish(key, state, self._woken[key])
                except Exception:
                    self._fault(key)
                    entry = self.store.entries.get(key) or Entry("", _EPOCH, self._arrived, WEEK)
                self._keep(key, state, entry)
        self._touched, self._woken = {}, {}

    def _keep(self, key: str, state: S, entry: Entry) -> None:
        if entry.due and entry is not (before := self.store.entries.get(key)):
            self._timers.add(key, entry, before)
        self.store.put(key, state, entry)

    def _fault(self, what: str) -> None:
        """A replay would fail again, so one subject's fault must not stop its partition."""
        if not self._has_faulted:
            log.exception(
                "internal error on %s; please report it. Further ones are only counted.", what
            )
        self._has_faulted = True
        self.count("internal_errors")

    def _find_orphans(self) -> list[str]:
        """The subjects that have findings of a detector that was removed."""
        entries = self.store.entries
        names = {brief.detector for entry in entries.values() for brief in entry.briefs}
        removed = set(filter(self.context.runner.is_removed, names))
        if not removed:
            return []
        return [
            k for k, entry in entries.items() if any(b.detector in removed for b in entry.briefs)
        ]

    def _retire_orphans(self) -> None:
        """Some at each checkpoint, as a subject stays unpacked until it has been written."""
        some, self._orphans = self._orphans[:_ORPHANS_AT_ONCE], self._orphans[_ORPHANS_AT_ONCE:]
        for key in some:
            if state := self.store.get(key):
                all_verdicts = self._verdicts(state)
                for verdicts in all_verdicts:
                    self._checks.retire(verdicts)
                briefs, _ = summarise((v for vs in all_verdicts for v in vs.values()), "", [])
                self.store.put(key, state, replace(self.store.entries[key], briefs=briefs))

    def _sweep(self) -> None:
        self._catch_up()
        store, arrived = self.store, self._arrived
        for key, entry in [
            item for item in store.entries.items() if arrived - item[1].arrived > item[1].keep
        ]:
            progress = store.progress.get(entry.host)
            old_by_log = progress and (progress.time - entry.changed).total_seconds() > entry.keep
            # A host that has gone for good never marks again.
            if (old_by_log or arrived - entry.arrived > entry.keep + WEEK) and self._let_go(key):
                store.ledger.has_forgotten |= bool(entry.briefs)
                store.drop(key)
        self._duplicates.expire(arrived)
        keep = max(self.context.findings, WEEK / 7)
        for host in [
            name for name, known in store.progress.items() if arrived - known.arrived > keep
        ]:
            store.progress.drop(host)
        self._timers.tidy()

    def _stamped_facts(self, offset: int) -> list[Event]:
        # Notes come last, so that a detector's whim cannot renumber the facts of a replay.
        facts, self._facts, self._checks.notes = self._facts + self._checks.notes, [], []
        for index, fact in enumerate(facts):
            if isinstance(fact, Noted):
                fact.line_offset = fact.offset
            fact.source, fact.offset, fact.index = self._source, offset, index
        return facts


def log_label(kind: str) -> str:
    return kind if kind in LOG_KINDS else "other"
