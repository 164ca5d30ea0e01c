"""Settings under which healthy machines drop out of the collector."""

from collections.abc import Iterator, Sequence

from poolwatch.config_check.config import Config
from poolwatch.config_check.expressions import boolean, number, published_attributes
from poolwatch.config_check.results import Result, result
from poolwatch.config_check.roles import running, served
from poolwatch.model.findings import Severity

_UPDATES = 3


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    collectors = running(hosts, "COLLECTOR", "CLASSAD_LIFETIME")
    startds = running(hosts, "STARTD", "UPDATE_INTERVAL")
    for startd, collector in served(startds, collectors, "COLLECTOR"):
        yield from _lifetime(collector, startd)
    for host in hosts:
        yield from _udp(host)


def _lifetime(collector: Config, startd: Config) -> Iterator[Result]:
    if "classadlifetime" in map(str.lower, published_attributes(startd)):
        return  # An ad's own lifetime beats the collector's.
    kept = collector.get("CLASSAD_LIFETIME", "COLLECTOR")
    sent = startd.get("UPDATE_INTERVAL", "STARTD")
    lifetime, interval = number(kept), number(sent)
    definition = kept.definition or sent.definition
    if not (definition and lifetime and interval) or lifetime >= _UPDATES * interval:
        return
    severity: Severity = "warning"
    if lifetime <= interval:
        severity = "critical"
        consequence = "Ads expire between updates, so healthy slots vanish and cannot be matched."
    else:
        lost = "One lost or late update" if lifetime < 2 * interval else "Two lost updates"
        consequence = f"{lost} can make a healthy slot vanish from the pool until the next."
    # A default says little about a daemon whose host was not given.
    for value, host, daemon in ((kept, collector, "COLLECTOR"), (sent, startd, "STARTD")):
        if not value.definition and host.runs(daemon) is False:
            severity = "info"
            consequence += f" That assumes the default on the {daemon.lower()}'s host: give it too."
        elif not value.definition and host.runs(daemon) is None and severity == "critical":
            severity = "warning"
    source = "the default"
    if sent.definition:
        source = f"{sent.definition.place.file}, line {sent.definition.place.line}"
    where = "" if sent.definition is definition else f" ({source})"
    yield result(
        "lifetime-too-short",
        severity,
        definition,
        f"The collector's CLASSAD_LIFETIME of {lifetime:g} s"
        f"{'' if kept.definition else ' (the default)'} is less than three times the startd's "
        f"UPDATE_INTERVAL of {interval:g} s{where}.",
        consequence,
        f"Set CLASSAD_LIFETIME to {_UPDATES * interval:g} or more on the central manager, or "
        f"UPDATE_INTERVAL to {max(1, lifetime // _UPDATES):g} or less on the execute hosts.",
    )


def _udp(host: Config) -> Iterator[Result]:
    for daemon in ("STARTD", "SCHEDD", "MASTER"):
        tcp = host.get("UPDATE_COLLECTOR_WITH_TCP", daemon)
        if not tcp.definition or boolean(tcp) is not False:
            continue
        # Collectors that are listed, or that have no UDP port, get TCP all the same.
        address = host.get("COLLECTOR_HOST", daemon).text.lower()
        if (
            host.get("TCP_UPDATE_COLLECTORS", daemon).text
            or "sock=" in address
            or "noudp" in address
        ):
            continue
        yield result(
            "udp-updates",
            "warning",
            tcp.definition,
            "Daemons send their ads to the collector by UDP.",
            "A lost packet loses the whole update, and neither end logs it. After a few in a row "
            "the ad expires, and a healthy machine vanishes from the pool.",
            "Remove the line, or set UPDATE_COLLECTOR_WITH_TCP = True, which is the default.",
        )
