"""Reads settings. A flag beats the environment, which beats the file."""

import os
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec

from poolwatch.model.errors import UserError
from poolwatch.settings.private import make_private
from poolwatch.settings.schema import Settings
from poolwatch.settings.values import convert, split_list

_TABLES_ONLY = {"detectors", "silences", "rules"}
_MOST_CHARACTERS = 4 << 20


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """Flags that are None or empty were not given. `poll__enabled` names a key in a table."""
    values = _read_file(file) if file else {}
    given = {
        path: os.environ[name] for name, path in variables().items() if os.environ.get(name)
    } | {tuple(name.split("__")): value for name, value in flags.items() if value}
    for (*section, key), value in given.items():
        table = values.setdefault(section[0], {}) if section else values
        if isinstance(table, dict):
            table[key] = list(value) if isinstance(value, tuple) else value
    settings: Settings = convert(values, Settings, "")
    _check(settings)
    return settings


def variables() -> Mapping[str, tuple[str, ...]]:
    """Each environment variable, and the setting that it sets."""
    paths: list[tuple[str, ...]] = []
    for field in msgspec.structs.fields(Settings):
        if isinstance(field.type, type) and issubclass(field.type, msgspec.Struct):
            paths += [(field.name, key) for key in field.type.__struct_fields__]
        elif field.name not in _TABLES_ONLY:
            paths.append((field.name,))
    return {"POOLWATCH_" + "_".join(path).upper(): path for path in paths}


def secret(value: str, file: str, name: str) -> str:
    if not file:
        return value
    try:
        content = _text_of(Path(file)).strip()
    except (OSError, UnicodeError) as error:
        problem = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
        raise UserError(f"cannot read {name}_file {file}: {problem}; check the path") from None
    if not content:
        raise UserError(f"{name}_file {file} is empty; put the secret in it, or unset it")
    return content


def state_dir(settings: Settings) -> Path:
    """The state folder, made if need be, and closed to other users."""
    home = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    folder = Path(settings.state_dir or f"{home}/poolwatch").expanduser()
    try:
        make_private(folder)
    except OSError as error:
        raise UserError(
            f"cannot make the state folder {folder}: {error.strerror}; "
            "name a writable one with --state-dir"
        ) from None
    return folder


def host_and_port(address: str, name: str) -> tuple[str, int]:
    host, colon, port = address.strip().rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536) or "/" in host:
        raise UserError(f"bad setting {name} = {address!r}: give HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


def _text_of(file: Path) -> str:
    with file.open(encoding="utf-8-sig") as stream:
        text = stream.read(_MOST_CHARACTERS + 1)
    if len(text) > _MOST_CHARACTERS:
        raise UserError(f"{file} is over the limit of 4 MiB for settings; check the path")
    return text


def _read_file(file: Path) -> dict[str, Any]:
    import tomllib

    try:
        values = tomllib.loads(_text_of(file))
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}; check --config") from None
    except UnicodeError:
        raise UserError(f"{file} is not UTF-8 text, as TOML must be; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file} is not valid TOML: {error}") from None
    except (ValueError, RecursionError):
        raise UserError(f"{file} has a value that is too long or nested too deep") from None
    _check_placement(values)
    folders = values.get("plugin_dirs")
    if isinstance(folders := split_list(folders) if isinstance(folders, str) else folders, list):
        values["plugin_dirs"] = [str(file.parent / str(folder)) for folder in folders]
    return values


def _check_placement(values: dict[str, Any]) -> None:
    """In TOML, a line that is added at the end of a file belongs to the last table."""
    paths = variables().values()
    for table in {path[0] for path in paths if len(path) > 1}:
        for key in values[table] if isinstance(values.get(table), dict) else ():
            if (key,) in paths and (table, key) not in paths:
                raise UserError(f"unknown setting {table}.{key}: put {key} above the first [table]")


def _check(settings: Settings) -> None:
    if 0 < settings.year < 1970:
        raise UserError(f"bad setting year = {settings.year}: give all four digits, as in 2007")
    host_and_port(settings.listen, "listen")
    if settings.advertise:
        host_and_port(settings.advertise, "advertise")
    for broker in filter(None, settings.brokers.split(",")):
        host_and_port(broker, "brokers")
    for name, value, least in (
        ("kafka.session_timeout", settings.kafka.session_timeout, 6),
        ("poll.interval", settings.poll.interval, 5),
        ("plugin_timeout", settings.plugin_timeout, 0.01),
    ):
        if value < timedelta(seconds=least):
            raise UserError(f"bad setting {name}: give at least {least}s")
