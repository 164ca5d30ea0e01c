"""Checks a value from TOML or the environment against a type, with errors that say what to do."""

import difflib
import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import msgspec
from msgspec import inspect

from poolwatch.model.errors import UserError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def convert(value: Any, to: Any, name: str) -> Any:
    """`value` as type `to`. `name` is the setting's dotted name, for errors."""
    prepared = _prepare(value, inspect.type_info(to), name)
    try:
        return msgspec.convert(prepared, to, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        where = (name + place.rstrip("`")).lstrip(".")
        raise UserError(f"bad setting {where}: {problem[0].lower()}{problem[1:]}") from None


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def unknown_name(what: str, name: str, known: Iterable[str]) -> UserError:
    choices = sorted(known)
    close = difflib.get_close_matches(name.rpartition(".")[2], choices, n=1)
    hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"
    return UserError(f"unknown {what} {name}: {hint}")


def show_duration(span: timedelta) -> str:
    """The duration as a settings file would give it."""
    for letter, unit in reversed(_UNITS.items()):
        count = span / timedelta(**{unit: 1})
        if count >= 1 and count.is_integer():
            return f"{count:.0f}{letter}"
    return f"{span.total_seconds():g}s"


def _prepare(value: Any, kind: inspect.Type, name: str) -> Any:
    if isinstance(kind, inspect.Metadata):
        return _prepare(value, kind.type, name)
    if isinstance(kind, inspect.TimeDeltaType):
        return _duration(value, name)
    if isinstance(kind, inspect.UnionType) and inspect.TimeDeltaType() in kind.types:
        return None if value is None else _duration(value, name)
    if isinstance(kind, inspect.LiteralType) and value not in kind.values:
        choices = ", ".join(map(str, kind.values))
        raise UserError(f"bad setting {name} = {value!r}: choose from {choices}")
    if isinstance(kind, inspect.ListType):
        items = split_list(value) if isinstance(value, str) else value
        if isinstance(items, list):
            return [_prepare(item, kind.item_type, f"{name}[{n}]") for n, item in enumerate(items)]
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        types = {field.encode_name: field.type for field in kind.fields}
        prefix = f"{name}." if name else ""
        for key in value:
            if key not in types:
                raise unknown_name("setting", prefix + key, types)
        return {key: _prepare(item, types[key], prefix + key) for key, item in value.items()}
    return value


def _duration(value: Any, name: str) -> timedelta:
    if isinstance(value, timedelta):
        return value
    found = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([smhd]?)", str(value))
    span = timedelta(**{_UNITS[found[2] or "s"]: float(found[1])}) if found else None
    if span is None or span > timedelta(days=3650):
        raise UserError(
            f'bad setting {name} = {value!r}: give a duration such as "90s", "15m", "2h" or "1d"'
        )
    return span
