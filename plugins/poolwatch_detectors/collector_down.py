"""A collector that the pool's daemons cannot reach."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated

from poolwatch.sdk import (
    AbortedCycles,
    ContactFailed,
    Count,
    Evidence,
    Finding,
    Pool,
    PoolDetector,
    Result,
    WakeAt,
    duration,
    episodes,
    listed,
    plural,
    when,
)
from poolwatch_detectors._causes import commonest
from poolwatch_detectors._collector_outages import SLACK, Outage, suspected
from poolwatch_detectors.remedies.daemons import COLLECTOR_DOWN

_BY_SYMPTOM = {"refused": "stopped", "no_answer": "unresponsive"}
_CAUSES = {
    "stopped": (
        "nothing took its connections",
        "Check that the collector is running on {host}, and start it with `condor_on -daemon "
        "collector`, or start HTCondor if the master is gone too. The MasterLog there says why it "
        "ended. If it is running, check COLLECTOR_HOST, and for a firewall that rejects its port.",
    ),
    "unresponsive": (
        "it took connections but did not answer",
        "The collector on {host} is stuck or overloaded. `ps -o stat,wchan,pcpu -C "
        "condor_collector` shows T if it is stopped, and D if it waits for a disk or a mount. The "
        "master kills it only after an hour; `kill -9` has it started again at once, and the ads "
        "are back within one UPDATE_INTERVAL.",
    ),
    "host_unreachable": (
        "its host could not be reached",
        "Check the power and network of {host}. If it is up, look for a firewall between the pool "
        "and the collector's port.",
    ),
    "unknown": (
        "",
        "The CollectorLog and MasterLog of {host} from {since} on say whether it was running. If "
        "it was, check the network and firewall between the hosts, COLLECTOR_HOST, and that the "
        "collector does not refuse them.",
    ),
}


class CollectorDown(PoolDetector):
    """Other daemons cannot reach a collector, or the negotiator aborts its cycles for it."""

    unit = "outage"
    alert_summary = "A collector cannot be reached. Without one, no job is matched."
    explained_by = {"crash_loop": ["stopped"], "disk_full": ["stopped"]}
    remedies = COLLECTOR_DOWN
    wakes_on = {ContactFailed}

    cycles: Annotated[Count, "How many aborted cycles in a row make a finding."] = 3
    after: Annotated[timedelta, "How long it must be out of reach otherwise."] = timedelta(
        minutes=5
    )
    quiet: Annotated[timedelta, "With no sign of it, how long after the last miss it resolves."] = (
        timedelta(minutes=30)
    )

    def check(self, pool: Pool) -> Iterator[Result]:
        outages = [o for each in pool.collectors for o in suspected(each, pool.now, self.quiet)]
        for negotiator in pool.negotiators:
            for aborted in negotiator.aborted:
                if aborted.total >= self.cycles:
                    self._add_aborted(outages, aborted, pool.now)
        if any(c.misses and pool.now - c.misses[-1].time <= self.quiet for c in pool.collectors):
            # The passing of time is evidence too: the host may stay silent, or come back.
            yield WakeAt(pool.now + timedelta(seconds=15))
        outages = [
            outage
            for outage in outages
            if (outage.aborted or outage.lasted(self.after))
            and not _is_of_another_pool(outage, pool)
        ]
        for episode in episodes(outages, lambda outage: (outage.since, outage.until)):
            yield _finding(episode, pool)

    def _add_aborted(self, outages: list[Outage], aborted: AbortedCycles, now: datetime) -> None:
        first, last = aborted.first.time, aborted.last.time
        during = [o for o in outages if o.since - SLACK <= last and first <= o.until + SLACK]
        if not during:
            over = aborted.until is not None or now - last > self.quiet
            outages += (during := [Outage("", first, last, over)])
        for outage in during:
            outage.aborted.append(aborted)
            outage.since, outage.until = min(outage.since, first), max(outage.until, last)


def _cycles_went_on(outage: Outage, pool: Pool) -> bool:
    """Whether some negotiator has had its ads from another collector."""
    middle = outage.since + (outage.until - outage.since) / 2
    return not (outage.aborted or outage.ran_on) and any(
        not any(p.cycle.time < middle < (p.until or outage.until + SLACK) for p in n.pauses[:-1])
        and n.pauses[-1].cycle.time > outage.since + SLACK
        for n in pool.negotiators
    )


def _is_served(outage: Outage, pool: Pool) -> bool:
    if pool.negotiators:
        return _cycles_went_on(outage, pool)
    return any(
        other.at_work and other.at_work[-1].last > outage.since + SLACK
        for other in pool.collectors
        if other.host != outage.host
    )


def _is_of_another_pool(outage: Outage, pool: Pool) -> bool:
    """Schedds also report to the pools that they flock to, and hosts may be misconfigured."""
    return not (outage.log_read or "NEGOTIATOR" in outage.daemons) and _is_served(outage, pool)


def _is_sure(outage: Outage) -> bool:
    """One execute host may be cut off, and schedds may be speaking of a pool that they flock to."""
    if outage.log_read or outage.aborted:
        return True
    return outage.daemons != {"SCHEDD"} and (
        len(outage.witnesses) > 1 or "SCHEDD" in outage.daemons
    )


def _cause(outage: Outage) -> str:
    if outage.exit:
        return "stopped"
    how = commonest([miss.how for miss in outage.misses[:32]])
    if how == "no_connection":
        if outage.host_silent or outage.ran_on:
            return "host_unreachable"
        # One host that gets nowhere may be the one that is cut off. One that complains is up.
        hosts = [host.lower() for host in outage.witnesses]
        if len(hosts) > 1 and outage.host not in hosts:
            return "host_unreachable"
    return "unknown" if outage.ran_on else _BY_SYMPTOM.get(how, "unknown")


def _finding(outages: list[Outage], pool: Pool) -> Finding:
    outage = max(outages, key=lambda o: (not o.over, not _is_served(o, pool), o.until, o.host))
    cause, served = _cause(outage), _is_served(outage, pool)
    why, advice = _CAUSES[cause]
    if outage.exit:
        why = "it had exited"
    elif outage.ran_on:
        why = "it was at work, but heard from no other host"
    elif cause == "host_unreachable" and outage.host_silent:
        why += ", and had fallen silent"
    evidence: list[Evidence | None] = [outage.exit]
    evidence += [miss.line for miss in (*outage.misses[:2], *outage.misses[-3:])]
    evidence += [line for each in outage.aborted[-1:] for line in (each.first, each.last)]
    return Finding(
        summary=_summary(outage, why, served),
        advice=advice.format(host=outage.host or "the central manager", since=when(outage.since)),
        cause=cause,
        confidence="confirmed" if outage.exit else "likely",
        count=len(outages),
        severity="critical" if _is_sure(outage) and not (outage.over or served) else "warning",
        evidence=filter(None, evidence),
        first_seen=outages[0].since,
        last_seen=max(each.until for each in outages),
        ongoing=not outage.over,
        machines={o.host: sum(o.host == other.host for other in outages) for o in outages},
        caused_by=[
            ("crash_loop", {"machine": outage.host, "daemon": "COLLECTOR"}),
            ("disk_full", {"machine": outage.host}),
        ],
    )


def _summary(outage: Outage, why: str, served: bool) -> str:
    hosts = outage.witnesses
    text = "The collector" + (f" on {outage.host}" if outage.host else "")
    text += " was" if outage.over else " has been"
    text += f" out of reach for {duration(outage.until - outage.since)}"
    if hosts:
        text += f", from {listed(hosts) if len(hosts) < 3 else f'{hosts[0]} and other hosts'}"
    text += f": {why}." if why else "."
    if aborted := sum(each.total for each in outage.aborted):
        text += f" The negotiator aborted {plural(aborted, 'cycle')}."
    if served:
        return f"{text} Another collector served the pool meanwhile."
    if outage.over or not (outage.log_read or outage.aborted):
        return text
    return f"{text} Running jobs go on, but no new match is made."
