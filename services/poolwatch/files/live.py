"""Follows live logs, and gives batches of events with watermarks."""

import logging
import os
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from poolwatch.files.archives import Archives
from poolwatch.files.catalogue import Catalogue
from poolwatch.files.listing import STANDARD_INPUT, Listing, check_paths, list_files
from poolwatch.files.locate import own_logs
from poolwatch.files.log_file import LogFile
from poolwatch.files.merge import Batch, read_all
from poolwatch.files.streams import Streams
from poolwatch.files.watermarks import watermark_of
from poolwatch.logs.forwarded.parser import FORWARDED
from poolwatch.logs.patterns import LinePattern
from poolwatch.model.errors import UserError
from poolwatch.model.events import Event, LogGapEvent, Watermark
from poolwatch.model.rotation import is_file_of
from poolwatch.model.routing import MANAGER_LOGS, SUBMIT_LOGS
from poolwatch.settings.schema import Settings
from poolwatch.storage.positions import Position

log = logging.getLogger(__name__)

# Timers wait on the watermarks of submit hosts and central managers. Execute hosts are many.
_HEARTBEAT, _EXECUTE_HEARTBEAT = 5, 60
_REPORT_LINES = 15
_FASTEST_POLL, _SLOWEST_POLL = 0.5, 5
# A claim and a start come seconds apart, and workers pay by the record.
_EXECUTE_GATHER = 2.5
# Jobs' logs named job.log.N look like rotated files, and may never stand still.
_MOST_UNSETTLED_POLLS = 10


def host_time() -> datetime:
    return datetime.now(UTC)


