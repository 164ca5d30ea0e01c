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

from msgspec import Struct, field
from msgspec.structs import replace

from poolwatch.engine.handlers.pool import PoolHandler
from poolwatch.engine.stage import Stage
from poolwatch.model.findings import RANK, FindingHeader, Severity, StoredFinding, reaches
from poolwatch.model.pool import Pool
from poolwatch.model.routing import POOL, StagePartition
from poolwatch.reports.headline import Reading, reading_of
from poolwatch.reports.outcomes import PartialTally, partial_tally
from poolwatch.reports.policy import Policy, covers

Stages = Mapping[StagePartition, Stage]
EXAMPLES = 5
_NAMES_PASSED_ON = 200
_MOST_IN_HEAP = 10_000


class FindingQuery(Struct, frozen=True):
    state: Literal["open", "resolved", "all"] = "all"
    detector: str = ""
    cause: str = ""
    severity: Severity | Literal[""] = ""
    """This severity or worse."""
    incident: str = ""
    id: str = ""
    search: str = ""
    """A part of the subject, owner, detector or cause, or of a machine that it ran on."""
    silence: str = ""
    """The id of a silence that covers it."""
    offset: int = 0
    limit: int | None = None
    incidents: int | None = None
    """The most incidents to describe."""


class PartialIncident(Struct):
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
    examples: list[FindingHeader]


class Snapshot(Struct):
    """A copy of what `select` needs, which later checkpoints leave as it is."""

    headers: list[FindingHeader]
    counters: dict[str, float]
    partitions: list[str]
    read_to: datetime | None
    tally: PartialTally
    reading: Reading


class Selection(Struct):
    """Only briefs, as most of them will turn out to be on no page."""

    headers: list[FindingHeader]
    total: int
    groups: dict[str, PartialIncident]
    counters: dict[str, float]
    partitions: list[str]
    read_to: datetime | None
    tally: PartialTally = field(default_factory=PartialTally)
    reading: Reading = field(default_factory=Reading)


class FetchQuery(Struct):
    ids: list[str]


class FetchedFindings(Struct):
    findings: list[StoredFinding]
    partitions: list[str]


class RelatedQuery(Struct):
    ids: list[str]
    moments: list[tuple[datetime, str]]


class Related(Struct):
    headers: list[FindingHeader]
    idle: list[int] | None
    """Slots that were idle at each moment. None unless this process knows of idle slots."""


def snapshot(stages: Stages, query: FindingQuery) -> Snapshot:
    saved = [stage.store.saved for stage in stages.values()]
    counters: dict[str, float] = defaultdict(float)
    for name, value in chain.from_iterable(s.ledger.counters.items() for s in saved):
        counters[name] += value
    if query.id:
        headers = [s.headers[query.id] for s in saved if query.id in s.headers]
    else:
        headers = list(chain.from_iterable(s.headers.values() for s in saved))
    read_to = max((mark.time for s in saved for mark in s.watermarks.values()), default=None)
    is_overview = query.incidents != 0
    return Snapshot(
        headers,
        dict(counters),
        [place_name(place) for place in stages],
        read_to,
        partial_tally(stages.values(), read_to) if is_overview else PartialTally(),
        reading_of(s.watermarks for s in saved) if is_overview else Reading(),
    )


def select(held: Snapshot, policy: Policy, query: FindingQuery) -> Selection:
    wanted = None if query.limit is None else query.offset + query.limit
    fitting: list[FindingHeader] = []
    groups: dict[str, PartialIncident] = {}
    for name, headers in _fitting(held.headers, policy, query):
        fitting += headers
        if query.incidents != 0:
            groups[name] = _group(headers, examples_of(headers, policy), policy)
    page = worst_first(fitting, policy, wanted)
    return Selection(
        page,
        len(fitting),
        groups,
        held.counters,
        held.partitions,
        held.read_to,
        held.tally,
        held.reading,
    )


def fetch(stages: Stages, wanted: FetchQuery) -> FetchedFindings:
    ids, findings = set(wanted.ids), list[StoredFinding]()
    for stage in stages.values():
        keys = stage.store.saved.key_of_finding
        for key in {keys[name] for name in ids if name in keys}:
            findings += [finding for finding in stage.findings(key) if finding.header.id in ids]
    return FetchedFindings(findings, [place_name(place) for place in stages])


def pool_of(stages: Stages) -> Pool | None:
    stage = stages.get(POOL)
    view = stage.handler.view() if stage and isinstance(stage.handler, PoolHandler) else None
    return view and replace(view, idle=view.idle.presumed())


