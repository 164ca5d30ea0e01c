"""Keys, such as owners. They share the slot stage's partitions, so they need no topic.

Key detectors send no facts, so they wait for the next checkpoint and run once for many notes.
"""

import logging
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from heapq import nsmallest
from typing import Any

from poolwatch.engine.context import DAY, WEEK
from poolwatch.engine.detectors.checks import ids_in, periods, summarise
from poolwatch.engine.detectors.episodes import Scope
from poolwatch.engine.detectors.installed import WAKES, Installed
from poolwatch.engine.handler import Workspace
from poolwatch.engine.timers import Timers
from poolwatch.model import changes
from poolwatch.model import facts as f
from poolwatch.model.events import HostLineEvent
from poolwatch.model.history import EPISODE_GAP, FOREVER
from poolwatch.model.keys import (
    JOB_FIELDS,
    ROW_PREFIX,
    FiledNote,
    Key,
    detector_of_row,
    fields_of_row,
    row_of,
)
from poolwatch.state.keys import KeyState
from poolwatch.storage.checkpoint import IndexEntry

log = logging.getLogger(__name__)

# Before the host of a key's timer, so that the machines' timers pass it by. Alone, it is the pool.
_CLOCK = "*"
_NO_JOB = dict.fromkeys(JOB_FIELDS, "")


