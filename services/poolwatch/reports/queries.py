"""Selects the findings that fit a question, in one process's partitions."""

from collections import defaultdict
from datetime import datetime
from itertools import chain
from typing import Literal

from msgspec import Struct, field

from poolwatch.model.findings import FindingHeader, Severity, reaches
from poolwatch.model.ids import is_user
from poolwatch.model.job_ranges import includes
from poolwatch.model.span import Span
from poolwatch.reports.headline import Reading, reading_of
from poolwatch.reports.incidents import (
    PartialIncident,
    Weight,
    incident_named,
    partial_incident,
    weight_of,
)
from poolwatch.reports.outcomes import PartialTally, partial_tally
from poolwatch.reports.partitions import Stages, place_name
from poolwatch.reports.policy import Policy, covers
from poolwatch.reports.ranking import examples_of, worst_first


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
        reading_of(saved) if is_overview else Reading(),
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
            weights[name] = weight_of(recent[name], policy)
        if query.incidents != 0 and headers:
            is_whole = name not in past and len(headers) == len(recent[name])
            weight = weights[name] if is_whole else weight_of(headers, policy)
            groups[name] = partial_incident(headers, examples_of(headers, policy), weight)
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


def _by_incident(
    held: list[FindingHeader], policy: Policy, asked: FindingQuery
) -> dict[str, list[FindingHeader]]:
    kinds: dict[tuple[str, str, str], list[FindingHeader]] = defaultdict(list)
    for header in policy.all_shown(held):
        kinds[header.detector, header.cause, header.group].append(header)
    return {
        name: headers
        for (detector, cause, group), headers in kinds.items()
        if asked.incident in ("", name := incident_named(detector, cause, group))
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
