"""Installs the example plugin apart from .venv, where every test would see its detectors."""

import hashlib
import sys
from pathlib import Path

from scripts.devtools.cache import ROOT, ToolError, cached, run


def example_plugin(name: str = "example") -> Path:
    """A folder with `plugins/NAME` installed in it. A process with that on PYTHONPATH has it."""
    source = ROOT / "plugins" / name
    if not (source / "pyproject.toml").exists():
        raise ToolError(f"{source} has no pyproject.toml")
    digest = hashlib.sha256()
    for file in sorted([*source.rglob("*.py"), source / "pyproject.toml"]):
        digest.update(str(file.relative_to(source)).encode() + file.read_bytes())

    def install(into: Path) -> None:
        run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", into, source)

    return cached(f"{name}-plugin-{digest.hexdigest()[:12]}", install)
