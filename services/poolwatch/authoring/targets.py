"""What `poolwatch plugin test` was asked to test: a file, a package's folder or a name."""

import sys
import tomllib
from functools import partial
from importlib.metadata import EntryPoint
from pathlib import Path

from poolwatch.authoring.bench import Bench
from poolwatch.model.errors import UserError
from poolwatch.registry import discovery
from poolwatch.registry.discovery import GROUP, BrokenPlugin, Candidate
from poolwatch.registry.plugins import RULE_ORIGIN, load_plugins
from poolwatch.settings.schema import Settings
from poolwatch.settings.values import unknown_name

SAMPLE_LOGS = "tests/logs"


def bench_of(target: str, settings: Settings) -> Bench:
    path = Path(target)
    if (path / "pyproject.toml").is_file():
        candidates = _entry_points(path)
    elif path.suffix == ".py" and path.is_file():
        candidates = [discovery.file_candidate(path)]
    elif target.isidentifier():
        return _installed(target, settings)
    else:
        raise _no_plugin(target)
    try:
        classes = [cls for candidate in candidates for cls in discovery.classes_of(candidate)]
    except BrokenPlugin as error:
        raise UserError(f"{target} cannot be loaded: {error}") from None
    return Bench(classes, settings, target)


def sample_logs(target: str) -> list[str]:
    folder = Path(target, SAMPLE_LOGS)
    if not folder.is_dir():
        where = f", or put some in {folder}" if Path(target).is_dir() else ""
        raise UserError(f"there are no logs to test {target} on; name some after it{where}")
    return [str(folder)]


def _no_plugin(target: str) -> UserError:
    path = Path(target)
    problem = "has no pyproject.toml" if path.is_dir() else "is no Python file"
    return UserError(
        f"{target} {problem if path.exists() else 'does not exist'}; give a plugin's folder, its "
        ".py file, or a name from `poolwatch plugin list`, and then the logs"
    )


def _entry_points(folder: Path) -> list[Candidate]:
    """They are loaded from the folder, so that an edit counts without a new install."""
    file = folder / "pyproject.toml"
    try:
        project = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        points = project["project"]["entry-points"][GROUP].items()
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {file}: {error}") from None
    except (KeyError, TypeError, AttributeError):
        points = None
    if not points:
        raise UserError(f'{file} names no detector; add [project.entry-points."{GROUP}"]')
    sys.path[:0] = [str(folder.resolve() / "src"), str(folder.resolve())]
    return [Candidate(name, str(folder), partial(_load, name, value)) for name, value in points]


def _load(name: str, value: str) -> object:
    return EntryPoint(name, value, GROUP).load()


def _installed(name: str, settings: Settings) -> Bench:
    plugins = load_plugins(settings, quiet=True)
    if name in plugins.blocked:
        raise UserError(f"{name} is switched off; remove detectors.{name}.enabled to test it")
    if name not in plugins.detectors:
        for problem in (problem for problem in plugins.problems if problem.name == name):
            raise UserError(f"{name} ({problem.origin}) cannot be loaded: {problem.reason}")
        if Path(name).is_dir():
            raise _no_plugin(name)
        raise unknown_name("detector", name, plugins.detectors)
    chosen = plugins.detectors[name]
    # The detectors of one plugin may depend on each other's notes.
    alone = discovery.is_built_in(chosen.origin) or chosen.origin == RULE_ORIGIN
    together = [found for found in plugins.detectors.values() if found.origin == chosen.origin]
    classes = [type(found.detector) for found in ([chosen] if alone else together)]
    return Bench(classes, settings, chosen.origin)
