"""What the three stages share: dropping duplicates, marks, timers, detectors and retention.

Applying the same records to the same checkpoint gives the same state and the same facts.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, ClassVar, Generic

from poolwatch.engine.duplicates import Duplicates
from poolwatch.engine.installed import REVIEW, Installed
from poolwatch.engine.results import Results
from poolwatch.engine.runner import Runner
from poolwatch.engine.store import Checkpoint, Entry, S, Saved, Store
from poolwatch.engine.timers import Timers
from poolwatch.engine.verdicts import next_verdict
from poolwatch.model.events import LOG_KINDS, Event, FileRead, Mark, Noted, SubjectKind
from poolwatch.model.findings import Brief, Record
from poolwatch.model.routing import StageName
from poolwatch.sdk._results import Counter
from poolwatch.state.subject import Progress, Verdict

log = logging.getLogger(__name__)

_SWEEP_EVERY = 60
_LINE_COUNTERS = {
    log: [f"lines_{what}|{log}" for what in ("read", "unrecognised", "dropped")]
    for log in LOG_KINDS
}
_BRIEF = attrgetter("brief")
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
        self.store = Store[S](self.state_type, self.unpacked, saved)
        self._source = f"{self.name}/{partition}"
        self._woken: dict[str, int] = {}
        self._touched: dict[str, S] = {}
        self._just_marked: dict[str, None] = {}
        self._facts: list[Event] = []
        self._notes: list[Event] = []
        self._arrived = 0.0
        self._has_faulted = False
        self.refused: list[Event] = []
        """Events of the last record that could not be applied."""
        self._duplicates = Duplicates(self.store.sources)
        self._timers = Timers(self.store.entries)

    def apply(self, events: Iterable[Event], offset: int, arrived: float) -> list[Event]:
        """Apply one record, and return the facts for other partitions.

        `arrived` is when the record was stored, in seconds since the epoch. Only retention uses it.
        """
        store, self._arrived, self.refused = self.store, arrived, []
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
        return self._stamped_facts(offset) if self._facts or self._notes else []

    def checkpoint(self) -> Checkpoint:
        """Give it to the store's `commit` once it is durable, and take no other before that."""
        self._catch_up()
        return self.store.take_changes()

    def review(self) -> None:
        """Do work that may wait for the next checkpoint, and that gives no facts."""
        return

    def count(self, counter: str, amount: float = 1) -> None:
        counters = self.store.ledger.counters
        counters[counter] = counters.get(counter, 0) + amount

    @abstractmethod
    def records(self, key: str) -> list[Record]:
        """The findings of one subject, as of the last checkpoint."""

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

    def _dropping(self, key: str, entry: Entry) -> None:
        return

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

    def _has_passed(self, host: str, time: datetime) -> bool:
        progress = self.store.progress.get(host)
        return progress is not None and progress.time >= time

    def _woken_detectors(
        self, kind: SubjectKind, verdicts: Mapping[str, Verdict] | None, woken: int, own_host: str
    ) -> list[Installed]:
        due = []
        for found in self.context.runner.of_kind[kind]:
            if found.wakes & woken:
                due.append(found)
            elif verdicts and (old := verdicts.get(found.name)):
                may_resolve = woken & REVIEW and (old.findings or old.metrics)
                if may_resolve or self._is_time_for(old, own_host):
                    due.append(found)
        return due

    def _is_time_for(self, verdict: Verdict, own_host: str) -> bool:
        return any(self._has_passed(host or own_host, time) for host, time in verdict.wake)

    def _run(
        self,
        detectors: list[Installed],
        view: Any,
        subject: Mapping[str, str],
        verdicts: dict[str, Verdict],
        woken: int,
        aged_out: Callable[[Record], bool],
    ) -> None:
        def is_ahead(host: str, time: datetime) -> bool:
            return not self._has_passed(host, time) if host else bool(time > view.now)

        for found in detectors:
            old = verdicts.get(found.name)
            answer = None
            if not found.health.switched_off:
                answer = self.context.runner.check(
                    found, view, subject, old.memory if old else b"", woken
                )
            if answer is None:
                if old:
                    old.wake = [(host, time) for host, time in old.wake if is_ahead(host, time)]
                continue
            results, memory = answer
            if results.notes or results.metrics or (old and old.metrics):
                self._pass_on(found, results, old)
            if new := next_verdict(old, results, memory, aged_out, is_ahead):
                verdicts[found.name] = new
            elif old:
                del verdicts[found.name]

    def _pass_on(self, found: Installed, results: Results, old: Verdict | None) -> None:
        self._notes += [
            note for key, note in results.notes.items() if not (old and key in old.told)
        ]
        counters = [
            f"plugin_{found.name}_{name}"
            for name, metric in found.metrics.items()
            if isinstance(metric, Counter)
        ]
        reached = {k: v for k, v in old.metrics.items() if k[0] == "+"} if old else {}
        for key in [key for key in results.metrics if key.partition("|")[0] in counters]:
            total, before = results.metrics.pop(key), reached.get("+" + key, 0)
            self.count(key, max(total - before, 0))
            reached["+" + key] = max(total, before)
        results.metrics |= reached

    def _sweep(self) -> None:
        self._catch_up()
        store, arrived = self.store, self._arrived
        for key, entry in [
            item for item in store.entries.items() if arrived - item[1].arrived > item[1].keep
        ]:
            progress = store.progress.get(entry.host)
            old_by_log = progress and (progress.time - entry.changed).total_seconds() > entry.keep
            # A host that has gone for good never marks again.
            if old_by_log or arrived - entry.arrived > entry.keep + WEEK:
                self._dropping(key, entry)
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
        facts, self._facts, self._notes = self._facts + self._notes, [], []
        for index, fact in enumerate(facts):
            if isinstance(fact, Noted):
                fact.line_offset = fact.offset
            fact.source, fact.offset, fact.index = self._source, offset, index
        return facts


def log_label(kind: str) -> str:
    return kind if kind in LOG_KINDS else "other"


def summarise(
    verdicts: Iterable[Verdict], own_host: str, due: list[tuple[str, datetime]]
) -> tuple[tuple[Brief, ...], tuple[tuple[str, float], ...]]:
    """The findings and gauges of some verdicts. Their wake-ups are added to `due`."""
    briefs: list[Brief] = []
    gauges: list[tuple[str, float]] = []
    for verdict in verdicts:
        briefs += map(_BRIEF, verdict.findings)
        for host, time in verdict.wake:
            due.append((host or own_host, time))
        if verdict.metrics:
            gauges += [item for item in verdict.metrics.items() if item[0][0] != "+"]
    return tuple(briefs), tuple(gauges)
