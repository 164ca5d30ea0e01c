"""`parse` and `analyze` against mtail, on the busy recording."""

import json
import shutil
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench
from benchmarks.checks import WrongFindings
from benchmarks.measure import POOLWATCH, Figure, at_least, run
from benchmarks.steps import DATA
from scripts.devtools import debian


def measure(bench: Bench) -> list[Figure]:
    folder = bench.folder()
    joined, counted, report = folder / "joined", folder / "counted", folder / "report.json"
    joined.write_bytes(b"".join(path.read_bytes() for path in sorted(bench.busy.glob("*/*"))))
    mtail = (
        shutil.which("mtail") or debian.mtail(), "--one_shot", "--logtostderr", "--port=0",
        "--address=127.0.0.1", f"--progs={DATA / 'htcondor.mtail'}", f"--logs={joined}",
    )  # fmt: skip
    reading = bench.busy, "--timezone=UTC"
    rounds = [
        (
            # One thread is its cheapest setting.
            run(*mtail, output=counted, GOMAXPROCS="1").cpu_seconds,
            run(POOLWATCH, "parse", *reading).cpu_seconds,
            run(POOLWATCH, "analyze", *reading, "--format=json", output=report).cpu_seconds,
        )
        for _ in range(bench.size(3, 1))
    ]
    _check(counted, report)
    theirs = median(seconds[0] for seconds in rounds)
    return [
        at_least(
            f"`{command}` on the busy recording, against mtail",
            median(seconds[0] / seconds[column] for seconds in rounds),
            target,
            " times",
            f"{median(seconds[column] for seconds in rounds):.2f} and {theirs:.2f} CPU-s",
        )
        for command, column, target in (("parse", 1, 4), ("analyze", 2, 3))
    ]


def _check(counted: Path, report: Path) -> None:
    if "run_completed" not in counted.read_text():
        raise RuntimeError("mtail counted nothing")
    if findings := json.loads(report.read_text())["findings"]:
        raise WrongFindings(f"the busy pool is healthy, yet: {findings[0]['summary']}")
