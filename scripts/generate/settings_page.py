"""docs/settings.md"""

import json
from collections.abc import Iterator
from typing import Any

from msgspec import NODEFAULT, inspect

from poolwatch.registry.install import settings_of
from poolwatch.settings.load import variables
from poolwatch.settings.schema import Settings
from scripts.generate import built_in
from scripts.generate.markdown import code, page, table
from scripts.generate.toml_values import as_written

_INTRODUCTION = """
Give a TOML file with `--config FILE`. A flag beats an environment variable, which beats the file.
A duration is a number with `s`, `m`, `h` or `d`. In a variable, a list has commas between its
items. An unknown key is an error. Editors can check a file against `schemas/settings.v1.json`.

```toml
pool = "physics"
timezone = ["America/Chicago"]

[detectors.eviction_loop]
evictions = 5
window = "2h"

[[silences]]
subject = {machine = "gpu*"}
reason = "being rebuilt"
```
"""
_DETECTORS = """
Each detector has a table, `[detectors.NAME]`, which only the file can set. Beside its own
settings it takes `enabled = false`, and a `severity` (`info`, `warning` or `critical`) for all
its findings.
"""
_ROUTINE = " Its findings are `info` under the `opportunistic` profile."
_OPPORTUNISTIC = " It is on by default only under the `opportunistic` profile."


def render() -> str:
    settings = inspect.type_info(Settings)
    assert isinstance(settings, inspect.StructType)
    blocks = [_INTRODUCTION, "## General", _table(settings, ())]
    for field in settings.fields:
        if section := _section(field):
            is_list = isinstance(_bare(field.type), inspect.ListType)
            heading = f"[[{field.name}]]" if is_list else f"[{field.name}]"
            blocks += [f"## `{heading}`", _table(section, (field.name,))]
    return page("Settings", *blocks, "## Detectors", _DETECTORS, *_detectors())


def _table(section: inspect.StructType, path: tuple[str, ...]) -> str:
    names = {place: f"`{name}`" for name, place in variables().items()}
    rows = [
        (f"`{f.name}`", _default(f), _meaning(f.type), names.get((*path, f.name), ""))
        for f in section.fields
        if not _section(f)
    ]
    width = 4 if any(row[-1] for row in rows) else 3
    return table(("Key", "Default", "Meaning", "Variable")[:width], [row[:width] for row in rows])


def _detectors() -> Iterator[str]:
    for name, cls in built_in.detectors().items():
        yield f"### `[detectors.{name}]`"
        yield (
            " ".join(str(cls.__doc__).split())
            + _ROUTINE * cls.routine_when_opportunistic
            + _OPPORTUNISTIC * cls.only_when_opportunistic
        )
        if own := settings_of(cls):
            rows = [(f"`{key}`", _shown(s.default), s.meaning) for key, s in own.items()]
            yield table(("Key", "Default", "Meaning"), rows)


def _section(field: inspect.Field) -> inspect.StructType | None:
    kind = _bare(field.type)
    kind = kind.item_type if isinstance(kind, inspect.ListType) else kind
    return kind if isinstance(kind, inspect.StructType) else None


def _bare(kind: inspect.Type) -> inspect.Type:
    return kind.type if isinstance(kind, inspect.Metadata) else kind


def _meaning(kind: Any) -> str:
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]
    text, bare = str(kind.extra_json_schema["description"]), kind.type
    return f"{text} One of {code(bare.values)}." if isinstance(bare, inspect.LiteralType) else text


def _default(field: inspect.Field) -> str:
    if field.required:
        return "required"
    return "" if field.default is NODEFAULT else _shown(field.default)


def _shown(value: object) -> str:
    return "" if value in (None, "") else f"`{json.dumps(as_written(value))}`"
