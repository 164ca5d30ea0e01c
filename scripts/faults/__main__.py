"""Writes and rotates recorded logs while poolwatch is killed, then compares it with `analyze`."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from scripts.faults.history import usable_recordings
from scripts.faults.replicated import Replicated
from scripts.faults.systems import Cluster, Run, System
from scripts.faults.trial import trial

_SYSTEMS: dict[str, type[System]] = {"kafka": Cluster, "replicated": Replicated, "run": Run}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.faults", description=__doc__)
    parser.add_argument(
        "system", choices=_SYSTEMS, help="shippers and workers on one broker or on three, or `run`"
    )
    parser.add_argument("recordings", nargs="*", help="default: all")
    parser.add_argument("--faults", type=int, default=100, help="default: 100")
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument(
        "--only",
        metavar="FAULT",
        help="do only this fault, such as kill_broker, and wait for every partition after each",
    )
    parser.add_argument(
        "--kafka", metavar="VERSION", default=Cluster.kafka_version, help="of the one broker"
    )
    options = parser.parse_intermixed_args()
    Cluster.kafka_version = options.kafka
    system = _SYSTEMS[options.system]
    if options.only and options.only not in system.FAULTS:
        parser.error(f"--only: choose from {', '.join(system.FAULTS)}")
    folder, began = Path(tempfile.mkdtemp(prefix="poolwatch-faults-")), time.monotonic()
    print(f"Logs and output are in {folder}, which is kept if the run fails.", flush=True)
    result = trial(
        system,
        options.recordings or usable_recordings(),
        options.faults,
        options.seed,
        folder,
        partial(print, flush=True),
        options.only,
    )
    lines = sum(n for name, n in result.counters.items() if name.startswith("lines_read"))
    watch = result.watch
    print(f"Faults     {_listed(result.faults)}, in {time.monotonic() - began:.0f} s")
    print(f"Rotations  {_listed(result.rotations)}")
    print(f"Findings   {_listed(result.findings)}")
    print(f"Counters   {len(result.counters)}, of {lines:,.0f} lines")
    print(
        f"Scrapes    {watch.scrapes}, of {len(watch.counters)} counter series and "
        f"{len(watch.findings)} named findings"
    )
    if options.only:
        print(f"Mended     every partition was served again within {max(result.mended):.0f} s")
    if result.aged:
        print(f"Aged       {result.aged} findings outlived their subjects")
    if result.deleted_up_to:
        print(f"Changelog rows that snapshots replaced: {sum(result.deleted_up_to)}")
    if result.problems:
        print(f"FAILED, with {len(result.problems)} problems:", *result.problems[:100], sep="\n  ")
        return 1
    print("Findings and counters equal those of analyze; no counter fell; nothing came twice.")
    if system is not Run:
        print("The last record of each id in the topic of findings equals the API's answer.")
    shutil.rmtree(folder)
    return 0


def _listed(counts: Counter[str]) -> str:
    return f"{counts.total()} ({', '.join(f'{n} {name}' for name, n in sorted(counts.items()))})"


if __name__ == "__main__":
    sys.exit(main())
