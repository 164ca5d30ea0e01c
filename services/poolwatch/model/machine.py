"""A machine, as detectors see it."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from poolwatch.model.evidence import Evidence
from poolwatch.model.history import History, Note, Occurrence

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
