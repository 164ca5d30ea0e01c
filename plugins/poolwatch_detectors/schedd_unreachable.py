"""A schedd that the negotiator cannot reach, so that its jobs are not matched."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby
from typing import Annotated

from poolwatch.sdk import (
    AdChanged,
    ContactFailed,
    Count,
    Dropout,
    Finding,
    Machine,
    MachineDetector,
    Result,
    ScheddMiss,
    WakeAt,
    duration,
    listed,
    times,
    when,
)
from poolwatch_detectors._causes import commonest
from poolwatch_detectors.remedies.daemons import SCHEDD_UNREACHABLE

_SLACK = timedelta(seconds=30)
# An ad expires within two lifetimes, which are 15 minutes by default.
_EXPIRY = timedelta(minutes=35)
_UPDATE_INTERVAL = timedelta(minutes=5)
_CAUSES = {
    "stopped": (
        "the schedd was not running",
        "The MasterLog of {name} says how the schedd ended, and the end of the SchedLog why. Start "
        "it with `condor_on -daemon schedd`, or start HTCondor if the master is gone too. Running "
        "jobs are lost unless it is back within their lease, 40 minutes by default.",
    ),
    "unresponsive": (
        "it took connections but did not answer",
        "The schedd is stuck or overloaded. `ps -o stat,wchan,pcpu -C condor_schedd` on {name} "
        "shows T if it is stopped, and D if it waits for a disk or a mount, often that of a job's "
        "log. The master kills it only after an hour. Meanwhile every cycle waits for it, which "
        "slows the whole pool.",
    ),
    "connection_blocked": (
        "its host was up, but connections from the central manager did not get through",
        "The negotiator connects to the schedd, and not the other way round. Let {manager} reach "
        "the schedd's port (9618 by default) on {name}, in every firewall between them. Behind "
        "NAT, set CCB_ADDRESS or TCP_FORWARDING_HOST.",
    ),
    "host_unreachable": (
        "its host could not be reached, and had fallen silent",
        "Check the power and network of {name}. Its running jobs are lost unless it is back within "
        "their lease, 40 minutes by default.",
    ),
    "unknown": (
        "",
        "The SchedLog and MasterLog of {name} from {since} on say whether the schedd was running. "
        "If it was, check the network of {manager}, any firewall between the two, and "
        "ALLOW_NEGOTIATOR on {name}.",
    ),
}


class ScheddUnreachable(MachineDetector):
    """The negotiator fails to reach one schedd, cycle after cycle."""

    unit = "failure"
    alert_summary = "The negotiator cannot reach a schedd, so its jobs are not matched."
    explained_by = {"crash_loop": ["stopped"], "disk_full": ["stopped"]}
    remedies = SCHEDD_UNREACHABLE
    wakes_on = {ContactFailed, AdChanged}

    cycles: Annotated[Count, "How many cycles in a row must fail."] = 3
    restart: Annotated[timedelta, "A schedd that is back this soon was only restarted."] = (
        timedelta(minutes=5)
    )
    quiet: Annotated[timedelta, "With no more cycles, how long after the last it resolves."] = (
        timedelta(minutes=40)
    )

    def check(self, machine: Machine) -> Iterator[Result]:
        ordered = sorted(machine.schedd_misses, key=lambda miss: (miss.since, miss.time))
        spells = [list(spell) for _, spell in groupby(ordered, lambda miss: miss.since)]
        spells = [
            spell
            for spell in spells
            if spell[-1].in_a_row >= self.cycles and not self._was_restart(machine, spell)
        ]
        if not spells:
            return
        spell = spells[-1]
        last, manager = spell[-1], spell[-1].line.host
        yield WakeAt(last.time + self.quiet, manager)
        cause, ongoing = _cause(machine, spell), self._goes_on(machine, last)
        why, advice = _CAUSES[cause]
        # A negotiator that gets through to no schedd may be the one at fault.
        in_doubt = cause == "unknown" and last.others_too
        if in_doubt:
            why = "it reached no other schedd either"
        count = sum(each[-1].in_a_row for each in spells)
        owners = listed(sorted({miss.owner for miss in spell if miss.owner}))
        waiting = f" Jobs of {owners} wait there, and cannot be matched." * bool(ongoing and owners)
        yield Finding(
            summary=f"The negotiator failed to reach the schedd on {machine.name} "
            f"{times(last.in_a_row)} in {duration(last.time - last.since)}"
            f"{f': {why}' if why else ''}.{waiting}",
            advice=advice.format(name=machine.name, manager=manager, since=when(last.since)),
            cause=cause,
            count=count,
            severity="critical" if ongoing and not in_doubt else "warning",
            evidence=[spell[0], *spell[-2:]],
            first_seen=spells[0][0].since,
            last_seen=last.time,
            ongoing=ongoing,
            machines={machine.name: count},
            caused_by=[
                ("crash_loop", {"machine": machine.name, "daemon": "SCHEDD"}),
                ("disk_full", {"machine": machine.name}),
            ],
        )

    def _was_restart(self, machine: Machine, spell: list[ScheddMiss]) -> bool:
        last = spell[-1]
        if last.time - last.since > self.restart or any(m.how == "no_answer" for m in spell):
            return False
        # A schedd that dies again at once is not back.
        starts = [
            time
            for daemon in machine.daemons
            if daemon.name == "SCHEDD"
            for time in daemon.starts
            if not any(time <= death.time <= time + _SLACK for death in daemon.deaths)
        ]
        starts += [d.returned for d in machine.dropouts if "SCHEDD" in d.daemons and d.returned]
        if commonest([miss.how for miss in spell]) == "refused":
            starts += [_cleared(machine, last) or last.since] * (not _expiries(machine, last))
        return any(
            last.since < time <= last.since + self.restart and time >= last.time for time in starts
        )

    def _goes_on(self, machine: Machine, last: ScheddMiss) -> bool:
        """Once its ad has expired the negotiator no longer tries, though nothing is mended."""
        if any(gone.returned is None for gone in _expiries(machine, last)):
            return True
        now = machine.now_at(last.line)
        return _cleared(machine, last) is None and now < last.time + self.quiet


def _cleared(machine: Machine, last: ScheddMiss) -> datetime | None:
    return next((time for time in machine.schedd_cleared if time >= last.time), None)


def _expiries(machine: Machine, last: ScheddMiss) -> list[Dropout]:
    return [
        gone
        for gone in machine.dropouts
        if "SCHEDD" in gone.daemons and last.since <= gone.time <= last.time + _EXPIRY
    ]


def _cause(machine: Machine, spell: list[ScheddMiss]) -> str:
    since, last = spell[0].since + _SLACK, spell[-1]
    how = commonest([miss.how for miss in spell])
    if how == "no_answer":
        return "unresponsive"
    daemons = [daemon for daemon in machine.daemons if daemon.name in ("SCHEDD", "MASTER")]
    start = min((time for d in daemons for time in d.starts if time >= since), default=None)
    until = max(miss.time for miss in spell if miss.how == how)
    advertised = any(since < time < until for time in machine.schedd_heard)
    if how == "refused":
        deaths = [death.time for daemon in daemons for death in daemon.deaths]
        died = any(since - _EXPIRY <= time <= last.time for time in deaths)
        restarted = start is not None and start <= last.time
        return "connection_blocked" if advertised and not (died or restarted) else "stopped"
    if how != "no_connection":
        return "unknown"
    if advertised:
        return "connection_blocked"
    unheard = bool(machine.schedd_heard) and until - since > _UPDATE_INTERVAL
    if unheard and not last.others_too:
        return "host_unreachable"
    # What its host has logged since a new start says nothing of the time before.
    host_logs = machine.logged is not None and machine.logged > since and start is None
    if last.others_too and (host_logs or not machine.logs):
        return "unknown"
    if host_logs:
        return "connection_blocked"
    if any("MASTER" in gone.daemons for gone in _expiries(machine, last)):
        return "host_unreachable"
    if machine.logs and machine.now > since and start is None:
        return "unknown"  # Its logs are still followed, but a dead host is as quiet as an idle one.
    soon = start is None or start <= last.time + _EXPIRY
    return "host_unreachable" if machine.logs and (soon or machine.schedd_heard) else "unknown"
