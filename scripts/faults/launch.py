"""The `poolwatch` command, fitted to logs that are written faster than they were recorded."""

import os
from datetime import datetime
from pathlib import Path

CLOCK = "FAULT_RUN_CLOCK"

if __name__ == "__main__":
    from poolwatch.cli.main import main
    from poolwatch.files import live
    from poolwatch.storage import journal
    from poolwatch.worker import cadence

    # The hosts' clock is the one that the logs are written by.
    live.host_time = lambda: datetime.fromisoformat(Path(os.environ[CLOCK]).read_text())
    # Snapshots come often, so that faults hit them too.
    journal._MOST_JOURNAL_ROWS = 6
    # Partitions take turns as in a storm, so that a kill leaves seconds of records to replay.
    cadence._WAITS = ((0, 4),)
    # Yet findings are published as by a worker with time to spare, so that a run ends soon.
    cadence.Cadence.is_busy = lambda self: False  # type: ignore[method-assign]
    main()
