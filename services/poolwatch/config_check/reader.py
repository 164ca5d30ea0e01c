"""Recognises HTCondor configuration, and reads one file of it."""

from pathlib import Path

from poolwatch.config_check.config import TOO_LONG, Config, split_prefix
from poolwatch.config_check.knobs import GROUP_STEMS, KNOWN, reader_of
from poolwatch.config_check.limits import LONGEST_VALUE, read_limited
from poolwatch.config_check.loader import Loader
from poolwatch.config_check.statements import DUMP_HEADER, Statement, decode, statements
from poolwatch.config_check.unrendered import without_marks
from poolwatch.model.errors import UserError
from poolwatch.redaction import MASK, is_secret_setting, redact_setting

# Ads in their long form, and submit files, are lines of `Name = value` too.
_FOREIGN = {"MYTYPE", "CLUSTERID", "MYADDRESS", "EVENTTYPENUMBER", "EXECUTABLE", "UNIVERSE"}


def is_config(head: bytes) -> bool:
    """Whether a file that starts with these bytes is a dump or a file of configuration."""
    text = decode(head)
    if DUMP_HEADER.match(text.lstrip()):
        return True
    # Every log has lines that are no statement. Here only a line or block that `head` cuts may be.
    ours, last = False, text.count("\n") + 1
    for statement in statements(text):
        if statement.foreign and statement.line < last:
            return False
        ours = ours or _is_htcondors(statement)
    return ours and resembles_config(text)


def is_dump(data: bytes) -> bool:
    return DUMP_HEADER.search(decode(data)) is not None


def resembles_config(text: str) -> bool:
    """A kinder test than `is_config`: there may be broken lines, and only a site's own macros."""
    if "\0" in text:
        return False
    if DUMP_HEADER.search(text):
        return True
    found = list(statements(without_marks(text[:65536]) + "\n"))
    if {statement.name.upper() for statement in found} & _FOREIGN:
        return False
    invalid = sum(statement.foreign for statement in found)
    if found and not found[0].foreign and _is_htcondors(found[0]):
        return invalid <= len(found) * 0.9
    return invalid <= len(found) / 2


def read_knobs(path: Path) -> dict[str, str]:
    return knobs_in(read_file(path), path.name)


def knobs_in(data: bytes, file: str) -> dict[str, str]:
    """The knobs that the file sets, in upper case, with macros expanded and secrets masked.

    A policy knob has the value that its daemon sees: `STARTD.RANK` is also given as `RANK`.
    """
    config = Config()
    Loader(config, file).load(decode(data))
    for definition in list(config.definitions.values()):
        # Once a secret is expanded into another knob's value, its name no longer gives it away.
        if is_secret_setting(definition.name, definition.value):
            config.define(definition.name, MASK, definition.place)
    knobs = {}
    for key, definition in config.definitions.items():
        daemon = reader_of(definition.knob)
        for name in (key, definition.knob) if daemon and definition.prefix == daemon else (key,):
            found = config.find(name, daemon) or definition
            text = config.value(found, daemon).text
            text = found.written[:LONGEST_VALUE] if TOO_LONG in text else text
            knobs[name] = redact_setting(name, text.replace("\n", " "))
    return knobs


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_limited(file, str(path))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from None


def _is_htcondors(statement: Statement) -> bool:
    if statement.kind == "use":
        return statement.name.upper() in ("ROLE", "POLICY", "FEATURE", "SECURITY")
    knob = split_prefix(statement.name)[1]
    plausible = "_" in knob or statement.name.isupper()
    return plausible and (knob in KNOWN or knob.startswith(GROUP_STEMS))
