"""Finds `$(NAME)`, `$(NAME:default)` and `$FUNCTION(...)` in a value."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

# `$$(NAME)` is filled in at match time, and is no business of the configuration's.
_OPENING = re.compile(r"(?<!\$)\$([A-Za-z_]*)\(")


class Macro(NamedTuple):
    start: int
    end: int
    function: str
    body: str


def macros(text: str) -> Iterator[Macro]:
    """The outermost ones."""
    position = 0
    while opening := _OPENING.search(text, position):
        depth = 1
        for bracket in re.compile(r"[()]").finditer(text, opening.end()):
            depth += 1 if bracket[0] == "(" else -1
            if depth == 0:
                position = bracket.end()
                body = text[opening.end() : position - 1]
                yield Macro(opening.start(), position, opening[1], body)
                break
        else:
            return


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
