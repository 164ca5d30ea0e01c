"""One way in which a secret is written."""

import re
from collections.abc import Callable
from typing import NamedTuple

MASK = "[redacted]"


class Rule(NamedTuple):
    words: tuple[str, ...]
    """Text that it would change has one of these, once in lower case and with 0 for each digit."""
    apply: Callable[[str], str]
    """It must not fail after reading far ahead, which would make it quadratic."""


def masking(words: tuple[str, ...], pattern: str) -> Rule:
    """A rule that keeps the first group of each match, and masks the rest of the match."""
    return Rule(words, lambda text: re.sub(pattern, r"\1" + MASK, text, flags=re.ASCII))
