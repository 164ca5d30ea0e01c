"""What stages tell each other. Facts travel as events do, but are no part of the public schema."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from poolwatch.model.events import BY_ADDRESS, BY_JOB, BY_MACHINE, TO_POOL, Event, Origin, Route
from poolwatch.model.evidence import Evidence
from poolwatch.model.history import History
from poolwatch.model.idle import MachineUse
from poolwatch.model.keys import FiledNote
from poolwatch.model.machine import Refusal
from poolwatch.model.outages import CollectorMiss, FullDisk
from poolwatch.model.outcomes import JobEnding, Outcomes
from poolwatch.model.pool import RunTime, TroubledJob


class Fact(Event):
    """Its `source` is a stage's partition, and its `offset` that of the record that caused it."""


def origin(time: datetime, host: str = "") -> Origin:
    """The fields that a fact starts with. Its stage stamps it later."""
    return time, host, "", "", 0, ""


class StartdRun(Struct, frozen=True, array_like=True, gc=False):
    """A run that ended badly, by the execute host's logs and clock."""

    machine: str
    slot: str
    start: datetime
    ending: datetime
    """When the startd began to put the job off. The starter was gone at `end`."""
    end: datetime
    cause: str
    line: Evidence
    submitter_address: str = ""
    submitter_name: str = ""
    owner: str = ""
    reason: str = ""


class StartdRunEnded(Fact, tag="fact.visit_ended"):
    route = BY_JOB
    job: str
    run: StartdRun = field(name="visit")


class MachineUsed(Fact, tag="fact.machine_used"):
    """Its spells are those that are open, and those that have closed since the last such fact."""

    route = TO_POOL
    machine: str
    use: MachineUse


class AddressClaimed(Fact, tag="fact.address_claimed"):
    route = BY_ADDRESS
    address: str
    machine: str


class AddressReleased(Fact, tag="fact.address_released"):
    """The machine has gone, or has had too many other addresses since."""

    route = BY_ADDRESS
    added_in = 2
    address: str
    machine: str


class RefusalsTraced(Fact, tag="fact.refusals_traced"):
    """One episode of the refusals of an address. One with no items takes that episode back."""

    route = BY_MACHINE
    machine: str
    address: str
    refusals: History[Refusal]


class SeenAtWork(Fact, tag="fact.seen_at_work"):
    """A submit host heard a job finish on the machine."""

    route = BY_MACHINE
    machine: str


class JobTroubled(Fact, tag="fact.job_troubled"):
    """It replaces what the pool knows of the job, but for what lies before `since`."""

    route = TO_POOL
    trouble: TroubledJob
    since: datetime | None
    replaced: datetime | None = None
    """When another job was submitted under its number."""


class JobSucceeded(Fact, tag="fact.job_succeeded"):
    route = TO_POOL
    job: str
    machine: str
    started: datetime
    submitted: datetime | None = None


class RunTimeSpent(Fact, tag="fact.run_time_spent"):
    route = TO_POOL
    added: RunTime


class JobsEvicted(Fact, tag="fact.jobs_evicted"):
    """The time of each eviction, in seconds since the epoch by its submit host's clock."""

    route = TO_POOL
    added_in = 2
    seconds: list[int]


class RunTimeLost(Fact, tag="fact.run_time_lost"):
    """Of one owner, on the day of `time`. `seconds` has the names of the counters of lost time."""

    route = TO_POOL
    added_in = 2
    owner: str
    group: str
    seconds: dict[str, float]


SumKind = Literal["day", "cluster", "minute"]


class OutcomesChanged(Fact, tag="fact.outcomes_changed"):
    """What one of the pool's sums has gained. Counts are negative where jobs have `left` it."""

    route = TO_POOL
    added_in = 2
    kind: SumKind
    period: int
    owner: str = ""
    cluster: str = ""
    size: int = 0
    changes: list[Outcomes] = []
    left: list[tuple[JobEnding, str]] = []


class CollectorMissed(Fact, tag="fact.collector_missed"):
    """One of the few misses that stand for all in its minute."""

    route = TO_POOL
    added_in = 2
    machine: str
    address: str
    miss: CollectorMiss


class CollectorStarted(Fact, tag="fact.collector_started"):
    route = TO_POOL
    added_in = 2


class CollectorExited(Fact, tag="fact.collector_exited"):
    route = TO_POOL
    added_in = 2
    line: Evidence


class TransferFoundDiskFull(Fact, tag="fact.transfer_found_disk_full"):
    route = BY_MACHINE
    added_in = 2
    machine: str
    disk: FullDisk


class KeyNoted(Fact, tag="fact.key_noted"):
    route = Route("slots", "row")
    added_in = 2
    row: str
    note: FiledNote
    taken_back: bool = False
