"""Decides the condition of an `if`, where the files alone can."""

import operator
import re

from poolwatch.config_check.config import Config
from poolwatch.config_check.defaults import DEFAULTS

_CURRENT_SERIES = 25
_COMPARISONS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}


def truth(text: str) -> bool | None:
    """A constant as HTCondor's configuration writes them, or None."""
    word = text.strip("() \t").lower()
    if word in ("true", "t", "yes", "false", "f", "no"):
        return word[0] in "ty"
    return float(word) != 0 if re.fullmatch(r"-?\d+(\.\d*)?", word) else None


def decide(condition: str, config: Config) -> bool | None:
    value = config.expand(condition)
    if not value.exact:
        return None
    answer = _plain(value.text.removeprefix("!").strip(), config)
    return answer if answer is None else answer != value.text.startswith("!")


def _plain(text: str, config: Config) -> bool | None:
    if match := re.fullmatch(r"defined(?:\s+([\w.]+))?", text, re.IGNORECASE):
        name = (match[1] or "").upper()
        if definition := config.find(name):
            return bool(definition.value) if definition.certain else None
        if name in DEFAULTS or truth(name) is not None:
            return True
        # HTCondor itself may define it, or a file that was not given.
        return None if name else False
    if match := re.fullmatch(r"version\s*([<>]=?|[=!]=)\s*v?(\d+)\.[\d.]+", text, re.IGNORECASE):
        series = int(match[2])
        return _COMPARISONS[match[1]](_CURRENT_SERIES, series) if series < _CURRENT_SERIES else None
    return truth(text) if text else False
