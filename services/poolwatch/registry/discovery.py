"""Finds detector classes: installed ones by entry point, and single files in plugin folders."""

import importlib.util
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from poolwatch.engine.detectors.guard import Guard, TookTooLong
from poolwatch.engine.detectors.runner import error_in_words
from poolwatch.model.errors import UserError
from poolwatch.sdk._detectors import Detector

GROUP = "poolwatch.detectors"
_LOAD_SECONDS = 20.0
_OWN_FOLDER = Path(__file__).parents[1]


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
    return sorted(found, key=lambda c: (not is_built_in(c.origin), c.name, c.origin))


def is_built_in(origin: str) -> bool:
    return origin.startswith("poolwatch ")


def file_candidates(folder: Path) -> list[Candidate]:
    if not folder.is_dir():
        raise UserError(f"there is no plugin folder {folder}; check plugin_dirs")
    try:
        files = sorted(f for f in folder.iterdir() if f.suffix == ".py" and f.name[0] not in "._")
    except OSError as error:
        raise UserError(
            f"cannot read the plugin folder {folder}: {error.strerror}; check its permissions"
        ) from None
    return [file_candidate(file) for file in files if not file.name.startswith("test_")]


def file_candidate(file: Path) -> Candidate:
    return Candidate(file.stem, str(file), partial(_import_file, file))


@contextmanager
def plugin_code(fault: str) -> Iterator[None]:
    """Whatever goes wrong within, even a hang, becomes a BrokenPlugin that starts with `fault`."""
    guard = Guard(_LOAD_SECONDS)
    try:
        with guard:
            began = guard.begin(1)
            try:
                yield
            finally:
                guard.end(began)
    except (BrokenPlugin, UserError, KeyboardInterrupt):
        raise
    except TookTooLong:
        raise BrokenPlugin(f"{fault}: it took over {_LOAD_SECONDS:g} seconds") from None
    except BaseException as error:
        raise BrokenPlugin(f"{fault}: {describe(error)}") from None


def classes_of(candidate: Candidate) -> Iterator[type[Detector]]:
    with plugin_code("it failed to import"):
        loaded = candidate.load()
    if isinstance(loaded, ModuleType):
        classes = [
            member
            for name, member in vars(loaded).items()
            if _is_detector(member) and member.__module__ == loaded.__name__ and name[0] != "_"
        ]
        if not classes:
            raise BrokenPlugin("it defines no JobDetector, MachineDetector or other detector")
        yield from dict.fromkeys(classes)
    elif inspect.isclass(loaded) and issubclass(loaded, Detector):
        yield loaded
    else:
        raise BrokenPlugin("its entry point is not a JobDetector or another detector")


def describe(error: BaseException) -> str:
    """The error, and the last line of the plugin's own that led to it."""
    theirs = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename[0] != "<"
        and not Path(frame.filename).is_relative_to(_OWN_FOLDER)
        and not _is_standard(frame.filename)
    ]
    if not theirs or isinstance(error, SyntaxError):
        return error_in_words(error)
    return f"{error_in_words(error)} ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})"


def _is_standard(file: str) -> bool:
    return file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file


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
