"""Puts clauses and the values behind them into words, without secrets."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from poolwatch.ads import syntax
from poolwatch.ads.library import classad
from poolwatch.ads.pool import Pool, Side, Test, members
from poolwatch.ads.table import Row
from poolwatch.model.words import plural
from poolwatch.redaction import MASK, is_secret_attribute, redact, redact_expression

_MOST_ATTRIBUTES = 4
_MOST_VALUES = 3


def all_of(number: int, noun: str) -> str:
    if number <= 2:
        return f"the only {noun}" if number == 1 else f"both {noun}s"
    return f"all {plural(number, noun)}"


def listed(parts: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(parts[:-1])} {joint} {parts[-1]}" if len(parts) > 1 else "".join(parts)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def quoted(clause: str) -> str:
    return shorten(redact_expression(clause), 200)


class Values:
    """Says what the attributes in a clause are worth."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._spread = lru_cache(maxsize=1024)(self._describe)

    def behind(self, side: Side, clause: str, job: Row, among: int) -> str:
        """`: RequestMemory is 65536 and Memory is at most 8192`, or nothing."""
        first = among & -among
        phrases: dict[str, bool] = {}
        for scope, name in syntax.references(clause)[:_MOST_ATTRIBUTES]:
            owner = self._owner(side, scope, name.lower(), job)
            prefix = "" if not scope else f"{scope}."
            test = self._pool.test(side, f"{prefix}'{name}'", job)
            varies = owner != "job" or bool(test.names & self._pool.attributes)
            worth = self._spread(test, among if varies else first, _needs_more(name, clause))
            whose = f"the {owner}'s " if owner and (side == "slot" or worth == "undefined") else ""
            phrases[f"{whose}{name} is {worth}"] = owner != "job"
        return f": {listed(sorted(phrases, key=phrases.__getitem__))}" if phrases else ""

    def _owner(self, side: Side, scope: str, name: str, job: Row) -> str:
        other = "slot" if side == "job" else "job"
        if scope:
            return side if scope == "my" else other
        has = {"job": name in job, "slot": name in self._pool.attributes}
        return next((owner for owner in (side, other) if has[owner]), "")

    def _describe(self, test: Test, among: int, needs_more: bool) -> str:
        one_of_each = {test.groups.of[slot]: slot for slot in members(among)}
        values = [test.value(slot) for slot in one_of_each.values()]
        numbers = sorted({value for value in values if type(value) in (int, float)})
        secret = any(map(is_secret_attribute, test.names))
        others = _some(_shown(v, secret) for v in values if type(v) not in (int, float))
        if len(numbers) > 1:
            least, most = _shown(numbers[0]), _shown(numbers[-1])
            others.insert(0, f"at most {most}" if needs_more else f"between {least} and {most}")
        elif numbers:
            others.insert(0, _shown(numbers[0]))
        return listed(others, "or")


def _needs_more(name: str, clause: str) -> bool:
    name = re.escape(name)
    return bool(re.search(rf"\b{name}\s*>|<=?\s*(\w+\.)?{name}\b", clause))


def _some(values: Iterable[str]) -> list[str]:
    distinct = sorted(set(values))
    if len(distinct) <= _MOST_VALUES + 1:
        return distinct
    return [*distinct[:_MOST_VALUES], f"one of {len(distinct) - _MOST_VALUES:,} others"]


def _shown(value: Any, secret: bool = False) -> str:
    if isinstance(value, classad().Value):
        return "undefined" if value is classad().Value.Undefined else "an error"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(round(value, 3)).removesuffix(".0")
    if isinstance(value, str):
        return MASK if secret else f'"{shorten(redact(value), 60)}"'
    return f"a list of {len(value)}" if isinstance(value, list) else "set"
