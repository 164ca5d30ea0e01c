"""A machine with no space left for a daemon or a transfer."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    DiskFilled,
    Finding,
    Machine,
    MachineDetector,
    Result,
    WakeAt,
    listed,
    when,
)
from poolwatch_detectors._causes import VITAL_DAEMONS, commonest
from poolwatch_detectors.remedies.machines import DISK_FULL

_CAUSES = {
    "execute": (
        "The execute disk of {name} is full, so jobs fail there",
        "The jobs that failed need not be at fault. See what fills it with `du -xsh "
        '"$(condor_config_val EXECUTE)"/*` and `df` on {name}: a job that uses more than its '
        "request_disk, or other files on the volume, for which RESERVED_DISK keeps room. Once "
        "there is space, release the held jobs with condor_release.",
    ),
    "log": (
        "The log disk of {name} is full, so its daemons exit",
        'A daemon that cannot write its log exits with status 44. Check `df "$(condor_config_val '
        'LOG)"` and `df -i` on {name}, free some space, and look for core files there. If there '
        "is room, check the folder's owner and the limit on open files. Then run condor_on, "
        "or the master will wait for up to an hour.",
    ),
    "spool": (
        "The spool disk of {name} is full",
        'See what fills it with `du -xsh "$(condor_config_val SPOOL)"/*` and `df` on {name}, and '
        "free some space. Never delete job_queue.log: it is the queue. If a daemon has exited, "
        "start it with condor_on, or the master will wait for up to an hour.",
    ),
    "user_files": (
        "A disk of {name} that jobs' output goes to is full",
        "The jobs have run, but their output cannot be stored. Free some space on that volume. "
        "condor_release then runs the held jobs again from the start.",
    ),
    "unknown": (
        "A disk of {name} is full",
        "`df` and `df -i` on {name} show which. Free some space there.",
    ),
}


class DiskFull(MachineDetector):
    """A daemon or a transfer has no space left on this machine."""

    unit = "volume"
    alert_summary = "A disk that HTCondor needs is full."
    remedies = DISK_FULL
    wakes_on = {DiskFilled}

    quiet: Annotated[timedelta, "How long after the last failure it resolves."] = timedelta(
        minutes=90
    )

    def check(self, machine: Machine) -> Iterator[Result]:
        disks = machine.full_disks
        # Status 44 has other reasons too, and a full disk does not strike only once.
        failures = [disk for disk in disks if disk.stated] or list(disks) * (len(disks) > 1)
        if not failures:
            return
        cause = commonest([disk.volume for disk in failures[-8:]])
        shown = [disk for disk in failures if disk.volume == cause]
        last = shown[-1]
        quiet_from = disks[-1].time + self.quiet
        yield WakeAt(quiet_from, disks[-1].line.host)
        ongoing = machine.now_at(disks[-1].line) < quiet_from
        what, advice = _CAUSES[cause]
        if not ongoing:
            what = what.replace(" is full", " was full").partition(", so")[0]
        ended = sorted({disk.daemon for disk in disks if disk.daemon})
        if last.stated:
            detail = f"{last.path or 'a file'} could not be written at {when(last.time)}"
        else:
            what = what.replace(" full", " probably full")
            detail = f"{listed(f'the {name.lower()}' for name in ended)} exited with status 44"
        volumes = len({disk.volume for disk in failures})
        yield Finding(
            summary=f"{what.format(name=machine.name)}: {detail}.",
            advice=advice.format(name=machine.name),
            cause=cause,
            confidence="confirmed" if last.stated else "likely",
            count=volumes,
            severity="critical" if ongoing and VITAL_DAEMONS.intersection(ended) else "warning",
            evidence=[shown[0], *shown[-2:]],
            first_seen=disks.first,
            last_seen=disks[-1].time,
            ongoing=ongoing,
            machines={machine.name: volumes},
        )
