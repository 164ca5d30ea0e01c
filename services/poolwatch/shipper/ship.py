"""The shipper: logs in, Kafka out, positions saved only behind acknowledged events."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from poolwatch.ads.polling import NEGOTIATOR_LOGS, Polling
from poolwatch.config_check.watch import ConfigurationWatch
from poolwatch.files.live import LiveLogs
from poolwatch.files.locate import has_own_logs, own_logs
from poolwatch.files.saved import saved_logs
from poolwatch.files.snapshots import saved_ads, with_ads
from poolwatch.logs.patterns import LinePattern
from poolwatch.model.events import FileReadEvent, Watermark
from poolwatch.model.routing import route
from poolwatch.settings.load import state_dir
from poolwatch.settings.lock import locked
from poolwatch.settings.schema import Settings
from poolwatch.shipper.aliases import Aliases
from poolwatch.shipper.publisher import Publisher
from poolwatch.storage.positions import PositionFile

log = logging.getLogger(__name__)

_SAVE_EVERY = 2
_PATIENCE_ONCE = 60


def follow(
    paths: Sequence[str], settings: Settings, patterns: Sequence[LinePattern], stop: threading.Event
) -> None:
    path = state_dir(settings) / f"{settings.pool}.positions.json"
    with locked(path):
        positions = PositionFile(path)
        logs = LiveLogs(paths, settings, patterns, positions.load(), path.with_suffix(".unpacked"))
        with (
            closing(
                Polling(settings, logs.host, NEGOTIATOR_LOGS, lambda: has_own_logs(logs.paths))
            ) as polling,
            closing(Publisher(settings, stop, None)) as publisher,
        ):
            log.info("shipping %s to %s", ", ".join(logs.paths), settings.brokers)
            aliases = Aliases(logs.catalogue.files, publisher.partitions)
            watch = ConfigurationWatch(logs.host, lambda: has_own_logs(logs.paths), logs.folders)
            saved, unsaved = 0.0, False
            while not stop.is_set():
                for events in polling.beside(logs.poll(positions.save)):
                    if not publisher.publish(aliases.route(events)):
                        return
                    unsaved = True
                    if time.monotonic() - saved >= _SAVE_EVERY:
                        positions.save(logs.positions())
                        saved, unsaved = time.monotonic(), False
                    if stop.is_set():
                        break
                if read := watch.collect():
                    publisher.publish(route(read, publisher.partitions))
                if stop.wait(logs.pause) or (unsaved and time.monotonic() - saved >= _SAVE_EVERY):
                    positions.save(logs.positions())
                    saved, unsaved = time.monotonic(), False
                publisher.publish(aliases.progress(now=stop.is_set()))


def once(
    paths: Sequence[str],
    settings: Settings,
    patterns: Sequence[LinePattern],
    stop: threading.Event,
    progress: Callable[[int, int], None],
) -> int | None:
    """The number of events that were sent, or None if it was stopped."""
    path, sent = state_dir(settings) / f"{settings.pool}.positions.json", 0
    paths = paths or [
        found for found in (*own_logs(), *settings.system_logs) if os.path.exists(found)
    ]
    positions, host = PositionFile(path), settings.host or socket.getfqdn().lower()
    with locked(path), saved_logs(paths, settings, patterns, positions.load(), host) as logs:
        ads = saved_ads(logs)
        with closing(Publisher(settings, stop, _PATIENCE_ONCE)) as publisher:
            aliases = Aliases(logs.catalogue.files, publisher.partitions)
            saved = time.monotonic()
            for events in with_ads(logs, ads):
                if stop.is_set() or not publisher.publish(aliases.route(events)):
                    return None
                sent += sum(type(event) not in (Watermark, FileReadEvent) for event in events)
                progress(logs.done, logs.size)
                if time.monotonic() - saved >= _SAVE_EVERY:
                    positions.save(logs.positions())
                    saved = time.monotonic()
            positions.save(logs.positions())
            publisher.publish(aliases.progress(now=True))
        for note in ads.notes + logs.problems():
            log.warning("%s", note)
    return sent
