"""Finds the jobs of a machine or an owner. Jobs are kept by number, so it goes through them."""

import heapq
from collections.abc import Iterator

from poolwatch.model.job import Job
from poolwatch.reports.partitions import Stages
from poolwatch.state.jobs.view import job_views

# A service must soon get back to its logs.
_MOST_SEARCHED, _MOST_READ = 50_000, 2000


class JobSearch:
    """The jobs whose state holds the text anywhere, those that changed last first."""

    def __init__(self, stages: Stages, text: str, bounded: bool, queued: bool = False) -> None:
        self._stores = [stage.store for stage in stages.values() if stage.name == "jobs"]
        self._text, self._bounded, self._queued = text.encode(errors="replace"), bounded, queued
        self.is_whole = True
        """After the iteration: whether it met no bound."""

    def __iter__(self) -> Iterator[Job]:
        rows = [
            (row.entry.changed, key, number)
            for number, store in enumerate(self._stores)
            for key, row in store.saved.rows.items()
            if row.entry.gauges or not self._queued
        ]
        latest = heapq.nlargest(_MOST_SEARCHED if self._bounded else len(rows), rows)
        self.is_whole, read = len(latest) == len(rows), 0
        for _, key, number in latest:
            store = self._stores[number]
            if store.mentions(key, self._text) and (state := store.saved_state(key)):
                if self._bounded and (read := read + 1) > _MOST_READ:
                    self.is_whole = False
                    return
                yield from job_views(key, state, store.saved.watermarks)
