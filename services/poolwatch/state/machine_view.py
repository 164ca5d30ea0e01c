"""Builds the view of a machine that detectors get."""

from collections.abc import Mapping

from poolwatch.model.evidence import in_order
from poolwatch.model.history import History
from poolwatch.model.idle import Absence
from poolwatch.model.machine import Daemon, Machine, Refusal, Slot
from poolwatch.state.ads import Ads
from poolwatch.state.dropouts import dropout_of
from poolwatch.state.machine_state import DaemonState, MachineState
from poolwatch.state.notes import notes_view
from poolwatch.state.subject import Progress


def machine_view(name: str, state: MachineState, progress: Mapping[str, Progress]) -> Machine:
    own = progress.get(name)
    refusals = History[Refusal]() if len(state.names) == 1 else _all_refusals(state)
    witnesses = {name, *state.ads, *(refusal.line.host for refusal in refusals.items[-1:])}
    read = [progress[host.lower()].time for host in witnesses if host.lower() in progress]
    collector, ads = _worst_collector(state)
    seen = progress.get(collector.lower())
    offset = state.clock_offset() if ads.outages else None
    return Machine(
        name,
        own.time if own else max([state.changed, *read]),
        own.logs if own else (),
        tuple(
            Slot(slot, at.state, at.activity, at.since, at.tenant.job if at.tenant else "")
            for slot, at in state.slots.slots.items()
        ),
        tuple(_daemon(daemon, known) for daemon, known in sorted(state.daemons.items())),
        tuple(
            dropout_of(outage, state, name, offset, own, seen.time if seen else outage.time)
            for outage in ads.outages
        ),
        ads.total,
        state.policy_errors,
        refusals,
        notes_view(state.notes),
    )


def absences(name: str, state: MachineState) -> tuple[Absence, ...]:
    return tuple(
        Absence(name, outage.lines[0], outage.back.get("STARTD"))
        for outage in _worst_collector(state)[1].outages
        if "STARTD" in outage.ads and outage.back.get("STARTD") != outage.swept
    )


def _worst_collector(state: MachineState) -> tuple[str, Ads]:
    """Where a pool has two collectors, both log the same drop-out."""
    return max(sorted(state.ads.items()), key=lambda item: item[1].total, default=("", Ads()))


def _daemon(name: str, state: DaemonState) -> Daemon:
    # The master sees every death. The daemon's own log stands in where the MasterLog is not read.
    deaths = state.by_master or state.by_itself
    return Daemon(
        name,
        deaths,
        state.by_itself[-1] if state.by_itself else None,
        state.starts[-1].time if state.starts else None,
    )


def _all_refusals(state: MachineState) -> History[Refusal]:
    histories = [history for history in state.refusals.values() if history]
    items = sorted(
        (item for history in histories for item in history), key=lambda r: in_order(r.line)
    )
    return History(
        tuple(items),
        sum(history.total for history in histories),
        min((history.first for history in histories if history.first), default=None),
    )
