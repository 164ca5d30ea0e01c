"""What became of jobs, as sums."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct

from poolwatch.model import advice
from poolwatch.model.evidence import Evidence
from poolwatch.model.job import Hold

JobOutcome = Literal["completed", "failed", "held", "removed", "waiting"]
"""`waiting` is only for a job whose last run or start failed."""


class JobEnding(Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    """What the jobs of one sum have in common.

    `cause` is `exit_code` or `signal` for a job that failed, and then `detail` is the number. For
    one that is held it is the hold's, and for one that was removed `requested`, `dag`, `policy`,
    `replaced` or `unknown`. One that waits has `exit_code`, `signal`, `cannot_start`, `exception`
    or `lost`. One that completed has none, or `no_status` if no log gives its exit code.
    """

    outcome: JobOutcome
    cause: str = ""
    detail: str = ""
    """HTCondor's words without their numbers, or whatever else tells reasons apart."""
    after: str = ""
    """The cause of the hold or failure that a job had before it was removed, or completed."""


SUCCESS = JobEnding("completed")


class Example(Struct, frozen=True, array_like=True, gc=False):
    """One job's ending, in full."""

    job: str
    line: Evidence | None
    reason: str = ""
    hold: Hold | None = None
    used: int | None = None
    requested: int | None = None
    allocated: int | None = None
    """Disk in KB if that is what it was held for, and otherwise memory in MB."""
    seconds: float | None = None
    """How long its last run was."""


class Outcomes(Struct, frozen=True, array_like=True, gc=False):
    """The jobs that ended alike. `count` is exact, and the rest is of the first few."""

    ending: JobEnding
    count: int
    first: datetime
    last: datetime
    jobs: tuple[str, ...] = ()
    machines: Mapping[str, int] = {}
    """Where their last runs were."""
    example: Example | None = None
    """The job that used the most, for a hold over memory or disk, and otherwise the earliest."""

    @property
    def failure(self) -> str:
        """How the last run of jobs that failed or wait ended, such as "exit code 127"."""
        return self._explained()[0]

    @property
    def advice(self) -> str:
        """What to change, for jobs that were held or failed."""
        hold = self.example and self.example.hold
        return hold.advice if hold else self._explained()[1]

    def _explained(self) -> tuple[str, str]:
        ending, reason = self.ending, self.example.reason if self.example else ""
        return advice.for_failure(ending.after or ending.cause, ending.detail, reason)


class Removals(Struct, frozen=True, gc=False):
    """Jobs of one owner that were removed for one reason in one minute, and not by request."""

    schedd: str
    owner: str
    jobs: Outcomes


class ClusterOutcomes(Struct, frozen=True, gc=False):
    """A cluster in which some job did not succeed."""

    schedd: str
    id: str
    owner: str
    size: int
    """How many of its jobs the logs have shown, whether or not they have ended."""
    outcomes: tuple[Outcomes, ...]
    """The success of its job number 0 is left out, so that a cluster of one costs nothing."""
