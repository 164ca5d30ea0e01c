"""When subjects want another look, by the host whose logs must have been read that far."""

from collections.abc import Mapping
from datetime import datetime
from heapq import heapify, heappop, heappush

from poolwatch.model.watermarks import STAND_IN, HostWatermark
from poolwatch.storage.checkpoint import IndexEntry


class Timers:
    """An index of the entries' `due`. A timer that its entry no longer names is ignored."""

    def __init__(self, entries: Mapping[str, IndexEntry]) -> None:
        self._entries = entries
        self._heaps: dict[str, list[tuple[datetime, str]]] = {}
        self._rebuild()

    def __len__(self) -> int:
        return sum(map(len, self._heaps.values()))

    def add(self, key: str, entry: IndexEntry, before: IndexEntry | None) -> None:
        for due in entry.due:
            if before is None or due not in before.due:
                heappush(self._heaps.setdefault(due[0], []), (due[1], key))

    def rung(self, host: str, watermark: HostWatermark) -> list[str]:
        """At the end of saved logs nothing more will come, so each subject gets a last look."""
        heap = self._heaps.get(host)
        if not heap:
            return []
        passed = []
        while heap and heap[0][0] <= watermark.time:
            passed.append(heappop(heap))
        return [
            key
            for time, key in (passed + heap if watermark.basis == "end" else passed)
            if (entry := self._entries.get(key)) and (host, time) in entry.due
        ]

    def tidy(self) -> None:
        """A job that loops puts its timer off again and again, and each leaves one behind.

        So does each host that has gone.
        """
        if len(self) + len(self._heaps) > 2 * len(self._entries):
            self._rebuild()

    def _rebuild(self) -> None:
        self._heaps = {}
        for key, entry in self._entries.items():
            for host, time in entry.due:
                self._heaps.setdefault(host, []).append((time, key))
        for heap in self._heaps.values():
            heapify(heap)


def stand_ins(
    due: list[tuple[str, datetime]], watermarks: Mapping[str, HostWatermark]
) -> list[tuple[str, datetime]]:
    """A second timer for each whose own host's watermarks may never reach this partition."""
    return [(STAND_IN, time) for host, time in due if host not in watermarks]
