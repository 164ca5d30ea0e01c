"""Quotes the pool's own configuration in advice."""

from collections.abc import Mapping

from poolwatch.model.findings import Record

Knobs = Mapping[str, Mapping[str, str]]
"""Each host's HTCondor settings."""

# Hosts often share a file, but only the copy of the daemon that reads a knob counts.
_READERS = {
    "NEGOTIATOR": ("NEGOTIATOR_", "PREEMPTION_", "GROUP_"),
    "COLLECTOR": ("CLASSAD_LIFETIME", "ALLOW_ADVERTISE", "DENY_ADVERTISE"),
    "SCHEDD": ("SYSTEM_PERIODIC_", "JOB_DEFAULT_"),
    "DEFRAG": ("DEFRAG_",),
}


def quote_knobs(record: Record, knobs: Knobs) -> str:
    quotes = []
    for knob in record.knobs if knobs else ():
        if host := next(
            (h for h in _readers(knob, record, knobs) if knobs.get(h, {}).get(knob)), None
        ):
            quotes.append(f"{knob} = {knobs[host][knob]}" + (f" on {host}" if host else ""))
    return f" This pool has {'; '.join(quotes)}." if quotes else ""


def _readers(knob: str, record: Record, knobs: Knobs) -> list[str]:
    """The hosts whose value counts. The empty name stands for a dump of no known host."""
    daemon = next((name for name, starts in _READERS.items() if knob.startswith(starts)), None)
    if daemon == "SCHEDD":
        return [record.brief.subject.get("schedd", ""), ""]
    if daemon:
        return [h for h in sorted(knobs) if daemon in knobs[h].get("DAEMON_LIST", daemon).upper()]
    if knob.startswith(("ALLOW_", "DENY_")):
        return [*(line.host.lower() for line in record.evidence), ""]
    return [*record.brief.machines, ""]
