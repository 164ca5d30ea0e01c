"""Failures to reach a machine's collector."""

from datetime import datetime

from msgspec import Struct

from poolwatch.model.events import CollectorMissedEvent

_HOSTS_PER_MINUTE = 3
_MINUTES_KEPT = 64


class MissSample(Struct, array_like=True, gc=False):
    """Every host of the pool may miss a collector. The pool's partition is told of a few."""

    hosts: dict[str, list[str]] = {}
    """By minute and kind of miss."""

    def admit(self, event: CollectorMissedEvent) -> bool:
        # Detectors weigh what a schedd or negotiator says differently, so each has its own share.
        key = f"{_minute(event.time)} {event.how} {event.daemon}"
        hosts = self.hosts.setdefault(key, [])
        if event.host in hosts or len(hosts) >= _HOSTS_PER_MINUTE:
            return False
        hosts.append(event.host)
        if len(self.hosts) > 4 * _MINUTES_KEPT:
            del self.hosts[next(iter(self.hosts))]
        return True


def _minute(time: datetime) -> int:
    return int(time.timestamp()) // 60
