"""The files that rotation makes of one log: their order, and what is missing between them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from itertools import pairwise

from poolwatch.files.log_file import LogFile
from poolwatch.model.rotation import age_of, family_of
from poolwatch.model.words import when

# A daemon writes the last line of one file and the first of the next in one go.
_AT_ONCE = timedelta(seconds=5)


def predecessors(files: Iterable[LogFile]) -> dict[LogFile, LogFile]:
    """For each file that follows another, that other."""
    families: dict[tuple[str, str, str, str], list[LogFile]] = defaultdict(list)
    files = [file for file in files if not file.is_all_repeats]
    for file in files:
        at = file.at
        families[at.host, at.kind, at.folder, family_of(at.name)].append(file)
    before = {
        later: earlier
        for (_, _, _, name), members in families.items()
        if len(members) > 1 and _is_one_log(name, members)
        for earlier, later in pairwise(_in_order(members))
    }
    # Of two copies that overlap, the later goes on where the earlier ends.
    if copies := [file for file in files if file.at.follows and file not in before]:
        last = {file.at.source: file for file in set(files).difference(before.values())}
        for file in copies:
            if (earlier := last.pop(file.at.follows, None)) and earlier.at.first < file.at.first:
                before[file] = earlier
    return before


def missing_between(earlier: LogFile, later: LogFile) -> str:
    """What was lost between two files, or nothing."""
    old, new, name = earlier.at, later.at, family_of(later.parser.file)
    if old.sequence is not None and new.sequence is not None:
        if new.sequence > old.sequence + 1:
            return f"{new.sequence - old.sequence - 1} whole files of {name} are missing"
        lost = (new.bytes_before or 0) - (old.bytes_before or 0) - old.offset
        if old.gone and new.sequence == old.sequence + 1 and lost > 0:
            return f"{lost:,} bytes of {name} were rotated away unread"
        return ""
    if earlier.parser.sealed:
        if new.rotated_in and new.first - earlier.reached > _AT_ONCE:
            return f"{name} is missing from {when(earlier.reached)} to {when(new.first)}"
    elif old.gone and _is_current(old.name) and (new.rotated_in or not _is_current(new.name)):
        return f"{name} was rotated away unread from {when(earlier.reached)} to {when(new.first)}"
    return ""


def _is_current(name: str) -> bool:
    return family_of(name) == name


def _is_one_log(name: str, members: list[LogFile]) -> bool:
    """Jobs' own logs are often numbered too, as job.log.0 and job.log.1."""
    at = members[0].at
    return (
        at.kind != "events"
        or at.sequence is not None
        or any(file.at.name in (name, f"{name}.old") for file in members)
    )


def _in_order(members: list[LogFile]) -> list[LogFile]:
    # Names are surer than times, which may be equal or step back, but only within one scheme.
    ages = [age_of(file.at.name) for file in members if not file.at.gone]
    schemes = {(age > 0) - (age < 0) for current, age in ages if not current}
    if len(schemes) > 1 or members[0].at.kind == "events":
        return sorted(
            members,
            key=lambda f: (f.at.first, f.at.sequence or 0, not f.at.gone, age_of(f.at.name)),
        )
    gone = sorted(
        (f for f in members if f.at.gone), key=lambda f: (f.at.first, f.at.gone, age_of(f.at.name))
    )
    return gone + sorted(
        (f for f in members if not f.at.gone), key=lambda f: (age_of(f.at.name), f.at.first)
    )