class Keys:
    def __init__(self, work: Workspace[Any]) -> None:
        self._work, self._store, self._checks = work, work.store, work.checks
        self._detectors = {found.name: found for found in work.context.runner.of_kind["key"]}
        self._timers = Timers(work.store.entries if self._detectors else {})
        self._rows: dict[str, set[str]] = defaultdict(set)
        """By detector."""
        for row in work.store.entries:
            if row.startswith(ROW_PREFIX):
                self._rows[detector_of_row(row)].add(row)
        self._unchecked: dict[str, datetime] = {}
        """The keys that were noted or rung, each with the earliest time that its news is about."""
        self._rung: set[str] = set()
        self._full: set[str] = set()
        """The detectors for which no more room can be made before the next checkpoint."""
        self._has_central_host = any(map(self._is_central, work.store.watermarks))

    def pass_on(self, event: HostLineEvent) -> None:
        """Send a line that belongs to no job to the key that its fields name."""
        fields = _NO_JOB | {"machine": event.host.lower()} | event.fields
        note = FiledNote(event.quote(), fields, event.name)
        for found in self._detectors.values():
            if event.name not in found.detector.patterns:
                continue
            if row := row_of(found.name, found.group_by, fields):
                self._checks.notes.append(f.KeyNoted(*f.origin(note.time), row, note))
            else:
                self._store.count(f"notes_without_key|{found.name}")

    def fold(self, fact: f.KeyNoted) -> None:
        row, store = fact.row, self._store
        state: KeyState | None = store.get(row)
        if state is None:
            if fact.taken_back or not self._admit(row):
                return
            state = KeyState()
        elif (latest := state.latest()) and fact.time - latest.time > EPISODE_GAP:
            # Its totals start afresh, so all of them will be new to the counters.
            for said in state.detector_states.values():
                said.counted = {}
        if fact.taken_back:
            state.take_back(fact.note)
        else:
            state.add(fact.note)
        arrived = self._work.arrived
        store.put(row, state, store.entries.get(row) or IndexEntry("", fact.time, arrived, DAY))
        self._unchecked[row] = min(fact.time, self._unchecked.get(row, FOREVER))

    def end_record(self, advanced: Collection[str]) -> None:
        for host in advanced if self._detectors else ():
            watermark = self._store.watermarks[host]
            rung = self._timers.rung(_CLOCK + host, watermark)
            self._has_central_host |= (central := self._is_central(host))
            if central or not self._has_central_host:
                rung += self._timers.rung(_CLOCK, watermark)
            for row in rung:
                self._unchecked.setdefault(row, FOREVER)
            self._rung.update(rung)

    def catch_up(self) -> None:
        self._full.clear()
        unchecked, rung, self._unchecked, self._rung = self._unchecked, self._rung, {}, set()
        if not unchecked:
            return
        self._timers.tidy()
        store, leader = self._store, self._leading_host()
        with self._work.context.runner.guard:
            for row, news in unchecked.items():
                if (state := store.get(row)) is None:
                    continue
                try:
                    entry = self._review(row, state, news, leader)
                except Exception:
                    self._work.fault(row)
                    continue
                self._timers.add(row, entry, None if row in rung else store.entries[row])
                store.put(row, state, entry)
                if not (state.notes or state.detector_states):
                    self.forget(row)
                    store.drop(row)

    def forget(self, row: str) -> None:
        self._rows[detector_of_row(row)].discard(row)

    def _review(self, row: str, state: KeyState, news: datetime, leader: str) -> IndexEntry:
        name, before, latest = detector_of_row(row), self._store.entries[row], state.latest()
        changed, own = (latest.time, latest.line.host.lower()) if latest else (before.changed, "")
        # An execute host's watermarks reach only its own partition.
        own = own if self._is_central(own) else ""
        read = self._store.watermarks.get(own or leader)
        now = max(read.time, changed) if read else changed
        found, fields = self._detectors.get(name), fields_of_row(row)
        if found and tuple(fields) == found.group_by:
            self._check(found, fields, state, now, news)
        elif found:  # Its `group_by` has changed.
            self._checks.resolve(state.detector_states, name)
        self._checks.expire(state.detector_states, now)
        state.trim()
        due: list[tuple[str, datetime]] = []
        headers, gauges = summarise(state.detector_states.values(), own, due)
        keep = DAY + max([0, *((time - changed).total_seconds() for _, time in due)])
        if headers:
            is_open = any(header.open for header in headers)
            keep = max(keep, self._work.context.findings, WEEK * is_open)
        return IndexEntry(
            host=own or leader,
            changed=changed,
            arrived=before.arrived if news == FOREVER else self._work.arrived,
            keep=keep,
            due=tuple((_CLOCK + host, time) for host, time in due),
            gauges=((f"key_notes|{name}", state.total()), (f"keys|{name}", 1), *gauges),
            headers=headers,
        )

    def _check(
        self,
        found: Installed,
        fields: dict[str, str],
        state: KeyState,
        now: datetime,
        news: datetime,
    ) -> None:
        began, ends = periods(state.restarts(), news, state.detector_states.get(found.name))
        name = ", ".join(fields[name] for name in found.detector.group_by)
        views = [Key(name, dict(fields), now, state.view(end)) for end in ends]
        scope = Scope(
            news=news,
            whole_since=max(state.whole_since(), began),
            exact=True,
            ids_in_use=lambda: ids_in(state.detector_states.values()),
            ids_forgotten=self._store.ledger.has_forgotten,
        )
        subject = fields
        if "job" not in fields and "machine" not in fields:
            subject = {"pool": self._work.context.runner.pool, **fields}
        woken = 0 if news == FOREVER else WAKES[changes.Noted]
        self._checks.run(found, views, subject, state.detector_states, woken, scope)

    def _admit(self, row: str) -> bool:
        name, most = detector_of_row(row), self._work.context.most_keys
        rows = self._rows[name]
        if len(rows) >= most and name not in self._full:
            self._make_room(name, wanted=len(rows) - most * 9 // 10)
        if len(rows) >= most:
            self._count_dropped(name, 1)
            return False
        rows.add(row)
        return True

    def _make_room(self, name: str, wanted: int) -> None:
        """Drop the keys that have no finding and the fewest notes, so that strays go first."""
        full = set(self._full)
        self.catch_up()
        entries = self._store.entries
        spare = [
            (entry.gauges[:1], entry.changed, row)
            for row in self._rows[name]
            if not (entry := entries[row]).headers
        ]
        for *_, row in (dropped := nsmallest(wanted, spare)):
            self.forget(row)
            self._store.drop(row)
        self._count_dropped(name, len(dropped))
        self._full = full | {name} if len(dropped) < wanted else full

    def _count_dropped(self, name: str, keys: int) -> None:
        counter = f"keys_dropped|{name}"
        if keys and counter not in self._store.ledger.counters:
            log.warning(
                "detector %s has reached retention.keys (%d), so some of its counts are too low",
                name,
                self._work.context.most_keys,
            )
        self._store.count(counter, keys)

    def _is_central(self, host: str) -> bool:
        watermark = self._store.watermarks.get(host)
        return watermark is not None and (watermark.of_manager or watermark.of_submit_host)

    def _leading_host(self) -> str:
        """The submit host or central manager that has been read furthest, or else any host."""
        watermarks = self._store.watermarks
        hosts = list(filter(self._is_central, watermarks)) or list(watermarks)
        return max(hosts, key=lambda host: (watermarks[host].time, host), default="")
