"""Finds users' files that read like a daemon's log. A job can print anything."""

import os
import pwd
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache

from poolwatch.files.hosts import homes_of
from poolwatch.files.listing import Found
from poolwatch.files.log_file import LogFile
from poolwatch.files.overlaps import NewParser, last_time, seconds_of_its_own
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
    suspects = {found: why_users(found) for found, kind in new if kind in _OF_DAEMONS}
    if not any(suspects.values()):
        return {}
    files = [*new, *((file.found, file.at.kind) for file in known if file.found)]
    others = {kind for found, kind in files if not (kind in _OF_DAEMONS and why_users(found))}
    return {
        found: IMPOSTOR + why
        for found, why in suspects.items()
        if why and (others & _OF_DAEMONS or ((others or live) and _is_output(found.name)))
    }


def by_rival(
    new: Iterable[LogFile], files: Iterable[LogFile], parser: NewParser
) -> Iterator[tuple[LogFile, str]]:
    """New files that tell otherwise of a time that their daemon's own log covers."""
    by_host: dict[str, list[LogFile]] = {}
    for file in files:
        if file.found and file.at.kind in _OF_DAEMONS:
            by_host.setdefault(file.at.host, []).append(file)
    for file in new:
        if file.at.kind in _OF_DAEMONS and file.found:
            with suppress(OSError):
                if own := _contradicting(file, by_host[file.at.host], parser):
                    yield file, f"{IMPOSTOR}{own.parser.file} covers that time and tells otherwise"


def _contradicting(file: LogFile, of_host: list[LogFile], parser: NewParser) -> LogFile | None:
    # The log of another slot is no impostor.
    by_name = not (_is_named(file) or file.at.kind in _MANY_AT_ONCE)
    by_owner = _condor_uid() is not None and _owner(file) not in (0, _condor_uid())
    rivals = [
        own
        for own in (of_host if by_name or by_owner else ())
        if own.at.kind == file.at.kind
        and ((by_name and _is_named(own)) or (by_owner and _owner(own) == _condor_uid()))
        and own.at.first <= last_time(file, parser)
        and file.at.first <= _covered_until(own, of_host, parser)
    ]
    whole = [own for own in rivals if own.at.whole]
    seconds = seconds_of_its_own(file, rivals, parser) if whole else set()
    for own in whole:
        until = _covered_until(own, of_host, parser)
        if any(own.at.first < second < until for second in seconds):
            return own
    return None


def _covered_until(own: LogFile, of_host: list[LogFile], parser: NewParser) -> datetime:
    """A master is silent while all is well, so the logs beside its own show that it is in use."""
    if own.at.name != "MasterLog" or _has_exited(own):
        return last_time(own, parser)
    beside = (f for f in of_host if f.at.folder == own.at.folder and has_usual_name(f.at.name))
    return max(last_time(file, parser) for file in beside)


def _has_exited(file: LogFile) -> bool:
    assert file.found
    with file.found.open() as stream:
        stream.seek(max(file.found.size - 40, 0))
        return b"EXITING WITH STATUS" in stream.read(40)


def why_users(found: Found) -> str:
    """What makes it look like a user's file, if anything."""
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
