"""Adds what polls of the pool found to the events of the logs."""

from collections.abc import Iterable, Iterator

from poolwatch.model.events import Event
from poolwatch.settings.schema import Settings


class Polling:
    def __init__(self, settings: Settings, host: str) -> None:
        self._poller = None
        if settings.poll.enabled:
            from poolwatch.ads.poller import Poller

            self._poller = Poller(settings.poll, host)

    def beside(self, batches: Iterable[list[Event]]) -> Iterator[list[Event]]:
        for events in batches:
            if self._poller:
                self._poller.observe(events)
            yield events
        if self._poller and (events := self._poller.collect()):
            yield events

    def close(self) -> None:
        if self._poller:
            self._poller.close()
