"""Ten times the held jobs, all in the same ten minutes."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.checks import WrongFindings
from benchmarks.measure import POOLWATCH, Figure, Usage, at_most, run
from benchmarks.scaling import TIMES, side_by_side

_START = datetime(2026, 3, 2, 8, tzinfo=UTC)
_SECONDS, _CLUSTER, _MACHINES, _SURGE = 600, 1000, 500, 20
_REASON = (
    "Transfer input files failure at access point ap1 while sending files to execution point "
    "slot1@ep{machine}.example.org. Details: reading from file /data/part{number}.dat: "
    "(errno 2) No such file or directory"
)


def measure(bench: Bench) -> list[Figure]:
    few = bench.size(8000, 400)
    folders = {jobs: write_log(bench.folder(), jobs) for jobs in (_SURGE, few, TIMES * few)}

    def analyze(jobs: int) -> Usage:
        report = bench.folder() / "report.json"
        options = "--timezone=UTC", "--format=json"
        usage = run(POOLWATCH, "analyze", folders[jobs], *options, output=report)
        findings = json.loads(report.read_text())["findings"]
        found = [(f["detector"], f["cause"], f["count"]) for f in findings]
        if found != [("hold_surge", "input_transfer", jobs)]:
            raise WrongFindings(f"{jobs:,} held jobs gave {found[:5]}")
        return usage

    small, large = (usage.cpu_seconds for usage in side_by_side(analyze, _SURGE, few))
    what = f"CPU of `analyze` on {TIMES * few:,} held jobs, against {few:,}"
    return [at_most(what, large / small, 11, " times", f"{small:.2f} and {large:.1f} CPU-s")]


def write_log(folder: Path, jobs: int) -> Path:
    submits, holds = [], []
    for number in range(jobs):
        cluster, proc = divmod(number, _CLUSTER)
        job = f"({cluster + 1:03}.{proc:03}.000)"
        held = _START + timedelta(seconds=60 + number * _SECONDS // jobs)
        reason = _REASON.format(machine=number % _MACHINES, number=number)
        submits.append(
            f"000 {job} {_START:%F %T} Job submitted from host: "
            "<192.0.2.1:9618?addrs=192.0.2.1-9618&alias=ap1.example.org>\n...\n"
        )
        holds.append(
            f"012 {job} {held:%F %T} Job was held.\n\t{reason}\n\tCode 13 Subcode 2\n...\n"
        )
    (folder / "jobs.log").write_text("".join(submits + holds))
    return folder
