"""Decides why an idle job has no slot."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache, reduce
from operator import or_
from typing import Literal, NamedTuple

from poolwatch.ads import jobs, slots, syntax
from poolwatch.ads.fragments import fragmentation
from poolwatch.ads.pool import Groups, Items, Pool, Test, mask_of, passing, project
from poolwatch.ads.table import Reach, Row, expression
from poolwatch.ads.wording import Values, all_of, listed, quoted, shorten
from poolwatch.model.events import MatchAnalysedEvent
from poolwatch.model.words import plural
from poolwatch.redaction import redact_expression

_FITS = "withinresourcelimits"
_MOST_CLAUSES = 100
_SLOT_POLICY = ("start", "requirements", _FITS)


def attributes_needed(reach: Reach) -> frozenset[str]:
    """All that the analysis may read, of jobs and of slots."""
    names = reach.closure(_SLOT_POLICY) | slots.FACTS
    names |= {name.removeprefix("available") for name in names}
    return names | {slots.TOTAL + name for name in names} | jobs.FACTS


class MatchVerdict(NamedTuple):
    kind: Literal["start_refuses", "job_requirements", "slots_busy", "would_match"]
    clause: str
    explanation: str
    machines: tuple[str, ...]
    fragmented: bool = False

    def event(
        self, origin: tuple[datetime, str, str, str, int], job: str, schedd: str
    ) -> MatchAnalysedEvent:
        return MatchAnalysedEvent(
            *origin,
            self.clause or self.explanation,
            job=job,
            schedd=schedd,
            verdict=self.kind,
            clause=self.clause,
            explanation=self.explanation,
            machines=self.machines,
            fragmented=self.fragmented,
        )


class Analyser:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._values = Values(pool)
        self._verdicts: dict[Items, MatchVerdict] = {}
        self._clauses = {name: self._slot_clauses(name) for name in _SLOT_POLICY}
        self._reads = lru_cache(maxsize=4096)(self._names_read)

    def verdict(self, job: Row) -> MatchVerdict:
        key = project(job, self._reads(job["requirements"]))
        if key not in self._verdicts:
            self._verdicts[key] = self._decide(dict(key))
        return self._verdicts[key]

    def _names_read(self, requirements: bytes) -> frozenset[str]:
        return self._pool.names(", ".join([expression(requirements) or "", *_SLOT_POLICY]))

    def _slot_clauses(self, name: str) -> dict[str, int]:
        """Each clause of that attribute in any slot, and the slots that have it."""
        pool = self._pool
        columns = {
            other: [raw if raw and raw.find(b"/Expr(") >= 0 else None for raw in pool.column(other)]
            for other in pool.names(name) & pool.attributes
        }
        kinds = Groups(columns | {name: pool.column(name)}, len(pool.rows))
        # A slot that was saved without the attribute gives no ground to blame it.
        leaves = [list(_leaves(ad, name)) if name in ad else [] for ad in map(dict, kinds.items)]
        holders: dict[str, list[int]] = defaultdict(list)
        for index, kind in enumerate(kinds.of):
            for clause in leaves[kind]:
                holders[clause].append(index)
        return {clause: mask_of(indexes) for clause, indexes in holders.items()}

    def _slot_tests(self, job: Row, *names: str) -> list[Test]:
        pool, tests = self._pool, []
        for name in names:
            clauses = self._clauses[name]
            # Single clauses read few attributes, so slots fall into few groups. That pays unless
            # each machine has clauses of its own.
            if len(clauses) > _MOST_CLAUSES:
                clauses = {f"MY.{name}": reduce(or_, clauses.values())}
            tests += [pool.test("slot", c, job, pool.every & ~has) for c, has in clauses.items()]
        return tests

    def _decide(self, job: Row) -> MatchVerdict:
        pool = self._pool
        own = [pool.test("job", clause, job) for clause in _leaves(job, "requirements")]
        # Requirements need not mention cores, which the slot checks for itself.
        needs = [*own, *self._slot_tests(job, _FITS)]
        consents = self._slot_tests(job, "start", "requirements")
        if found := passing([*needs, *consents], pool.idle, most=1):
            machines = pool.machines(found & -found)
            said = f"The job and an idle slot on {machines[0]} accept each other."
            return MatchVerdict("would_match", "", said, machines)
        if refusing := passing(needs, pool.idle):
            return self._refused(job, refusing, "idle slot")
        if not passing(needs, pool.every, most=1):
            return self._impossible(job, needs)
        # A slot whose START is false whatever the job may be in state Owner, and so not idle.
        if pool.owned and not passing(needs, pool.every & ~pool.owned, most=1):
            refusing = passing(needs, pool.owned)
            if not passing(consents, refusing, most=1):
                return self._refused(job, refusing, "Owner-state slot")
        if found_split := fragmentation(pool, job, [*needs, *consents]):
            return MatchVerdict("slots_busy", "", *found_split, fragmented=True)
        return self._busy(job, needs)

    def _busy(self, job: Row, needs: list[Test]) -> MatchVerdict:
        pool = self._pool
        found = passing(needs, pool.every, most=1)
        machines = pool.machines(found)
        said = "Only slots that are busy or unavailable meet the job's Requirements"
        if not pool.idle:
            return MatchVerdict("slots_busy", "", f"{said}, and no slot is idle.", machines)
        where = all_of(pool.idle.bit_count(), "idle slot")
        clause, why = self._blame(job, needs, pool.idle, pool.idle, where)
        return MatchVerdict("slots_busy", clause, f"{said}; {why}.", machines)

    def _impossible(self, job: Row, needs: list[Test]) -> MatchVerdict:
        pool = self._pool
        idle, busy = pool.idle.bit_count(), (pool.real & ~pool.idle).bit_count()
        where = all_of(idle, "idle slot") if idle else all_of(busy, "busy slot")
        if idle and busy:
            where += f" and on {all_of(busy, 'busy slot')}"
        clause, why = self._blame(job, needs, pool.every, pool.whole, where)
        machines = pool.machines(pool.idle or pool.real)
        return MatchVerdict("job_requirements", clause, f"{why[0].upper()}{why[1:]}.", machines)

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
            clause = alone[0].clause
            values = self._values.behind("slot", clause, job, shown)
            said = f"the slots' resource limit {quoted(clause)} fails on {where}"
            return _joined([clause]), said + values
        conflict = list(needs)
        for test in reversed(needs):
            rest = [other for other in conflict if other is not test]
            if not passing(rest, among, most=1):
                conflict = rest
        names = [test.clause for test in conflict]
        parts = [
            f"{quoted(test.clause)} holds on {passing([test], shown).bit_count():,}"
            for test in conflict
        ]
        said = f"the job's Requirements fail on {where}, though no one clause does: "
        return _joined(names), f"{said}{listed(parts)}, but never on the same slot"

    def _refused(self, job: Row, refusing: int, noun: str) -> MatchVerdict:
        by_start = refusing & ~passing(self._slot_tests(job, "start"), refusing)
        name, knob = ("start", "START") if by_start else ("requirements", "slot Requirements")
        clause, failing = self._commonest(job, name, by_start or refusing)
        total = refusing.bit_count()
        where = f"{all_of(total, noun)} that {'meets' if total == 1 else 'meet'}"
        values = self._values.behind("slot", clause, job, failing)
        if syntax.references(clause) or syntax.functions(clause):
            fault = f"The {knob} clause {quoted(clause)} fails on"
        else:
            fault = f"The {knob} expression is {quoted(clause)} on"
        if failing == refusing:
            said = f"{fault} {where} the job's Requirements{values}."
        else:
            said = (
                f"{fault} {failing.bit_count():,} of the {plural(total, noun)} that meet the job's "
                f"Requirements, and other clauses fail on the rest{values}."
            )
        return MatchVerdict("start_refuses", _joined([clause]), said, self._pool.machines(failing))

    def _commonest(self, job: Row, name: str, among: int) -> tuple[str, int]:
        """The clause of the slots' attribute that fails on most of them, and where it fails."""
        pool, failing = self._pool, {}
        for clause, has in self._clauses[name].items():
            if here := has & among:
                test = pool.test("slot", clause, job, pool.every & ~has)
                failing[clause] = here & ~passing([test], here)
        return max(failing.items(), key=lambda item: item[1].bit_count())


def _leaves(ad: Row, name: str, seen: set[str] | None = None) -> Iterator[str]:
    """The clauses of an attribute. One that only names another expression gives way to that."""
    text, seen = expression(ad[name]), seen or set()
    if text is None:
        constant = ad[name].decode(errors="replace")
        yield "undefined" if constant == "null" else constant
        return
    for clause in syntax.clauses(text):
        named = syntax.lone_reference(clause)
        inner = named.name.lower() if named and named.scope != "target" else ""
        is_new = inner in ad and inner not in seen and len(seen) < syntax.DEEPEST
        if is_new and expression(ad[inner]) is not None:
            seen.add(inner)
            yield from _leaves(ad, inner, seen)
        else:
            yield clause


def _joined(clauses: list[str]) -> str:
    return shorten(syntax.conjoin([redact_expression(clause) for clause in clauses]), 4000)
