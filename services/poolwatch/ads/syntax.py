"""Looks at the text of ClassAd expressions. Nothing here evaluates one."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

STRING = r'"(?:[^"\\]|\\.)*"'
_NAME = r"[A-Za-z_]\w*|'[^']*'"
_REFERENCE = re.compile(
    rf"{STRING}|\d[\w.]*|(?:(?P<scope>my|target)\s*\.\s*)?(?P<name>{_NAME})(?P<call>\s*\()?",
    re.IGNORECASE | re.ASCII,
)
_STRUCTURE = re.compile(rf"{STRING}|'[^']*'|=\?=|&&|\|\||[?()\[\]{{}}]")
_BRACKET = re.compile(r"[()\[\]{}]")
_ANY_STRING = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"?', re.DOTALL)
DEEPEST, _LONGEST = 100, 50_000
OUTSIZE = f"is nested over {DEEPEST} deep, or has over {_LONGEST:,} characters outside strings"
_KEYWORDS = {"true", "false", "undefined", "error", "is", "isnt"}


class Reference(NamedTuple):
    scope: str
    """`my`, `target` or nothing."""
    name: str


@lru_cache(maxsize=4096)
def references(text: str) -> tuple[Reference, ...]:
    """The attributes that the expression names, in order."""
    found: dict[tuple[str, str], Reference] = {}
    for match in _REFERENCE.finditer(text):
        name = (match["name"] or "").strip("'")
        if name and not match["call"] and name.lower() not in _KEYWORDS:
            scope = (match["scope"] or "").lower()
            found.setdefault((scope, name.lower()), Reference(scope, name))
    return tuple(found.values())


def is_outsize(text: str) -> bool:
    """Whether it is past the limits. HTCondor's library can overflow its stack on such a one."""
    if len(text) <= DEEPEST:
        return False
    return len(_ANY_STRING.sub("", text)) > _LONGEST or is_nested_too_deep(text)


def is_nested_too_deep(text: str) -> bool:
    return is_too_deep(mark in "([{" for mark in _BRACKET.findall(_ANY_STRING.sub("", text)))


def is_too_deep(opening: Iterable[bool]) -> bool:
    """`opening` says of each bracket whether it opens."""
    return any(depth > DEEPEST for depth in accumulate(1 if opens else -1 for opens in opening))


def functions(text: str) -> set[str]:
    return {match["name"].lower() for match in _REFERENCE.finditer(text) if match["call"]}


def lone_reference(text: str) -> Reference | None:
    """The attribute, if the expression is nothing else."""
    found = references(text) if _REFERENCE.fullmatch(text) else ()
    return found[0] if found else None


@lru_cache(maxsize=4096)
def clauses(text: str) -> tuple[str, ...]:
    """Parts that are all true exactly when the expression is."""
    return _split(text, "&&", weaker=("||", "?"))


def alternatives(text: str) -> tuple[str, ...]:
    """Parts of which one is true whenever the expression is."""
    return _split(text, "||", weaker=("?",))


def _split(text: str, operator: str, weaker: tuple[str, ...]) -> tuple[str, ...]:
    parts, pending = [], [text]
    while pending:
        text = _unwrap(pending.pop())
        marks = list(_outermost(text))
        cuts = [mark for mark in marks if mark[0] == operator]
        if not cuts or any(mark[0] in weaker for mark in marks):
            parts.append(text)
            continue
        starts = [0, *(cut.end() for cut in cuts)]
        ends = [*(cut.start() for cut in cuts), len(text)]
        pending += reversed([text[a:b] for a, b in zip(starts, ends, strict=True)])
    return tuple(parts)


def conjoin(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else " && ".join(f"({part})" for part in parts)


def _unwrap(text: str) -> str:
    text = text.strip()
    while text.startswith("(") and [m.end() for m in _outermost(text)] == [1, len(text)]:
        text = text[1:-1].strip()
    return text


def _outermost(text: str) -> Iterator[re.Match[str]]:
    depth = 0
    for mark in _STRUCTURE.finditer(text):
        depth -= mark[0] in ")]}"
        if depth == 0:
            yield mark
        depth += mark[0] in "([{"
