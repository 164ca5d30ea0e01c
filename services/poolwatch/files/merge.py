"""Reads many files side by side, so that their events come out roughly in order of time."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from heapq import heappop, heappush
from itertools import count

from poolwatch.files.catalogue import Catalogue
from poolwatch.files.families import missing_between, predecessors
from poolwatch.files.log_file import LogFile
from poolwatch.files.witnesses import note_schedd_life, schedd_logs
from poolwatch.logs.forwarded.parser import FORWARDED
from poolwatch.logs.parser import Ending
from poolwatch.model.events import Event
from poolwatch.model.history import EPISODE_GAP, FOREVER

_BATCH_EVENTS = 4000
_BATCH_BYTES = 8 << 20
# No batch holds two episodes of any trouble, so each is judged beside the lines of its own time.
_LONGEST_BATCH = EPISODE_GAP / 2
_BUFFERED_BYTES = 32 << 20
_SMALLEST_BLOCK, _LARGEST_BLOCK = 4 << 10, 256 << 10
# Larger blocks are quicker, but a process that stays would keep the memory of its first backlog.
_LARGEST_LIVE_BLOCK = 128 << 10


@dataclass
class Batch:
    events: list[Event] = field(default_factory=list)
    files: list[LogFile] = field(default_factory=list)
    """Those that were read from."""
    reached: datetime | None = None
    """Every file has been read up to this time. None once all have been read to their ends."""
    size: int = 0
    complete: bool = True
    """False if some file changed under the reader, and must be listed again."""


def read_all(catalogue: Catalogue, live: bool) -> Iterator[Batch]:
    """Read each file up to the size that it was listed with. Each file's own order is kept."""
    return _Merge(catalogue, live).batches()


class _Merge:
    def __init__(self, catalogue: Catalogue, live: bool) -> None:
        self._catalogue, self._live = catalogue, live
        files = catalogue.files.values()
        unread = [file for file in files if file.has_more]
        self._before = predecessors(files) if unread else {}
        self._after = {earlier: later for later, earlier in self._before.items()}
        self._schedds = schedd_logs(files) if unread else {}
        self._heap: list[tuple[datetime, int, LogFile]] = []
        self._order = count()
        self._holding: dict[LogFile, None] = {file: None for file in files if file.pending}
        self._batch = Batch(catalogue.gaps)
        catalogue.gaps = []
        share = max(_BUFFERED_BYTES // (len(unread) or 1), _SMALLEST_BLOCK)
        self._block = min(share, _LARGEST_LIVE_BLOCK if live else _LARGEST_BLOCK)
        for file in unread:
            if not self._waits(file):
                self._queue(file)

    def batches(self) -> Iterator[Batch]:
        events = 0
        while self._heap:
            reached, _, file = heappop(self._heap)
            held = len(file.pending)
            if file.has_more:
                self._read(file)
            else:
                yield from self._release_days_before(reached)
                self._hand_on(file)
            events += max(len(file.pending) - held, 0)
            if self._heap and (events >= _BATCH_EVENTS or self._batch.size >= _BATCH_BYTES):
                events = 0
                yield from self._release_days_before(self._heap[0][0])
                yield self._release(self._heap[0][0], self._heap[0][2])
        yield from self._release_days_before(FOREVER)
        yield self._release(None, None)

    def _waits(self, file: LogFile) -> bool:
        earlier = self._before.get(file)
        return earlier is not None and (earlier.has_more or self._waits(earlier))

    def _queue(self, file: LogFile) -> None:
        heappush(self._heap, (file.reached, next(self._order), file))

    def _read(self, file: LogFile) -> None:
        batch, offset = self._batch, file.at.offset
        if not file.started:
            self._start(file)
        superseded = file in self._after and file.found is not None and _is_long_idle(file)
        superseded |= file.found is not None and file.found.is_whole
        try:
            unchanged = file.read(
                self._block, Ending.PAUSE if self._live and not superseded else Ending.END
            )
        except FileNotFoundError:
            unchanged = False
        except OSError as error:
            assert file.found
            file.error = self._catalogue.unreadable[file.found.shown] = (
                error.strerror or "cannot be read"
            )
            return
        batch.size += file.at.offset - offset
        self._holding[file] = None
        if not unchanged:
            batch.complete = False
        elif file.has_more or file in self._after:
            self._queue(file)

    def _hand_on(self, file: LogFile) -> None:
        """All of a rotated file goes out before anything of the next."""
        self._batch.events += file.pending
        file.pending = []
        later = self._after.get(file)
        while later and not later.has_more:
            later = self._after.get(later)
        if later:
            self._queue(later)

    def _start(self, file: LogFile) -> None:
        file.started = True
        if earlier := self._before.get(file):
            if earlier.started:
                last = file.parser.clock.last
                file.parser.inherit(earlier.parser.save())
                # Only to settle the repeated hour: after a long gap the file's own date is surer.
                if abs(file.parser.clock.last - last) > timedelta(hours=2):
                    file.parser.clock.last = last
            if not earlier.gap_told and (missing := missing_between(earlier, file)):
                self._batch.events.append(earlier.gap_after(missing))

    def _release_days_before(self, reached: datetime) -> Iterator[Batch]:
        """Quiet logs hold months in one block. All files have been read up to `reached`."""
        while spans := [
            (f.pending[0].time, f.pending[-1].time) for f in self._holding if f.pending
        ]:
            until = min(first for first, _ in spans) + _LONGEST_BATCH
            if until >= min(reached, max(last for _, last in spans)):
                return
            yield self._release(until, None)

    def _release(self, until: datetime | None, slowest: LogFile | None) -> Batch:
        batch = self._batch
        for file in list(self._holding):
            pending, ready = file.pending, len(file.pending)
            # A forwarder's files share one state, which fits their positions only if none waits.
            waits = file is not slowest and file.at.kind != FORWARDED
            if until and waits and pending and pending[-1].time > until:
                # Wild dates can mislead the search, but the first event must go when it is due.
                ready = bisect_right(pending, until, key=lambda event: event.time)
                ready = ready or int(pending[0].time <= until)
            if ready and file.is_job_log and (schedds := self._schedds.get(file.at.host)):
                note_schedd_life(pending[:ready], schedds, self._live)
            batch.events += pending[:ready]
            file.pending = pending[ready:]
            batch.files.append(file)
            if not file.pending:
                del self._holding[file]
        batch.reached = until
        self._batch = Batch(complete=batch.complete)
        return batch


def _is_long_idle(file: LogFile) -> bool:
    """Another writer may still be finishing its line in a file that has just been rotated."""
    return file.found is not None and time.time() - file.found.modified > 10
