"""Evaluates clauses over all the slots of a pool, as seldom as possible.

A clause is evaluated once for each group of slots that agree on the attributes it can read, and
the result serves every job that agrees on them too. A set of slots is a bit mask.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import repeat
from typing import Any, Literal

from poolwatch.ads import minimums, slots, syntax
from poolwatch.ads.library import classad
from poolwatch.ads.table import Reach, Row, as_json, literal, text

Side = Literal["job", "slot"]
Items = tuple[tuple[str, bytes], ...]
Column = list[bytes | None]
"""One attribute of each slot."""

_FEW_GROUPS = 64
_ONE = ord("1")
_CLOCK = re.compile(rf"({syntax.STRING})|\btime\(\s*\)", re.IGNORECASE)


class UnreadableAd(Exception):
    """classad2 refused a value."""


def members(mask: int) -> Iterator[int]:
    return (bit.start() for bit in re.finditer("1", f"{mask:b}"[::-1]))


def mask_of(indexes: Iterable[int]) -> int:
    indexes = list(indexes)
    digits = bytearray(b"0") * (max(indexes, default=0) + 1)
    for index in indexes:
        digits[index] = _ONE
    return int(digits[::-1], 2)


def project(row: Row, names: frozenset[str]) -> Items:
    return tuple([item for item in row.items() if item[0] in names])


class Groups:
    """The slots, grouped by their values of some attributes."""

    def __init__(self, columns: Mapping[str, Column], size: int) -> None:
        numbers: dict[tuple[bytes | None, ...], int] = {}
        rows = zip(*columns.values(), strict=True) if columns else repeat((), size)
        self.of = [numbers.setdefault(values, len(numbers)) for values in rows]
        self.items: list[Items] = [
            tuple([(name, raw) for name, raw in zip(columns, values, strict=True) if raw])
            for values in numbers
        ]
        self.ads: dict[int, Any] = {}
        self.masks: list[int] = []
        if len(numbers) <= _FEW_GROUPS:
            indexes: list[list[int]] = [[] for _ in numbers]
            for index, group in enumerate(self.of):
                indexes[group].append(index)
            self.masks = [mask_of(group) for group in indexes]


class Ranking:
    """The slots, ordered by an attribute that is a plain number wherever it is set."""

    def __init__(self, column: Column) -> None:
        self._slot_with = {raw: slot for slot, raw in enumerate(column)}
        amounts = {raw: literal(raw) for raw in self._slot_with if raw}
        self.is_possible = all(type(amount) in (int, float) for amount in amounts.values())
        self._order = sorted(amounts, key=amounts.__getitem__) if self.is_possible else []
        ranks: dict[bytes | None, int] = {raw: rank for rank, raw in enumerate(self._order)}
        self._ranks = [ranks.get(raw, -1) for raw in column]
        self._below = lru_cache(maxsize=256)(self._slots_below)

    def too_small(self, is_enough: Callable[[int], bool]) -> int:
        """`is_enough` is asked of a few slots. Those without the attribute have too little."""
        least = bisect_left(self._order, True, key=lambda raw: is_enough(self._slot_with[raw]))
        return self._below(least)

    def _slots_below(self, least: int) -> int:
        return mask_of([slot for slot, rank in enumerate(self._ranks) if rank < least])


class Test:
    """One expression of one side, between one kind of job and any slot. `exempt` slots pass."""

    def __init__(self, pool: "Pool", side: Side, clause: str, job: Items, exempt: int) -> None:
        self.side, self.clause = side, clause
        self.names = pool.names(clause)
        self.groups = pool.groups(self.names & pool.attributes)
        self._pool, self._job = pool, pool.parse(job)
        self._tree = pool.tree(clause)
        self._values: dict[int, Any] = {}
        self._exempt = exempt | pool.excused(self.names)
        self.failed = 0
        """The slots on which it is known to fail: all of them, if `complete`."""
        self.complete = bool(self.groups.masks)
        for group, mask in enumerate(self.groups.masks):
            if mask & ~self._exempt and not is_true(self._value(group)):
                self.failed |= mask & ~self._exempt
        resource = not self.complete and minimums.resource_of(clause, side == "job", dict(job))
        if resource and (ranking := pool.ranking(resource)).is_possible:
            too_small = ranking.too_small(lambda slot: is_true(self.value(slot)))
            self.failed, self.complete = too_small & ~self._exempt, True

    def value(self, slot: int) -> Any:
        return self._value(self.groups.of[slot])

    def holds(self, slot: int) -> bool:
        return bool(self._exempt and self._exempt >> slot & 1) or is_true(self.value(slot))

    def _value(self, group: int) -> Any:
        if group not in self._values:
            ads = self.groups.ads
            if group not in ads:
                ads[group] = self._pool.parse(self.groups.items[group])
            pair = (self._job, ads[group]) if self.side == "job" else (ads[group], self._job)
            try:
                self._values[group] = self._tree.eval(*pair)
            except classad().ClassAdException:  # Attributes that refer to each other.
                self._values[group] = classad().Value.Error
        return self._values[group]


def is_true(value: Any) -> bool:
    # Undefined and Error are members of an integer enumeration, so `isinstance` will not do.
    return type(value) in (bool, int, float) and bool(value)


def passing(tests: Sequence[Test], among: int, most: int | None = None) -> int:
    """The slots that pass every test, or the first `most` of them."""
    for test in tests:
        among &= ~test.failed
    open_tests = sorted((t for t in tests if not t.complete), key=lambda t: len(t.groups.items))
    if not open_tests:
        return among
    found: list[int] = []
    failures: dict[Test, list[int]] = {test: [] for test in open_tests}
    for slot in members(among):
        for test in open_tests:
            if not test.holds(slot):
                failures[test].append(slot)
                break
        else:
            found.append(slot)
            if len(found) == most:
                break
    for test, failed in failures.items():
        test.failed |= mask_of(failed)
    return mask_of(found)


class Pool:
    """Slot ads as of `now`, and after them a copy of each partitionable slot with no job on it."""

    def __init__(self, rows: Sequence[Row], reach: Reach, now: int) -> None:
        self._library, self._now = classad(), now
        used = {index: taken for index, row in enumerate(rows) if (taken := slots.taken(row))}
        self.rows = [*rows, *(slots.emptied(rows[index]) for index in used)]
        self.attributes = frozenset(name for row in rows for name in row)
        self.real = (1 << len(rows)) - 1
        self.every = (1 << len(self.rows)) - 1
        self.whole = self.every & ~mask_of(used)
        self.idle = mask_of(i for i, row in enumerate(rows) if slots.is_idle(row))
        self.owned = mask_of(i for i, row in enumerate(rows) if text(row, "state") == "Owner")
        self.originals = dict(enumerate(used, len(rows)))
        """The slot that each emptied copy was made from."""
        # There is no total for the list of a slot's free devices, such as AvailableGPUs.
        self._unlisted = {
            f"available{resource}": mask_of(
                copy for copy, index in self.originals.items() if resource in used[index]
            )
            for resource in {resource for taken in used.values() for resource in taken}
        }
        self.names = lru_cache(maxsize=None)(reach.of)
        self.column = lru_cache(maxsize=256)(lambda name: [row.get(name) for row in self.rows])
        self.groups = lru_cache(maxsize=256)(self._groups)
        self.ranking = lru_cache(maxsize=64)(lambda name: Ranking(self.column(name)))
        self._test = lru_cache(maxsize=4096)(lambda *key: Test(self, *key))

    @cached_property
    def remains(self) -> dict[int, dict[str, slots.Remains]]:
        """What is left of each idle slot's resources that jobs have a part of, by its copy."""
        idle = set(members(self.idle))
        return {
            copy: slots.remains(self.rows[slot])
            for copy, slot in self.originals.items()
            if slot in idle
        }

    def test(self, side: Side, clause: str, job: Row, exempt: int = 0) -> Test:
        return self._test(side, clause, project(job, self.names(clause)), exempt)

    def excused(self, names: frozenset[str]) -> int:
        """The emptied slots of which an expression that reads `names` cannot be judged."""
        mask = 0
        for name in self._unlisted.keys() & names:
            mask |= self._unlisted[name]
        return mask

    def machines(self, mask: int, most: int = 5) -> tuple[str, ...]:
        found: dict[str, None] = {}
        for _, index in zip(range(1000), members(mask), strict=False):
            found[slots.machine(self.rows[index])] = None
            if len(found) == most:
                break
        return tuple(sorted(found))

    def parse(self, items: Items) -> Any:
        # Policy that reads the clock is judged as of the snapshot, not of today.
        dated = [(name, self._dated(raw)) for name, raw in items]
        json = as_json([*dated, ("CurrentTime", b"%d" % self._now)])
        try:
            return next(self._library.parseAds(json, self._library.ParserType.JSON))
        except (ValueError, StopIteration):
            raise UnreadableAd(", ".join(name for name, _ in items)) from None

    def tree(self, clause: str) -> Any:
        try:
            return self._library.ExprTree(_CLOCK.sub(lambda m: m[1] or str(self._now), clause))
        except self._library.ClassAdException:
            raise UnreadableAd("Requirements or Start") from None

    def _groups(self, names: frozenset[str]) -> Groups:
        return Groups({name: self.column(name) for name in sorted(names)}, len(self.rows))

    def _dated(self, raw: bytes) -> bytes:
        if b"()" in raw and b"/Expr(" in raw:
            return re.sub(rb"(?i)\btime\(\)", b"%d" % self._now, raw)
        return raw