def look_up(
    stages: Stages, related_query: RelatedQuery, pool: Callable[[], Pool | None] | None = None
) -> Related:
    """`pool` is for a caller that keeps the pool's view, which is costly to make."""
    saved = [stage.store.saved for stage in stages.values()]
    headers = [
        header for state in saved for key in related_query.ids for header in state.episodes(key)
    ]
    view = (pool() if pool else pool_of(stages)) if related_query.moments else None
    if view is None or not view.idle.known:
        return Related(headers, None)
    return Related(headers, [view.idle.at(time, host) for time, host in related_query.moments])


def order(header: FindingHeader, policy: Policy) -> tuple[Any, ...]:
    """Worst first."""
    return (
        not header.open,
        RANK[policy.severity(header)],
        -header.count,
        -header.lost_seconds,
        header.id,
    )


def worst_first(
    headers: Iterable[FindingHeader], policy: Policy, most: int | None = None
) -> list[FindingHeader]:
    key = partial(order, policy=policy)
    if most is None or most > _MOST_IN_HEAP:
        return sorted(headers, key=key)[:most]
    return heapq.nsmallest(most, headers, key=key) if most else []


def examples_of(headers: list[FindingHeader], policy: Policy) -> list[FindingHeader]:
    """The worst that are open come first, but the worst of all is among them."""
    examples = worst_first(headers, policy, EXAMPLES)
    if len(headers) > EXAMPLES and examples[0].open:
        resolved = worst_first((header for header in headers if not header.open), policy, 1)
        worst = worst_of([examples[0], *resolved], policy)
        examples[-1] = examples[-1] if worst in examples else worst
    return examples


def worst_of(headers: Iterable[FindingHeader], policy: Policy) -> FindingHeader:
    """Whether it is open or not. Of equals, the first."""
    return min(headers, key=lambda header: order(header, policy)[1:-1])


def incident_id(header: FindingHeader) -> str:
    return _incident_id(header.detector, header.cause, header.group)


def place_name(place: StagePartition) -> str:
    return f"{place[0]}/{place[1]}"


@lru_cache(maxsize=4096)
def _incident_id(detector: str, cause: str, group: str) -> str:
    return hashlib.sha256(f"{detector}\0{cause}\0{group}".encode()).hexdigest()[:12]


def _fitting(
    held: list[FindingHeader], policy: Policy, asked: FindingQuery
) -> Iterator[tuple[str, list[FindingHeader]]]:
    """Each incident's id, and those of its findings that fit."""
    kinds: dict[tuple[str, str, str], list[FindingHeader]] = defaultdict(list)
    for header in policy.all_shown(held):
        kinds[header.detector, header.cause, header.group].append(header)
    search = asked.search.strip().lower()
    for (detector, cause, group), headers in kinds.items():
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
            headers = [header for header in headers if header.open == is_open]
        if asked.silence:
            named = [silence for silence in policy.silences if silence.id == asked.silence]
            headers = [header for header in headers if any(covers(s, header) for s in named)]
        if asked.severity:
            headers = [b for b in headers if reaches(policy.severity(b), asked.severity)]
        if search.replace(" ", "_") not in f"{detector} {cause}":
            headers = [header for header in headers if search in _words(header)]
        if headers:
            yield name, headers


def _words(header: FindingHeader) -> str:
    # Joined so that 101.0@SCHEDD is found.
    return " ".join(["@".join(header.subject.values()), header.owner, *header.machines]).lower()


def _group(
    headers: list[FindingHeader], examples: list[FindingHeader], policy: Policy
) -> PartialIncident:
    machines: dict[str, int] = defaultdict(int)
    for header in headers:
        for name, count in header.machines.items():
            machines[name] += count
    weighty = [header.lost_seconds for header in headers if policy.severity(header) != "info"]
    return PartialIncident(
        len(headers),
        sum(map(attrgetter("open"), headers)),
        sum(map(attrgetter("count"), headers)),
        sum(map(attrgetter("lost_seconds"), headers)),
        (len(weighty), sum(weighty)),
        min(map(attrgetter("first_seen"), headers)),
        max(map(attrgetter("last_seen"), headers)),
        top(Counter(filter(None, map(attrgetter("owner"), headers))), _NAMES_PASSED_ON),
        top(machines, _NAMES_PASSED_ON),
        examples,
    )


def top(counts: Mapping[str, int], most: int) -> dict[str, int]:
    return dict(heapq.nsmallest(most, counts.items(), key=lambda item: (-item[1], item[0])))
