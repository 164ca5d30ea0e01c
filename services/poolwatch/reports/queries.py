"""What one process can say of its own partitions. Workers ask these of each other."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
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
from poolwatch.model.ids import is_user
from poolwatch.model.job_ranges import includes
from poolwatch.model.pool import Pool
from poolwatch.model.routing import POOL, StagePartition
from poolwatch.model.span import Span
from poolwatch.reports.coincidences import upkeep_of
from poolwatch.reports.headline import Reading, reading_of
from poolwatch.reports.outcomes import PartialTally, partial_tally
from poolwatch.reports.policy import Policy, covers
from poolwatch.state.machines.upkeep import Upkeep
from poolwatch.storage.store import unpack_finding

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
    """A part of the subject, owner, detector or cause, or of a machine that it ran on.

    Or a job, a cluster or an owner that a finding on something else has hit.
    """
    silence: str = ""
    """The id of a silence that covers it."""
    owner: str = ""
    since: datetime | None = None
    until: datetime | None = None
    past: bool = True
    """Whether to take the findings of which only a summary is left."""
    offset: int = 0
    limit: int | None = None
    incidents: int | None = None
    """The most incidents to describe."""

    @property
    def span(self) -> Span:
        return Span(self.since, self.until)


class Weight(Struct, frozen=True):
    """What an incident's severity goes by."""

    open: Severity | None
    resolved: Severity | None
    """The worst of its findings in each state."""
    findings: int
    lost_seconds: float
    """Of the findings above `info`."""


class PartialIncident(Struct):
    """One incident, as far as one process knows it."""

    findings: int
    open: int
    count: int
    lost_seconds: float
    weight: Weight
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
    past: list[FindingHeader]
    past_since: datetime | None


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
    weights: dict[str, Weight] = {}
    """Of each whole incident, whichever of its findings fit, but without the past."""
    past_since: datetime | None = None


class FetchQuery(Struct):
    ids: list[str]


class FetchedFindings(Struct):
    findings: list[StoredFinding]
    partitions: list[str]


class RelatedQuery(Struct):
    ids: list[str]
    moments: list[tuple[datetime, str]]
    hosts: list[str] = []
    configured: list[str] = []
    """The hosts whose configuration is wanted. The central manager's comes unasked."""


class Related(Struct):
    headers: list[FindingHeader]
    idle: list[int] | None
    """Slots that were idle at each moment. None unless this process knows of idle slots."""
    upkeep: dict[str, list[Upkeep]] = {}
    knobs: dict[str, dict[str, str]] = {}
    managers: dict[str, str] = {}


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
    past = [
        known.header
        for s in (saved if query.past and query.state != "open" else ())
        for name, known in s.past.items()
        if name not in s.headers and query.id in ("", name)
    ]
    is_overview = query.incidents != 0
    return Snapshot(
        headers,
        dict(counters),
        [place_name(place) for place in stages],
        read_to,
        partial_tally(stages.values(), read_to, query.span, query.owner)
        if is_overview
        else PartialTally(),
        reading_of(s.watermarks for s in saved) if is_overview else Reading(),
        past,
        max(filter(None, (s.ledger.past_since for s in saved)), default=None),
    )


def select(held: Snapshot, policy: Policy, query: FindingQuery) -> Selection:
    wanted = None if query.limit is None else query.offset + query.limit
    fitting: list[FindingHeader] = []
    groups: dict[str, PartialIncident] = {}
    weights: dict[str, Weight] = {}
    recent, past = _by_incident(held.headers, policy, query), _by_incident(held.past, policy, query)
    for name in recent | past:
        headers = _fitting(
            [*recent.get(name, ()), *past.get(name, ())], policy, query, held.read_to
        )
        if query.incidents != 0 and name in recent:
            weights[name] = _weight(recent[name], policy)
        if query.incidents != 0 and headers:
            is_whole = name not in past and len(headers) == len(recent[name])
            weight = weights[name] if is_whole else _weight(headers, policy)
            groups[name] = _group(headers, examples_of(headers, policy), weight)
        if query.severity:
            headers = [h for h in headers if reaches(policy.severity(h), query.severity)]
        fitting += headers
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
        weights,
        held.past_since,
    )


def fetch(stages: Stages, wanted: FetchQuery) -> FetchedFindings:
    ids, findings = set(wanted.ids), list[StoredFinding]()
    for stage in stages.values():
        keys = stage.store.saved.key_of_finding
        for key in {keys[name] for name in ids if name in keys}:
            findings += [finding for finding in stage.findings(key) if finding.header.id in ids]
        past = stage.store.saved.past
        findings += [
            unpack_finding(past[name]) for name in ids if name in past and name not in keys
        ]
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
    keys = set(related_query.ids)
    past = [known.header for state in saved if keys for known in state.past.values()]
    headers += [header for header in past if header.key in keys]
    upkeep = upkeep_of(stages.values(), related_query.hosts)
    view = (pool() if pool else pool_of(stages)) if related_query.moments else None
    related = Related(headers, None, upkeep)
    if view and view.idle.known:
        related.idle = [view.idle.at(time, host) for time, host in related_query.moments]
    if POOL in stages and isinstance(handler := stages[POOL].handler, PoolHandler):
        related.managers = handler.managers()
        related.knobs = handler.knobs_of({*related_query.configured, *related.managers.values()})
    return related


