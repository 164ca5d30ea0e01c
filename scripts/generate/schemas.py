"""JSON Schemas of what poolwatch reads and writes."""

import inspect
from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Any, get_args

import msgspec

from poolwatch.model import wire
from poolwatch.model.findings import Severity
from poolwatch.registry.install import settings_of
from poolwatch.reports import public, tables
from poolwatch.reports.report import REPORT_FORMAT
from poolwatch.settings.schema import Settings
from scripts.generate import built_in
from scripts.generate.toml_values import as_written

Schema = dict[str, Any]

_DURATION = {
    "type": ["string", "number"],
    "pattern": r"^[0-9]{1,7}(\.[0-9]+)? ?[smhd]?$",
    "minimum": 0,
}
_OF_EVERY_DETECTOR = {
    "enabled": {"type": "boolean"},
    "severity": {"enum": list(get_args(Severity))},
}


def schemas() -> dict[str, Schema]:
    version = f"v{REPORT_FORMAT}"
    return {
        "event.v1.json": _events(),
        f"report.{version}.json": _of("report", public.Report),
        f"finding.{version}.json": _of("finding", public.Finding),
        f"story.{version}.json": _of("stories", public.Stories),
        f"slots.{version}.json": _of("slots", tables.SlotTable),
        f"machines.{version}.json": _of("machines", tables.MachineTable),
        f"jobs.{version}.json": _of("jobs", tables.JobTable),
        "settings.v1.json": _settings(),
    }


def _events() -> Schema:
    schema = _of("event", reduce(or_, wire.PUBLIC_TYPES))
    del schema["discriminator"]  # OpenAPI's word, which strict validators refuse.
    schema["anyOf"].sort(key=lambda choice: choice["$ref"])
    return schema


def _settings() -> Schema:
    schema = _of("settings", Settings)
    for name, section in schema["$defs"].items():
        kind = next(s for s in _sections(msgspec.inspect.type_info(Settings)) if s.__name__ == name)
        for field in msgspec.structs.fields(kind):
            _as_toml(section["properties"][field.name], field.default)
    schema["$defs"]["Settings"]["properties"]["detectors"] |= {
        "properties": {name: _detector(cls) for name, cls in built_in.detectors().items()},
        "additionalProperties": {"type": "object", "properties": _OF_EVERY_DETECTOR},
    }
    return schema


def _sections(kind: Any) -> Iterator[type[msgspec.Struct]]:
    kind = getattr(kind, "item_type", kind)
    if isinstance(kind, msgspec.inspect.Metadata):
        yield from _sections(kind.type)
    elif isinstance(kind, msgspec.inspect.StructType):
        yield kind.cls
        for field in kind.fields:
            yield from _sections(field.type)


def _detector(cls: Any) -> Schema:
    own = {
        name: _as_toml(
            msgspec.json.schema(setting.type) | {"description": setting.meaning}, setting.default
        )
        for name, setting in settings_of(cls).items()
    }
    return {
        "description": inspect.cleandoc(cls.__doc__),
        "type": "object",
        "properties": _OF_EVERY_DETECTOR | own,
        "additionalProperties": False,
    }


def _as_toml(schema: Schema, default: object) -> Schema:
    """TOML has no null, and a duration is written as "15m"."""
    if default is None:
        [only] = [choice for choice in schema.pop("anyOf") if choice != {"type": "null"}]
        schema |= only
        del schema["default"]
    elif default is not msgspec.NODEFAULT:
        schema["default"] = as_written(default)
    if schema.get("format") == "duration":
        del schema["format"]
        schema |= _DURATION
    return schema


def _of(title: str, kind: Any) -> Schema:
    schema = msgspec.json.schema(kind)
    definitions = dict(sorted(schema.pop("$defs").items()))
    for definition in definitions.values():
        # Python strips a docstring's indentation only from 3.13 on.
        if "description" in definition:
            definition["description"] = " ".join(definition["description"].split())
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"poolwatch {title}",
        **schema,
        "$defs": definitions,
    }
