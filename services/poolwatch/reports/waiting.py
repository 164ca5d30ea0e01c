"""The idle jobs whose ads were given, grouped by why they wait."""

from collections import defaultdict

from poolwatch.model.ids import may_be_one_host
from poolwatch.model.pool import WaitingJob
from poolwatch.model.routing import partition_of
from poolwatch.reports import public, reasons
from poolwatch.reports.lookups import pool_of
from poolwatch.reports.partitions import Stages

_EXAMPLES = 5
_NEEDS_A_CHANGE = ("job_requirements", "start_refuses", "fragmented")


def waiting_groups(stages: Stages) -> list[public.WaitingJobs]:
    pool = pool_of(stages)
    if pool is None:
        return []
    limits = reasons.present_limits(pool)
    groups: dict[tuple[str, reasons.Reason], list[WaitingJob]] = defaultdict(list)
    for job in pool.waiting:
        if job.ad and _is_still_idle(stages, job):
            groups[job.schedd, reasons.reason_for(job, pool, limits)].append(job)
    told = [_group(schedd, reason, jobs) for (schedd, reason), jobs in groups.items()]
    return sorted(told, key=lambda group: (not group.stuck, -group.count, group.jobs))


def _is_still_idle(stages: Stages, job: WaitingJob) -> bool:
    """The logs may go on after the ads were saved."""
    partitions = sum(name == "jobs" for name, _ in stages)
    number = stages["jobs", partition_of(job.id, partitions)].store.saved_state(job.id)
    queues = list(number.queues.values()) if number else []
    own = [queued for queued in queues if may_be_one_host(queued.schedd, job.schedd)] or queues
    return any(queued.state == "idle" for queued in own)


def _group(schedd: str, reason: reasons.Reason, jobs: list[WaitingJob]) -> public.WaitingJobs:
    ids = sorted((job.id for job in jobs), key=lambda job: tuple(map(int, job.split("."))))
    waits = [
        (reasons.last_heard(job) or job.ad.time) - job.ad.since
        for job in jobs
        if job.ad and job.ad.since
    ]
    return public.WaitingJobs(
        schedd=schedd,
        count=len(jobs),
        jobs=ids[:_EXAMPLES],
        longest_seconds=max((wait.total_seconds() for wait in waits), default=None),
        cause=reason.cause,
        stuck=reason.cause in _NEEDS_A_CHANGE,
        summary=reason.why,
        advice=reason.advice,
    )
