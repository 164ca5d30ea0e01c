"""What a run asked for and used. Anything that no log states is None."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import astuple

MOST = 2**53
Quantity = Annotated[float, Meta(ge=0, le=MOST)] | None
Whole = Annotated[int, Meta(ge=0, le=MOST)] | None


class Resources(Struct, frozen=True, omit_defaults=True, gc=False):
    """In the units of a submit file: `memory` is in MB (2**20 bytes), and `disk` in KB (2**10)."""

    cpus: Quantity = None
    gpus: Quantity = None
    memory: Whole = None
    disk: Whole = None


NO_RESOURCES = Resources()


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """Of one run. A job event log states these when the run ends."""

    requested: Resources = NO_RESOURCES
    allocated: Resources = NO_RESOURCES
    used: Resources = NO_RESOURCES
    """The most memory and disk that were measured, and how many CPUs and GPUs were kept busy."""
    cpu_seconds: Whole = None
    bytes_sent: Whole = None
    """By the job, so its output."""
    bytes_received: Whole = None
    input_seconds: Quantity = None
    output_seconds: Quantity = None
    """Spent transferring files, checkpoints too, without any wait in the transfer queue."""
    committed_seconds: Quantity = None
    """From the start of the job's program to the run's last checkpoint."""


NO_USAGE = Usage()


def combined(earlier: Usage | None, later: Usage | None) -> Usage | None:
    """One ending may be several events, each with a part of the figures."""
    if earlier is None or later is None:
        return earlier or later
    fields = zip(astuple(earlier), astuple(later), astuple(NO_USAGE), strict=True)
    return Usage(*(old if new == unknown else new for old, new, unknown in fields))
