"""The pool, as detectors see it."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from poolwatch.model.evidence import Evidence
from poolwatch.model.history import History, Note, Occurrence
from poolwatch.model.idle import IdleSlots
from poolwatch.model.job import Hold
from poolwatch.model.outages import AbortedCycles, Collector
from poolwatch.model.outcomes import ClusterOutcomes, Removals
from poolwatch.model.waits import IdleAd, Stretch

LIMIT_REASONS = ("concurrency limit", "group quota", "fair share", "submitter limit")
PRIORITY_REASONS = ("PREEMPTION_REQUIREMENTS", "insufficient priority")
# Jobs that flocked may fill the other pool for hours. It has a cycle of its own, too.
_FLOCKED_BEFORE, _FLOCKED_AFTER = timedelta(hours=12), timedelta(minutes=10)


class MatchAnalysis(Occurrence, frozen=True):
    """What the job's ad and the slots' ads said of each other."""

    verdict: Literal["start_refuses", "job_requirements", "slots_busy", "would_match"]
    clause: str
    explanation: str
    machines: tuple[str, ...]
    fragmented: bool = False
    """Of `slots_busy`: a machine is large enough, but smaller jobs have a part of it."""


class Wait(Struct, frozen=True, array_like=True, gc=False):
    """Cycles in a row in which the negotiator rejected a job, up to its match if it got one."""

    cycles: tuple[datetime, ...]
    """The latest of them. `total` counts them all."""
    total: int
    first: Evidence
    last: Evidence
    reason: str
    matched: Evidence | None = None
    matched_machine: str = ""
    reason_lead: int = 0
    """How many cycles with another reason it would outlast. `reason` is the usual one of late."""

    @property
    def is_limited(self) -> bool:
        """Whether the negotiator names a quota, a share or a concurrency limit."""
        return self.reason.startswith(LIMIT_REASONS)

    @property
    def is_outranked(self) -> bool:
        """Whether it says that busy slots would take the job, but that it may not preempt."""
        return self.reason.startswith(PRIORITY_REASONS)


class WaitingJob(Struct, frozen=True, array_like=True, gc=False):
    """A job that was rejected, or whose ad was read. It stands for the jobs like it, too."""

    id: str
    schedd: str
    owner: str = ""
    waits: tuple[Wait, ...] = ()
    analysis: MatchAnalysis | None = None
    group: str = ""
    """Its accounting group, if the pool has quotas or its ad was read."""
    ad: IdleAd | None = None


class QuickFailure(Occurrence, frozen=True):
    """A run that failed within a minute of its start."""

    machine: str
    how: Literal["exit", "starter"]
    duration: timedelta
    detail: str
    explanation: Evidence | None = None


class TroubledJob(Struct, frozen=True, array_like=True, gc=False):
    """A job that was held or failed at once."""

    id: str
    schedd: str
    owner: str
    holds: tuple[Hold, ...]
    failures: tuple[QuickFailure, ...]
    submitted: datetime | None = None

    @property
    def key(self) -> tuple[str, str, datetime | None]:
        """What tells it from every other job, even one that had its number before."""
        return self.schedd, self.id, self.submitted

    @property
    def cluster(self) -> tuple[str, str]:
        return self.schedd, self.id.partition(".")[0]


class Cluster(Struct, frozen=True, array_like=True, gc=False):
    """How the jobs of one cluster succeeded."""

    successes: int
    stretches: tuple[tuple[str, datetime, datetime], ...]
    """Machines, and the times from and to which jobs that succeeded were started there.

    Only the machines with the latest successes or the most quick failures are kept, and short
    gaps are bridged.
    """


class Pause(Struct, frozen=True, array_like=True, gc=False):
    """The time after a negotiation cycle began, up to the next one, or still going on."""

    cycle: Evidence
    until: datetime | None
    usual: timedelta
    """The gap that cycles had before."""


class Negotiator(Struct, frozen=True, gc=False):
    host: str
    pauses: tuple[Pause, ...]
    """Past pauses of over twice the usual gap, and then the present one."""
    host_logged: tuple[datetime, ...]
    """Times at which its host wrote to some other log."""
    exits: tuple[Evidence, ...]
    ad_expiries: tuple[Evidence, ...]
    logs: tuple[str, ...]
    aborted: tuple[AbortedCycles, ...]
    """These are no cycles, so they end no pause."""
    waited: tuple[datetime, ...]
    """Times at which it gave up on a schedd, and so was at work."""


class RunTime(Struct, frozen=True, array_like=True, gc=False):
    """Run time that ended in one hour, and how much of it was thrown away."""

    hour: datetime
    spent: timedelta
    lost: timedelta
    example: Evidence | None


class Pool(Struct, frozen=True, gc=False):
    name: str
    now: datetime
    """How far the central manager's logs have been read, or else the submit hosts'.

    It goes on while the central manager is silent and other hosts are heard from.
    """
    idle: IdleSlots
    negotiators: tuple[Negotiator, ...]
    waiting: tuple[WaitingJob, ...]
    troubled: tuple[TroubledJob, ...]
    clusters: Mapping[tuple[str, str], Cluster]
    """By schedd and cluster number."""
    run_time: tuple[RunTime, ...]
    notes: Mapping[str, History[Note]]
    limits: tuple[Stretch, ...] = ()
    flocking: tuple[Stretch, ...] = ()
    collectors: tuple[Collector, ...] = ()

    def quota_of(self, job: WaitingJob, wait: Wait) -> Stretch | None:
        """The stretch in which its group was at its quota, if it was for most of the wait."""
        own = [s for s in self.limits if s.kind == "group_quota" and s.name == job.group]
        covering = [s for time in wait.cycles for s in own if s.covers(time)]
        return covering[-1] if 2 * len(covering) > len(wait.cycles) else None

    def flocking_of(self, job: WaitingJob, wait: Wait) -> Stretch | None:
        """The last stretch in which another pool took its owner's jobs, in or near the wait."""
        own = [s for s in self.flocking if (s.host, s.name) == (job.schedd, job.owner)]
        since, until = wait.first.time - _FLOCKED_BEFORE, wait.last.time + _FLOCKED_AFTER
        return next((s for s in own[::-1] if s.last.time >= since and s.first.time <= until), None)

    failing: tuple[ClusterOutcomes, ...] = ()
    removals: tuple[Removals, ...] = ()
    """Oldest first."""
