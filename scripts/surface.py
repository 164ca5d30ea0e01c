"""The names that users' programs rely on, one to a line: `python scripts/surface.py ROOT`.

It reads the source tree at ROOT, whose `poolwatch` must be the one on PYTHONPATH, so that it also
works on an earlier release.
"""

import inspect
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from poolwatch import sdk
from poolwatch.cli import main
from poolwatch.sdk import testing


def surface(root: Path) -> set[str]:
    names = {*_sdk(), *_commands(main.poolwatch, "poolwatch")}
    for file in (root / "schemas").glob("*.json"):
        names.update(_fields(json.loads(file.read_text()), f"{file.stem} "))
    for file in (root / "deploy/prometheus").glob("*.rules.yml"):
        names.update(re.findall(r"- (?:alert|record): (\S+)", file.read_text()))
    names.update(re.findall(r"`(poolwatch_\w+)`", (root / "docs/metrics.md").read_text()))
    names.update(re.findall(r"POOLWATCH_[A-Z_]+", (root / "docs/settings.md").read_text()))
    for file in (root / "services").rglob("*.py"):
        routes = re.findall(r'web\.(?:get|post|delete)\("(/[^"]*)"', file.read_text())
        names.update(route for route in routes if "/internal/" not in route)
    return names


def _sdk() -> Iterator[str]:
    for module in sdk, testing:
        for name in module.__all__:
            yield f"sdk {name}"
            if inspect.isclass(value := getattr(module, name)):
                yield from (f"sdk {name}.{member}" for member in dir(value) if member[0] != "_")


def _commands(command: click.Command, path: str) -> Iterator[str]:
    yield path
    for option in command.params:
        yield from (f"{path} {flag}" for flag in option.opts if flag[0] == "-")
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            if inner := command.get_command(context, name):
                yield from _commands(inner, f"{path} {name}")


def _fields(whole: dict[str, Any], prefix: str) -> Iterator[str]:
    """Each field by its path from the top, as the names of types are not public."""

    def walk(node: Any, path: str) -> Iterator[str]:
        if not isinstance(node, dict):
            return
        if reference := node.get("$ref"):
            node = whole["$defs"][reference.rpartition("/")[2]]
        fields = node.get("properties", {})
        path += "".join(f"{tag}." for tag in fields.get("type", {}).get("enum", []))
        for name, field in fields.items():
            yield path + name
            yield from walk(field, f"{path}{name}.")
        for inner in (*node.get("anyOf", ()), node.get("items"), node.get("additionalProperties")):
            yield from walk(inner, path)

    return walk(whole, prefix)


if __name__ == "__main__":
    print("\n".join(sorted(surface(Path(sys.argv[1])))))
