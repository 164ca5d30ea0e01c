"""Recorded pools and constructed cases whose incidents are known."""

import json
import shutil
import tarfile
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
_ARCHIVES = ROOT / "tests/data/pools"
"""Each holds `recordings/NAME` or `cases/NAME`."""


@cache
def _unpacked() -> dict[str, Path]:
    folders = map(_unpack, sorted(_ARCHIVES.glob("*.tar.xz")))
    files = [file for folder in folders for file in sorted(folder.glob("*/*/expected.json"))]
    return {file.parent.name: file.parent for file in files}


def _unpack(packed: Path) -> Path:
    target = ROOT / ".cache" / f"pools-{packed.name.partition('.')[0]}-{packed.stat().st_size}"
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=target.parent))
        with tarfile.open(packed) as archive:
            # Python before 3.11.4 has no filters.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(scratch)
        try:
            scratch.rename(target)
        except OSError:  # Another test process was first.
            shutil.rmtree(scratch)
    return target


def names() -> list[str]:
    return list(_unpacked())


def recording(name: str) -> Path:
    """The folder as recorded: a folder per host, `snapshots/` and the expected findings."""
    return _unpacked()[name]


def expected(name: str) -> Any:
    return json.loads((recording(name) / "expected.json").read_text())


def hosts(name: str) -> list[Path]:
    return sorted(p for p in recording(name).iterdir() if p.is_dir() and p.name != "snapshots")


def copy_logs(name: str, into: Path, keep: Callable[[Path], bool] = lambda host: True) -> Path:
    """Copy the logs alone, without the ads and configuration that give causes away."""
    for host in filter(keep, hosts(name)):
        shutil.copytree(host, into / host.name, ignore=shutil.ignore_patterns("config.dump"))
    return into
