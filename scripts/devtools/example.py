"""Installs the example plugin apart from .venv, where every test would see its detectors."""

import hashlib
import sys
from pathlib import Path

from scripts.devtools.cache import ROOT, ToolError, cached, run

SOURCE = ROOT / "plugins" / "example"


def example_plugin() -> Path:
    """A folder with the plugin installed in it. A process with that on PYTHONPATH has it."""
    if not (SOURCE / "pyproject.toml").exists():
        raise ToolError(f"{SOURCE} has no pyproject.toml")
    digest = hashlib.sha256()
    for file in sorted([*SOURCE.rglob("*.py"), SOURCE / "pyproject.toml"]):
        digest.update(str(file.relative_to(SOURCE)).encode() + file.read_bytes())
    return cached(f"example-plugin-{digest.hexdigest()[:12]}", _install)


def _install(into: Path) -> None:
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", into, SOURCE)
