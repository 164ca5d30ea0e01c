"""Remembers which jobs the negotiator keeps rejecting, and whose turn it is to be looked at."""

import threading
from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from datetime import datetime

from poolwatch.model.events import RejectedEvent

_CYCLES = 3
_MOST_JOBS = 10_000


@dataclass(slots=True)
class _Record:
    cycle: datetime
    cycles: int = 1
    """Cycles that rejected the job since its last turn."""
    turn: int = 0


class Rejections:
    """Safe to use from two threads."""

    def __init__(self, most: int = _MOST_JOBS) -> None:
        self._records: OrderedDict[tuple[str, str], _Record] = OrderedDict()
        self._most, self._turns = most, 0
        self._lock = threading.Lock()

    def add(self, event: RejectedEvent) -> None:
        key = (event.schedd, event.job)
        with self._lock:
            record = self._records.setdefault(key, _Record(event.cycle))
            if event.cycle > record.cycle:
                record.cycle = event.cycle
                record.cycles += 1
            self._records.move_to_end(key)
            if len(self._records) > self._most:
                self._records.popitem(last=False)

    def take(self, most: int) -> dict[str, list[str]]:
        """Job ids by schedd: the longest without a turn first, then the latest rejected."""
        with self._lock:
            due = [item for item in reversed(self._records.items()) if item[1].cycles >= _CYCLES]
            due.sort(key=lambda item: item[1].turn)
            self._turns += 1
            chosen = defaultdict(list)
            for (schedd, job), record in due[:most]:
                record.cycles, record.turn = 0, self._turns
                chosen[schedd].append(job)
        return dict(chosen)
