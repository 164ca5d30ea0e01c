"""Secrets in text that is known to be a ClassAd expression or the value of a knob."""

import re
from functools import lru_cache

from poolwatch.redaction.names import SECRET_WORDS, names_a_secret
from poolwatch.redaction.rule import MASK
from poolwatch.redaction.text import redact

_PRIVATE = r"args$|arguments|^env$|environment|claimid|^capability$|^_condor_priv"
# An expression that is quoted because it does not parse may have a typographic quote, or lack one.
_STRING = r'["\u201c](?>(?:[^"\u201d\\]|\\.)*)["\u201d]?'
_LOGIC = r"(?i)\s(?:==|!=|=[?!]=|&&|\|\||[<>]=?)\s|^(?:true|false|)$"


def is_secret_attribute(name: str) -> bool:
    return bool(re.search(rf"(?i){_PRIVATE}|{SECRET_WORDS}|key$", name)) or names_a_secret(name)


@lru_cache(maxsize=4096)
def redact_expression(expression: str) -> str:
    """If it names a secret attribute, any of its strings may be what that is compared with."""
    expression = redact(expression)
    names = re.findall(r"\w+", re.sub(_STRING, " ", expression))
    if any(map(is_secret_attribute, names)):
        return re.sub(_STRING, f'"{MASK}"', expression)
    return expression


def is_secret_setting(name: str, value: str) -> bool:
    secret = names_a_secret(name) or re.search(rf"(?i){_PRIVATE}", name)
    return bool(secret) and not re.search(_LOGIC, value)


def redact_setting(name: str, value: str) -> str:
    return MASK if is_secret_setting(name, value) else redact_expression(value)
