"""`run`: follows live logs and keeps state on disk, with no broker."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from poolwatch.ads.polling import NEGOTIATOR_LOGS, Polling
from poolwatch.config_check.watch import ConfigurationWatch
from poolwatch.drivers.pace import Pace
from poolwatch.drivers.signals import stop_on_signals
from poolwatch.drivers.silence_file import SilenceFile
from poolwatch.engine.pipeline import Pipeline
from poolwatch.files.live import LiveLogs
from poolwatch.files.locate import has_own_logs
from poolwatch.registry.plugins import Plugins
from poolwatch.reports.service import Service
from poolwatch.settings.load import state_dir
from poolwatch.settings.lock import locked
from poolwatch.storage.state_file import StateFile
from poolwatch.web.server import serving, url_of

log = logging.getLogger(__name__)

_CHECKPOINT_EVERY = 1
# Execute hosts are too many for each to ask the collector.
_POLLING_LOGS = NEGOTIATOR_LOGS | {"collector", "schedd"}


class _Run(Service):
    def __init__(self, paths: Sequence[str], plugins: Plugins, state: StateFile) -> None:
        saved, positions = state.load()
        scratch = state_dir(plugins.settings) / f"{plugins.settings.pool}.state.unpacked"
        self.logs = LiveLogs(paths, plugins.settings, plugins.patterns, positions, scratch)
        self._pipeline, self._state = Pipeline(plugins.context(), saved=saved), state
        self._configuration = ConfigurationWatch(
            self.logs.host, lambda: has_own_logs(self.logs.paths), self.logs.folders
        )
        self._reviews = Pace()
        self._caught_up = False
        super().__init__(plugins, self._pipeline.stages)
        self.silences = SilenceFile(scratch.with_name(f"{plugins.settings.pool}.silences.json"))

    def is_ready(self) -> bool:
        return self._caught_up

    async def follow(self, polling: Polling, stop: asyncio.Event) -> None:
        while not stop.is_set():
            saved = time.monotonic()
            for events in polling.beside(self.logs.poll()):
                self._pipeline.feed(events, time.time())
                if time.monotonic() - saved >= _CHECKPOINT_EVERY:
                    self._checkpoint()
                    saved = time.monotonic()
                await asyncio.sleep(0.001)  # Lets waiting requests through.
                if stop.is_set():
                    break
            if read := self._configuration.collect():
                self._pipeline.feed(read, time.time())
            self._checkpoint()
            self._caught_up = True
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), self.logs.pause)

    def _checkpoint(self) -> None:
        self._reviews.run(self._pipeline.review, force=not self._caught_up)
        changed = {p: s for p, s in self._pipeline.stages.items() if s.store.has_changes()}
        if changed or self._state.failing:
            checkpoints = {place: stage.checkpoint() for place, stage in changed.items()}
            self._state.save(checkpoints, self.logs.positions())
            self.state_unsaved = self._state.failing
            for place, stage in changed.items():
                stage.store.commit(checkpoints[place])


async def run(paths: Sequence[str], plugins: Plugins) -> None:
    settings, stop = plugins.settings, stop_on_signals()
    path = state_dir(settings) / f"{settings.pool}.state.sqlite"
    with locked(path), closing(StateFile(path)) as state:
        running = _Run(paths, plugins, state)
        logs = running.logs
        polling = Polling(settings, logs.host, _POLLING_LOGS, lambda: has_own_logs(logs.paths))
        with closing(polling):
            async with serving(running) as address:
                followed = ", ".join(running.logs.paths)
                log.info("following %s; findings are at %s", followed, url_of(*address))
                await running.follow(polling, stop)
