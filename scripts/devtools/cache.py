"""The folder where downloaded tools are kept."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache" / "tools"


class ToolError(Exception):
    """A tool could not be had, or failed. Tests let this through, and fail."""


class NotHere(ToolError):
    """This system has no way to get the tool. Tests that need it are skipped, if they may be."""


def may_skip() -> bool:
    return not os.environ.get("SKIP_NO_TEST")


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache folder `name`, which `fill` fills on first use, in one process at a time."""
    folder = CACHE / name
    # Conda packages cannot be moved, so a marker stands in for an atomic rename.
    complete = folder / ".complete"
    if complete.exists():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Installing {name} into {CACHE}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder


def run(*command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Everything that the command prints. If it fails, the error holds the end of that."""
    result = subprocess.run(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode:
        name = Path(command[0]).name
        raise ToolError(f"{name} exited with {result.returncode}:\n{result.stdout[-3000:]}")
    return result.stdout
