"""Tells the pool what became of jobs: one fact for each sum that a record has changed."""

from datetime import datetime

from poolwatch.model import facts as f
from poolwatch.model.job import Job
from poolwatch.model.outcomes import SUCCESS, Example, JobEnding, Outcomes
from poolwatch.state.jobs.queued import QueuedJob
from poolwatch.state.jobs.standing import Standing, standing_of
from poolwatch.state.pool.outcomes import first_jobs, rank

_DAY, _MINUTE = 86400, 60
_Place = tuple[f.SumKind, str, int, str]
"""The kind of sum, the schedd, the day or minute, and the owner or cluster."""


class _Change:
    """To the jobs of one ending, in one place."""

    __slots__ = ("count", "example", "first", "jobs", "last", "machines")

    def __init__(self, time: datetime) -> None:
        self.count, self.first, self.last = 0, time, time
        self.jobs: list[str] = []
        self.machines: dict[str, int] = {}
        self.example: Example | None = None

    def outcomes(self, ending: JobEnding) -> Outcomes:
        jobs = first_jobs(ending, self.jobs)
        return Outcomes(
            ending, self.count, self.first, self.last, jobs, self.machines, self.example
        )


class JobOutcomes:
    def __init__(self) -> None:
        self._facts: dict[_Place, f.OutcomesChanged] = {}
        self._changes: dict[tuple[_Place, JobEnding], _Change] = {}

    def take_facts(self) -> list[f.OutcomesChanged]:
        if not self._facts:
            return []
        for (place, ending), change in self._changes.items():
            self._facts[place].changes.append(change.outcomes(ending))
        facts = list(self._facts.values())
        self._facts, self._changes = {}, {}
        return facts

    def count_new(self, job: str, queued: QueuedJob, time: datetime) -> None:
        queued.first_day = int(time.timestamp() // _DAY)
        cluster, _, proc = job.partition(".")
        if proc != "0" and not queued.counted_before:
            self._fact(("cluster", queued.schedd, queued.first_day, cluster), time).size += 1

    def settle(self, job: Job, queued: QueuedJob) -> None:
        standing, example = standing_of(job, queued.removal(), queued.changed)
        if standing != queued.standing:
            if queued.standing:
                self._count(job.id, queued, queued.standing, -1, None)
            if standing:
                self._count(job.id, queued, standing, 1, example)
            queued.standing = standing

    def _count(
        self, job: str, queued: QueuedJob, standing: Standing, sign: int, example: Example | None
    ) -> None:
        ending, time, machine = standing.ending, standing.time, standing.machine
        for place in _places(job, queued, standing):
            fact = self._fact(place, time)
            fact.owner = fact.owner or standing.owner
            if (change := self._changes.get((place, ending))) is None:
                change = self._changes[place, ending] = _Change(time)
            change.count += sign
            if machine:
                change.machines[machine] = change.machines.get(machine, 0) + sign
            if sign < 0:
                fact.left.append((ending, job))
                continue
            change.first, change.last = min(change.first, time), max(change.last, time)
            if example:
                change.jobs.append(job)
                change.example = min(change.example or example, example, key=rank)

    def _fact(self, place: _Place, time: datetime) -> f.OutcomesChanged:
        if (fact := self._facts.get(place)) is None:
            kind, schedd, period, name = place
            fact = self._facts[place] = f.OutcomesChanged(*f.origin(time, schedd), kind, period)
            fact.cluster = name if kind == "cluster" else ""
        return fact


def _places(job: str, queued: QueuedJob, standing: Standing) -> list[_Place]:
    seconds, ending, schedd = standing.time.timestamp(), standing.ending, queued.schedd
    cluster, _, proc = job.partition(".")
    places: list[_Place] = [("day", schedd, int(seconds // _DAY), standing.owner)]
    if queued.first_day is not None and (proc != "0" or ending != SUCCESS):
        places.append(("cluster", schedd, queued.first_day, cluster))
    if ending.outcome == "removed" and ending.cause == "policy":
        places.append(("minute", schedd, int(seconds // _MINUTE), standing.owner))
    return places
