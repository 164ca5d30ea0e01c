"""Decides the condition of an `if`, where the files alone can."""

import re

from poolwatch.config_check import templates, versions
from poolwatch.config_check.config import Config
from poolwatch.config_check.defaults import DEFAULTS
from poolwatch.config_check.macros import has_macros, names_used, substitute
from poolwatch.config_check.statements import BLANKS, Slip

_FLAGS = re.IGNORECASE | re.ASCII
_NUMBER = re.compile(r"-?(\d++\.?\d*|\.\d+)(e[-+]?\d*)?", _FLAGS)
_NAME = re.compile(r"(?=.*[a-z])-?[\w./]+", _FLAGS)
_VERSION = re.compile(
    r"version(?=.*\s)\s*(!(?==)|)([<=>])(=?)\s*v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?[a-z\d\s.<=>]*",
    _FLAGS,
)
# Between them, these make valid any condition that some value of its macros would.
_STAND_INS = ("", "9.0")


class Refused(Exception):
    """HTCondor does not take the condition."""

    def __init__(self, problem: str, fix: str) -> None:
        self.slip = Slip(problem, fix)


def truth(text: str) -> bool | None:
    """A constant as HTCondor's configuration writes them, or None."""
    word = text.strip("() \t").lower()
    if word in ("true", "t", "yes", "false", "f", "no"):
        return word[0] in "ty"
    return float(word) != 0 if re.fullmatch(r"-?\d+(\.\d*)?", word) else None


def decide(condition: str, config: Config) -> bool | None:
    """None if it depends on something that is not known. Raises `Refused`."""
    value = config.expand(condition)
    # Another file may define a macro that has a fallback here.
    settled = all(config.find(name) or name in DEFAULTS for name in names_used(condition))
    if value.exact and settled:
        return _negatable(value.text, "$" in condition, config)
    text = value.text if value.certain and has_macros(value.text) else condition
    try:
        _negatable(_filled(text, _STAND_INS[0]), True, config)
    except Refused:
        _negatable(_filled(text, _STAND_INS[1]), True, config)
    return None


def _filled(text: str, stand_in: str) -> str:
    return substitute(text, lambda _: stand_in)


def _negatable(text: str, expanded: bool, config: Config) -> bool | None:
    text = text.strip(BLANKS)
    rest = text.removeprefix("!").strip(BLANKS)
    answer = False if expanded and not rest else _plain(rest, config)
    return answer if answer is None else answer != text.startswith("!")


def _plain(text: str, config: Config) -> bool | None:
    if (constant := _constant(text)) is not None:
        return constant
    if match := re.fullmatch(r"defined(?:\s+(.*))?", text, _FLAGS):
        return _defined(match[1] or "", config)
    if re.match(r"version\b", text, _FLAGS):
        return _version_is(text, config.version)
    if _NAME.fullmatch(text):
        raise Refused(
            "The condition comes to a word that is neither true nor false.",
            "Write `if defined NAME`, or `if $(NAME)` where NAME is true, false or a number.",
        )
    raise Refused(
        "An `if` takes one constant, `defined NAME` or `version >= X.Y`, and no expression or "
        "comment.",
        "Put the expression in a macro, as in `BIG = $(NUM_CPUS) > 8`, and write `if $INT(BIG)`.",
    )


def _constant(text: str) -> bool | None:
    if number := _NUMBER.fullmatch(text):
        return float(number[1]) != 0
    return truth(text) if text.isalpha() else None


def _defined(name: str, config: Config) -> bool | None:
    if match := re.fullmatch(r"use +([a-z_]+)(?::([a-z_]*))?|use +\w+", name, _FLAGS):
        known = {
            templates.exists(match[1] or "", match[2] or "", v) for v in _range(config.version)
        }
        return known.pop() if len(known) == 1 else None
    if not name:
        return False
    if definition := config.find(name):
        return bool(definition.value) if definition.certain else None
    if name.upper() in DEFAULTS or _constant(name) is not None:
        return not name.startswith("-") or None
    if _NAME.fullmatch(name):
        return None  # HTCondor itself may define it, or a file that was not given.
    if re.fullmatch(r"use +\w+:\w+", name, _FLAGS):
        raise Refused(
            "HTCondor cannot test for a template whose name has a digit.",
            "Test the version instead, as in `if version >= 24.0`.",
        )
    raise Refused(
        "`defined` takes one name, and nothing may follow it.",
        "Write `if defined NAME` without `$( )`, and nest an `if` for each further test.",
    )


def _version_is(text: str, version: versions.Version | None) -> bool | None:
    match = _VERSION.fullmatch(text)
    if not match or int(match[4]) < 6:
        raise Refused(
            "This is no comparison with a version that HTCondor takes.",
            "Write it as `if version >= 24.0`, with spaces, and with nothing after it.",
        )
    negated, sign, or_equal = match[1], match[2], match[3]
    other = tuple(int(part) for part in match.groups()[3:] if part)
    if version is None and other >= versions.CURRENT[:2]:
        return None
    own = (version or versions.CURRENT)[: len(other)]
    order = "<" if own < other else ">" if own > other else "="
    return (order == sign or bool(or_equal and order == "=")) != bool(negated)


def _range(version: versions.Version | None) -> tuple[versions.Version, ...]:
    return (version,) if version else (versions.CURRENT, versions.NEWEST)
