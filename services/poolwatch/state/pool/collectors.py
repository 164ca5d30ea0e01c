"""The view of the pool's collectors, which logs name in several ways."""

from collections.abc import Mapping
from datetime import timedelta

from poolwatch.model.evidence import in_order
from poolwatch.model.ids import is_address
from poolwatch.model.outages import Collector
from poolwatch.model.watermarks import HostWatermark
from poolwatch.state.pool.rows import CollectorRow

# A manager's shipper sends a watermark every few seconds.
_SILENT_AFTER = 90


def silence(watermark: HostWatermark, arrived: float) -> timedelta:
    """How long a host that was being followed has sent nothing, while others went on."""
    seconds = arrived - watermark.arrived
    return timedelta(seconds=seconds * (watermark.basis == "clock" and seconds > _SILENT_AFTER))


def collectors_view(
    rows: Mapping[str, CollectorRow],
    names: Mapping[str, str],
    watermarks: Mapping[str, HostWatermark],
    arrived: float,
) -> tuple[Collector, ...]:
    """`names` are those of machines, by their addresses."""
    read = sorted(name for name, row in rows.items() if row.at_work or row.exits)
    silent = [
        name
        for name in read
        if (mark := watermarks.get(name)) and (mark.basis == "end" or silence(mark, arrived))
    ]
    aliases = {
        a: name for name in sorted(rows) if not is_address(name) for a in rows[name].addresses
    }

    def host_of(name: str) -> str:
        if name in read:
            return name
        addresses = [name, *rows[name].addresses]
        named = next((names[a] for a in addresses if a in names), aliases.get(name, name))
        if named in read:
            return named
        short = [host for host in read if host.partition(".")[0] == named.partition(".")[0]]
        if short and not is_address(named):
            return short[0]
        # COLLECTOR_HOST is often an alias. It means the only collector if that fell silent first.
        if len(read) == 1 and read == silent and named not in watermarks:
            since = watermarks[read[0]].time - timedelta(minutes=2)
            if rows[name].misses and rows[name].misses[0].time >= since:
                return read[0]
        return named

    groups: dict[str, list[CollectorRow]] = {}
    for name in sorted(rows):
        groups.setdefault(host_of(name), []).append(rows[name])
    views = []
    for host, group in sorted(groups.items()):
        own, mark = rows.get(host, CollectorRow()), watermarks.get(host)
        misses = [miss for row in group for miss in row.misses if miss.time >= own.whole_since]
        views.append(
            Collector(
                host=host,
                misses=tuple(sorted(misses, key=lambda miss: in_order(miss.line))),
                at_work=tuple(own.at_work),
                hearing=tuple(own.hearing),
                starts=tuple(own.starts),
                exits=tuple(own.exits),
                read_until=mark.time if mark and host in read else None,
                silent=host in silent,
            )
        )
    return tuple(views)
