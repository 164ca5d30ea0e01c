"""Recorded pools and constructed cases whose incidents are known."""

import json
import shutil
import tarfile
import tempfile
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ARCHIVE = ROOT / "tests/data/pools.tar.xz"


@cache
def _unpacked():
    target = ROOT / ".cache" / f"pools-{ARCHIVE.stat().st_size}"
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=target.parent))
        with tarfile.open(ARCHIVE) as archive:
            # Python before 3.11.4 has no filters.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(scratch)
        try:
            scratch.rename(target)
        except OSError:  # Another test process was first.
            shutil.rmtree(scratch)
    return {file.parent.name: file.parent for file in sorted(target.glob("*/*/expected.json"))}


def names():
    return list(_unpacked())


def recording(name):
    """The folder as recorded: a folder per host, `snapshots/` and the expected findings."""
    return _unpacked()[name]


def expected(name):
    return json.loads((recording(name) / "expected.json").read_text())


def hosts(name):
    return sorted(p for p in recording(name).iterdir() if p.is_dir() and p.name != "snapshots")


def copy_logs(name, into, keep=lambda host: True):
    """Copy the logs alone, without the ads and configuration that give causes away."""
    for host in filter(keep, hosts(name)):
        shutil.copytree(host, into / host.name, ignore=shutil.ignore_patterns("config.dump"))
    return into
