"""The events of some logs, and the orders in which they could reach a worker."""

import heapq
import random
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from poolwatch.files.saved import saved_logs
from poolwatch.files.snapshots import saved_ads, with_ads
from poolwatch.model.events import Event, FileReadEvent, JobEvent, Watermark
from poolwatch.model.rotation import family_of
from poolwatch.registry.plugins import Plugins

Records = list[list[Event]]

# Small logs go one event at a time. Large ones would take too long that way.
_MOST_RECORDS = 200


def read(paths: Sequence[str], plugins: Plugins) -> Records:
    """The events as `analyze` takes them, with those that the plugins' patterns give."""
    with saved_logs(paths, plugins.settings, plugins.patterns) as logs:
        return list(with_ads(logs, saved_ads(logs)))


class Arrivals:
    """Each order keeps each file's own, and ends with every host's last watermark."""

    def __init__(self, records: Iterable[Iterable[Event]]) -> None:
        files: dict[tuple[str, str], list[Event]] = {}
        self._watermarks: dict[str, Watermark] = {}
        for event in (event for record in records for event in record):
            if isinstance(event, Watermark):
                self._watermarks[event.host] = event
            elif not isinstance(event, FileReadEvent):
                # A shipper finishes a rotated file before it goes on to the next.
                files.setdefault((event.host, family_of(event.file)), []).append(event)
        self._files = [files[key] for key in sorted(files)]
        self._size = sum(map(len, self._files)) // _MOST_RECORDS + 1

    def live(self) -> Records:
        """In order of time, with watermarks on the way, as from shippers that keep up."""
        *records, last = self._records(heapq.merge(*self._files, key=lambda event: event.time))
        for record in records:
            reached, hosts = record[-1].time, {event.host for event in record}
            record += [
                replace(watermark, time=min(watermark.time, reached), basis="log")
                for host, watermark in self._watermarks.items()
                if host in hosts
            ]
        return [*records, last]

    def reordered(self) -> Iterator[tuple[str, Records]]:
        """Other orders, each with words for it."""
        for name, files in ("A to Z", self._files), ("Z to A", self._files[::-1]):
            events = (event for file in files for event in file)
            yield f"file by file, from {name}", self._records(events)
        for seed in 1, 2:
            yield "with the files shuffled together", self._records(self._shuffled(seed))

    def with_second_job_logs(self) -> Records:
        """Each job event log again, under another name. Empty if there is none."""
        copies = [
            replace(event, file=f"copy of {event.file}", source=f"copy of {event.source}")
            for file in self._files
            if any(isinstance(event, JobEvent) and event.log == "events" for event in file)
            for event in file
        ]
        return [*self.live(), *self._records(copies)] if copies else []

    def _shuffled(self, seed: int) -> Iterator[Event]:
        chance, left = random.Random(seed), [file[::-1] for file in self._files]
        while left:
            file = left[number := chance.randrange(len(left))]
            for _ in range(chance.randint(1, min(len(file), 8 * self._size))):
                yield file.pop()
            if not file:
                del left[number]

    def _records(self, events: Iterable[Event]) -> Records:
        flat, size = list(events), self._size
        return [
            *(flat[n : n + size] for n in range(0, len(flat), size)),
            [*self._watermarks.values()],
        ]
