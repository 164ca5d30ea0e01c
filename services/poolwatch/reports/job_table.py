"""The table of jobs. Each process sorts its own, and sends as many as could be on the page."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import attrgetter

from msgspec.structs import replace

from poolwatch.model.history import BEGINNING
from poolwatch.model.ids import is_called, is_user, machine_name
from poolwatch.model.words import plural
from poolwatch.reports import tables
from poolwatch.reports.listings import of_stage, packed_listings, part_of, unpacked
from poolwatch.reports.partitions import Stages
from poolwatch.state.jobs.listing import JobListing


class PartialJobs(tables.Part, kw_only=True):
    jobs: list[JobListing] = []
    states: dict[str, int] = {}
    ownerless: int = 0
    """Jobs that may be those of the owner asked for."""


def job_selection(
    stages: Stages, query: tables.JobQuery, unlisted: int = 0
) -> Callable[[], PartialJobs]:
    """The work that is returned uses nothing that checkpoints change, so a thread may do it."""
    packed = [listing for stage in of_stage(stages, "jobs") for listing in packed_listings(stage)]
    part = PartialJobs(**part_of(stages, "jobs"), unlisted=unlisted)

    def select() -> PartialJobs:
        jobs = _fitting(list(chain.from_iterable(unpacked(packed, JobListing))), query)
        ownerless = 0
        if query.owner:
            ownerless = list(map(attrgetter("owner"), jobs)).count("")
            jobs = _having(jobs, "owner", query.owner, is_user)
        states = dict(Counter(map(attrgetter("state"), jobs)))
        page = _sorted(jobs, query.order)[: query.end] if query.limit != 0 else []
        return replace(part, jobs=page, states=states, ownerless=ownerless)

    return select


def job_table(
    query: tables.JobQuery, parts: Sequence[PartialJobs], expected: Iterable[str] = ()
) -> tables.JobTable:
    jobs = [job for part in parts for job in part.jobs]
    page = (_sorted(jobs, query.order) if len(parts) > 1 else jobs)[query.offset : query.end]
    states = sum((Counter(part.states) for part in parts), Counter[str]())
    ownerless = sum(part.ownerless for part in parts)
    notes = [f"Left out: {plural(ownerless, 'job')} whose owner no log names."] * bool(ownerless)
    return tables.JobTable(
        **tables.frame(query, parts, expected, states, len(page), notes),
        jobs=[
            tables.Job(**{name: getattr(job, name) for name in tables.Job.__struct_fields__})
            for job in page
        ],
    )


def _fitting(jobs: list[JobListing], query: tables.JobQuery) -> list[JobListing]:
    if query.cluster is not None:
        jobs = [job for job in jobs if job.place >> 32 == query.cluster]
    if query.state:
        states = query.states()
        jobs = [job for job in jobs if job.state in states]
    if query.schedd:
        jobs = _having(jobs, "schedd", query.schedd.lower(), is_called)
    if query.machine:
        jobs = _having(jobs, "machine", machine_name(query.machine), is_called)
    return jobs


def _having(
    jobs: list[JobListing], field: str, asked: str, fits: Callable[[str, str], bool]
) -> list[JobListing]:
    value = attrgetter(field)
    wanted = {known for known in set(map(value, jobs)) if known and fits(known, asked)}
    return [job for job in jobs if value(job) in wanted]


def _sorted(jobs: list[JobListing], order: str) -> list[JobListing]:
    """Equals go by number. Two sorts by plain keys are quicker than one by pairs.

    Jobs of one number come from one subject, and so stay in its order.
    """
    field, reverse = order.removeprefix("-"), order.startswith("-")
    jobs.sort(key=attrgetter("place"), reverse=reverse and field == "job")
    if field == "submitted":
        jobs.sort(key=lambda job: job.submitted or BEGINNING, reverse=reverse)
    elif field != "job":
        jobs.sort(key=attrgetter(field), reverse=reverse)
    return jobs
