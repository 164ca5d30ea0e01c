"""Lets a follower read compressed files and archives, through plain copies."""

import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from poolwatch.files.catalogue import Catalogue
from poolwatch.files.listing import Found, Listing, list_files
from poolwatch.files.log_file import LogFile, printable
from poolwatch.files.unpack import unpack
from poolwatch.model.errors import UserError
from poolwatch.model.rotation import family_of

_COMPRESSED = re.compile(r"(.+)(?<!\.tar)\.(?:gz|xz|bz2|zst)")
_BUNDLE = re.compile(r".+\.(?:zip|tgz|txz|tbz2?|tar(?:\.(?:gz|xz|bz2|zst))?)", re.IGNORECASE)
_MOST_BUNDLES = 50
"""Unpacked at a time. The others wait for the next poll."""
_DAY = 24 * 3600
# Workers remember every file for this long, so one that is sent again does no harm.
_REMEMBERED = 7 * _DAY
_WRITING_SECONDS = 60

_Version = tuple[tuple[int, int], int, float]
"""A file's inode, size and time of change, which renaming leaves as they are."""


@dataclass
class _Copy:
    name: str
    folder: str
    plain: list[Found]
    """Their names and folders go on from those of the packed file."""
    problem: str
    made: float
    is_bundle: bool
    """An archive of several files, as opposed to one that logrotate has compressed."""
    has_waited: bool = False
    """It has been listed, for long enough that its writer must have finished."""


class Archives:
    """A copy lasts until it has been read, and then counts as a file that is gone.

    Positions say nothing of a file that was read and compressed long ago. It is known by being
    older than the file that its log had reached.
    """

    def __init__(self, catalogue: Catalogue, scratch: Path | None) -> None:
        """`scratch` is a folder for the copies that nothing else uses. By default, TMPDIR."""
        self._catalogue, self._scratch = catalogue, scratch
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        self._copies: dict[_Version, _Copy] = {}
        self._done: set[_Version] = set()
        self._seen: set[_Version] = set()
        self._reached: dict[str, datetime] = {}
        """For each log, the start of the newest file that had been begun."""
        self._since = time.time() - _REMEMBERED
        files = catalogue.files.values()
        for file in files:
            if file.started:
                first = file.at.first
                self._reached[file.family] = max(first, self._reached.get(file.family, first))
        self._unfinished = {f.family for f in files if f.at.size > f.at.offset and not f.at.gone}
        if stopped := max((file.reached.timestamp() for file in files), default=0):
            self._since = min(self._since, stopped)
        catalogue.is_history = self._is_history

    def with_copies(self, listing: Listing) -> Listing:
        """The listing with a copy in place of each compressed file that may have news."""
        packed = {f: named[1] for f in listing.files if (named := _COMPRESSED.fullmatch(f.path))}
        packed |= {found: "" for found in listing.files if _BUNDLE.fullmatch(found.path)}
        versions = set(map(_version, packed))
        seen, self._seen = self._seen, versions
        bundles = sum(copy.is_bundle and not copy.problem for copy in self._copies.values())
        self._done &= versions
        for version in self._copies.keys() - versions:
            self._discard(version)
        if not packed:
            return listing
        paths = {found.path for found in listing.files}
        listing.files = [found for found in listing.files if found not in packed]
        for found, source in packed.items():
            # logrotate removes the plain file only when the compressed one is whole.
            being_written = source in paths and family_of(source) != source
            if being_written or _version(found) in self._done or self._is_too_old(found):
                continue
            if not source and _version(found) not in self._copies:
                # One that is being written is not unpacked anew at each poll.
                if _version(found) not in seen or bundles >= _MOST_BUNDLES:
                    continue
                bundles += 1
            if not (copy := self._copy_of(found, is_bundle=not source)):
                listing.vanished.append(found.path)
                continue
            copy.has_waited = time.monotonic() - copy.made >= _WRITING_SECONDS
            if copy.is_bundle and copy.problem and not copy.has_waited:
                continue  # Its writer may only have paused.
            listing.files += [
                plain._replace(
                    shown=found.shown + plain.shown,
                    folders=found.folders + plain.folders,
                    is_whole=copy.is_bundle,
                )
                for plain in copy.plain
            ]
            if copy.problem:
                listing.unreadable[found.shown] = copy.problem
        return listing

    def release(self) -> None:
        """After a whole poll, delete the copies that have been read."""
        if not self._copies:
            return
        readers = {file.found.path: file for file in self._catalogue.files.values() if file.found}
        for version, copy in list(self._copies.items()):
            files = [readers[plain.path] for plain in copy.plain if plain.path in readers]
            if any(file.has_more or file.pending or file.error for file in files) or (
                copy.problem and not copy.has_waited
            ):
                continue
            if files and copy.problem:
                what = f"{copy.name} is damaged, so only its start was read"
                self._catalogue.gaps.append(files[-1].gap_after(printable(what)))
            if copy.plain or not copy.problem:
                self._done.add(version)
            elif copy.is_bundle:
                continue  # It stays on the list of unreadable files until it changes.
            self._discard(version)

    def _is_too_old(self, found: Found) -> bool:
        """By its time of change, which spares unpacking years of them at each start."""
        if found.family in self._unfinished:
            return False
        if _BUNDLE.fullmatch(found.path):
            # `mv` and `rsync` keep a file's time of change, but not its inode's.
            with suppress(OSError):
                return max(found.modified, os.stat(found.path).st_ctime) < self._since
        reached = self._reached.get(found.family)
        # A log's times may be a day off, through its zone.
        return found.modified < (reached.timestamp() - 2 * _DAY if reached else self._since)

    def _is_history(self, file: LogFile) -> bool:
        reached = self._reached.get(file.family)
        return bool(reached and _COMPRESSED.fullmatch(file.at.name) and file.at.first < reached)

    def _copy_of(self, found: Found, is_bundle: bool) -> _Copy | None:
        """None if it was rotated meanwhile."""
        version = _version(found)
        if version in self._copies:
            return self._copies[version]
        copy = self._copies[version] = _Copy(found.name, "", [], "", time.monotonic(), is_bundle)
        try:
            if self._scratch:
                self._scratch.mkdir(mode=0o700, exist_ok=True)
            copy.folder = tempfile.mkdtemp(prefix="poolwatch-", dir=self._scratch)
            unpacked = unpack([found.path], Path(copy.folder))
            if list(map(_version, list_files([found.path]).files)) != [version]:
                raise FileNotFoundError
            copy.plain = [
                f._replace(shown=f.shown.removeprefix(found.path)) for f in unpacked.files
            ]
            copy.problem = next(iter(unpacked.unreadable.values()), "")
        except FileNotFoundError:
            self._discard(version)
            return None
        except OSError as error:
            copy.problem = f"it cannot be unpacked: {error.strerror}"
        except UserError as error:
            copy.problem = str(error)
        return copy

    def _discard(self, version: _Version) -> None:
        if folder := self._copies.pop(version).folder:
            shutil.rmtree(folder, ignore_errors=True)
        if self._scratch:
            with suppress(OSError):
                os.rmdir(self._scratch)


def _version(found: Found) -> _Version:
    return found.inode, found.size, found.modified
