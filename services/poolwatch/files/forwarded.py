"""Makes a plain file of each log in a forwarder's saved files."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from poolwatch.files.listing import Found, Listing, found_at
from poolwatch.logs.forwarded.pieces import Log, Piece
from poolwatch.logs.forwarded.records import is_forwarded
from poolwatch.logs.forwarded.sorter import (
    MIXED,
    MOST_LOGS,
    Sorter,
    kinds_in,
    may_be_mixed,
    name_of,
)
from poolwatch.logs.parser import ENTRY_LIMIT
from poolwatch.logs.recognise import SAMPLE, looks_like_daemon_log, recognise
from poolwatch.logs.stamps import TimeFormat
from poolwatch.model.errors import UserError
from poolwatch.model.rotation import age_of, family_of
from poolwatch.model.words import listed, plural
from poolwatch.settings.schema import Settings

_BLOCK = 8 << 20
_UNNAMED = "?"
_SENT_AT = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[.\d]*")


@dataclass
class _Copy:
    log: Log
    origin: Found
    """The forwarder's file in which the log began."""
    path: Path
    lines: int = 0
    kinds: set[str] = field(default_factory=set)


def split_forwarded(listing: Listing, scratch: Path, settings: Settings) -> list[str]:
    """Put the logs in the place of the files that hold them. Returns notes for the reader."""
    splitter = _Splitter(scratch, settings)
    heads = {found: head for found in listing.files if (head := splitter.head_of(found))}
    if not heads:
        return []
    for found in _in_order(heads):
        try:
            splitter.read(found)
        except OSError as error:
            listing.unreadable[found.shown] = error.strerror or "cannot be read"
    logs = list(splitter.logs())
    if not (logs or splitter.mixed):  # Another program's logs, which the catalogue will skip.
        return []
    listing.unreadable |= splitter.mixed | splitter.unplaced
    listing.files = [found for found in listing.files if found not in heads] + logs
    return splitter.notes()


def _in_order(heads: dict[Found, bytes]) -> list[Found]:
    """Oldest first, and with no file that is only a copy of another's start."""
    families: dict[str, list[Found]] = defaultdict(list)
    for found in {heads[f]: f for f in sorted(heads, key=lambda f: f.size)}.values():
        families[found.family].append(found)

    def began(files: list[Found]) -> tuple[list[bytes], float]:
        return _SENT_AT.findall(heads[files[0]])[:1], files[0].modified

    rotations = [sorted(files, key=lambda f: age_of(f.name)) for files in families.values()]
    return [found for files in sorted(rotations, key=began) for found in files]


class _Splitter:
    def __init__(self, scratch: Path, settings: Settings) -> None:
        self._scratch, self._form = scratch, TimeFormat(settings.time_format)
        self._system_logs = {os.path.basename(path) for path in settings.system_logs}
        self._sorter = Sorter(self._form)
        self._copies: dict[Piece, _Copy] = {}
        self._origins: dict[Log, Found] = {}
        self._foreign = Counter[str]()
        self.mixed: dict[str, str] = {}
        self.unplaced: dict[str, str] = {}
        """Both say what was left out of each file."""

    def head_of(self, found: Found) -> bytes:
        """Nothing unless a forwarder wrote it."""
        with suppress(OSError), found.open() as stream:
            if not {found.name, family_of(found.name)} & self._system_logs:
                head = stream.read(SAMPLE)
                return head if is_forwarded(head, self._form) else b""
        return b""

    def read(self, found: Found) -> None:
        sorter, too_long = self._sorter, False
        with open(found.path, "rb") as stream:
            while block := stream.read(_BLOCK) + stream.readline(ENTRY_LIMIT):
                records, too_long = block.split(b"\n")[too_long:], not block.endswith(b"\n")
                # Records that name no host are of as many hosts as there are folders.
                grown = sorter.sort(records, _UNNAMED + found.folder)
                if max(len(sorter.logs), len(self._copies)) > MOST_LOGS:
                    raise UserError(
                        f"{found.shown} holds over {MOST_LOGS:,} logs; give fewer hosts at a time"
                    )
                for piece, log in grown.items():
                    self._write(piece, log, found)
        if unplaced := [f"{plural(n, 'line')} {why}" for why, n in sorter.unplaced.items() if n]:
            self.unplaced[found.shown] = f"left out {', and '.join(unplaced)}"
        sorter.unplaced.clear()

    def logs(self) -> Iterator[Found]:
        for piece, copy in self._copies.items():
            log, origin, name = copy.log, copy.origin, name_of(copy.log)
            host = "" if log.host.startswith(_UNNAMED) else log.host.lower()
            folders = re.split(r"[/\\]", log.path)[:-1]
            shown = "/".join(filter(None, (origin.shown, host, *folders, name)))
            with copy.path.open("rb") as stream:
                head = stream.read(SAMPLE)
            if len(copy.kinds) > 1:
                self.mixed[shown] = f"left out {plural(copy.lines, 'line')} {MIXED}"
            elif (
                recognise(head, name, self._form)
                or looks_like_daemon_log(head)
                or name in self._system_logs
            ):
                found = found_at(copy.path, shown, origin.folders, origin.modified)
                yield found._replace(forwarded=(host, piece.offsets))
            else:
                self._foreign[name] += copy.lines

    def notes(self) -> list[str]:
        notes = []
        if repeated := self._sorter.repeated:
            notes.append(f"{plural(repeated, 'forwarded line')} came again, and counted once.")
        if foreign := self._foreign:
            lines = plural(foreign.total(), "forwarded line")
            names = listed(name[:80] for name, _ in foreign.most_common())
            notes.append(f"Passed over {lines} of logs that poolwatch does not know: {names}.")
        return notes

    def _write(self, piece: Piece, log: Log, found: Found) -> None:
        if not (copy := self._copies.get(piece)):
            path = self._scratch / f"forwarded-{len(self._copies)}"
            copy = self._copies[piece] = _Copy(log, self._origins.setdefault(log, found), path)
        if may_be_mixed(log):
            copy.kinds |= kinds_in(piece.text)
        try:
            with copy.path.open("ab") as out:
                out.write(piece.text)
        except OSError as error:
            raise UserError(
                f"cannot take {found.shown} apart: {error.strerror}; set TMPDIR to a folder with "
                "room"
            ) from None
        copy.lines += piece.text.count(b"\n")
        piece.take(len(piece.text))
