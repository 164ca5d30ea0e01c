"""Fetches whole findings for a page, and what else is needed to show them."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.engine.handlers.pool import PoolHandler
from poolwatch.model.findings import FindingHeader, StoredFinding
from poolwatch.model.pool import Pool
from poolwatch.model.routing import POOL
from poolwatch.reports.coincidences import upkeep_of
from poolwatch.reports.partitions import Stages, place_name
from poolwatch.state.machines.upkeep import Upkeep
from poolwatch.storage.store import unpack_finding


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
    partitions: list[str] = []
    seconds: float = 0
    """Those that answered, and the CPU time that it took. Only `LateLookUp` gives them."""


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
