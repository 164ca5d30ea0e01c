"""How far a host's logs have been read."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from poolwatch.model.events import Covered, Watermark
from poolwatch.model.routing import MANAGER_LOGS, SUBMIT_LOGS

STAND_IN = "*"
"""The central manager, as the clock of a host whose watermarks do not reach a partition."""


class HostWatermark(Struct, frozen=True, array_like=True, gc=False):
    """The host's latest watermark, and when that arrived."""

    time: datetime
    basis: str
    logged: datetime | None
    logs: tuple[str, ...]
    unreadable: int
    arrived: float
    patterns: tuple[int, ...] | None = None
    covered: tuple[Covered, ...] = ()

    @property
    def of_manager(self) -> bool:
        return not MANAGER_LOGS.isdisjoint(self.logs)

    @property
    def of_submit_host(self) -> bool:
        return not SUBMIT_LOGS.isdisjoint(self.logs)


def advanced_by(new: Watermark, before: HostWatermark | None, arrived: float) -> HostWatermark:
    time, logged, logs = new.time, new.logged, new.logs
    if before:
        logged = logged or before.logged
        # Only a running clock may take time back, which undoes a line with a wild date.
        if new.basis != "clock":
            time = max(time, before.time)
            if logs != before.logs:
                logs = tuple(sorted({*logs, *before.logs}))
    # Another shipper may read the host's job logs alone.
    covered = new.covered or (before.covered if before and new.covered is None else ())
    return HostWatermark(
        time, new.basis, logged, logs, new.unreadable, arrived, new.patterns, covered
    )


def read_or_stand_in(host: str, watermarks: Mapping[str, HostWatermark]) -> datetime | None:
    """How far the host has been read. Only a manager that is being followed can stand in."""
    if host in watermarks:
        return watermarks[host].time
    return max(
        (m.time for m in watermarks.values() if m.basis == "clock" and m.of_manager), default=None
    )
