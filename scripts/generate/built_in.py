"""The detectors that come with poolwatch, whatever else is installed here."""

import pkgutil
import tomllib
from pathlib import Path

from poolwatch.sdk._detectors import Detector

_PROJECT = Path(__file__).resolve().parents[2] / "pyproject.toml"


def detectors() -> dict[str, type[Detector]]:
    project = tomllib.loads(_PROJECT.read_text(encoding="utf-8"))["project"]
    points = project["entry-points"]["poolwatch.detectors"]
    return {name: pkgutil.resolve_name(target) for name, target in sorted(points.items())}
