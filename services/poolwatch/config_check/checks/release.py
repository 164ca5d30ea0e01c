"""A release policy that lets a job be held and released for ever."""

import re
from collections.abc import Iterator, Sequence

from poolwatch.ads import syntax
from poolwatch.config_check.conditions import truth
from poolwatch.config_check.config import Config, Value
from poolwatch.config_check.expressions import code, fault, number
from poolwatch.config_check.results import Result, result
from poolwatch.config_check.roles import running
from poolwatch.config_check.versions import COUNTS_HOLDS, LIMITS_RELEASES, series

# Whatever grows with each round can end the loop: a count, or the job's age.
_COUNT = re.compile(r"^num|(?<!ac)count|retr|tries|attempt|wallclock|^cumulative", re.IGNORECASE)
_BIRTH = ("qdate", "jobstartdate")
_COMPARISON = re.compile(r"([^<>]*)([<>])=?([^<>]*)")
_STARTS_ONLY = {"numjobstarts"}
_DEEPEST = 12


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    for host in running(hosts, "SCHEDD"):
        most = number(host.get("SYSTEM_MAX_RELEASES", "SCHEDD"))
        if host.version and host.version < LIMITS_RELEASES:
            most = -1
        removals = list(policies(host, "SYSTEM_PERIODIC_REMOVE"))
        if most is None or most >= 0 or any(not v.exact or _limits(v.text) for v in removals):
            continue
        for value in policies(host, "SYSTEM_PERIODIC_RELEASE"):
            if value.definition and value.exact and not fault(value.text):
                yield from _uncapped(host, value)


def _uncapped(host: Config, value: Value) -> Iterator[Result]:
    assert value.definition
    name, bare = value.definition.name, code(value.text)
    fix = "Write it as `(...) && NumHolds < 5`"
    if host.version and host.version < COUNTS_HOLDS:
        fix = "Write it as `(...) && NumSystemHolds < 5`."
    elif host.version and host.version < LIMITS_RELEASES:
        fix += "."
    else:
        fix += f", or from HTCondor {series(LIMITS_RELEASES)} set SYSTEM_MAX_RELEASES."
    if not _capped(bare):
        extent = "One branch of " if any(map(_capped, syntax.alternatives(bare))) else ""
        request = " A release does not raise its request." * ("request" in bare.lower())
        yield result(
            "release-without-cap",
            "warning",
            value.definition,
            f"{extent}{name} sets no limit on how often a job is released.",
            "A job whose fault does not go away is held and released for ever, and takes a slot "
            f"and a transfer each time.{request}",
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


def policies(host: Config, stem: str) -> Iterator[Value]:
    tags = host.get(f"{stem}_NAMES", "SCHEDD").items
    values = (host.get(name, "SCHEDD") for name in (stem, *(f"{stem}_{tag}" for tag in tags)))
    return (value for value in values if value.text)


def _limits(text: str) -> set[str]:
    names = (ref.name.lower() for ref in syntax.references(text))
    return {name for name in names if _COUNT.search(name) or name in _BIRTH}


def _ends_the_loop(clause: str) -> bool:
    """Whether it turns false as a count or the job's age grows. In doubt, it does."""
    comparison = _COMPARISON.fullmatch(clause)
    if not comparison or re.search(r"[!?/%]|ifthenelse|-\s*\(", clause, re.IGNORECASE):
        return bool(_limits(clause)) and not re.fullmatch(r"\w+\s*(=!=|isnt)\s*\w+", clause)
    left, sign, right = comparison.groups()
    lesser, greater = (left, right) if sign == "<" else (right, left)
    waits = re.search(r"\btime\s*\(|currenttime|servertime", clause, re.IGNORECASE)
    for side in lesser, greater:
        # A wait that grows with the count only slows the loop.
        for name in _limits(side) & set(_BIRTH) if waits else _limits(side):
            subtracted = bool(re.search(rf"-\s*(my\.)?{re.escape(name)}", side, re.IGNORECASE))
            # A date is fixed, so it is the time since it that grows.
            if (side is lesser) == (subtracted == (name in _BIRTH)):
                return True
    return False


def _capped(text: str, depth: int = 0) -> bool:
    if depth < _DEEPEST:
        if len(branches := syntax.alternatives(text)) > 1:
            return all(_capped(branch, depth + 1) for branch in branches)
        if len(clauses := syntax.clauses(text)) > 1:
            return any(_capped(clause, depth + 1) for clause in clauses)
        text = clauses[0]
    return truth(text) is False or _ends_the_loop(text.strip())
