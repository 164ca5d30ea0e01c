"""A release policy that lets a job be held and released for ever."""

import re
from collections.abc import Iterator, Sequence

from poolwatch.ads import syntax
from poolwatch.config_check.conditions import truth
from poolwatch.config_check.config import Config, Value
from poolwatch.config_check.expressions import code, fault, number
from poolwatch.config_check.results import Result, result
from poolwatch.config_check.roles import running

# Whatever grows with each round can end the loop: a count, the job's age, a rising request.
_GROWS = re.compile(r"^num|count|retr|tries|attempt|qdate|startdate|^request|wallclock", re.I)
_STARTS_ONLY = {"numjobstarts"}
_DEEPEST = 50


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    for host in running(hosts, "SCHEDD"):
        most = number(host.get("SYSTEM_MAX_RELEASES", "SCHEDD"))
        removals = list(_policies(host, "SYSTEM_PERIODIC_REMOVE"))
        if most is None or most >= 0 or any(not v.exact or _limits(v.text) for v in removals):
            continue
        for value in _policies(host, "SYSTEM_PERIODIC_RELEASE"):
            if value.definition and value.exact and not fault(value.text):
                yield from _uncapped(value)


def _uncapped(value: Value) -> Iterator[Result]:
    assert value.definition
    name, bare = value.definition.name, code(value.text)
    fix = "Write it as `(...) && NumHolds < 5`, or from HTCondor 24.8 set SYSTEM_MAX_RELEASES."
    if not _capped(bare):
        extent = "One branch of " if _limits(bare) else ""
        yield result(
            "release-without-cap",
            "warning",
            value.definition,
            f"{extent}{name} sets no limit on how often a job is released.",
            "A job whose fault does not go away is held and released for ever, and takes a slot "
            "and a transfer each time.",
            fix,
        )
    elif _limits(bare) == _STARTS_ONLY and (
        "holdreason" not in bare.lower() or re.search(r"(?i)HoldReasonCode\s*=\??=\s*13\b", bare)
    ):
        yield result(
            "release-without-cap",
            "info",
            value.definition,
            f"{name} is limited only by NumJobStarts.",
            "A job that is held before it starts, as for a missing input file, never reaches it.",
            fix,
        )


def _policies(host: Config, stem: str) -> Iterator[Value]:
    tags = host.get(f"{stem}_NAMES", "SCHEDD").items
    values = (host.get(name, "SCHEDD") for name in (stem, *(f"{stem}_{tag}" for tag in tags)))
    return (value for value in values if value.text)


def _limits(text: str) -> set[str]:
    return {ref.name.lower() for ref in syntax.references(text) if _GROWS.search(ref.name)}


def _capped(text: str, depth: int = 0) -> bool:
    if depth < _DEEPEST:
        if len(branches := syntax.alternatives(text)) > 1:
            return all(_capped(branch, depth + 1) for branch in branches)
        if len(clauses := syntax.clauses(text)) > 1:
            return any(_capped(clause, depth + 1) for clause in clauses)
    return truth(text) is False or bool(_limits(text))
