"""Ten times the keys of one detector, each with as many notes, side by side on one core."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.checks import WrongFindings
from benchmarks.measure import POOLWATCH, Figure, Usage, at_most, run
from benchmarks.scaling import TIMES, side_by_side
from scripts.devtools import example_plugin

_JOBS = 2
_START = datetime(2026, 3, 2, 8, tzinfo=UTC)
_MACHINE = "<192.0.2.7:9618?alias=ep1.example.org>"


def measure(bench: Bench) -> list[Figure]:
    few, plugin = bench.size(1000, 100), example_plugin("key_examples")
    folders = {owners: _write_logs(bench.folder(), owners) for owners in (1, few, TIMES * few)}
    config = bench.folder() / "poolwatch.toml"
    config.write_text(f'timezone = ["UTC"]\n[detectors]\nshort_jobs.jobs = {_JOBS + 1}\n')

    def analyze(owners: int) -> Usage:
        report = bench.folder() / "report.json"
        command = "analyze", folders[owners], "--config", config, "--format=json"
        usage = run(POOLWATCH, *command, output=report, PYTHONPATH=str(plugin))
        findings = json.loads(report.read_text())["findings"]
        found = {finding["subject"].get("owner"): finding["count"] for finding in findings}
        if found != {f"user{owner}": _JOBS + 1 for owner in range(0, owners, 10)}:
            raise WrongFindings(f"{owners:,} owners gave {len(found):,} findings, or wrong counts")
        return usage

    short, long = (usage.cpu_seconds for usage in side_by_side(analyze, 1, few))
    detail = f"{short:.2f} s for {few:,} owners, and {long:.1f} s"
    return [at_most("CPU of `analyze` for ten times the keys", long / short, 11, " times", detail)]


def _write_logs(folder: Path, owners: int) -> Path:
    jobs = [(owner, proc) for proc in range(_JOBS) for owner in range(owners)]
    jobs += [(owner, _JOBS) for owner in range(0, owners, 10)]
    lines, events = [], []
    for number, (owner, proc) in enumerate(jobs):
        time = _START + timedelta(seconds=number * 3500 // len(jobs))
        shadow, head = f"Shadow pid {number + 1}", f"({owner + 1:03}.{proc:03}.000) {time:%F %T}"
        lines += [
            f"{time:%D %T} Started shadow for job {owner + 1}.{proc} on slot1@ep1.example.org "
            f"{_MACHINE} for user{owner}, (shadow pid = {number + 1})\n",
            f"{time:%D %T} {shadow} for job {owner + 1}.{proc} exited with status 100\n",
        ]
        events += [
            f"001 {head} Job executing on host: {_MACHINE}\n...\n",
            f"005 {head} Job terminated.\n\t(1) Normal termination (return value 0)\n...\n",
        ]
    (host := folder / "ap1.example.org").mkdir()
    (host / "SchedLog").write_text("".join(lines))
    (host / "EventLog").write_text("".join(events))
    return folder
