"""What a file that has not been seen before is: some kind of log, or else why it is skipped."""

import os
from dataclasses import dataclass, replace
from typing import NamedTuple

from poolwatch.files.listing import Found, is_never_a_log
from poolwatch.files.log_file import PREFIX
from poolwatch.files.unpack import is_packed
from poolwatch.logs.banner import is_in_banner
from poolwatch.logs.forwarded.parser import FORWARDED
from poolwatch.logs.recognise import SAMPLE, Head, looks_like_daemon_log, recognise
from poolwatch.logs.stamps import TimeFormat
from poolwatch.logs.system import first_line
from poolwatch.model.rotation import family_of

NOT_A_LOG = "not an HTCondor log"
EMPTY = "empty"


class Recognised(NamedTuple):
    head: Head
    prefix: bytes


@dataclass(frozen=True)
class Skipped:
    found: Found
    reason: str
    for_good: bool = False
    """Growing cannot make it a log."""

    def holds_for(self, now: Found) -> bool:
        if self.for_good:
            return now.size >= self.found.size and now.path == self.found.path
        return (self.found.size, self.found.modified) == (now.size, now.modified)


class FirstLook:
    def __init__(self, form: TimeFormat, system_logs: list[str], live: bool) -> None:
        self._form, self._live = form, live
        self._system_logs = {os.path.basename(path) for path in system_logs}

    def at(self, found: Found) -> Recognised | Skipped | None:
        """None if it has gone. Raises OSError if it may be a log, but cannot be read."""
        try:
            return self._read(found)
        except FileNotFoundError:
            return None
        except OSError:
            if is_never_a_log(found.name):
                return Skipped(found, "it is not a log", for_good=True)
            raise

    def _read(self, found: Found) -> Recognised | Skipped:
        is_growing = self._live and not found.is_whole
        with found.open() as stream:
            data = stream.read(min(SAMPLE, found.size))
            # Its first line may be half written.
            sample = data[: data.rfind(b"\n") + 1] if is_growing else data
            if {found.name, family_of(found.name)} & self._system_logs:
                return _system_log(found, sample)
            if self._live and self._is_forwarded(sample):
                # By its time of change, a forwarder's file is read after its earlier ones.
                first = sample.partition(b"\n")[0].decode("latin-1")
                return Recognised(
                    Head(FORWARDED, first, str(int(found.modified)), ""), data[:PREFIX]
                )
            if is_growing and is_in_banner(sample):
                return Skipped(found, EMPTY)
            kind = found.pasted.kind if found.pasted else ""
            head = recognise(sample, found.name, self._form, kind)
            if head is None and found.size > SAMPLE and not is_packed(data):
                stream.seek(max(found.size - SAMPLE, 0))
                if head := recognise(stream.read(SAMPLE), found.name, self._form):
                    head = Head(head.kind, data.decode("latin-1"), head.stamp, head.host)
        if head is None:
            return Skipped(found, _why_not(data), found.size > 2 * SAMPLE)
        return Recognised(head, data[:PREFIX])

    def _is_forwarded(self, sample: bytes) -> bool:
        from poolwatch.logs.forwarded.records import is_forwarded

        return is_forwarded(sample, self._form)


def in_keeping(head: Head, kind: str | None, data: bytes) -> Head:
    """The first lines of a new file say less of its kind than the file before it did."""
    if "system" in (head.kind, kind) or FORWARDED in (head.kind, kind):
        return head
    if kind is None or kind == "other" or "events" in (head.kind, kind) or b"STARTING UP" in data:
        return head
    return replace(head, kind=kind)


def _system_log(found: Found, data: bytes) -> Recognised | Skipped:
    if line := first_line(data):
        return Recognised(Head("system", *line, host=""), data[:PREFIX])
    reason = "it is in system_logs, but has no time stamps that can be read"
    return Skipped(found, reason if data.strip() else EMPTY)


def _why_not(data: bytes) -> str:
    if not data.strip():
        return EMPTY
    if is_packed(data):
        return "in UTF-16, or an archive without the usual end to its name"
    if looks_like_daemon_log(data):
        return "it has HTCondor's messages but no time stamps that can be read; give --time-format"
    return NOT_A_LOG
