"""Sums of what became of jobs. Job partitions send what they gained and lost, and these add up."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import groupby
from types import MappingProxyType

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model.facts import OutcomesChanged
from poolwatch.model.outcomes import ClusterOutcomes, Example, JobEnding, Outcomes, Removals

_MOST_ENDINGS = 48
_MOST_MACHINES = 64
_JOBS_KEPT = 20
# These leave their sum again, and some of those that stay must still have a name.
_QUEUED_JOBS_KEPT = 1000


class Sums(Struct, array_like=True, gc=False):
    """Of one owner's day, one cluster, or one minute's removals."""

    schedd: str
    owner: str
    period: int
    """The day or minute, counted from 1970. For a cluster, the day of its first sight."""
    cluster: str = ""
    size: int = 0
    """How many jobs of the cluster were seen, but for its job number 0."""
    outcomes: list[Outcomes] = []

    def apply(self, fact: OutcomesChanged) -> None:
        self.size, self.owner = self.size + fact.size, max(self.owner, fact.owner)
        known = {outcomes.ending: outcomes for outcomes in self.outcomes}
        for change in fact.changes:
            ending = change.ending
            if ending not in known and (change.count < 0 or len(known) >= _MOST_ENDINGS):
                ending = replace(ending, detail="")
                change = replace(change, ending=ending)
            known[ending] = added([change, *filter(None, [known.get(ending)])], fact.left)
        self.outcomes = [outcomes for outcomes in known.values() if outcomes.count > 0]


def added(parts: list[Outcomes], left: Collection[tuple[JobEnding, str]] = ()) -> Outcomes:
    """`left` are jobs that are no longer in a sum."""
    ending, machines = parts[0].ending, Counter[str]()
    for part in parts:
        machines.update(part.machines)
    gone = {job for was, job in left if was == ending or not ending.detail}
    # One that left and came back is in the first part, which is the change.
    jobs = {*parts[0].jobs, *(job for part in parts[1:] for job in part.jobs if job not in gone)}
    gained = [part for part in parts if part.count > 0 or part.jobs] or parts
    return Outcomes(
        ending,
        sum(part.count for part in parts),
        min(part.first for part in gained),
        max(part.last for part in gained),
        first_jobs(ending, jobs),
        dict(sorted((+machines).items(), key=lambda item: (-item[1], item[0]))[:_MOST_MACHINES]),
        min(filter(None, (part.example for part in parts)), key=rank, default=None),
    )


def first_jobs(ending: JobEnding, jobs: Iterable[str]) -> tuple[str, ...]:
    most = _QUEUED_JOBS_KEPT if ending.outcome in ("held", "waiting") else _JOBS_KEPT
    return tuple(sorted(jobs, key=job_order)[:most])


def job_order(job: str) -> tuple[int, str, int, str]:
    cluster, _, proc = job.partition(".")
    return len(cluster), cluster, len(proc), proc


def rank(example: Example) -> tuple[int, bool, datetime | None, tuple[int, str, int, str]]:
    """The best example comes first."""
    used, line = example.used or 0 if example.hold else 0, example.line
    return -used, line is None, line.time if line else None, job_order(example.job)


def _read_only(outcomes: Outcomes) -> Outcomes:
    return replace(outcomes, machines=MappingProxyType(outcomes.machines))


def removals_view(minutes: Iterable[Sums]) -> tuple[Removals, ...]:
    found = [
        Removals(sums.schedd, sums.owner, _read_only(jobs))
        for sums in minutes
        for jobs in sums.outcomes
    ]
    return tuple(sorted(found, key=lambda r: (r.jobs.first, r.schedd, r.owner, r.jobs.jobs)))


def clusters_view(days: list[Sums]) -> tuple[ClusterOutcomes, ...]:
    """A cluster's jobs may be submitted over days. After a day with none, it is another cluster."""
    troubled = {
        (sums.schedd, sums.cluster)
        for sums in days
        for outcomes in sums.outcomes
        if outcomes.ending.outcome != "completed"
    }
    chosen = [sums for sums in days if (sums.schedd, sums.cluster) in troubled]
    chosen.sort(key=lambda sums: (sums.schedd, sums.cluster, sums.period))
    # Days in a row keep the same distance from their place in the list.
    spells = groupby(enumerate(chosen), lambda x: (x[1].schedd, x[1].cluster, x[1].period - x[0]))
    clusters = []
    for (schedd, cluster, _), numbered in spells:
        parts = [sums for _, sums in numbered]
        owner, size = max(sums.owner for sums in parts), sum(sums.size for sums in parts) + 1
        alike: dict[JobEnding, list[Outcomes]] = {}
        for outcomes in (outcomes for sums in parts for outcomes in sums.outcomes):
            alike.setdefault(outcomes.ending, []).append(outcomes)
        summed = [some[0] if len(some) == 1 else added(some) for some in alike.values()]
        summed.sort(key=lambda outcomes: (-outcomes.count, outcomes.first, outcomes.jobs))
        clusters.append(
            ClusterOutcomes(schedd, cluster, owner, size, tuple(map(_read_only, summed)))
        )
    return tuple(clusters)