def order(header: FindingHeader, policy: Policy) -> tuple[Any, ...]:
    """Worst first."""
    return (
        not header.open,
        header.stands_for > 0,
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


def _by_incident(
    held: list[FindingHeader], policy: Policy, asked: FindingQuery
) -> dict[str, list[FindingHeader]]:
    kinds: dict[tuple[str, str, str], list[FindingHeader]] = defaultdict(list)
    for header in policy.all_shown(held):
        kinds[header.detector, header.cause, header.group].append(header)
    return {
        name: headers
        for (detector, cause, group), headers in kinds.items()
        if asked.incident in ("", name := _incident_id(detector, cause, group))
        and detector not in policy.hidden
        and asked.detector in ("", detector)
        and asked.cause in ("", cause)
    }


def _fitting(
    headers: list[FindingHeader], policy: Policy, asked: FindingQuery, read_to: datetime | None
) -> list[FindingHeader]:
    """Of one incident. A finding that is open lasts as far as the logs have been read."""
    search, kind = asked.search.strip().lower(), f"{headers[0].detector} {headers[0].cause}"
    if asked.state != "all":
        is_open = asked.state == "open"
        headers = [header for header in headers if header.open == is_open]
    if span := asked.span:
        headers = [h for h in headers if span.overlaps(h.first_seen, _end(h, read_to))]
    if owner := asked.owner:
        headers = [h for h in headers if any(is_user(n, owner) for n in (h.owner, *h.owners))]
    if asked.silence:
        named = [silence for silence in policy.silences if silence.id == asked.silence]
        headers = [header for header in headers if any(covers(s, header) for s in named)]
    if search.replace(" ", "_") not in kind:
        headers = [header for header in headers if _is_found(header, search)]
    return headers


def _end(header: FindingHeader, read_to: datetime | None) -> datetime:
    return max(header.last_seen, read_to) if header.open and read_to else header.last_seen


def _is_found(header: FindingHeader, search: str) -> bool:
    # Joined so that 101.0@SCHEDD is found.
    words = ["@".join(header.subject.values()), header.owner, *header.owners, *header.machines]
    return (
        search in " ".join(words).lower()
        or (bool(header.jobs) and includes(header.jobs, search))
        or header.subject.get("cluster") == search.partition(".")[0]
    )


def _weight(headers: list[FindingHeader], policy: Policy) -> Weight:
    seen: dict[bool, set[Severity]] = {True: set(), False: set()}
    findings, lost = 0, 0.0
    for header in headers:
        seen[header.open].add(severity := policy.severity(header))
        if severity != "info":
            findings, lost = findings + (header.stands_for or 1), lost + header.lost_seconds
    return Weight(_worst(seen[True]), _worst(seen[False]), findings, lost)


def total_weight(parts: list[Weight]) -> Weight:
    return Weight(
        _worst(part.open for part in parts),
        _worst(part.resolved for part in parts),
        sum(part.findings for part in parts),
        sum(part.lost_seconds for part in parts),
    )


def _worst(severities: Iterable[Severity | None]) -> Severity | None:
    return min(filter(None, severities), key=RANK.__getitem__, default=None)


def _group(
    headers: list[FindingHeader], examples: list[FindingHeader], weight: Weight
) -> PartialIncident:
    machines: dict[str, int] = defaultdict(int)
    for header in headers:
        for name, count in header.machines.items():
            machines[name] += count
    owners: dict[str, int] = defaultdict(int)
    for header in headers:
        owners[header.owner] += header.stands_for or 1
    findings = sum(owners.values())
    owners.pop("", None)
    return PartialIncident(
        findings,
        sum(map(attrgetter("open"), headers)),
        sum(map(attrgetter("count"), headers)),
        sum(map(attrgetter("lost_seconds"), headers)),
        weight,
        min(map(attrgetter("first_seen"), headers)),
        max(map(attrgetter("last_seen"), headers)),
        top(owners, _NAMES_PASSED_ON),
        top(machines, _NAMES_PASSED_ON),
        examples,
    )


def top(counts: Mapping[str, int], most: int) -> dict[str, int]:
    return dict(heapq.nsmallest(most, counts.items(), key=lambda item: (-item[1], item[0])))
