"""A job, as detectors see it."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from poolwatch.model import advice
from poolwatch.model.causes import HOLD_CAUSES
from poolwatch.model.events import Outcome
from poolwatch.model.evidence import Evidence
from poolwatch.model.history import History, Note, Occurrence
from poolwatch.model.usage import NO_RESOURCES, Resources, Usage

Confidence = Literal["confirmed", "likely", "unknown"]
JobState = Literal["idle", "running", "held", "completed", "removed"]
Trouble = Literal["evictions", "losses", "exceptions", "holds", "retries"]
WASTEFUL_OUTCOMES = ("evicted", "held", "lost", "exception")
Side = Literal["submit", "execute", ""]
Fault = Literal["no_space", "quota", "missing", "denied", "too_large", "url", ""]
_NO_TIME = timedelta()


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
    ending_index: int | None = None
    cause_index: int | None = None
    """Places in `evidence`, so that no line is stored twice."""
    usage: Usage | None = None
    """What it asked for and used, once it has ended, if a job event log is read."""
    failed_start: bool = False
    """Whether the job's program is known not to have been started."""

    @property
    def ending_line(self) -> Evidence | None:
        """The line that says that it ended. None while it runs, or if only the next start does."""
        return None if self.ending_index is None else self.evidence[self.ending_index]

    @property
    def cause_line(self) -> Evidence | None:
        """The line that shows its `cause`, or the starter's own error."""
        return None if self.cause_index is None else self.evidence[self.cause_index]

    @property
    def time(self) -> datetime:
        """When it ended, or else when it started."""
        return self.ended or self.started

    @property
    def duration(self) -> timedelta:
        """Zero while it runs."""
        return (self.ended or self.started) - self.started

    @property
    def evicted(self) -> bool:
        return self.outcome == "evicted"

    @property
    def fault_is_the_jobs(self) -> bool:
        """Whether its `reason` names the job's own executable or image."""
        return advice.is_about_the_job(self.reason)

    @property
    def committed(self) -> timedelta:
        """How much of it a checkpoint has saved."""
        if not (self.checkpointed or (self.usage and self.usage.committed_seconds)):
            return _NO_TIME
        return committed(self.duration, self.checkpointed, self.usage)

    @property
    def lost(self) -> timedelta:
        """How much of it must be done again."""
        return self.duration - self.committed if self.outcome in WASTEFUL_OUTCOMES else _NO_TIME


def committed(duration: timedelta, checkpointed: bool, usage: Usage | None) -> timedelta:
    if checkpointed:
        return duration
    if usage and usage.committed_seconds:
        return timedelta(seconds=min(usage.committed_seconds, duration.total_seconds()))
    return _NO_TIME


class Hold(Occurrence, frozen=True):
    """One hold. `cause` is as in `hold_loop`, or `requested` or `routine`."""

    cause: str
    reason: str
    code: int | None
    subcode: int
    file: str
    side: Side
    """The side on which a file could not be read or written. Empty for a URL's server."""
    machine: str
    """The execute host, whichever side failed."""
    fault: Fault = ""
    """What was wrong with the file. `too_large` is over a limit on transfers."""

    @property
    def disk_full(self) -> bool:
        """Whether a disk or quota was full, on its `side`. Passing request_disk is not that."""
        return self.fault in ("no_space", "quota")

    @property
    def meaning(self) -> str:
        """Its cause in words, such as "it used more memory than it may". Empty if unknown."""
        return HOLD_CAUSES.get(self.cause, "")

    @property
    def advice(self) -> str:
        """What to change."""
        return advice.for_hold(
            self.cause,
            self.side,
            self.fault,
            file=self.file,
            machine=self.machine,
            reason=self.reason,
        )

    @property
    def deliberate(self) -> bool:
        """Whether someone asked for it, as by `condor_hold` or spooling."""
        return self.cause in ("requested", "routine")


class Suspension(Occurrence, frozen=True):
    """One stop of the job's processes. `until` is None if no line says that they went on."""

    machine: str
    number: int
    """Its place in its episode, from 1. That episode began at `first`."""
    first: datetime
    until: datetime | None = None


class Removal(Occurrence, frozen=True):
    reason: str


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
    requested: Resources = NO_RESOURCES
    """What it asks for, by its latest ad or run."""
    accounting_group: str = ""
    suspensions: tuple[Suspension, ...] = ()
    """The latest 32."""

    @property
    def finished(self) -> bool:
        return self.state in ("completed", "removed")
