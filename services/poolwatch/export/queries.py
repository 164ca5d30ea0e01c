"""What one process can say of its own partitions. Workers ask these of each other."""

import hashlib
import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache, partial
from itertools import chain
from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.engine.pool_stage import PoolStage
from poolwatch.engine.stage import Stage
from poolwatch.export.policy import Policy
from poolwatch.model.findings import RANK, Brief, Record, Severity, reaches
from poolwatch.model.pool import Pool
from poolwatch.model.routing import POOL, Place

Stages = Mapping[Place, Stage[Any]]
EXAMPLES = 5
_NAMES_PASSED_ON = 200
_MOST_IN_HEAP = 10_000


class Question(Struct, frozen=True):
    state: Literal["open", "resolved", "all"] = "all"
    detector: str = ""
    cause: str = ""
    severity: Severity | Literal[""] = ""
    """This severity or worse."""
    incident: str = ""
    id: str = ""
    search: str = ""
    """A part of the subject, owner, detector or cause, or of a machine that it ran on."""
    offset: int = 0
    limit: int | None = None
    incidents: int | None = None
    """The most incidents to describe."""


class Group(Struct):
    """One incident, as far as one process knows it."""

    findings: int
    open: int
    count: int
    lost_seconds: float
    weight: tuple[int, float]
    """The findings above `info`, and the seconds that they lost."""
    first_seen: datetime
    last_seen: datetime
    owners: dict[str, int]
    machines: dict[str, int]
    examples: list[Brief]


class Holdings(Struct):
    """A copy of what `select` needs, which later checkpoints leave as it is."""

    briefs: list[Brief]
    counters: dict[str, float]
    partitions: list[str]
    read_to: datetime | None


class Selection(Struct):
    """Only briefs, as most of them will turn out to be on no page."""

    briefs: list[Brief]
    total: int
    groups: dict[str, Group]
    counters: dict[str, float]
    partitions: list[str]
    read_to: datetime | None


class Wanted(Struct):
    ids: list[str]


class Records(Struct):
    records: list[Record]
    partitions: list[str]


class FollowUp(Struct):
    ids: list[str]
    moments: list[tuple[datetime, str]]


class Background(Struct):
    briefs: list[Brief]
    idle: list[int] | None
    """Slots that were idle at each moment. None unless this process knows of idle slots."""


def holdings(stages: Stages, question: Question) -> Holdings:
    saved = [stage.store.saved for stage in stages.values()]
    counters: dict[str, float] = defaultdict(float)
    for name, value in chain.from_iterable(s.ledger.counters.items() for s in saved):
        counters[name] += value
    if question.id:
        briefs = [s.briefs[question.id] for s in saved if question.id in s.briefs]
    else:
        briefs = list(chain.from_iterable(s.briefs.values() for s in saved))
    return Holdings(
        briefs,
        dict(counters),
        [place_name(place) for place in stages],
        max((progress.time for s in saved for progress in s.progress.values()), default=None),
    )


def select(held: Holdings, policy: Policy, question: Question) -> Selection:
    wanted = None if question.limit is None else question.offset + question.limit
    fitting: list[Brief] = []
    groups: dict[str, Group] = {}
    for name, briefs in _fitting(held.briefs, policy, question):
        fitting += briefs
        if question.incidents != 0:
            groups[name] = _group(briefs, worst_first(briefs, policy, EXAMPLES), policy)
    page = worst_first(fitting, policy, wanted)
    return Selection(page, len(fitting), groups, held.counters, held.partitions, held.read_to)


def fetch(stages: Stages, wanted: Wanted) -> Records:
    ids, records = set(wanted.ids), list[Record]()
    for stage in stages.values():
        keys = stage.store.saved.key_of_finding
        for key in {keys[name] for name in ids if name in keys}:
            records += [record for record in stage.records(key) if record.brief.id in ids]
    return Records(records, [place_name(place) for place in stages])


