"""A daemon that dies again and again."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Daemon,
    DaemonDied,
    Finding,
    Limits,
    Machine,
    MachineDetector,
    Quiet,
    Result,
    WakeAt,
    burst,
    duration,
    times,
)
from poolwatch_detectors._causes import VITAL_DAEMONS, commonest
from poolwatch_detectors._mended import stayed_up
from poolwatch_detectors.remedies.daemons import CRASH_LOOP

_ADVICE = {
    "signal": "The master restarts it after a growing delay, of up to an hour. Signal 9 is most "
    "often the OOM killer: see `dmesg`. For any other, the daemon's log has a stack dump: try a "
    "newer HTCondor, and report the dump if it stays.",
    "fatal_error": "It stops itself on an error that a restart does not mend, most often in its "
    "configuration. Mend what the last ERROR in its log names, then start it with condor_on, "
    "or the master will wait for up to an hour.",
    "hung": "It stopped answering the master for NOT_RESPONDING_TIMEOUT and was killed. Look for "
    "what blocks it: a hung NFS mount, slow DNS, a full or slow disk, or swapping.",
}


class CrashLoop(MachineDetector):
    """A daemon dies again and again, and nobody told it to stop."""

    unit = "death"
    alert_summary = "A daemon keeps dying."
    explained_by = {"disk_full": ["fatal_error"]}
    remedies = CRASH_LOOP
    wakes_on = {DaemonDied}

    deaths: Annotated[Count, "How many deaths make a loop.", Limits(most=32)] = 3
    window: Annotated[timedelta, "The time that they must fall in."] = timedelta(hours=24)
    quiet: Annotated[timedelta, "How long after the last one it resolves."] = timedelta(minutes=90)

    def check(self, machine: Machine) -> Iterator[Result]:
        for daemon in machine.daemons:
            if burst(daemon.deaths, self.deaths, self.window):
                yield WakeAt(daemon.deaths[-1].time + self.quiet)
                quiet, wakes = stayed_up(daemon, machine.now)
                yield from wakes
                yield self._finding(machine, daemon, quiet)

    def _finding(self, machine: Machine, daemon: Daemon, quiet: Quiet | None) -> Finding:
        deaths, words = daemon.deaths, daemon.last_words
        cause = commonest([death.how for death in deaths.items[-8:]])
        shown = [death for death in deaths if death.how == cause]
        first, last = deaths.first or deaths[0].time, deaths[-1].time
        words = (
            words
            if words and words.how == cause and words.time >= first - timedelta(minutes=1)
            else None
        )
        detail = f'"{words.detail}"' if words and words.detail else shown[-1].detail
        ongoing = not quiet and machine.now < last + self.quiet
        # Then `disk_full` is the one that is critical.
        disk_full = any(
            disk.daemon == daemon.name and disk.time >= last - timedelta(minutes=1)
            for disk in machine.full_disks
        )
        vital = daemon.name in VITAL_DAEMONS and not disk_full
        return Finding(
            summary=f"The {daemon.name.lower()} on {machine.name} died {times(deaths.total)} in "
            f"{duration(last - first)}" + (f": {detail}." if detail else "."),
            advice=_ADVICE[cause],
            subject={"daemon": daemon.name},
            cause=cause,
            confidence="confirmed",
            count=deaths.total,
            severity="critical" if ongoing and vital else "warning",
            evidence=[*shown[-3:], *filter(None, [words])],
            first_seen=first,
            last_seen=last,
            ongoing=ongoing,
            quiet=quiet,
            machines={machine.name: deaths.total},
            group=daemon.name,
            caused_by=[("disk_full", {"machine": machine.name})] * disk_full,
        )
