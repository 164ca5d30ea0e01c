"""The jobs or machines that the present record has touched, or whose timers it has rung."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Generic

from poolwatch.engine.context import WEEK
from poolwatch.engine.handler import Workspace
from poolwatch.engine.timers import Timers
from poolwatch.model.watermarks import STAND_IN
from poolwatch.storage.checkpoint import IndexEntry
from poolwatch.storage.store import S

_EPOCH = datetime.fromtimestamp(0, UTC)


class Subjects(Generic[S]):
    def __init__(self, work: Workspace[S]) -> None:
        self._work, self._store = work, work.store
        self.timers = Timers(work.store.entries)
        self.touched: dict[str, S] = {}
        self.woken: dict[str, int] = {}
        """The changes to each touched subject, as bits."""
        self.news: dict[str, datetime] = {}
        """For each subject, the earliest time that anything since its last check was about."""

    def touch(self, key: str) -> S | None:
        state = self.touched.get(key)
        if state is None and (state := self._store.get(key)) is not None:
            self.add(key, state)
        return state

    def add(self, key: str, state: S) -> S:
        self.touched[key], self.woken[key] = state, 0
        return state

    def hear_of(self, key: str, time: datetime) -> None:
        self.news[key] = min(time, self.news.get(key, time))

    def finish(
        self, advanced: Collection[str], finish_one: Callable[[str, S, int], IndexEntry]
    ) -> None:
        """Call `finish_one` once for each subject that was touched or is due, and store it."""
        work = self._work
        rung: list[str] = []
        for host in advanced:
            rung += self.timers.rung(host, watermark := self._store.watermarks[host])
            if watermark.basis == "clock" and watermark.of_manager:
                rung += self.timers.rung(STAND_IN, watermark)
        # Sorted, as facts are numbered in this order and must be the same on replay.
        for key in sorted(rung) if rung else ():
            try:
                self.touch(key)
            except Exception:
                work.fault(key)
        if not self.touched:
            return
        with work.context.runner.guard:
            for key, state in self.touched.items():
                try:
                    entry = finish_one(key, state, self.woken[key])
                except Exception:
                    work.fault(key)
                    known = self._store.entries.get(key)
                    entry = known or IndexEntry("", _EPOCH, work.arrived, WEEK)
                self.put(key, state, entry)
        self.touched, self.woken = {}, {}

    def put(self, key: str, state: S, entry: IndexEntry) -> None:
        if entry.due and entry is not (before := self._store.entries.get(key)):
            self.timers.add(key, entry, before)
        self._store.put(key, state, entry)
