"""Finds detector classes: installed ones by entry point, and single files in plugin folders."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from poolwatch.engine.guard import Guard, TookTooLong
from poolwatch.model.errors import UserError
from poolwatch.sdk._detectors import Detector

GROUP = "poolwatch.detectors"
_IMPORT_SECONDS = 20


@dataclass(frozen=True)
class Candidate:
    """Something that may give detectors. Nothing of it has been imported yet."""

    name: str
    origin: str
    load: Callable[[], object]


class BrokenPlugin(Exception):
    pass


def installed_candidates() -> list[Candidate]:
    """The built-in detectors come first, so that they keep their names in a clash."""
    found = [
        Candidate(point.name, f"{dist.name} {dist.version}" if dist else point.value, point.load)
        for point in entry_points(group=GROUP)
        for dist in [point.dist]
    ]
    return sorted(found, key=lambda c: (not c.origin.startswith("poolwatch "), c.name, c.origin))


def file_candidates(folder: Path) -> list[Candidate]:
    if not folder.is_dir():
        raise UserError(f"the plugin folder {folder} does not exist; check plugin_dirs")
    files = sorted(file for file in folder.glob("*.py") if file.name[0] not in "._")
    return [file_candidate(file) for file in files if not file.name.startswith("test_")]


def file_candidate(file: Path) -> Candidate:
    return Candidate(file.stem, str(file), partial(_import_file, file))


def classes_of(candidate: Candidate) -> Iterator[type[Detector]]:
    guard = Guard(_IMPORT_SECONDS)
    try:
        with guard.watching():
            began = guard.begin(1)
            try:
                loaded = candidate.load()
            finally:
                guard.end(began)
    except TookTooLong:
        raise BrokenPlugin(f"importing it took over {_IMPORT_SECONDS} seconds") from None
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(f"it failed to import: {describe(error)}") from None
    if isinstance(loaded, ModuleType):
        classes = [
            member
            for name, member in vars(loaded).items()
            if _is_detector(member) and member.__module__ == loaded.__name__ and name[0] != "_"
        ]
        if not classes:
            raise BrokenPlugin("it defines no JobDetector, MachineDetector or PoolDetector")
        yield from classes
    elif inspect.isclass(loaded) and issubclass(loaded, Detector):
        yield loaded
    else:
        raise BrokenPlugin("its entry point is not a JobDetector, MachineDetector or PoolDetector")


def describe(error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename[0] != "<"]
    own = (
        frames
        and not isinstance(error, SyntaxError)
        and "poolwatch/registry" not in frames[-1].filename
    )
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where}"


def _is_detector(member: object) -> bool:
    return inspect.isclass(member) and issubclass(member, Detector)


def _import_file(file: Path) -> ModuleType:
    name = f"poolwatch_plugin_file_{file.stem}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None:
        raise ImportError(f"{file} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Compiled here, as a mounted folder is read-only and a cached copy could be stale.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module
