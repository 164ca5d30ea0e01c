"""A negotiator that runs no cycles, so that nothing is matched."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated

from poolwatch.sdk import (
    ContactFailed,
    Count,
    Evidence,
    Finding,
    Limits,
    Negotiated,
    Negotiator,
    Pause,
    Pool,
    PoolDetector,
    Quiet,
    Result,
    duration,
    episodes,
    when,
)
from poolwatch_detectors.remedies.daemons import NEGOTIATOR_STALLED

# After a reboot the collector logs for a moment before the first cycle.
_START_UP = timedelta(seconds=30)
# A master stops all its daemons at once, but each takes its time.
_SHUT_DOWN = timedelta(minutes=2)
_STATES = {
    "stopped": ": it had exited",
    "unresponsive": ", and has not exited",
    "no_collector": ": it got no ads from the collector",
}
_ADVICE = {
    "stopped": "No job is matched while the negotiator is down. Start it with `condor_on -daemon "
    "negotiator`, and check that DAEMON_LIST has it. If it died, the NegotiatorLog ends with why.",
    "unresponsive": "The process is there but stuck, so no job is matched. The last line of the "
    "NegotiatorLog shows where. condor_restart cannot reach it, and the master kills it only "
    "after an hour.",
    "no_collector": "The negotiator is running, but gives up each cycle because no collector "
    "gives it the ads. Mend the collector, and matching goes on by itself.",
    "unknown": "No job is matched meanwhile. The MasterLog of {host} from {since} on says whether "
    "the negotiator exited.",
}


class NegotiatorStalled(PoolDetector):
    """No negotiation cycle for far longer than usual, while its host goes on logging."""

    unit = "stall"
    alert_summary = "The negotiator has stopped matching jobs."
    explained_by = {
        "crash_loop": ["stopped", "unresponsive", "unknown"],
        "collector_down": ["no_collector"],
    }
    remedies = NEGOTIATOR_STALLED
    wakes_on = {Negotiated, ContactFailed}

    gaps: Annotated[Count, "How many of its usual gaps it must miss.", Limits(least=2)] = 5

    def check(self, pool: Pool) -> Iterator[Result]:
        stalls = [
            (pause, negotiator, proven)
            for negotiator in pool.negotiators
            if "negotiator" in negotiator.logs
            for pause in negotiator.pauses
            if (proven := self._stalled_until(pool, negotiator, pause))
            and not _taken_over(pool, negotiator, pause)
        ]
        for episode in episodes(stalls, lambda stall: (stall[0].cycle.time, stall[2])):
            yield self._finding(episode)

    def _finding(self, stalls: list[tuple[Pause, Negotiator, datetime]]) -> Finding:
        pause, negotiator, until = stalls[-1]
        since = pause.cycle.time
        exits, expiries = (
            _within(negotiator.exits, since, until),
            _within(negotiator.ad_expiries, since, until),
        )
        cause = "stopped" if exits else "unresponsive" if "master" in negotiator.logs else "unknown"
        aborted = [a.last for a in negotiator.aborted if since <= a.last.time <= until]
        # One that has stopped even trying has a fault of its own.
        if aborted and until - aborted[-1].time < self.gaps * pause.usual:
            cause, exits = "no_collector", aborted[-1:]
        verb = "ran" if pause.until else "has run"
        state = _STATES.get(cause, "")
        return Finding(
            summary=f"The negotiator on {negotiator.host} {verb} no cycle for "
            f"{duration(until - since)}, where {duration(pause.usual)} is usual{state}.",
            advice=_ADVICE[cause].format(host=negotiator.host, since=when(since)),
            cause=cause,
            confidence="confirmed" if exits else "likely",
            count=len(stalls),
            severity="warning" if pause.until or cause == "no_collector" else "critical",
            evidence=[pause.cycle, *exits[:2], *expiries[:1]],
            first_seen=stalls[0][0].cycle.time,
            last_seen=until,
            quiet=Quiet(pause.until, "A cycle has begun again.") if pause.until else None,
            machines={negotiator.host: len(stalls)},
            caused_by=[
                ("crash_loop", {"machine": negotiator.host, "daemon": "NEGOTIATOR"}),
                ("collector_down", {}),
            ],
        )

    def _stalled_until(self, pool: Pool, negotiator: Negotiator, pause: Pause) -> datetime | None:
        """If the whole host was silent it may have been off, or its logs merely missing."""
        # A cycle that waits for one schedd's submitters in turn is slow, but not stalled.
        busy = [t for t in negotiator.waited if pause.cycle.time < t <= (pause.until or t)]
        overdue = max([pause.cycle.time, *busy]) + self.gaps * pause.usual
        starts = _boots(pool, negotiator, pause)
        logged = [
            t
            for t in negotiator.host_logged
            if t >= overdue
            and not (pause.until and t >= pause.until - _START_UP)
            and not _at_start_up(starts, t, t)
        ]
        # With the collector off, the aborted cycles may be all that the host has logged.
        aborts = (
            cycles.last.time
            for cycles in negotiator.aborted
            if not _at_start_up(starts, cycles.first.time, cycles.last.time)
        )
        logged += [t for t in aborts if overdue <= t <= (pause.until or t)]
        return (pause.until or max(logged)) if logged else None


def _boots(pool: Pool, negotiator: Negotiator, pause: Pause) -> list[datetime]:
    """When its host's collector started. That excuses no negotiator which had exited alone."""
    own = [collector for collector in pool.collectors if collector.host == negotiator.host]
    together = [line.time for collector in own for line in collector.exits]
    for line in _within(negotiator.exits, pause.cycle.time, pause.until or pool.now):
        if not any(abs(time - line.time) <= _SHUT_DOWN for time in together):
            return []
    return [time for collector in own for time in collector.starts]


def _at_start_up(starts: list[datetime], first: datetime, last: datetime) -> bool:
    return any(start - _START_UP <= first and last <= start + _START_UP for start in starts)


def _within(lines: tuple[Evidence, ...], since: datetime, until: datetime) -> list[Evidence]:
    return [line for line in lines if since <= line.time <= until]


def _taken_over(pool: Pool, negotiator: Negotiator, pause: Pause) -> bool:
    """With a spare central manager, only one negotiator runs at a time."""
    return any(
        other.host != negotiator.host and other.pauses[-1].cycle.time > pause.cycle.time
        for other in pool.negotiators
    )
