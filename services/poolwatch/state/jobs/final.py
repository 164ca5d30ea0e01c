"""Runs that no evidence can change any more, which stay encoded in an unpacked job.

They are most of a job that loops, and thousands of such jobs wait unpacked for each checkpoint.
"""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Raw, msgpack

from poolwatch.model.job import Run

FinalRun = Annotated[Raw, Meta(extra={"encodes": Run})]
_decode = msgpack.Decoder(Run).decode


def encoded(run: Run) -> FinalRun:
    return Raw(msgpack.encode(run))


def decoded(runs: Iterable[FinalRun]) -> list[Run]:
    return list(map(_decode, runs))
