"""The table of results, and its place in the docs."""

import os
import platform
import re
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path

from benchmarks.measure import Figure
from scripts.devtools import ROOT
from scripts.devtools.tools import KAFKA_VERSION

PAGE = ROOT / "docs/performance.md"
HEADING = "| Row | What | Measured | Target | Met |\n|---|---|---|---|---|"
_RESULTS = re.compile(r"(?s)(?<=<!-- results -->\n).*(?=<!-- end of results -->)")


def hardware() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 1e9
    return (
        f"{len(os.sched_getaffinity(0))} cores of {named[1] if named else platform.machine()}, "
        f"{gigabytes:.0f} GB, Python {platform.python_version()} {_build()}, Kafka {KAFKA_VERSION}"
    )


def _build() -> str:
    """Debian's build does not say how it was made."""
    if "--enable-optimizations" in (sysconfig.get_config_var("CONFIG_ARGS") or ""):
        return "(optimised)"
    return "(the distribution's)" if sys.base_prefix == "/usr" else "(not optimised)"


def lines_of(row: str, figures: Iterable[Figure]) -> list[str]:
    return [
        f"| `{row}` | {f.what} | {f.measured} | {f.target} | {'yes' if f.met else '**no**'} |"
        for f in figures
    ]


def with_results(page: str, measured: Mapping[str, list[str]], order: Iterable[str]) -> str:
    """The page with these rows replaced. Other rows stay, if they are from the same hardware."""
    found = _RESULTS.search(page)
    if not found:
        raise ValueError(f"{PAGE} has lost the comments that mark the results; put them back")
    caption = f"Measured on {hardware()}."
    old = found[0].splitlines() if caption in found[0] else []
    lines = [
        line
        for row in order
        for line in measured.get(row) or [line for line in old if line.startswith(f"| `{row}` |")]
    ]
    table = "\n".join([caption, "", HEADING, *lines, ""])
    return page[: found.start()] + table + page[found.end() :]
