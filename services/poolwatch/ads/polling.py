"""Adds what polls of the pool found to the events of the logs."""

import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Set

from poolwatch.ads.poller import Poller
from poolwatch.model.events import Event, Watermark
from poolwatch.settings.schema import Settings

log = logging.getLogger(__name__)

NEGOTIATOR_LOGS = frozenset({"negotiator", "match"})


class Polling:
    """Unless told to poll or not to, it starts once one of `kinds` of log is being read.

    `is_own_pool` says whether the logs are those of the pool that HTCondor's tools here would ask.
    """

    def __init__(
        self, settings: Settings, host: str, kinds: Set[str], is_own_pool: Callable[[], bool]
    ) -> None:
        self._settings, self._host = settings.poll, host
        self._kinds, self._is_own_pool = kinds, is_own_pool
        self._undecided = settings.poll.enabled is None
        self._poller = Poller(settings.poll, host) if settings.poll.enabled else None

    def beside(self, batches: Iterable[list[Event]]) -> Iterator[list[Event]]:
        for events in batches:
            if self._undecided and any(
                type(event) is Watermark and not self._kinds.isdisjoint(event.logs)
                for event in events
            ):
                self._undecided = False
                if shutil.which("condor_status") and (
                    self._settings.collector or self._is_own_pool()
                ):
                    log.info("polling the pool with condor_status; --no-poll turns that off")
                    self._poller = Poller(self._settings, self._host)
            if self._poller:
                self._poller.observe(events)
            yield events
        if self._poller and (events := self._poller.collect()):
            yield events

    def close(self) -> None:
        if self._poller:
            self._poller.close()
