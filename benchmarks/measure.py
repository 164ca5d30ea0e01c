"""Figures, and what processes use."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

POOLWATCH = Path(sys.executable).with_name("poolwatch")


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str
    met: bool


def at_least(what: str, value: float, target: float, unit: str, detail: str = "") -> Figure:
    return Figure(what, _shown(value, unit, detail), f"at least {target:,g}{unit}", value >= target)


def at_most(what: str, value: float, target: float, unit: str, detail: str = "") -> Figure:
    return Figure(what, _shown(value, unit, detail), f"at most {target:,g}{unit}", value <= target)


def _shown(value: float, unit: str, detail: str) -> str:
    digits = 0 if value >= 100 or isinstance(value, int) else 1 if value >= 10 else 2
    return f"{value:,.{digits}f}{unit}" + (f" ({detail})" if detail else "")


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    megabytes: float
    """At its peak."""


# A child's peak memory starts at the size of its parent, so a small parent stands between.
_REPORTER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
with open(sys.argv[1], "w") as report:
    print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6, file=report)
sys.exit(status)
"""


def run(*command: object, output: Path | None = None, **env: str) -> Usage:
    """Run a command to its end."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("POOLWATCH_")}
    with open(output or os.devnull, "wb") as out, tempfile.NamedTemporaryFile("r") as report:
        result = subprocess.run(
            [sys.executable, "-S", "-c", _REPORTER, report.name, *map(str, command)],
            stdout=out,
            stderr=subprocess.PIPE,
            env=inherited | env,
        )
        if result.returncode:
            raise RuntimeError(f"{command[0]} failed: {result.stderr.decode()[-2000:]}")
        return Usage(*map(float, report.read().split()))


@contextmanager
def on_one_core() -> Iterator[None]:
    """Processes that are started within this share a core, and so share its changes of speed."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / 1e6


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
