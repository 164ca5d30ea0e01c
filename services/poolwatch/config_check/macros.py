"""Finds `$(NAME)`, `$(NAME:default)` and `$FUNCTION(...)` in a value."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

# `$$(NAME)` is filled in at match time, and is no business of the configuration's.
_OPENING = re.compile(r"(?<!\$)\$([A-Za-z_]*)\(")
# With any other character in it, as in `$(N:-1)`, it is plain text to HTCondor.
_NAME_AND_FALLBACK = re.compile(r"[\w./]*+(?:[$)]|:[\w./$ ,\\:]*+[()])", re.ASCII)
_BRACKET = re.compile(r"[()]")


class Macro(NamedTuple):
    start: int
    end: int
    function: str
    body: str


def macros(text: str) -> Iterator[Macro]:
    """The outermost ones."""
    position = 0
    while opening := _OPENING.search(text, position):
        if not opening[1] and not _NAME_AND_FALLBACK.match(text, opening.end()):
            position = opening.end()
            continue
        if (end := closing_bracket(text, opening.end())) is None:
            return
        position = end + 1
        yield Macro(opening.start(), position, opening[1], text[opening.end() : end])


def closing_bracket(text: str, position: int) -> int | None:
    """Where the bracket that opened just before `position` is closed."""
    depth = 1
    for bracket in _BRACKET.finditer(text, position):
        depth += 1 if bracket[0] == "(" else -1
        if depth == 0:
            return bracket.start()
    return None


def substitute(text: str, replacement: Callable[[Macro], str | None]) -> str:
    """Macros for which `replacement` gives None stay as they are."""
    parts, position = [], 0
    for macro in macros(text):
        if (new := replacement(macro)) is not None:
            parts += [text[position : macro.start], new]
            position = macro.end
    return "".join([*parts, text[position:]])


def has_macros(text: str) -> bool:
    return next(macros(text), None) is not None


def names_used(text: str) -> list[str]:
    return [name.upper() for name in re.findall(r"\$[A-Za-z_]*\(\s*([\w.]+)", text)]
