"""What the three stages share: dropping duplicates, marks, timers, detectors and retention.

Applying the same records to the same checkpoint gives the same state and the same facts.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from heapq import heapify, heappop, heappush
from typing import Any, ClassVar, Generic

from poolwatch.engine.installed import REVIEW, Installed
from poolwatch.engine.results import Results
from poolwatch.engine.runner import Runner
from poolwatch.engine.store import Entry, S, Saved, Source, Store
from poolwatch.engine.verdicts import next_verdict
from poolwatch.model.events import LOG_KINDS, Event, FileRead, Mark, Noted, Origin, SubjectKind
from poolwatch.model.findings import Brief, Record
from poolwatch.model.routing import StageName
from poolwatch.sdk._results import Counter
from poolwatch.state.subject import Progress, Verdict

log = logging.getLogger(__name__)

_INDEX_BITS = 20
_SWEEP_EVERY = 60
_LINE_COUNTERS = ("lines_read", "lines_unrecognised", "lines_dropped")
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
        self._timers: dict[str, list[tuple[datetime, str]]] = {}
        for key, entry in self.store.entries.items():
            for host, time in entry.due:
                self._timers.setdefault(host, []).append((time, key))
        for timers in self._timers.values():
            heapify(timers)

    def apply(self, events: Iterable[Event], offset: int, arrived: float) -> list[Event]:
        """Apply one record, and return the facts for other partitions.

        `arrived` is when the record was stored, in seconds since the epoch. Only retention uses it.
        """
        store, self._arrived, self.refused = self.store, arrived, []
        positions: dict[str, int] = {}
        marked = self._just_marked = {}
        applied, fold = 0, self._fold
        for event in events:
            kind = type(event)
            if kind is Mark:
                assert isinstance(event, Mark)
                marked[self._mark(event)] = None
                continue
            if kind is FileRead:
                assert isinstance(event, FileRead)
                self._file_read(event)
                continue
            source, position = event.source, event.offset << _INDEX_BITS | event.index
            last = positions.get(source)
            if last is None:
                known = store.sources.get(source)
                last = known.position if known else -1
            if position > last:
                positions[source] = position
                applied += event.file != ""
                try:
                    fold(event)
                except Exception:
                    self._fault(f"an event of {event.file} on {event.host}")
                    self.refused.append(event)
        for source, position in positions.items():
            known = store.sources.get(source)
            store.sources.put(source, Source(position, arrived, known.read if known else ()))
        if applied:
            self.count("events", applied)
        for host in marked:
            self._ring_timers(host)
        self._finish_all()
        if arrived >= store.ledger.next_sweep:
            store.ledger.next_sweep = arrived + _SWEEP_EVERY
            self._sweep()
        store.ledger.next_offset = offset + 1
        return self._stamped_facts(offset)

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

    def _origin(self, time: datetime, host: str = "") -> Origin:
        return time, host, "", "", 0, ""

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
        known = self.store.sources.get(event.source)
        now = event.lines, event.unrecognised, event.dropped
        before = known.read if known and known.read else event.earlier
        if event.lines < before[0]:
            return
        for name, new, old in zip(_LINE_COUNTERS, now, before, strict=True):
            if new > old:
                self.count(f"{name}|{log_label(event.log)}", new - old)
        self.store.sources.put(
            event.source, Source(known.position if known else -1, self._arrived, now)
        )

    def _ring_timers(self, host: str) -> None:
        timers, progress = self._timers.get(host), self.store.progress[host]
        # At the end of saved logs nothing more will come, so each subject gets a last look.
        at_end = progress.basis == "end"
        rung, waiting = dict[str, None](), []
        while timers and (at_end or timers[0][0] <= progress.time):
            time, key = heappop(timers)
            entry = self.store.entries.get(key)
            if entry and (host, time) in entry.due:
                rung[key] = None
                if time > progress.time:
                    waiting.append((time, key))
        for timer in dict.fromkeys(waiting):
            heappush(self._timers[host], timer)
        for key in rung:
            self._touch(key)

    def _finish_all(self) -> None:
        if not self._touched:
            return
        store, timers = self.store, self._timers
        with self.context.runner.guard.watching():
            for key, state in self._touched.items():
                before = store.entries.get(key)
                try:
                    entry = self._finish(key, state, self._woken[key])
                except Exception:
                    self._fault(key)
                    entry = before or Entry("", datetime.fromtimestamp(0, UTC), self._arrived, WEEK)
                for due in entry.due:
                    if before is None or due not in before.due:
                        heappush(timers.setdefault(due[0], []), (due[1], key))
                store.put(key, state, entry)
        self._touched, self._woken = {}, {}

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
            if found.wakes & woken or (
                verdicts
                and (old := verdicts.get(found.name))
                and (
                    (woken & REVIEW and (old.findings or old.metrics))
                    or any(self._has_passed(host or own_host, time) for host, time in old.wake)
                )
            ):
                due.append(found)
        return due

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
        for source in [
            name for name, known in store.sources.items() if arrived - known.arrived > WEEK
        ]:
            store.sources.drop(source)
        keep = max(self.context.findings, WEEK / 7)
        for host in [
            name for name, known in store.progress.items() if arrived - known.arrived > keep
        ]:
            store.progress.drop(host)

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
) -> tuple[list[Brief], list[tuple[str, float]]]:
    """The findings and gauges of some verdicts. Their wake-ups are added to `due`."""
    briefs, gauges = list[Brief](), list[tuple[str, float]]()
    for verdict in verdicts:
        briefs += [record.brief for record in verdict.findings]
        due += [(host or own_host, time) for host, time in verdict.wake]
        if verdict.metrics:
            gauges += [item for item in verdict.metrics.items() if item[0][0] != "+"]
    return briefs, gauges
