"""The table of jobs.

Jobs are spread evenly over partitions, so each process knows about where in its own sorted jobs a
page lies, and sends only that stretch. If the stretches miss the page, all are asked for the rest.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, compress
from math import sqrt
from operator import attrgetter
from sys import intern
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model.ids import is_called, is_user, machine_name
from poolwatch.model.words import plural
from poolwatch.reports import tables
from poolwatch.reports.listings import of_stage, packed_listings, part_of, unpacked
from poolwatch.reports.partitions import Stages
from poolwatch.state.jobs.listing import JobListing

# So few stay in the processor's cache, and let other work in between.
_AT_ONCE = 1000
_decode = msgspec.msgpack.Decoder(list[JobListing]).decode


class JobShare(Struct):
    query: tables.JobQuery
    partitions: int = 0
    """How many there are in all. With 0, a process sends all its jobs up to the page's end."""


class PartialJobs(tables.Part, kw_only=True):
    jobs: list[JobListing] = []
    skipped: int = 0
    """Jobs that fit and come before these."""
    states: dict[str, int] = {}
    ownerless: int = 0
    """Jobs that may be those of the owner asked for."""


def job_selection(stages: Stages, asked: JobShare, unlisted: int = 0) -> Callable[[], PartialJobs]:
    """The work that is returned uses nothing that checkpoints change, so a thread may do it."""
    packed = [listing for stage in of_stage(stages, "jobs") for listing in packed_listings(stage)]
    part, query = PartialJobs(**part_of(stages, "jobs"), unlisted=unlisted), asked.query
    start, end = 0, query.end
    if asked.partitions and end:
        share, margin = len(part.partitions) / asked.partitions, int(3 * sqrt(end)) + 50
        start, end = max(int(share * query.offset) - margin, 0), int(share * end) + margin
    return lambda: _select(packed, query, part, start, end)


def covers_page(query: tables.JobQuery, parts: Sequence[PartialJobs]) -> bool:
    """Whether no job that was not sent can be on the page."""
    jobs = _merged(query, parts)
    place = {id(job): n for n, job in enumerate(jobs, sum(part.skipped for part in parts))}
    total = sum(sum(part.states.values()) for part in parts)
    end = total if query.end is None else min(query.end, total)
    for part in parts if query.offset < end else ():
        has_more = part.skipped + len(part.jobs) < sum(part.states.values())
        if part.skipped and not (part.jobs and place[id(part.jobs[0])] <= query.offset):
            return False
        if has_more and not (part.jobs and place[id(part.jobs[-1])] >= end - 1):
            return False
    return True


def job_table(
    query: tables.JobQuery, parts: Sequence[PartialJobs], expected: Iterable[str] = ()
) -> tables.JobTable:
    page = _merged(query, parts)[query.offset - sum(part.skipped for part in parts) :][
        : query.limit
    ]
    states = sum((Counter(part.states) for part in parts), Counter[str]())
    page = page if query.offset < states.total() else []
    ownerless = sum(part.ownerless for part in parts)
    notes = [f"Left out: {plural(ownerless, 'job')} whose owner no log names."] * bool(ownerless)
    return tables.JobTable(
        **tables.frame(query, parts, expected, states, len(page), notes),
        jobs=[
            tables.Job(**{name: getattr(job, name) for name in tables.Job.__struct_fields__})
            for job in page
        ],
    )


def _select(
    packed: list[bytes], query: tables.JobQuery, part: PartialJobs, start: int, end: int | None
) -> PartialJobs:
    """Of each job that fits it keeps only what sorting needs, and where its listing is."""
    states, ownerless, tests = Counter[str](), 0, _tests(query)
    places, values, sources = list[int](), list[Any](), list[bytes]()
    for first in range(0, len(packed), _AT_ONCE):
        own = packed[first : first + _AT_ONCE]
        each = unpacked(own, JobListing)
        jobs = list(chain.from_iterable(each))
        if len(jobs) != len(each) or not all(each):
            own = [msgspec.msgpack.encode([job]) for job in jobs]
        for field, fits in tests:
            column = list(map(attrgetter(field), jobs))
            ownerless += column.count("") if field == "owner" else 0
            kept = list(map(fits, column))
            jobs, own = list(compress(jobs, kept)), list(compress(own, kept))
        states.update(map(attrgetter("state"), jobs))
        if query.limit != 0:
            places += map(attrgetter("place"), jobs)
            values += _values(jobs, query.order)
            sources += own
    page = _order(places, values, query.order)[start:end]
    return replace(
        part,
        jobs=[_decode(sources[n])[0] for n in page],
        skipped=min(start, len(places)),
        states=dict(states),
        ownerless=ownerless,
    )


def _tests(query: tables.JobQuery) -> list[tuple[str, Callable[[Any], bool]]]:
    """A field, and whether a value of it fits. The owner comes last."""
    schedd, machine = query.schedd.lower(), query.machine and machine_name(query.machine)
    tests: list[tuple[object, str, Callable[[Any], bool]]] = [
        (query.cluster is not None, "place", lambda place: place >> 32 == query.cluster),
        (query.state, "state", query.states().__contains__),
        (schedd, "schedd", cache(lambda known: is_called(known, schedd))),
        (machine, "machine", cache(lambda known: is_called(known, machine))),
        (query.owner, "owner", cache(lambda known: bool(known) and is_user(known, query.owner))),
    ]
    return [(field, fits) for is_asked, field, fits in tests if is_asked]


def _merged(query: tables.JobQuery, parts: Sequence[PartialJobs]) -> list[JobListing]:
    jobs = [job for part in parts for job in part.jobs]
    places, values = [job.place for job in jobs], list(_values(jobs, query.order))
    return [jobs[n] for n in _order(places, values, query.order)]


def _values(jobs: list[JobListing], order: str) -> Iterable[Any]:
    field = order.removeprefix("-")
    if field in ("submitted", "changed"):  # Numbers sort far quicker than times.
        times = map(attrgetter(field), jobs)
        return [time.timestamp() if time else 0.0 for time in times]
    column = map(attrgetter(field), jobs)
    return () if field == "job" else column if field == "starts" else map(intern, column)


def _order(places: list[int], values: list[Any], order: str) -> list[int]:
    """Equals go by number. Jobs of one number come from one subject, and stay in its order."""
    indexes = sorted(range(len(places)), key=places.__getitem__, reverse=order == "-job")
    if values:
        indexes.sort(key=values.__getitem__, reverse=order.startswith("-"))
    return indexes
