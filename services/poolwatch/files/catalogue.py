"""Knows which file is which, through renames, copies, truncation and reuse of inodes."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zlib import crc32

from poolwatch.files.clocks import Clocks
from poolwatch.files.day_order import settle_day_order
from poolwatch.files.first_look import FirstLook, Recognised, Skipped, in_keeping
from poolwatch.files.hosts import HostNames, Zones, digest, source_of
from poolwatch.files.impostors import IMPOSTOR, by_place, by_rival
from poolwatch.files.listing import Found, Listing
from poolwatch.files.log_file import LogFile, header_checksum, printable
from poolwatch.files.overlaps import mark_repeats
from poolwatch.files.years import Years
from poolwatch.logs.forwarded.parser import FORWARDED, ForwardedParser
from poolwatch.logs.parser import Parser
from poolwatch.logs.patterns import LinePattern
from poolwatch.logs.recognise import PARSERS, Head
from poolwatch.logs.stamps import Clock, TimeFormat
from poolwatch.logs.system import SYSLOG
from poolwatch.model.events import Event
from poolwatch.model.rotation import family_of, is_file_of
from poolwatch.model.routing import SUBMIT_LOGS
from poolwatch.model.words import listed
from poolwatch.settings.schema import Settings
from poolwatch.storage.positions import Position

_REMEMBER_GONE = 3600
_UNDATED = datetime(2000, 1, 1, tzinfo=UTC)


class Catalogue:
    def __init__(
        self,
        settings: Settings,
        fallback_host: str,
        patterns: Sequence[LinePattern] = (),
        positions: Iterable[Position] = (),
        everything: bool = False,
        live: bool = False,
    ) -> None:
        self.zones = Zones(settings.timezone)
        self._form = TimeFormat(settings.time_format)
        self._hosts = HostNames(settings.host, fallback_host)
        self._first_look = FirstLook(self._form, settings.system_logs, live)
        self._years = Years(settings.year)
        self._patterns, self._everything, self._live = patterns, everything, live
        self.sink: Callable[[list[bytes], str], list[Event]] = lambda records, host: []
        """Takes the records of a forwarder's files that are followed."""
        by_source = {position.source: position for position in positions}
        self.streams = by_source.pop(FORWARDED, None)
        """The state of the logs in those files. It is of no one file."""
        self.files = {source: self._open(position) for source, position in by_source.items()}
        self._by_alias = {file.at.alias: file for file in self.files.values()}
        self.is_history: Callable[[LogFile], bool] = lambda file: False
        """Whether a new file is from before all that is still of interest."""
        self.skipped: dict[tuple[int, int], Skipped] = {}
        self.unreadable: dict[str, str] = {}
        self.gaps: list[Event] = []
        self.notes: list[str] = []
        """What was made of logs that repeat or contradict each other."""
        self._clocks = Clocks()
        self._undated: dict[LogFile, str] = {}
        """New files, each with its first stamp."""
        for file in self.files.values():
            self._hosts.learn(file.at.folder, file.at.kind, file.at.host)
            self._hosts.learn_full_name(file.at.own_name)
            if file.at.kind in SUBMIT_LOGS and not (file.is_job_log or file.at.kind == "dagman"):
                self._hosts.learn_submit_host(file.at.host, file.at.own_name)

    def update(
        self, listing: Listing, roots: Sequence[str], relist: Callable[[], Listing] | None = None
    ) -> bool:
        """`roots` are the paths that were listed. Files elsewhere are not taken to be gone.

        A rotation during a listing hides files, so one that came or went is believed only if
        `relist` shows its log standing still. If not, this is False and nothing may be read yet.
        """
        self.unreadable = dict(listing.unreadable)
        by_inode = {file.at.inode: file for file in self.files.values() if not file.at.gone}
        before = {file: file.found for file in self.files.values()}
        for file in self.files.values():
            file.found = None
        strangers = [
            found
            for found in listing.files
            if not self._claim(by_inode.get(found.inode), found, before)
        ]
        for file, found in before.items():
            if file.found and not found and not file.at.alias:
                self._find_alias(file, file.found)
        lost = [file for file in self._absent(roots) if not file.at.gone]
        moving = {file.family for file in lost}
        skipped, self.skipped = self.skipped, {}
        new: list[tuple[Found, Head, bytes]] = []
        for found in strangers:
            known = skipped.get(found.inode)
            if known and known.holds_for(found) and (known.for_good or not lost):
                self.skipped[found.inode] = known
            elif recognised := self._recognise(found):
                new.append((found, *recognised))
        moving |= {found.family for found, _, _ in new}
        if relist and moving and not relist().confirms(listing, moving):
            return False
        complete = self._adopt(new, lost)
        self._reconcile()
        if not complete and relist:
            return False
        for file in self._absent(roots):
            self._lose(file)
        return True

    def _reconcile(self) -> None:
        """Settle how the files' stamps are to be read, and which entries another file has too."""
        new, self._undated = self._undated, {}
        files = [file for file in self.files.values() if file.at.kind != FORWARDED]
        self._date(new)
        settle_day_order(files, self._form, self._live)
        if swapped := [file.parser.file for file in new if file.at.day_first]:
            self.notes.append(
                f"The dates in {listed(sorted(set(swapped)))} were read with the day first. If "
                "that is wrong, give --time-format."
            )
            self._years.forget()
            self._date(new)
        told = len(self._clocks.notes)
        self._clocks.line_up(files)
        for file in list(filter(self.is_history, new)):
            self._leave_out(file, new, "older than what was read")
        self.notes += list(self._clocks.notes)[told:]
        # Before repeats are marked, or entries could be left to a file that is then not read.
        for file, why in list(by_rival(new, files, self._parser)) if new else ():
            self.notes.append(f"{file.parser.file} was not read: {why}.")
            self._leave_out(file, new, why)
        if logs := [file for file in new if file.at.kind != FORWARDED]:
            self.notes += mark_repeats(logs, files, self._parser)
        for file in new:
            file.position()  # What is saved before their events go out must hold all this.

    def _leave_out(self, file: LogFile, new: dict[LogFile, str], why: str) -> None:
        assert file.found
        self.skipped[file.found.inode] = Skipped(file.found, why, why.startswith(IMPOSTOR))
        del self.files[file.at.source], new[file]
        self._by_alias.pop(file.at.alias, None)
        file.found = None

    def _date(self, new: dict[LogFile, str]) -> None:
        for file, stamp in new.items():
            self._years.learn(file.at.host, stamp, file.parser.clock.form)
        for file, stamp in new.items():
            if file.found:
                at, clock = file.at, file.parser.clock
                clock.last = self._years.start_of(
                    file.found.path, file.found.modified, at.host, stamp, clock.form, at.kind
                )
                at.first = clock.last = clock.read(stamp) or clock.last
                at.states_zone = clock.form.states_zone(stamp)

    def _absent(self, roots: Sequence[str]) -> list[LogFile]:
        return [
            file
            for file in self.files.values()
            if file.found is None and _is_under(file, roots, self.unreadable)
        ]

    def _claim(
        self, file: LogFile | None, found: Found, before: dict[LogFile, Found | None]
    ) -> bool:
        if file is None:
            return False
        if before[file] != found or file.error:
            try:
                if found.size < file.at.offset or not file.continues_in(found):
                    return False
                file.error = ""
            except FileNotFoundError:
                return False
            except OSError as error:
                file.error = self.unreadable[found.shown] = error.strerror or "cannot be read"
        file.is_at(found)
        return True

    def _find_alias(self, file: LogFile, found: Found) -> None:
        """For a stored position that has none."""
        at, (head, _) = file.at, self._recognise(found) or (None, None)
        if head and source_of(at.host, found.name, head) == at.source:
            at.own_name, at.states_zone = head.host, self._form.states_zone(head.stamp)
            at.alias_host = self._hosts.other_name(at.host, found, head)
            at.alias = at.alias_host and source_of(at.alias_host, found.name, head)
            self._by_alias[at.alias] = file

    def _recognise(self, found: Found) -> Recognised | None:
        try:
            seen = self._first_look.at(found)
        except OSError as error:
            self.unreadable[found.shown] = error.strerror or "cannot be read"
            return None
        if isinstance(seen, Skipped):
            self.skipped[found.inode] = seen
            return None
        return seen

    def _adopt(self, new: list[tuple[Found, Head, bytes]], lost: list[LogFile]) -> bool:
        """False if a file was rotated meanwhile. The next listing will have it."""
        kinds_of = [(found, head.kind) for found, head, _ in new]
        impostors = by_place(kinds_of, self.files.values(), self._live)
        for found, why in impostors.items():
            self.skipped[found.inode] = Skipped(found, why, for_good=True)
            self.notes.append(f"{printable(found.name)} was not read: {why}.")
        if not (new := [each for each in new if each[0] not in impostors]):
            return True
        if self._live:
            kinds = {file.family: file.at.kind for file in self.files.values()}
            new = [(f, in_keeping(head, kinds.get(f.family), data), data) for f, head, data in new]
        lost_from: dict[str, list[LogFile]] = defaultdict(list)
        for file in lost:
            lost_from[file.family].append(file)
        complete = True
        for found, head, _ in new:
            if not found.pasted or head.kind in SUBMIT_LOGS:
                self._hosts.learn(found.folder, head.kind, head.host)
        for found, head, _ in new:
            if head.kind in SUBMIT_LOGS and not head.is_users:
                self._hosts.learn_submit_host(self._hosts.of(found, head), head.host)
        named = [
            (found, head, data, printable(self._hosts.of(found, head))) for found, head, data in new
        ]
        with_negotiator = {host for _, head, _, host in named if head.kind == "negotiator"}
        with_negotiator |= {f.at.host for f in self.files.values() if f.at.kind == "negotiator"}
        for found, head, data, host in sorted(
            named, key=lambda item: (-item[0].size, item[0].shown)
        ):
            if head.kind == "match" and host in with_negotiator:
                self.skipped[found.inode] = Skipped(found, "the NegotiatorLog has the same lines")
                continue
            try:
                # A copy is known by its bytes, whatever a longer look at them would make of it.
                for file in lost_from[found.family]:
                    if file.found is None and file.at.offset and file.continues_in(found):
                        file.is_at(found)
                        break
                else:
                    self._adopt_one(found, head, data, host)
            except OSError:
                complete = False
        return complete

    def _adopt_one(self, found: Found, head: Head, data: bytes, host: str) -> None:
        alias_host = self._hosts.other_name(host, found, head)
        source = source_of(host, found.name, head)
        alias = alias_host and source_of(alias_host, found.name, head)
        if head.local_name:  # A position from format 1 has a source without it.
            older = source_of(host, found.name, replace(head, local_name=""))
            while file := self.files.get(older):
                if file.found and self._joins(file, found):
                    return
                older = digest(older)
        while True:
            twin = self.files.get(alias) or (None if "." in host else self._by_alias.get(source))
            if any(file and self._joins(file, found) for file in (self.files.get(source), twin)):
                return
            if source not in self.files:
                break
            source, alias = digest(source), alias and digest(alias)
        position = Position(
            source=source,
            host=host,
            kind=head.kind,
            folder=found.folder,
            name=found.name,
            first=_UNDATED,
            inode=found.inode,
            size=found.size,
            rotated_in=head.rotated_in,
            whole=not found.pasted and (head.rotated_in or b") STARTING UP" in data[:1024]),
            prefix=(
                len(data),
                crc32(data) if head.sequence is None else header_checksum(data[:1024]),
            ),
            sequence=head.sequence,
            bytes_before=head.bytes_before,
            own_name=head.host,
            alias=alias,
            alias_host=alias_host,
        )
        file = self.files[source] = self._by_alias[alias] = self._open(position)
        file.is_at(found)
        self._undated[file] = head.stamp

    def _joins(self, file: LogFile, found: Found) -> bool:
        """Whether it is a copy of that file. If so, the longer of the two is read on."""
        if not file.is_copy(found):
            return False
        if file.found and file.found.size >= found.size:
            self.skipped[found.inode] = Skipped(found, f"a copy of {file.found.shown}")
        else:
            file.is_at(found)
        return True

    def _open(self, position: Position) -> LogFile:
        if position.shift_zone != str(self.zones.of(position.host)):
            position.first -= timedelta(seconds=position.shift)
            position.shift, position.shift_zone = 0, ""
        return LogFile(position, self._parser(position))

    def _parser(self, at: Position) -> Parser:
        form = self._form.day_first if at.day_first else self._form
        form = SYSLOG if at.kind == "system" else form
        parser = PARSERS[at.kind](
            at.host,
            printable(at.name),
            at.source,
            Clock(form, self.zones.of(at.host), at.first, at.shift),
            [pattern for pattern in self._patterns if pattern.applies_to(at.kind)],
            self._everything,
        )
        if isinstance(parser, ForwardedParser):
            parser.sink = lambda records, host: self.sink(records, host)
        return parser

    def _lose(self, file: LogFile) -> None:
        at = file.at
        if not at.gone:
            at.gone = time.time()
            if at.size > at.offset and at.size != file.drained_at:
                what = f"{at.name} was removed with at least {at.size - at.offset:,} bytes unread"
                self.gaps.append(file.gap_after(printable(what)))
        elif time.time() - at.gone > _REMEMBER_GONE and not file.pending:
            del self.files[at.source]
            self._by_alias.pop(at.alias, None)

    def logs_by_host(self) -> dict[str, list[LogFile]]:
        by_host: dict[str, list[LogFile]] = defaultdict(list)
        for file in self.files.values():
            if file.found and file.at.kind != FORWARDED:
                by_host[file.at.host].append(file)
        return by_host

    def positions(self, as_saved: bool = False) -> list[Position]:
        """Where to go on from: now that all that was handed out is safe, or as it last was."""
        files = [file.saved if as_saved else file.position() for file in self.files.values()]
        return [*files, self.streams] if self.streams else files


def _is_under(file: LogFile, roots: Sequence[str], unreadable: dict[str, str]) -> bool:
    path = os.path.join(file.at.folder, file.at.name)

    def within(root: str) -> bool:
        return path.startswith(root.rstrip("/") + "/") or is_file_of(path, family_of(root))

    return any(map(within, roots)) and not any(map(within, unreadable))
