"""What one process can say of its own partitions. Workers ask these of each other."""

import hashlib
import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from poolwatch.engine.pool_stage import PoolStage
from poolwatch.engine.stage import Stage
from poolwatch.export.policy import Policy
from poolwatch.model.findings import Brief, Record, Severity, subject_name
from poolwatch.model.routing import POOL, Place

Stages = Mapping[Place, Stage[Any]]
RANK: dict[Severity, int] = {"critical": 0, "warning": 1, "info": 2}
EXAMPLES = 5
_NAMES_PASSED_ON = 200


class Question(Struct, frozen=True):
    state: Literal["open", "resolved", "all"] = "all"
    detector: str = ""
    cause: str = ""
    severity: Severity | Literal[""] = ""
    """This severity or worse."""
    incident: str = ""
    id: str = ""
    search: str = ""
    """A part of the subject, of its owner or of a machine that it ran on."""
    offset: int = 0
    limit: int | None = None


class Group(Struct):
    """One incident, as far as one process knows it."""

    severity: Severity
    findings: int
    open: int
    count: int
    lost_seconds: float
    first_seen: datetime
    last_seen: datetime
    owners: dict[str, int]
    machines: dict[str, int]
    examples: list[Record]


class Selection(Struct):
    records: list[Record]
    total: int
    groups: dict[str, Group]
    counters: dict[str, float]
    partitions: list[str]


class FollowUp(Struct):
    ids: list[str]
    moments: list[tuple[datetime, str]]


class Background(Struct):
    briefs: list[Brief]
    idle: list[int] | None
    """Slots that were idle at each moment. None unless this process knows of idle slots."""


def select(stages: Stages, policy: Policy, question: Question) -> Selection:
    members: dict[str, list[tuple[tuple[Any, ...], Brief, Place]]] = defaultdict(list)
    for place, brief in _fitting(stages, policy, question):
        members[incident_id(brief)].append((order(brief, policy), brief, place))
    everything = [member for group in members.values() for member in group]
    wanted = len(everything) if question.limit is None else question.offset + question.limit
    opened: dict[tuple[Place, str], dict[str, Record]] = {}

    def records(chosen: list[tuple[tuple[Any, ...], Brief, Place]], most: int) -> list[Record]:
        found = []
        for _, brief, place in heapq.nsmallest(most, chosen, key=lambda member: member[0]):
            key = stages[place].store.saved.key_of_finding[brief.id]
            if (place, key) not in opened:
                opened[place, key] = {
                    record.brief.id: record for record in stages[place].records(key)
                }
            found.append(opened[place, key][brief.id])
        return found

    counters: dict[str, float] = defaultdict(float)
    for stage in stages.values():
        for name, value in stage.store.saved.ledger.counters.items():
            counters[name] += value
    return Selection(
        records(everything, wanted),
        len(everything),
        {
            name: _group([brief for _, brief, _ in group], records(group, EXAMPLES), policy)
            for name, group in members.items()
        },
        dict(counters),
        [place_name(place) for place in stages],
    )


def look_up(stages: Stages, follow_up: FollowUp) -> Background:
    saved = [stage.store.saved.briefs for stage in stages.values()]
    briefs = [known[name] for known in saved for name in follow_up.ids if name in known]
    pool = stages.get(POOL)
    view = pool.view() if follow_up.moments and isinstance(pool, PoolStage) else None
    if view is None or not view.idle.known:
        return Background(briefs, None)
    return Background(briefs, [view.idle.at(time, host) for time, host in follow_up.moments])


def order(brief: Brief, policy: Policy) -> tuple[Any, ...]:
    """Worst first."""
    return not brief.open, RANK[policy.severity(brief)], -brief.count, -brief.lost_seconds, brief.id


def incident_id(brief: Brief) -> str:
    return _incident_id(brief.detector, brief.cause, brief.group)


def place_name(place: Place) -> str:
    return f"{place[0]}/{place[1]}"


@lru_cache(maxsize=4096)
def _incident_id(detector: str, cause: str, group: str) -> str:
    return hashlib.sha256(f"{detector}\0{cause}\0{group}".encode()).hexdigest()[:12]


def _fitting(stages: Stages, policy: Policy, asked: Question) -> Iterator[tuple[Place, Brief]]:
    search = asked.search.lower()
    for place, stage in stages.items():
        for brief in stage.store.saved.briefs.values():
            if not (
                brief.detector in policy.hidden
                or (asked.state != "all" and brief.open != (asked.state == "open"))
                or (asked.id and brief.id != asked.id)
                or (asked.detector and brief.detector != asked.detector)
                or (asked.cause and brief.cause != asked.cause)
                or (asked.severity and RANK[policy.severity(brief)] > RANK[asked.severity])
                or (asked.incident and incident_id(brief) != asked.incident)
                or (search and search not in _words(brief))
            ):
                yield place, brief


def _words(brief: Brief) -> str:
    return " ".join((subject_name(brief.subject), brief.owner, *brief.machines)).lower()


def _group(briefs: list[Brief], examples: list[Record], policy: Policy) -> Group:
    machines: dict[str, int] = defaultdict(int)
    for brief in briefs:
        for name, count in brief.machines.items():
            machines[name] += count
    return Group(
        policy.severity(examples[0].brief),
        len(briefs),
        sum([brief.open for brief in briefs]),
        sum([brief.count for brief in briefs]),
        sum([brief.lost_seconds for brief in briefs]),
        min([brief.first_seen for brief in briefs]),
        max([brief.last_seen for brief in briefs]),
        top(Counter([brief.owner for brief in briefs if brief.owner]), _NAMES_PASSED_ON),
        top(machines, _NAMES_PASSED_ON),
        examples,
    )


def top(counts: Mapping[str, int], most: int) -> dict[str, int]:
    return dict(heapq.nsmallest(most, counts.items(), key=lambda item: (-item[1], item[0])))
