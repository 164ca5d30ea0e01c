"""Reads saved logs to their ends, and gives batches of events with watermarks."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from poolwatch.files.catalogue import Catalogue
from poolwatch.files.first_look import EMPTY, NOT_A_LOG
from poolwatch.files.listing import STANDARD_INPUT, Listing, check_paths
from poolwatch.files.log_file import printable
from poolwatch.files.merge import read_all
from poolwatch.files.pastes import Paste, split_pastes
from poolwatch.files.unpack import unpack
from poolwatch.files.watermarks import watermark_of
from poolwatch.logs.forwarded.parser import GLANCE, may_be_forwarded
from poolwatch.logs.parser import ENTRY_LIMIT
from poolwatch.logs.patterns import LinePattern
from poolwatch.logs.recognise import LOG_NAMES, foreign_kinds, has_usual_name
from poolwatch.logs.stamps import TimeFormat
from poolwatch.model.errors import UserError
from poolwatch.model.events import Event
from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.words import listed, plural
from poolwatch.settings.schema import Settings
from poolwatch.storage.positions import Position

_FEW_FILES = 8
_SAMPLES, _SAMPLE_BYTES = 16, 8 << 10


class SavedLogs:
    """Reads files once, to their ends."""

    def __init__(
        self,
        catalogue: Catalogue,
        listing: Listing,
        paths: Sequence[str],
        pastes: Sequence[Paste] = (),
    ) -> None:
        self.pastes = pastes
        catalogue.update(listing, [os.path.abspath(path) for path in paths])
        self.catalogue, self._paths = catalogue, paths
        self.by_host = catalogue.logs_by_host()
        self.size = sum(
            max(f.at.size - f.at.offset, 0) for files in self.by_host.values() for f in files
        )
        self.done = 0

    def require_logs(self, settings_will_do: bool = False) -> None:
        if self.by_host or (settings_will_do and any(p.settings for p in self.pastes)):
            return
        reasons = {skip.found.shown: skip.reason for skip in self.catalogue.skipped.values()}
        reasons |= {paste.found.shown: NOT_A_LOG for paste in self.pastes}
        reasons |= self.catalogue.unreadable
        telling = [(path, why) for path, why in reasons.items() if why not in (NOT_A_LOG, EMPTY)]
        where = ", ".join(
            "standard input" if path == STANDARD_INPUT else path for path in self._paths[:3]
        )
        if telling:
            raise UserError(f"no HTCondor log could be read in {where}. {': '.join(telling[0])}")
        what = "it is empty" if set(reasons.values()) <= {EMPTY} else "nothing there looks like one"
        raise UserError(
            f"no HTCondor log in {where}: {what}; give a job's log file, or the folder that "
            "`condor_config_val LOG` names"
        )

    def problems(self) -> list[str]:
        """What could not be read, for commands that give no report."""
        problems = [f"{path}: {why}" for path, why in self.catalogue.unreadable.items()]
        problems += [
            f"{skip.found.shown} was skipped: {skip.reason}"
            for skip in self.catalogue.skipped.values()
            if "--time-format" in skip.reason
        ]
        for file in (file for files in self.by_host.values() for file in files):
            name, counts = file.parser.file, file.parser.counts
            if counts.dropped:
                problems.append(
                    f"{name}: {plural(counts.dropped, 'line')} over the limit of "
                    f"{ENTRY_LIMIT >> 20} MiB went unread"
                )
            if counts.unrecognised:
                problems.append(
                    f"{name}: {plural(counts.unrecognised, 'line')} not understood, such as: "
                    f"{file.parser.example[:70]}"
                )
        return problems + self.catalogue.notes + self.mixtures()

    def mixtures(self) -> list[str]:
        """Files that hold more than one log, and are too large to be taken apart."""
        notes = []
        files = (file for files in self.by_host.values() for file in files)
        unusual = [
            file
            for file in files
            if file.found and not (has_usual_name(file.at.name) or file.found.pasted)
        ]
        # People paste logs together into a few files. Many files are jobs' own logs.
        for file in unusual if len(unusual) <= _FEW_FILES else ():
            assert file.found
            samples = _samples(file.found.path, file.found.size)
            if others := {k for sample in samples for k in foreign_kinds(sample, file.at.kind)}:
                notes.append(
                    f"{file.parser.file} was read as a {LOG_NAMES.get(file.at.kind, 'log')}, so "
                    f"its {listed(sorted(others), 9)} lines were not used. Give each log as a file "
                    "of its own."
                )
        return notes

    def positions(self) -> list[Position]:
        return self.catalogue.positions()

    def events(self) -> Iterator[list[Event]]:
        """What the logs say, without the watermarks and totals that an engine needs."""
        for batch in read_all(self.catalogue, live=False):
            self.done += batch.size
            yield batch.events

    def batches(self, others: Sequence[Event] = ()) -> Iterator[list[Event]]:
        """`others` are events from elsewhere. They go out when the logs reach their time."""
        others = list(others)
        for batch in read_all(self.catalogue, live=False):
            self.done += batch.size
            events = batch.events
            if others and (batch.reached is None or batch.reached >= others[0].time):
                events, others = events + others, []
            events += [file.report() for file in batch.files if not file.pending]
            hosts = {f.at.host: None for f in batch.files} if batch.reached else self.by_host
            for host in hosts:
                files = self.by_host[host]
                last = max(file.reached for file in files)
                if batch.reached:
                    events.append(watermark_of(host, files, min(last, batch.reached), "log"))
                else:
                    events.append(watermark_of(host, files, last, "end"))
            yield events


def _samples(path: str, size: int) -> Iterator[bytes]:
    with suppress(OSError), open(path, "rb") as stream:
        for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            stream.seek(start)
            yield stream.read(_SAMPLE_BYTES)


def _start_of(path: str) -> bytes:
    with suppress(OSError), open(path, "rb", buffering=0) as stream:
        return stream.read(GLANCE)
    return b""


@contextmanager
def saved_logs(
    paths: Sequence[str],
    settings: Settings,
    patterns: Sequence[LinePattern],
    positions: Iterable[Position] = (),
    fallback_host: str = UNKNOWN_HOST,
    everything: bool = False,
) -> Iterator[SavedLogs]:
    check_paths(paths)
    catalogue = Catalogue(settings, fallback_host, patterns, positions, everything)
    with tempfile.TemporaryDirectory(prefix="poolwatch-") as scratch:
        listing = unpack(paths, Path(scratch))
        if hidden := sorted(set(map(printable, listing.hidden))):
            catalogue.notes.append(
                f"Hidden folders were passed over: {listed(hidden)}. Give one as a path to read it."
            )
        if any(may_be_forwarded(_start_of(found.path)) for found in listing.files):
            from poolwatch.files.forwarded import split_forwarded

            catalogue.notes += split_forwarded(listing, Path(scratch), settings)
        pastes = split_pastes(listing, Path(scratch), TimeFormat(settings.time_format))
        yield SavedLogs(catalogue, listing, paths, pastes)
