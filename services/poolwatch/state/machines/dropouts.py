"""Puts beside each outage in the collector's log what the other logs show of that time."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from poolwatch.model.evidence import Evidence
from poolwatch.model.history import FOREVER, Occurrence, T
from poolwatch.model.idle import MOST_SKEW
from poolwatch.model.machine import Dropout, HostState, Refusal
from poolwatch.model.watermarks import HostWatermark
from poolwatch.state.histories import span
from poolwatch.state.machines.ads import DEFAULT_LIFETIME, Outage
from poolwatch.state.machines.machine import MachineState

# Where no two sweeps show the lifetime, only the last moments before the expiry are surely silent.
_SHORTEST_LIFETIME = timedelta(seconds=30)


def dropout_of(
    outage: Outage,
    machine: MachineState,
    name: str,
    offset: timedelta | None,
    own: HostWatermark | None,
    collector_now: datetime,
) -> Dropout:
    lifetime = outage.lifetime or DEFAULT_LIFETIME
    time, returned = outage.time, outage.returned
    heard = outage.heard.get(next(iter(outage.ads)))
    others_stayed = "STARTD" in outage.ads and (
        (outage.slots_stayed and name not in outage.ads["STARTD"])
        or (outage.lifetime is not None and heard is not None and heard > time - lifetime / 2)
    )
    # A daemon may live for one more update interval after its last update, and may be back for
    # one before its next. Only between the two does a sign of life mean that updates were lost.
    half = (outage.lifetime or _SHORTEST_LIFETIME) / 2
    shift = offset or timedelta()
    last_heard = outage.last_heard
    recent = last_heard is not None and time - 2 * lifetime <= last_heard <= time - lifetime
    start = (last_heard + half if last_heard and recent else time - half) + shift
    end = (max(time, returned - half) if returned else FOREVER) + shift
    whole = time - 2 * lifetime + shift, (returned or FOREVER) + half / 2 + shift

    starts = [
        s
        for d in ("MASTER", *outage.ads)
        if d in machine.daemons
        for s in machine.daemons[d].starts
    ]
    restart = _first_within(starts, start - half, whole[1])
    if restart:
        end = min(end, restart.time - timedelta(seconds=1))
    exits = [x for d in outage.ads if d in machine.daemons for x in machine.daemons[d].exits]
    daemon_exit = _first_within(exits, whole[0], time + shift)
    if daemon_exit and _ran_again(daemon_exit, starts, exits, start - half, time + shift):
        daemon_exit = None
    # Updates often fail while a host boots, which says nothing of why it was gone.
    update_error = _first_within(
        machine.update_errors, start - half, restart.time if restart else end + half
    )
    master_heard = outage.heard.get("MASTER")
    new_name = _new_name(machine, outage)
    host = _host_state(machine, own, outage, start, end, offset is not None, restart is not None)
    thinned = not (machine.activity.is_whole(start) and machine.seen_at_work.is_whole(start))
    if thinned and outage.host and host != "at_work" and abs(shift - outage.shift) <= MOST_SKEW:
        host = outage.host
    refusal, refusals_dropped = _refusal(machine, outage, time - 2 * lifetime)
    return Dropout(
        time,
        time if new_name else returned,
        outage.lines[0].host,
        tuple(outage.ads),
        tuple(ad for ads in outage.ads.values() for ad in ads),
        tuple(outage.lines),
        outage.lifetime,
        outage.interval,
        outage.machines,
        others_stayed,
        "MASTER" not in outage.ads
        and not machine.ads[outage.lines[0].host].master_missing(time)
        and (
            (master_heard is not None and master_heard >= start - shift)
            or min(collector_now, returned or FOREVER) > time + lifetime * 1.1
        ),
        host,
        _own_line(machine.timeline, name, start, end),
        update_error.line if update_error else None,
        refusal,
        daemon_exit.line if daemon_exit else None,
        restart is not None,
        collector_deaf=outage.collector_deaf,
        updates_logged=bool(machine.ads[outage.lines[0].host].every_update),
        startd=outage.startd,
        new_name=new_name,
        refusals_dropped=refusals_dropped,
        starts_dropped=outage.read_late and not restart,
    )


def remember_hosts(machine: MachineState, name: str, own: HostWatermark | None) -> None:
    """Call it before the signs of life are thinned, as old drop-outs are judged again."""
    over = [outage for ads in machine.ads.values() for outage in ads.outages if outage.returned]
    offset = machine.clock_offset() if over else None
    for outage in over:
        host = dropout_of(outage, machine, name, offset, own, outage.time).host
        outage.host, outage.shift = None if host == "unseen" else host, offset or timedelta()


def _new_name(machine: MachineState, outage: Outage) -> str:
    since = outage.time - 2 * (outage.lifetime or DEFAULT_LIFETIME) - MOST_SKEW
    time, name = machine.renamed or (FOREVER, "")
    return name if since <= time < (outage.returned or FOREVER) else ""


def _host_state(
    machine: MachineState,
    own: HostWatermark | None,
    outage: Outage,
    start: datetime,
    end: datetime,
    lined_up: bool,
    restarted: bool,
) -> HostState:
    if not lined_up and machine.skew.is_far_off(machine.silences()):
        return "unclear"
    doubt = timedelta() if lined_up else MOST_SKEW
    if machine.activity.within(start + doubt, end - doubt):
        return "at_work"
    if machine.activity.within(start, end):
        return "unclear"
    still_gone = "MASTER" in outage.ads and not (restarted or outage.returned)
    if still_gone and own and own.logged and own.logged >= start + doubt:
        return "at_work"
    # Its shipper is still heard from, so the host is up, whatever has become of HTCondor.
    if still_gone and own and own.basis == "clock" and own.time > start:
        return "unclear"
    # A submit host's clock is never lined up with the collector's. A job can finish without its
    # startd, so that speaks only against the whole host being gone.
    if "MASTER" in outage.ads and machine.seen_at_work.within(start + MOST_SKEW, end - MOST_SKEW):
        return "at_work"
    if own and "startd" in own.logs and machine.activity.is_whole(start):
        read_past = own.basis == "end" or own.time >= min(end, outage.time)
        return "silent" if read_past else "unseen"
    return "unclear" if machine.seen_at_work.within(start, end) else "unseen"


def _first_within(items: Iterable[T], start: datetime, end: datetime) -> T | None:
    return min((item for item in items if start <= item.time <= end), key=_time, default=None)


def _time(item: Occurrence) -> datetime:
    return item.time


def _ran_again(
    exit: Occurrence,
    starts: list[Occurrence],
    exits: list[Occurrence],
    silent_from: datetime,
    expiry: datetime,
) -> bool:
    """Whether the daemon was up again before the silence began, and stayed up until the expiry."""
    start = max((s.time for s in starts if exit.time < s.time <= silent_from), default=None)
    return start is not None and not any(start <= other.time <= expiry for other in exits)


def _own_line(lines: list[Evidence], name: str, start: datetime, end: datetime) -> Evidence | None:
    return next((x for x in lines if start <= x.time <= end and x.host.lower() == name), None)


def _refusal(machine: MachineState, outage: Outage, since: datetime) -> tuple[Refusal | None, bool]:
    """The first refused update. If none is known, whether those of that time have been dropped."""
    collector = outage.lines[0].host
    commands = tuple(f"UPDATE_{daemon}" for daemon in outage.ads)
    start, end = outage.last_heard or since, outage.returned or FOREVER
    refusals, dropped = list[Refusal](), False
    for history in (history for known in machine.refusals.values() for history in known):
        updates = [
            refusal
            for refusal in history
            if refusal.line.host == collector
            and refusal.daemon in ("COLLECTOR", "")
            and (refusal.command.startswith(commands) or not refusal.command)
        ]
        refusals += updates
        if updates and history.total > len(history):
            dropped |= span(history)[0] <= end and start < history[0].time
    first = _first_within(refusals, start, end)
    return first, dropped and not first
