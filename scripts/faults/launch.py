"""The `poolwatch` command, fitted to logs that are written faster than they were recorded."""

import os
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

CLOCK = "FAULT_RUN_CLOCK"
LEAP, LEAP_FILE = timedelta(days=2), "leap"
"""Records count as that much later from the time in this file, which is beside the clock."""


def _with_leap(take: Callable[..., None]) -> Callable[..., None]:
    file = Path(os.environ[CLOCK]).with_name(LEAP_FILE)

    def take_later(shard: object, offset: int, stored: float, *rest: object) -> None:
        if file.exists() and stored > (leap := float(file.read_text())):
            # Time then runs fast, so that the sweeps for old subjects come seconds apart.
            stored += LEAP.total_seconds() + 20 * (stored - leap)
        take(shard, offset, stored, *rest)

    return take_later


if __name__ == "__main__":
    from poolwatch.cli.main import main
    from poolwatch.files import live
    from poolwatch.storage import journal
    from poolwatch.worker import cadence, shard

    # The hosts' clock is the one that the logs are written by.
    live.host_time = lambda: datetime.fromisoformat(Path(os.environ[CLOCK]).read_text())
    # Snapshots come often, so that faults hit them too.
    journal._MOST_JOURNAL_ROWS = 6
    # Partitions take turns as in a storm, so that a kill leaves seconds of records to replay.
    cadence._WAITS = ((0, 4),)
    # Yet findings are published as by a worker with time to spare, so that a run ends soon.
    cadence.Cadence.is_busy = lambda self: False  # type: ignore[method-assign]
    shard.Shard.take = _with_leap(shard.Shard.take)  # type: ignore[method-assign]
    main()
