"""Reading job event logs, against HTCondor's own reader."""

import os
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.checks import WrongFindings
from benchmarks.measure import Figure, at_least
from poolwatch.files.saved import saved_logs
from poolwatch.model.events import JobEvent
from poolwatch.settings.schema import Settings


def measure(bench: Bench) -> list[Figure]:
    log = bench.folder() / "jobs.log"
    log.write_bytes(b"".join(path.read_bytes() for path in sorted(bench.busy.glob("*/*.log"))))
    ours, theirs = [], []
    for _ in range(bench.size(5, 2)):
        ours.append(_timed(_poolwatch, log))
        theirs.append(_timed(_htcondor, log))
    if (codes := ours[0][1]) != theirs[0][1]:
        raise WrongFindings(f"the readers disagree: {codes} and {theirs[0][1]}")
    fast, slow = (codes.total() / min(seconds for seconds, _ in runs) for runs in (ours, theirs))
    what = "Reading a job event log, against `htcondor2.JobEventLog`"
    return [at_least(what, fast / slow, 3, " times", f"{fast:,.0f} and {slow:,.0f} events/CPU-s")]


def _timed(read: Callable[[Path], list[int]], log: Path) -> tuple[float, Counter[int]]:
    began = time.thread_time()
    codes = read(log)
    return time.thread_time() - began, Counter(codes)


def _poolwatch(log: Path) -> list[int]:
    with saved_logs([str(log)], Settings(timezone=["UTC"]), (), everything=True) as logs:
        return [e.code or 0 for batch in logs.batches() for e in batch if isinstance(e, JobEvent)]


def _htcondor(log: Path) -> list[int]:
    os.environ.setdefault("CONDOR_CONFIG", os.devnull)
    import htcondor2

    return [int(event.type) for event in htcondor2.JobEventLog(str(log)).events(stop_after=0)]
