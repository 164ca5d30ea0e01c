"""Decides why an idle job has no slot."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from poolwatch.ads import jobs, slots, syntax
from poolwatch.ads.pool import Items, Pool, Test, mask_of, members, passing, project
from poolwatch.ads.table import Reach, Row, expression
from poolwatch.ads.wording import Values, all_of, count, listed, quoted, safe, shorten
from poolwatch.model.events import MatchAnalysed

_FITS = "withinresourcelimits"
_SLOT_POLICY = ("start", "requirements", _FITS)


def attributes_needed(reach: Reach) -> frozenset[str]:
    """All that the analysis may read, of jobs and of slots."""
    names = reach.closure(_SLOT_POLICY) | slots.FACTS
    names |= {name.removeprefix("available") for name in names}
    return names | {slots.TOTAL + name for name in names} | jobs.FACTS


class Verdict(NamedTuple):
    kind: Literal["start_refuses", "job_requirements", "slots_busy", "would_match"]
    clause: str
    explanation: str
    machines: tuple[str, ...]

    def event(
        self, origin: tuple[datetime, str, str, str, int], job: str, schedd: str
    ) -> MatchAnalysed:
        return MatchAnalysed(
            *origin,
            self.clause or self.explanation,
            job=job,
            schedd=schedd,
            verdict=self.kind,
            clause=self.clause,
            explanation=self.explanation,
            machines=self.machines,
        )


class Analyser:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._values = Values(pool)
        self._verdicts: dict[Items, Verdict] = {}
        self._policy = {
            name: self._where_present(name) for name in _SLOT_POLICY if name in pool.attributes
        }
        self._refusals = lru_cache(maxsize=256)(self._sort_refusals)
        self._reads = lru_cache(maxsize=4096)(self._names_read)

    def verdict(self, job: Row) -> Verdict:
        key = project(job, self._reads(job["requirements"]))
        if key not in self._verdicts:
            self._verdicts[key] = self._decide(dict(key))
        return self._verdicts[key]

    def _names_read(self, requirements: bytes) -> frozenset[str]:
        return self._pool.names(expression(requirements) or "").union(
            ["requirements"], *(self._pool.names(clause) for clause in self._policy.values())
        )

    def _where_present(self, name: str) -> str:
        # An ad that was saved without the attribute gives no ground to blame it.
        if all(name in row for row in self._pool.rows):
            return f"MY.{name}"
        return f'unparse({name}) == "" || MY.{name}'

    def _slot_tests(self, job: Row, *names: str) -> list[Test]:
        policy = self._policy
        return [self._pool.test("slot", policy[name], job) for name in names if name in policy]

    def _decide(self, job: Row) -> Verdict:
        pool = self._pool
        own = [pool.test("job", clause, job) for clause in _leaves(job, "requirements")]
        # Requirements need not mention cores, which the slot checks for itself.
        needs = [*own, *self._slot_tests(job, _FITS)]
        consents = self._slot_tests(job, "start", "requirements")
        if found := passing([*needs, *consents], pool.idle, most=1):
            machines = pool.machines(found & -found)
            said = f"The job and an idle slot on {machines[0]} accept each other."
            return Verdict("would_match", "", said, machines)
        if refusing := passing(needs, pool.idle):
            return self._refused(job, consents, refusing, "idle slot")
        if not passing(needs, pool.every, most=1):
            return self._impossible(job, needs)
        # A slot whose START is false whatever the job may be in state Owner, and so not idle.
        if pool.owned and not passing(needs, pool.every & ~pool.owned, most=1):
            refusing = passing(needs, pool.owned)
            if not passing(consents, refusing, most=1):
                return self._refused(job, consents, refusing, "Owner-state slot")
        return self._busy(job, needs)

    def _busy(self, job: Row, needs: list[Test]) -> Verdict:
        pool = self._pool
        found = passing(needs, pool.every, most=1)
        machines = pool.machines(found)
        said = "Only slots that are busy or unavailable meet the job's Requirements"
        if not pool.idle:
            return Verdict("slots_busy", "", f"{said}, and no slot is idle.", machines)
        where = all_of(pool.idle.bit_count(), "idle slot")
        clause, why = self._blame(job, needs, pool.idle, pool.idle, where)
        return Verdict("slots_busy", clause, f"{said}; {why}.", machines)

    def _impossible(self, job: Row, needs: list[Test]) -> Verdict:
        pool = self._pool
        idle, busy = pool.idle.bit_count(), (pool.real & ~pool.idle).bit_count()
        where = all_of(idle, "idle slot") if idle else all_of(busy, "busy slot")
        if idle and busy:
            where += f" and on {all_of(busy, 'busy slot')}"
        clause, why = self._blame(job, needs, pool.every, pool.whole, where)
        machines = pool.machines(pool.idle or pool.real)
        return Verdict("job_requirements", clause, f"{why[0].upper()}{why[1:]}.", machines)

    def _blame(
        self, job: Row, needs: list[Test], among: int, shown: int, where: str
    ) -> tuple[str, str]:
        """The clauses that leave none of `among`, and words for it with the values of `shown`."""
        alone = [test for test in needs if not passing([test], among, most=1)]
        own = [test.clause for test in alone if test.side == "job"]
        if own:
            values = self._values.behind("job", own[0], job, shown)
            said = f"the job's Requirements clause {quoted(own[0])} fails on {where}{values}"
            if len(own) > 1:
                others = listed([quoted(clause) for clause in own[1:3]])
                said += f"; so {'does' if len(own) == 2 else 'do'} {others}"
            return _joined(own), said
        if alone:
            clause, failing = self._commonest(job, (alone[0],), shown)
            values = self._values.behind("slot", clause, job, failing)
            extent = where if failing == shown else count(failing.bit_count(), "slot")
            said = f"the job asks for more than a slot has: {quoted(clause)} fails on {extent}"
            return _joined([clause]), said + values.replace(":", ", where", 1)
        conflict = list(needs)
        for test in reversed(needs):
            rest = [other for other in conflict if other is not test]
            if not passing(rest, among, most=1):
                conflict = rest
        names = [test.clause if test.side == "job" else "WithinResourceLimits" for test in conflict]
        parts = [
            f"{quoted(name)} holds on {passing([test], shown).bit_count():,}"
            for name, test in zip(names, conflict, strict=True)
        ]
        said = f"the job's Requirements fail on {where}, though no one clause does: "
        return _joined(names), f"{said}{listed(parts)}, but never on the same slot"

    def _refused(self, job: Row, consents: list[Test], refusing: int, noun: str) -> Verdict:
        clause, failing = self._commonest(job, tuple(consents), refusing)
        total = refusing.bit_count()
        where = f"{all_of(total, noun)} that {'meets' if total == 1 else 'meet'}"
        start = self._slot_tests(job, "start")
        knob = "START" if start and not passing(start, failing, most=1) else "slot Requirements"
        values = self._values.behind("slot", clause, job, failing)
        if syntax.references(clause) or syntax.functions(clause):
            fault = f"The {knob} clause {quoted(clause)} fails on"
        else:
            fault = f"The {knob} expression is {quoted(clause)} on"
        if failing == refusing:
            said = f"{fault} {where} the job's Requirements{values}."
        else:
            said = (
                f"{fault} {failing.bit_count():,} of the {count(total, noun)} that meet the job's "
                f"Requirements, and other clauses fail on the rest{values}."
            )
        return Verdict("start_refuses", _joined([clause]), said, self._pool.machines(failing))

    def _commonest(self, job: Row, tests: tuple[Test, ...], among: int) -> tuple[str, int]:
        """The clause of the slots' own policy that fails on most of them, and where it fails."""
        failing: dict[str, int] = defaultdict(int)
        for test in tests:
            refusing = among & ~passing([test], among)
            among &= ~refusing
            name = syntax.references(test.clause)[0].name
            for clauses, mask in self._refusals(name, refusing).items():
                for clause in clauses:
                    failing[clause] |= mask & ~passing([self._pool.test("slot", clause, job)], mask)
        return max(failing.items(), key=lambda item: item[1].bit_count())

    def _sort_refusals(self, name: str, among: int) -> dict[tuple[str, ...], int]:
        """The slots, by the clauses of their attribute `name`."""
        indexes: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for index in members(among):
            indexes[tuple(_leaves(self._pool.rows[index], name))].append(index)
        return {clauses: mask_of(group) for clauses, group in indexes.items()}


def _leaves(ad: Row, name: str, seen: frozenset[str] = frozenset()) -> Iterator[str]:
    """The clauses of an attribute. One that only names another expression gives way to that."""
    text = expression(ad[name])
    if text is None:
        constant = ad[name].decode(errors="replace")
        yield "undefined" if constant == "null" else constant
        return
    for clause in syntax.clauses(text):
        named = syntax.lone_reference(clause)
        inner = named.name.lower() if named and named.scope != "target" else ""
        if inner in ad and inner not in seen and expression(ad[inner]) is not None:
            yield from _leaves(ad, inner, seen | {inner})
        else:
            yield clause


def _joined(clauses: list[str]) -> str:
    return shorten(syntax.conjoin([safe(clause) for clause in clauses]), 4000)
