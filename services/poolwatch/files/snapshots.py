"""Saved `condor_status`, `condor_q` and `condor_history` output that lies among the logs."""

from collections.abc import Callable, Iterator
from pathlib import Path

from poolwatch.ads.formats import is_ads
from poolwatch.ads.joining import Joiner
from poolwatch.ads.snapshots import Snapshot, read_snapshots
from poolwatch.files.catalogue import Catalogue
from poolwatch.files.first_look import NOT_A_LOG
from poolwatch.files.listing import Found
from poolwatch.files.saved import SavedLogs
from poolwatch.logs.recognise import SAMPLE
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


def saved_ads(logs: SavedLogs) -> Snapshot:
    """Raises `UserError` if there is neither a log nor an ad to go on."""
    files = claim_skipped(logs.catalogue, is_ads)
    ads = read_snapshots([(file.name, Path(file.path)) for file in files])
    if not (ads.events or ads.jobs):
        if files and not logs.by_host:
            lacking = f"the slot ads in {files[0].name} have no State"
            raise UserError(" ".join(ads.notes) or f"{lacking}; save them without -attributes")
        logs.require_logs(settings_will_do=True)
    return ads


def with_ads(logs: SavedLogs, ads: Snapshot) -> Iterator[list[Event]]:
    batches = logs.batches(ads.events) if logs.by_host else iter([ads.events])
    return Joiner(ads.jobs).after(batches) if ads.jobs else batches
