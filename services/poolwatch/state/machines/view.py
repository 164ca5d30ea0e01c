"""Builds the view of a machine that detectors get."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from types import MappingProxyType

from msgspec.structs import replace

from poolwatch.model.history import BEGINNING, FOREVER, History, episodes
from poolwatch.model.idle import MOST_SKEW, Absence
from poolwatch.model.machine import Daemon, Machine, Refusal, Slot
from poolwatch.model.watermarks import HostWatermark
from poolwatch.state import histories
from poolwatch.state.machines.ads import Outage
from poolwatch.state.machines.dropouts import dropout_of
from poolwatch.state.machines.listing import startds_by_log
from poolwatch.state.machines.machine import DaemonState, MachineState
from poolwatch.state.notes import notes_view


def machine_view(
    name: str, state: MachineState, watermarks: Mapping[str, HostWatermark], end: datetime = FOREVER
) -> Machine:
    """Of each kind of trouble, it shows the last episode that began before `end`."""
    own = watermarks.get(name)
    refused = _refusals(state)
    refusals = histories.before(refused, end)
    # Its own logs may have ended long before another host last turned it away.
    last_refused = refused[-1][-1].time - MOST_SKEW if refused else BEGINNING
    witnesses = {name, *state.ads, *(refusal.line.host for refusal in refusals.items[-1:])}
    read = [watermarks[host.lower()].time for host in witnesses if host.lower() in watermarks]
    unheard = not own and refusals and refusals[-1].line.host.lower() not in watermarks
    if unheard and (manager := latest_manager(watermarks)):
        read.append(watermarks[manager].time)
    collector, outages = _outages(state, end)
    seen = watermarks.get(collector.lower())
    offset = state.clock_offset() if outages else None
    heard = state.schedd_heard.times if state.schedd_heard and state.schedd_misses else ()
    telling = {h[-1].line.host.lower() for known in state.outage_histories() for h in known}
    return Machine(
        name=name,
        now=max(own.time, last_refused) if own else max([state.changed, *read]),
        logs=own.logs if own else (),
        slots=tuple(
            Slot(slot, at.state, at.activity, at.since, at.slot_job.job if at.slot_job else "")
            for slots in state.all_slots()
            for slot, at in slots.slots.items()
        ),
        daemons=_daemons(state, end),
        dropouts=tuple(
            dropout_of(outage, state, name, offset, own, seen.time if seen else outage.time)
            for outage in outages
        ),
        total_dropouts=outages[-1].number if outages else 0,
        policy_errors=histories.before(state.policy_errors, end),
        refusals=refusals,
        notes=notes_view(state.notes, end),
        read_until=MappingProxyType({h: watermarks[h].time for h in telling if h in watermarks}),
        clock_offset=None if state.reported_offset is None else timedelta(0, state.reported_offset),
        last_line=next((x for x in reversed(state.timeline) if x.host.lower() == name), None),
        logged=own.logged if own else None,
        heard=MappingProxyType(_heard(state)),
        schedd_heard=tuple(datetime.fromtimestamp(second, UTC) for second in heard),
        schedd_misses=histories.before(state.schedd_misses, end),
        schedd_cleared=tuple(cleared.time for cleared in state.schedd_cleared),
        failed_claims=histories.before(state.failed_claims, end),
        refused_claims=histories.before(state.refused_claims, end),
        full_disks=histories.before(state.full_disks, end),
    )


def latest_manager(watermarks: Mapping[str, HostWatermark]) -> str:
    """Its watermarks reach every partition, so its clock stands in for an execute host's."""
    managers = [host for host, read in watermarks.items() if read.of_manager]
    return max(managers, key=lambda host: (watermarks[host].time, host), default="")


def restarts(state: MachineState) -> list[datetime]:
    """The times at which a new episode of some trouble took the place of another."""
    times = histories.restarts(state.policy_errors) + histories.restarts(_refusals(state))
    times += [time for each in state.daemons.values() for time in histories.restarts(each.deaths())]
    times += [time for known in state.notes.values() for time in histories.restarts(known)]
    times += [time for known in state.outage_histories() for time in histories.restarts(known)]
    return times + [time for ads in state.ads.values() for time in ads.restarts()]


def whole_since(state: MachineState) -> datetime:
    """The time from which nothing that detectors count has been dropped."""
    if state.holders:  # The refusals of an address are not dropped, but handed to its machine.
        return BEGINNING
    times = [ads.whole_since() for ads in state.ads.values()]
    return max(times + list(map(histories.whole_since, state.histories())))


def absences(name: str, state: MachineState) -> tuple[Absence, ...]:
    collector, _ = _outages(state, FOREVER)
    if not collector:
        return ()
    ads = state.ads[collector]
    logs = {startd.lower(): log for log, startd in startds_by_log(state, ads.slot_ads).items()}
    return tuple(
        Absence(name, outage.lines[0], outage.back.get("STARTD"), outage.lone_slots(logs))
        for outage in ads.outages
        if "STARTD" in outage.ads and outage.back.get("STARTD") != outage.swept
    )


def _outages(state: MachineState, end: datetime) -> tuple[str, list[Outage]]:
    """Where a pool has two collectors, both log the same drop-out, so the one with most counts."""
    logged = [
        (host, found) for host, ads in state.ads.items() if (found := ads.episode_before(end))
    ]
    if not logged:
        return "", []
    latest = episodes(logged, lambda item: (item[1][0].time, item[1][-1].time))[-1]
    return max(sorted(latest, key=lambda item: item[0]), key=lambda item: item[1][-1].number)


def _heard(state: MachineState) -> dict[str, datetime]:
    heard = [(time, name) for ads in state.ads.values() for name, (time, _) in ads.heard.items()]
    return {name: time for time, name in sorted(heard)}


def _daemons(state: MachineState, end: datetime) -> tuple[Daemon, ...]:
    """Several startds each have a name of their own for the master, but all log as STARTD."""
    daemons = dict(state.daemons)
    if (startd := daemons.get("STARTD")) and any(
        "STARTD" in name and known.by_master for name, known in daemons.items()
    ):
        daemons["STARTD"] = startd if startd.by_master else replace(startd, by_itself=[])
    return tuple(_daemon(name, known, end) for name, known in sorted(daemons.items()))


def _daemon(name: str, state: DaemonState, end: datetime) -> Daemon:
    own = histories.before(state.by_itself, end)
    return Daemon(
        name=name,
        deaths=histories.before(state.deaths(), end),
        last_words=own[-1] if own else None,
        started=state.starts[-1].time if state.starts else None,
        starts=tuple(start.time for start in state.starts),
        exited=state.exits[-1].time if state.exits else None,
    )


def _refusals(state: MachineState) -> list[History[Refusal]]:
    every = [history for known in state.refusals.values() for history in known]
    return histories.joined(history for history in every if not state.owner_of(history))
