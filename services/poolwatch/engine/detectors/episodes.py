"""The life of findings. Each episode is stored, and only evidence about its own time changes it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from poolwatch.model.findings import FindingHeader, StoredFinding, later_id
from poolwatch.model.history import BEGINNING, EPISODE_GAP

OWN_TIME = timedelta(hours=1)
"""Lines this long after an episode still tell of it: clocks differ, and effects follow causes."""


@dataclass(slots=True, kw_only=True)
class Scope:
    """What one check of a subject can speak for."""

    news: datetime
    """The earliest time that anything since the last check was about."""
    whole_since: datetime
    """The detector was shown all evidence from this time on."""
    exact: bool
    """Whether counts include the evidence that was not shown."""
    ids_in_use: Callable[[], Iterable[str]]
    ids_forgotten: bool
    """Whether some id may be that of a finding which has been dropped for age."""
    old_before: datetime = BEGINNING
    """An episode from before this is not judged again by what is left of its evidence."""


def apart(one: FindingHeader, other: FindingHeader) -> timedelta:
    """The time between two findings. It is zero or less if they overlap."""
    return max(one.first_seen - other.last_seen, other.first_seen - one.last_seen)


def same_episode(one: FindingHeader, other: FindingHeader) -> bool:
    return one.key == other.key and apart(one, other) <= EPISODE_GAP


def merged(
    stored: list[StoredFinding], found: list[StoredFinding], scope: Scope
) -> tuple[list[StoredFinding], list[StoredFinding]]:
    """The findings that a detector has just shown, and the stored ones that stay without it."""
    waiting: dict[str, list[StoredFinding]] = {}
    for finding in stored:
        waiting.setdefault(finding.header.key, []).append(finding)
    shown: list[StoredFinding] = []
    taken: set[str] | None = None
    for new in found:
        if old := _take_predecessor(waiting.get(new.header.key, []), new.header):
            shown.append(_revised(old, new, scope))
        else:
            taken = set(scope.ids_in_use()) if taken is None else taken
            shown.append(_with_own_id(new, taken, scope.ids_forgotten))
    rest = [finding for findings in waiting.values() for finding in findings]
    return shown, [resolved(old) for old in rest if not _is_disproved(old.header, scope)]


def resolved(finding: StoredFinding) -> StoredFinding:
    return (
        replace(finding, header=replace(finding.header, open=False))
        if finding.header.open
        else finding
    )


def _take_predecessor(candidates: list[StoredFinding], new: FindingHeader) -> StoredFinding | None:
    """Late evidence may join several episodes. The first then stands for them all."""
    near = [old for old in candidates if apart(old.header, new) <= EPISODE_GAP]
    if len(near) > 1:
        near.sort(key=lambda old: (max(apart(old.header, new), timedelta()), old.header.first_seen))
        near[1:] = [old for old in near[1:] if apart(old.header, new) <= timedelta()]
    for old in near:
        candidates.remove(old)
    return near[0] if near else None


def _is_settled(old: FindingHeader, scope: Scope) -> bool:
    is_whole = old.first_seen >= scope.whole_since
    news = scope.news if is_whole else max(scope.news, scope.old_before)
    return not old.open and news > old.last_seen + OWN_TIME


def _is_disproved(old: FindingHeader, scope: Scope) -> bool:
    return old.first_seen >= scope.whole_since and not _is_settled(old, scope)


def _revised(stored: StoredFinding, found: StoredFinding, scope: Scope) -> StoredFinding:
    old, new = stored.header, found.header
    went_on = new.last_seen > old.last_seen
    if _is_settled(old, scope) and not (went_on or new.open or new.count > old.count):
        return stored
    if old.first_seen < scope.whole_since:
        if new.count < old.count and not scope.exact:
            if not went_on:
                return replace(stored, header=replace(old, open=new.open))
            new = replace(new, count=old.count)
        if old.first_seen < new.first_seen:
            new = replace(new, first_seen=old.first_seen)
    if old.first_id:
        new = replace(new, id=old.id, first_id=old.first_id)
    return found if new is found.header else replace(found, header=new)


def _with_own_id(finding: StoredFinding, taken: set[str], ids_forgotten: bool) -> StoredFinding:
    header = finding.header
    name = later_id(header.key, header.first_seen) if ids_forgotten else header.key
    while name in taken:
        name = later_id(name, header.first_seen)
    taken.add(name)
    if name == header.id:
        return finding
    return replace(finding, header=replace(header, id=name, first_id=header.key))
