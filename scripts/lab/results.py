"""The trials that passed when they were last run. The docs' tables are made from this."""

from pathlib import Path

import msgspec

FILE = Path(__file__).with_name("proved.json")


class Result(msgspec.Struct, frozen=True, kw_only=True):
    trial: str
    detector: str
    cause: str
    story: str
    version: str
    by_hand: bool
    """Whether a manual step was scripted."""
    without: str
    """How the check failed without the steps."""
    seconds: int
    """How long it took to pass with them."""


def load() -> list[Result]:
    return msgspec.json.decode(FILE.read_bytes(), type=list[Result])


def store(trial: str, version: str, result: Result | None) -> None:
    """With no result the trial failed, and is no longer claimed for that version."""
    kept = [old for old in load() if (old.trial, old.version) != (trial, version)]
    ordered = sorted([*kept, *filter(None, [result])], key=lambda r: (r.trial, r.version))
    FILE.write_bytes(b"[\n" + b",\n".join(map(msgspec.json.encode, ordered)) + b"\n]\n")
