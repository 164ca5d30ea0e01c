"""Daemons that could not be reached, and disks that were full, as detectors see them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from poolwatch.model.evidence import Evidence
from poolwatch.model.history import Occurrence

Symptom = Literal["refused", "no_answer", "no_connection", "unknown"]
"""The peer's host turned the connection away, or took it and said nothing, or was not reached."""
ClaimSymptom = Literal["refused", "unreachable", "not_authorized"]
Volume = Literal["execute", "log", "spool", "user_files", "unknown"]


class Period(Struct, frozen=True, array_like=True, gc=False):
    """A time in which something happened again and again, with no long gap."""

    first: datetime
    last: datetime


class CollectorMiss(Occurrence, frozen=True):
    """`daemon` on the host of `line` could not reach a collector."""

    daemon: str
    how: Symptom


class Collector(Struct, frozen=True, gc=False):
    host: str
    """Its name, or its address if no log gives a name."""
    misses: tuple[CollectorMiss, ...]
    """A sample: those of a few hosts for each minute."""
    at_work: tuple[Period, ...]
    """When its log shows it running."""
    hearing: tuple[Period, ...]
    """When its log shows updates from other hosts. Before 23.5 it shows none."""
    starts: tuple[datetime, ...]
    exits: tuple[Evidence, ...]
    read_until: datetime | None
    """How far its host's logs have been read, if they are read at all."""
    silent: bool
    """Whether its host's logs have ended or stopped coming. False if there may be more."""


class AbortedCycles(Struct, frozen=True, array_like=True, gc=False):
    """Negotiation cycles in a row that were given up, as no collector gave its ads."""

    first: Evidence
    last: Evidence
    total: int
    until: datetime | None = None
    """When a cycle next came to its end."""


class ScheddMiss(Occurrence, frozen=True):
    """The negotiator could not reach this machine's schedd."""

    how: Symptom
    owner: str
    since: datetime
    in_a_row: int
    """How many cycles have failed `since` the first. A long cycle counts every two minutes."""
    others_too: bool
    """It failed with other schedds as well, and reached none."""


class FailedClaim(Occurrence, frozen=True):
    """A match to this machine did not become a claim."""

    how: ClaimSymptom
    job: str
    in_a_row: int
    """How many have failed since the daemon that tells of it last saw a job start here."""
    clause: str
    """The part of the slot's requirements that was false, where the startd names it."""


class FullDisk(Occurrence, frozen=True):
    """A write on this machine failed for lack of space."""

    volume: Volume
    path: str
    daemon: str
    """The daemon that ended for it, if one did."""
    stated: bool
    """False for exit status 44, which says only that a log could not be written."""