def pool_of(stages: Stages) -> Pool | None:
    stage = stages.get(POOL)
    view = stage.view() if isinstance(stage, PoolStage) else None
    return view and replace(view, idle=view.idle.presumed())


def look_up(
    stages: Stages, follow_up: FollowUp, pool: Callable[[], Pool | None] | None = None
) -> Background:
    """`pool` is for a caller that keeps the pool's view, which is costly to make."""
    saved = [stage.store.saved for stage in stages.values()]
    briefs = [brief for state in saved for key in follow_up.ids for brief in state.episodes(key)]
    view = (pool() if pool else pool_of(stages)) if follow_up.moments else None
    if view is None or not view.idle.known:
        return Background(briefs, None)
    return Background(briefs, [view.idle.at(time, host) for time, host in follow_up.moments])


def order(brief: Brief, policy: Policy) -> tuple[Any, ...]:
    """Worst first."""
    return not brief.open, RANK[policy.severity(brief)], -brief.count, -brief.lost_seconds, brief.id


def worst_first(briefs: Iterable[Brief], policy: Policy, most: int | None = None) -> list[Brief]:
    key = partial(order, policy=policy)
    if most is None or most > _MOST_IN_HEAP:
        return sorted(briefs, key=key)[:most]
    return heapq.nsmallest(most, briefs, key=key) if most else []


def incident_id(brief: Brief) -> str:
    return _incident_id(brief.detector, brief.cause, brief.group)


def place_name(place: Place) -> str:
    return f"{place[0]}/{place[1]}"


@lru_cache(maxsize=4096)
def _incident_id(detector: str, cause: str, group: str) -> str:
    return hashlib.sha256(f"{detector}\0{cause}\0{group}".encode()).hexdigest()[:12]


def _fitting(
    held: list[Brief], policy: Policy, asked: Question
) -> Iterator[tuple[str, list[Brief]]]:
    """Each incident's id, and those of its findings that fit."""
    kinds: dict[tuple[str, str, str], list[Brief]] = defaultdict(list)
    for brief in held:
        kinds[brief.detector, brief.cause, brief.group].append(brief)
    search = asked.search.strip().lower()
    for (detector, cause, group), briefs in kinds.items():
        name = _incident_id(detector, cause, group)
        if (
            detector in policy.hidden
            or asked.detector not in ("", detector)
            or asked.cause not in ("", cause)
            or asked.incident not in ("", name)
        ):
            continue
        if asked.state != "all":
            is_open = asked.state == "open"
            briefs = [brief for brief in briefs if brief.open == is_open]
        if asked.severity:
            briefs = [b for b in briefs if reaches(policy.severity(b), asked.severity)]
        if search.replace(" ", "_") not in f"{detector} {cause}":
            briefs = [brief for brief in briefs if search in _words(brief)]
        if briefs:
            yield name, briefs


def _words(brief: Brief) -> str:
    # Joined so that 101.0@SCHEDD is found.
    return f"{'@'.join(brief.subject.values())} {brief.owner} {' '.join(brief.machines)}".lower()


def _group(briefs: list[Brief], examples: list[Brief], policy: Policy) -> Group:
    machines: dict[str, int] = defaultdict(int)
    for brief in briefs:
        for name, count in brief.machines.items():
            machines[name] += count
    weighty = [brief.lost_seconds for brief in briefs if policy.severity(brief) != "info"]
    return Group(
        len(briefs),
        sum(map(attrgetter("open"), briefs)),
        sum(map(attrgetter("count"), briefs)),
        sum(map(attrgetter("lost_seconds"), briefs)),
        (len(weighty), sum(weighty)),
        min(map(attrgetter("first_seen"), briefs)),
        max(map(attrgetter("last_seen"), briefs)),
        top(Counter(filter(None, map(attrgetter("owner"), briefs))), _NAMES_PASSED_ON),
        top(machines, _NAMES_PASSED_ON),
        examples,
    )


def top(counts: Mapping[str, int], most: int) -> dict[str, int]:
    return dict(heapq.nsmallest(most, counts.items(), key=lambda item: (-item[1], item[0])))
