"""A machine, as detectors see it."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from poolwatch.model.evidence import Evidence
from poolwatch.model.history import History, Note, Occurrence
from poolwatch.model.outages import FailedClaim, FullDisk, ScheddMiss

UNKNOWN_HOST = "unknown-host"
"""The host of saved logs that do not say where they were written."""

HostState = Literal["at_work", "silent", "unclear", "unseen"]


class Slot(Struct, frozen=True, gc=False):
    name: str
    state: str
    activity: str
    since: datetime
    job: str


class Death(Occurrence, frozen=True):
    """A daemon ended, and nobody had told it to."""

    how: Literal["signal", "fatal_error", "hung"]
    detail: str


class Daemon(Struct, frozen=True, gc=False):
    name: str
    deaths: History[Death]
    last_words: Death | None
    """The last fatal error or crash in the daemon's own log."""
    started: datetime | None
    starts: tuple[datetime, ...] = ()
    """The latest few, and those on either side of a death, a drop-out or a missed contact."""
    exited: datetime | None = None
    """When it last ended, whether it was told to or not."""


class PolicyError(Occurrence, frozen=True):
    knob: str
    expression: str


class Refusal(Occurrence, frozen=True):
    """`daemon` on the host of `line` turned this machine away."""

    why: Literal["not_authorized", "not_authenticated"]
    daemon: str
    address: str
    command: str
    level: str
    user: str
    limited_token: bool = False
    """It authenticated with a token whose authorization does not cover the command."""


class Dropout(Struct, frozen=True, gc=False):
    """Ads of the machine expired in the collector, with what was going on meanwhile.

    Times are the collector's. The machine's own lines are lined up with them first.
    """

    time: datetime
    returned: datetime | None
    collector: str
    daemons: tuple[str, ...]
    ads: tuple[str, ...]
    evidence: tuple[Evidence, ...]
    lifetime: timedelta | None
    """CLASSAD_LIFETIME, from the spacing of the collector's sweeps."""
    update_interval: timedelta | None
    """The time between the last two updates before the silence, where the log shows updates."""
    machines_in_sweep: int
    others_stayed: bool
    """Some of the startd's ads went on arriving."""
    master_alive: bool
    """The master's ad is known to have gone on arriving."""
    host: HostState
    """What logs show of the host meanwhile. `unseen`: its StartLog was not read."""
    at_work: Evidence | None
    update_error: Evidence | None
    refusal: Refusal | None
    daemon_exit: Evidence | None
    restarted: bool
    collector_deaf: bool = False
    """The collector had heard from no other host either."""
    updates_logged: bool = False
    """Whether the collector logs every update, as it does from 23.5 on."""
    startd: str | None = None
    """Which one, if a startd went while others of the host stayed. The main one's is empty."""
    new_name: str = ""
    """What the machine has been called since. Its old ads are then not waited for."""
    refusals_dropped: bool = False
    """Those of that time are no longer kept, so there may have been one."""
    starts_dropped: bool = False
    """Those of that time may no longer be kept, so it may have restarted."""


class Machine(Struct, frozen=True, gc=False):
    name: str
    """Its name, or its address if no log gives a name."""
    now: datetime
    """How far the logs that tell of it have been read."""
    logs: tuple[str, ...]
    """The kinds of log that are read from the machine itself."""
    slots: tuple[Slot, ...]
    daemons: tuple[Daemon, ...]
    dropouts: tuple[Dropout, ...]
    total_dropouts: int
    policy_errors: History[PolicyError]
    refusals: History[Refusal]
    notes: Mapping[str, History[Note]]
    heard: Mapping[str, datetime]
    """When a collector last logged an update from each of its daemons."""
    schedd_heard: tuple[datetime, ...]
    """When a collector logged updates from its schedd. Given only beside `schedd_misses`."""
    schedd_misses: History[ScheddMiss]
    schedd_cleared: tuple[datetime, ...]
    """When the negotiator had stopped failing with its schedd."""
    failed_claims: History[FailedClaim]
    """As schedds tell of them."""
    refused_claims: History[FailedClaim]
    """As its own startd tells of them."""
    full_disks: History[FullDisk]
    read_until: Mapping[str, datetime]
    """How far the logs have been read of each host that tells of its trouble."""
    clock_offset: timedelta | None
    """How far its logs' times are ahead of the central manager's, if that is known."""
    last_line: Evidence | None
    """The latest line of note in its own logs."""
    logged: datetime | None
    """When it last wrote any line. `now` goes on without that where another host reads its logs."""

    def now_at(self, line: Evidence) -> datetime:
        """The present by the clock that wrote the line, which may be another host's."""
        return self.read_until.get(line.host.lower(), self.now)
