"""A job, as detectors see it."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from poolwatch.model.events import Outcome
from poolwatch.model.evidence import Evidence
from poolwatch.model.history import History, Note, Occurrence

Confidence = Literal["confirmed", "likely", "unknown"]
JobState = Literal["idle", "running", "held", "completed", "removed"]
CAUSES = {
    "evicted": (
        "machine_rank",
        "user_priority",
        "preempt_policy",
        "drain",
        "startd_shutdown",
        "vacate_command",
    ),
    # A lease expires whenever the submit side is gone, so the reasons that it was gone come first.
    "lost": ("schedd_down", "shadow_died", "lease_expired", "starter_died"),
}
Trouble = Literal["evictions", "losses", "exceptions", "holds"]
WASTEFUL_OUTCOMES = ("evicted", "held", "lost", "exception")


class Run(Struct, frozen=True, array_like=True, gc=False):
    """One attempt to run the job, merged from every log that tells of it.

    `outcome` is one of `running`, `completed`, `requeued` (it exited, and its policy runs it
    again), `evicted` (put off its slot, and nothing else), `held`, `removed`, `lost` (it ended
    with no exit), `exception` (the shadow or starter failed) and `unknown`.
    """

    started: datetime
    ended: datetime | None
    outcome: Outcome | Literal["running"]
    machine: str
    slot: str
    cause: str
    """Why it was evicted or lost, in the words of `eviction_loop` and `job_restart`, or ``."""
    confidence: Confidence
    reason: str
    """HTCondor's own words, where it gave any."""
    exit_code: int | None
    signal: int | None
    executed: bool
    """Whether the job's program is known to have been started."""
    checkpointed: bool
    exception: bool
    """Whether the shadow or starter failed, even if the job was then held."""
    starter_erred: bool
    """Whether that failure was one that the starter reported."""
    evidence: tuple[Evidence, ...]

    @property
    def time(self) -> datetime:
        """When it ended, or else when it started."""
        return self.ended or self.started

    @property
    def duration(self) -> timedelta:
        """Zero while it runs."""
        return self.time - self.started

    @property
    def evicted(self) -> bool:
        return self.outcome == "evicted"


class Hold(Occurrence, frozen=True):
    """One hold. `cause` is as in `hold_loop`, or `requested` or `routine`."""

    cause: str
    reason: str
    code: int | None
    subcode: int
    file: str
    side: Literal["submit", "execute", ""]
    """The side on which a file transfer failed."""
    machine: str

    @property
    def deliberate(self) -> bool:
        """Whether someone asked for it, as by `condor_hold` or spooling."""
        return self.cause in ("requested", "routine")


class Totals(Struct, frozen=True, gc=False):
    """Exact counts, of which `runs` and `holds` keep only the latest.

    They cover the job's whole life, or one episode for a detector that has `episodes_of`.
    """

    runs: Mapping[str, int]
    """Ended runs by outcome."""
    lost: Mapping[str, timedelta]
    """Run time thrown away, by outcome."""
    first: Mapping[str, datetime]
    """When each outcome first occurred."""
    exceptions: Mapping[tuple[str, str], int]
    """Exceptions by their text, without its particulars, and by machine."""
    holds: int
    """Holds that nobody asked for."""


class Job(Struct, frozen=True, gc=False):
    id: str
    schedd: str
    owner: str
    state: JobState
    now: datetime
    """How far the submit host's logs have been read."""
    runs: tuple[Run, ...]
    holds: tuple[Hold, ...]
    totals: Totals
    notes: Mapping[str, History[Note]]

    @property
    def finished(self) -> bool:
        return self.state in ("completed", "removed")
