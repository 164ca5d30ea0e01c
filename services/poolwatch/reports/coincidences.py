"""What was done to a host shortly before an incident. Nothing shows that it was the cause."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice

from poolwatch.engine.stage import Stage
from poolwatch.model.findings import StoredFinding
from poolwatch.model.words import duration
from poolwatch.reports import public
from poolwatch.state.machines.upkeep import TOGETHER, Upkeep

_SHORTLY = timedelta(hours=1)
_MOST_HOSTS, _MOST_SHOWN = 8, 4
_ORDER = ("new_version", "restarted", "reconfigured")


def hosts_of(finding: StoredFinding) -> list[str]:
    header = finding.header
    named = [header.subject.get("machine", ""), header.subject.get("schedd", "")]
    named += [*(line.host.lower() for line in finding.evidence), *header.machines]
    return list(islice(filter(None, dict.fromkeys(named)), _MOST_HOSTS))


def upkeep_of(stages: Iterable[Stage], hosts: Iterable[str]) -> dict[str, list[Upkeep]]:
    stores = [stage.store for stage in stages if stage.name == "slots"]
    return {
        host: done
        for host in hosts
        for store in stores
        if (state := store.saved_state(host)) and (done := state.upkeep.done)
    }


def changes_before(
    findings: Iterable[StoredFinding], upkeep: dict[str, list[Upkeep]]
) -> list[public.Change]:
    """For each host, the last thing that was done before it was first hit."""
    began: dict[str, datetime] = {}
    for finding in findings:
        for host in hosts_of(finding):
            began[host] = min(finding.header.first_seen, began.get(host, finding.header.first_seen))
    changes = []
    for host, time in began.items():
        near = [u for u in upkeep.get(host, ()) if time - _SHORTLY <= u.line.time <= time]
        if near:
            latest = max(u.line.time for u in near)
            # An upgrade is a restart too, and matters more than what came after it.
            near = [u for u in near if latest - u.line.time <= TOGETHER or u.what == "new_version"]
            first = min(
                near, key=lambda u: (_ORDER.index(u.what), u.detail != "MASTER", u.line.time)
            )
            changes.append(_change(host, first, time))
    return sorted(changes, key=lambda c: (c.evidence.time, c.host), reverse=True)[:_MOST_SHOWN]


def _change(host: str, upkeep: Upkeep, began: datetime) -> public.Change:
    whose = "HTCondor" if upkeep.detail == "MASTER" else f"The {upkeep.detail.lower()}"
    done = (
        f"HTCondor on {host} went from version {upkeep.detail}"
        if upkeep.what == "new_version"
        else f"{whose} on {host} was {upkeep.what}"
    )
    gap = began - upkeep.line.time
    summary = f"{done} {duration(gap)} earlier." if gap.seconds else f"{done} just before."
    return public.Change(host, upkeep.what, summary, public.Quote.of(upkeep.line))
