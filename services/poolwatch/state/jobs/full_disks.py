"""Tells a machine that a job was held because its disk is full."""

from poolwatch.model.events import JobHeldEvent
from poolwatch.model.facts import TransferFoundDiskFull, origin
from poolwatch.model.outages import FullDisk, Volume
from poolwatch.state.jobs.hold_reasons import classify


def disks_found_full(event: JobHeldEvent) -> list[TransferFoundDiskFull]:
    # Most holds are for something else, and a user's quota is no full disk.
    if not (event.hold_subcode == 28 or "space" in event.reason):
        return []
    if event.log == "schedd":  # It gives no code, and there a job's owner may word the reason.
        return []
    hold = classify(event)
    machine = {"execute": hold.machine, "submit": event.host.lower()}.get(hold.side)
    if hold.fault != "no_space" or not machine:
        return []
    volume: Volume = "execute"
    if hold.side == "submit":
        volume = "spool" if "/spool/" in hold.file else "user_files"
    disk = FullDisk(hold.line, volume, hold.file, daemon="", stated=True)
    return [TransferFoundDiskFull(*origin(event.time, event.host), machine, disk)]
