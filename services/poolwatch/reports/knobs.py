"""The pool's own configuration, for advice and remedies."""

import re
from collections.abc import Mapping

from poolwatch.model.findings import StoredFinding

Knobs = Mapping[str, Mapping[str, str]]
"""Each host's HTCondor settings."""

# Hosts often share a file, but only the copy of the daemon that reads a knob counts.
_READERS = {
    "NEGOTIATOR": ("NEGOTIATOR_", "PREEMPTION_", "GROUP_"),
    "COLLECTOR": ("CLASSAD_LIFETIME", "ALLOW_ADVERTISE", "DENY_ADVERTISE"),
    "SCHEDD": ("SYSTEM_PERIODIC_", "JOB_DEFAULT_"),
    "DEFRAG": ("DEFRAG_",),
}


def configured_hosts(finding: StoredFinding) -> set[str]:
    """Those whose configuration may bear on it."""
    header = finding.header
    named = (header.subject.get("machine"), header.subject.get("schedd"), *header.machines)
    return {*filter(None, named), *(line.host.lower() for line in finding.evidence)}


def named_managers(knobs: Knobs) -> dict[str, str]:
    """The hosts of the collector and the negotiator, as far as configuration names them."""
    found = {}
    for host in sorted(knobs, reverse=True):
        if re.fullmatch(r"[\w.-]+", named := knobs[host].get("CONDOR_HOST", "")):
            found["collector"] = named.lower()
        if host and "NEGOTIATOR" in knobs[host].get("DAEMON_LIST", "").upper():
            found["negotiator"] = host
    return found


def quote_knobs(finding: StoredFinding, knobs: Knobs) -> str:
    quotes = []
    for knob in finding.knobs if knobs else ():
        for host in [h for h in _readers(knob, finding, knobs) if knobs.get(h, {}).get(knob)][:1]:
            quotes.append(f"{knob} = {knobs[host][knob]}" + (f" on {host}" if host else ""))
    return f" This pool has {'; '.join(quotes)}." if quotes else ""


def _readers(knob: str, finding: StoredFinding, knobs: Knobs) -> list[str]:
    """The hosts whose value counts. The empty name stands for a dump of no known host."""
    daemon = next((name for name, starts in _READERS.items() if knob.startswith(starts)), None)
    if daemon == "SCHEDD":
        return [finding.header.subject.get("schedd", ""), ""]
    if daemon:
        return [h for h in sorted(knobs) if daemon in knobs[h].get("DAEMON_LIST", daemon).upper()]
    if knob.startswith(("ALLOW_", "DENY_")):
        return [*(line.host.lower() for line in finding.evidence), ""]
    return [*finding.header.machines, ""]