class LiveLogs:
    """Follows files as they grow and are rotated."""

    def __init__(
        self,
        paths: Sequence[str],
        settings: Settings,
        patterns: Sequence[LinePattern],
        positions: Iterable[Position],
        scratch: Path | None = None,
    ) -> None:
        """With no `paths`, HTCondor is asked. A log that it names need not exist yet.

        `scratch` is a folder of its own, to be made when a compressed file must be unpacked.
        """
        check_paths(paths)
        paths = self.paths = [*(paths or own_logs()), *settings.system_logs]
        if STANDARD_INPUT in paths:
            raise UserError("standard input cannot be followed; use `analyze -` or `ship --once -`")
        self.host = settings.host or socket.getfqdn().lower()
        self.catalogue = Catalogue(settings, self.host, patterns, positions, live=True)
        self._archives = Archives(self.catalogue, scratch)
        saved = self.catalogue.streams.streams if self.catalogue.streams else b""
        self._streams = Streams(settings, patterns, self.host, "forwarded files", saved)
        self.catalogue.sink = self._streams.take
        self.pause = _FASTEST_POLL
        """Seconds to wait before the next poll."""
        self._roots = [os.path.abspath(path) for path in paths]
        self._single_files = {root for root in self._roots if not os.path.isdir(root)}
        self._listing: Listing | None = None
        self._unsettled, self._unreadable = 0, Counter[str]()
        self._by_host: dict[str, list[LogFile]] = {}
        self._folders: dict[str, str] = {}
        self._marked: dict[str, float] = {}
        self._unreported: dict[str, dict[LogFile, None]] = {}
        self._gone: list[str] = []
        """Folders that were given, and are no longer there."""
        self._complained: set[str] = set()
        self._is_forwarded_too = False

    def poll(self, save: Callable[[list[Position]], None] | None = None) -> Iterator[list[Event]]:
        """What is new. Each batch must be made safe before `positions` is saved.

        New files go to `save` before their events go out, so that a crash cannot rename them.
        """
        now, began = host_time(), time.process_time()
        listing = self._list()
        self._gone = sorted(set(self._roots).intersection(listing.vanished) - self._single_files)
        changed = listing != self._listing or bool(self.catalogue.unreadable)
        settled = not changed or self._look(listing, save)
        self.pause = min(max(50 * (time.process_time() - began), _FASTEST_POLL), _SLOWEST_POLL)
        if not settled:
            return
        for batch in read_all(self.catalogue, live=True) if changed else [Batch()]:
            if not batch.complete:
                self._listing = None
            if events := self._with_marks(batch, now):
                yield events
        self._complain()
        if self._listing:
            self._archives.release()

    def positions(self) -> list[Position]:
        if not self._streams.is_empty:
            self.catalogue.streams = Position(
                source=FORWARDED, host=self.host, kind=FORWARDED, folder="", name="",
                first=datetime.fromtimestamp(0, UTC), prefix=(0, 0), inode=(0, 0),
                streams=self._streams.save(),
            )  # fmt: skip
        return self.catalogue.positions()

    def folders(self) -> dict[str, str]:
        """For each host, the folder of one of its daemons' logs."""
        return self._folders

    def _look(self, listing: Listing, save: Callable[[list[Position]], None] | None) -> bool:
        """False if a log is being rotated at this moment."""
        files, patient = self.catalogue.files, self._unsettled < _MOST_UNSETTLED_POLLS
        known = set(files)
        settled = self.catalogue.update(listing, self._roots, self._list if patient else None)
        if save and files.keys() - known:
            save(self.catalogue.positions(as_saved=True))
        self._listing, self._unsettled = (listing, 0) if settled else (None, self._unsettled + 1)
        self._by_host = self.catalogue.logs_by_host() or {self.host: []}
        self._folders = {
            host: folder
            for host, files in self._by_host.items()
            if (folder := next((f.at.folder for f in files if f.at.kind != "events"), ""))
        }
        return settled

    def _list(self) -> Listing:
        """A file that is given by name brings its rotated files with it."""
        paths = [root for root in self._roots if root not in self._single_files]
        for root in self._single_files:
            folder, name = os.path.split(root)
            try:
                paths += [
                    f"{folder}/{n}" for n in sorted(os.listdir(folder)) if is_file_of(n, name)
                ]
            except OSError:
                paths.append(root)
        return self._archives.with_copies(list_files(paths))

    def _with_marks(self, batch: Batch, now: datetime) -> list[Event]:
        events, clock = batch.events, time.monotonic()
        for gap in events:
            if type(gap) is LogGapEvent:
                log.warning("gap in the logs of %s: %s", gap.host, gap.text)
        for file in batch.files:
            if file.at.kind == FORWARDED:
                file.report()  # Each of its logs has made a report of its own.
            else:
                self._unreported.setdefault(file.at.host, {})[file] = None
        busy = {event.host for event in events}
        unreadable = self._unreadable_by_host()
        # A host has one watermark: that of its own files, or else that of its forwarded logs.
        for event in self._streams.tick(caught_up=batch.complete and not batch.reached):
            if type(event) is not Watermark or not self._by_host.get(event.host):
                if type(event) is Watermark and event.host == self.host:
                    event.unreadable, self._is_forwarded_too = unreadable[self.host], True
                events.append(event)
        for host, files in self._by_host.items():
            if self._is_forwarded_too and not files:
                continue
            central = any(f.at.kind in SUBMIT_LOGS or f.at.kind in MANAGER_LOGS for f in files)
            unreported = self._unreported.get(host, {})
            wait = _HEARTBEAT if central else _REPORT_LINES if unreported else _EXECUTE_HEARTBEAT
            # A glidein has gone by the time its logs come, and is not to be missed.
            has_ended = bool(files) and all(f.found and f.found.is_whole for f in files)
            if (
                host in busy
                or has_ended
                or unreadable[host] != self._unreadable[host]
                or clock - self._marked.get(host, -wait) >= wait
            ):
                for file in [file for file in unreported if not file.pending]:
                    events.append(file.report())
                    del unreported[file]
                self._marked[host] = clock
                if not central and len(self._by_host) == 1:
                    self.pause = max(self.pause, _EXECUTE_GATHER)
                if batch.reached or not batch.complete:
                    reached = batch.reached or min((f.reached for f in files), default=now)
                    watermark = watermark_of(host, files, min(reached, now), "log")
                elif has_ended:
                    watermark = watermark_of(host, files, max(f.reached for f in files), "end")
                else:
                    watermark = watermark_of(host, files, now, "clock")
                watermark.unreadable = unreadable[host]
                events.append(watermark)
        self._unreadable = unreadable
        return events

    def _unreadable_by_host(self) -> Counter[str]:
        """Each path counts once: for the host in whose folder it lies, or else for the first."""
        if not (paths := [*self.catalogue.unreadable, *self._gone]):
            return Counter()
        hosts = {Path(f.at.folder): host for host, files in self._by_host.items() for f in files}
        first = min(self._by_host, default=self.host)
        return Counter(
            next(filter(None, map(hosts.get, Path(path).parents)), first) for path in paths
        )

    def _complain(self) -> None:
        unreadable = self.catalogue.unreadable
        problems = {
            f"cannot read {path}: {why}; it will be tried again" for path, why in unreadable.items()
        }
        problems.update(f"{folder} has gone; waiting for it to come back" for folder in self._gone)
        problems.update(
            f"{skip.found.shown} is skipped: {skip.reason}"
            for skip in self.catalogue.skipped.values()
            if "--time-format" in skip.reason
        )
        if not self.catalogue.files:
            problems.add(f"no HTCondor log in {', '.join(self._roots)} yet; waiting for one")
        for note in self.catalogue.notes:
            log.warning("%s", note)
        self.catalogue.notes.clear()
        for problem in sorted(problems - self._complained):
            log.warning("%s", problem)
        self._complained = problems
