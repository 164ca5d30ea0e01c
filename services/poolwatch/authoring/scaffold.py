"""Makes a new plugin: a package with a working detector, a sample log and tests."""

import keyword
import re
from importlib.resources import files
from pathlib import Path
from string import Template

from poolwatch import sdk
from poolwatch.authoring.targets import SAMPLE_LOGS
from poolwatch.model.errors import UserError
from poolwatch.registry.discovery import installed_candidates

_FILES = {
    "detector.py.in": "poolwatch_${name}.py",
    "pyproject.toml.in": "pyproject.toml",
    "test.py.in": "tests/test_${name}.py",
    "StarterLog.in": f"{SAMPLE_LOGS}/ep1.example.org/StarterLog.slot1",
}


def scaffold(folder: Path) -> list[Path]:
    """The folder's name is the detector's. Returns the files, the detector's first."""
    name = _free_name(folder.resolve().name)
    title = name.title().replace("_", "")
    words = {
        "name": name,
        "Class": title + "Check" * (title in [*sdk.__all__, *keyword.kwlist, "Path", "Replay"]),
        "distribution": f"poolwatch-{name.replace('_', '-')}",
    }
    made = []
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} exists already; choose another name, or remove it")
        for source, target in _FILES.items():
            text = (files("poolwatch.authoring") / "template" / source).read_text("utf-8")
            made.append(file := folder / Template(target).substitute(words))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(Template(text).substitute(words), "utf-8")
    except OSError as error:
        raise UserError(f"cannot make {folder}: {error.strerror}; choose another place") from None
    return made


def _free_name(given: str) -> str:
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|-", "_", given).lower()
    if not re.fullmatch(r"[a-z](?:_?[a-z0-9]){0,29}", name):
        raise UserError(
            f"{given!r} cannot name a detector; use up to 30 letters and digits, as in disk_full"
        )
    # The module poolwatch_detectors holds the built-in ones.
    taken = {"detectors": "poolwatch"} | {c.name: c.origin for c in installed_candidates()}
    if name in taken:
        raise UserError(f"the name {name} is taken by {taken[name]}; choose another")
    return name
