"""Finds users' files that read like a daemon's log. A job can print anything."""

import os
import pwd
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from poolwatch.files.hosts import homes_of
from poolwatch.files.listing import Found
from poolwatch.files.log_file import LogFile
from poolwatch.files.overlaps import NewParser, last_time
from poolwatch.logs.recognise import has_usual_name
from poolwatch.model.events import LOG_KINDS

IMPOSTOR = "it reads like a daemon's log, but "
_OF_DAEMONS = frozenset(LOG_KINDS) - {"events", "dagman", "system"}
_MANY_AT_ONCE = ("starter", "other")
_JOB_OUTPUT = re.compile(r"(?:^|[._])(?:std)?(?:out|err)(?:put|or)?(?:[._][\d._]+)?$", re.I)


def by_place(
    new: Sequence[tuple[Found, str]], known: Iterable[LogFile], live: bool
) -> dict[Found, str]:
    """Why each of the `new` files, given with their kinds, is a user's. Alone, it is believed."""
    suspects = {found: _why(found) for found, kind in new if kind in _OF_DAEMONS}
    if not any(suspects.values()):
        return {}
    files = [*new, *((file.found, file.at.kind) for file in known if file.found)]
    others = {kind for found, kind in files if not (kind in _OF_DAEMONS and _why(found))}
    return {
        found: IMPOSTOR + why
        for found, why in suspects.items()
        if why and (others & _OF_DAEMONS or ((others or live) and _is_output(found.name)))
    }


def by_rival(
    new: Iterable[LogFile], files: Iterable[LogFile], parser: NewParser
) -> Iterator[tuple[LogFile, str]]:
    """New files that tell otherwise of a time that their daemon's own log covers."""
    whole: dict[tuple[str, str], list[LogFile]] = {}
    for file in files:
        if file.found and file.at.whole:
            whole.setdefault((file.at.host, file.at.kind), []).append(file)
    for file in new:
        if file.at.kind not in _OF_DAEMONS or not file.found or file.is_all_repeats:
            continue
        # An edited excerpt is no impostor, and neither is the log of another slot.
        by_name = not (_is_named(file) or file.at.repeats or file.at.kind in _MANY_AT_ONCE)
        with suppress(OSError):
            by_owner = _condor_uid() is not None and _owner(file) not in (0, _condor_uid())
            for own in whole.get((file.at.host, file.at.kind), ()) if by_name or by_owner else ():
                outranks = by_name and _is_named(own)
                outranks |= by_owner and _owner(own) == _condor_uid()
                if outranks and _overlap(file, own, parser):
                    yield file, f"{IMPOSTOR}{own.parser.file} covers that time and tells otherwise"
                    break


def _why(found: Found) -> str:
    if _is_output(found.name):
        return "is named as a job's output is"
    if any(name in homes_of(found) for name in found.folders):
        return "lies in a user's folder"
    return ""


def _is_output(name: str) -> bool:
    return _JOB_OUTPUT.search(name) is not None and not has_usual_name(name)


def _is_named(file: LogFile) -> bool:
    """A site's second schedd or collector has a log such as Schedd2Log."""
    return has_usual_name(file.at.name) or "Log" in file.at.name


def _owner(file: LogFile) -> int:
    assert file.found
    return os.stat(file.found.path).st_uid


@cache
def _condor_uid() -> int | None:
    try:
        return pwd.getpwnam("condor").pw_uid
    except KeyError:
        return None


def _overlap(one: LogFile, other: LogFile, parser: NewParser) -> bool:
    return one.at.first < last_time(other, parser) and other.at.first < last_time(one, parser)
