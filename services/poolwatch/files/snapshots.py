"""Saved `condor_status` and `condor_q` output that lies among the logs."""

from collections.abc import Callable
from pathlib import Path

from poolwatch.files.catalogue import NOT_A_LOG, SAMPLE, Catalogue
from poolwatch.files.listing import Found
from poolwatch.model.errors import UserError
from poolwatch.model.events import Event


def claim_skipped(catalogue: Catalogue, fits: Callable[[bytes], bool]) -> list[Found]:
    """Take the files that are no logs, but whose start `fits`, off the skipped list."""
    claimed = []
    for inode, skipped in list(catalogue.skipped.items()):
        if skipped.reason == NOT_A_LOG:
            with open(skipped.found.path, "rb") as stream:
                if fits(stream.read(SAMPLE)):
                    claimed.append(catalogue.skipped.pop(inode).found)
    return claimed


def snapshot_events(catalogue: Catalogue) -> tuple[list[Event], list[str]]:
    """The events that the ads give, and why there are none if they cannot be used."""
    if not catalogue.skipped:
        return [], []
    from poolwatch.ads.snapshots import is_ads, read_snapshots

    files = claim_skipped(catalogue, is_ads)
    try:
        return read_snapshots([(f.name, Path(f.path)) for f in files]) if files else [], []
    except UserError as error:
        return [], [f"The ads were not used: {error}"]
