"""A machine's RANK that reads the wrong job, or is not always a number."""

import re
from collections.abc import Iterator, Sequence

from poolwatch.ads import library, syntax
from poolwatch.ads.wording import listed
from poolwatch.config_check.attributes import (
    EVERY_JOB,
    IDLE_SLOT,
    copied_from_job,
    job_references,
    supplied_to_jobs,
)
from poolwatch.config_check.checks.grammar import string_arithmetic
from poolwatch.config_check.config import Config, Definition, Value
from poolwatch.config_check.dependence import depends_on_job, multiplies_a_string
from poolwatch.config_check.expressions import code, evaluate, fault, live_expressions
from poolwatch.config_check.knobs import without_slot_type
from poolwatch.config_check.macros import has_macros
from poolwatch.config_check.results import Result, result

_GUARD = re.compile(r"\?|=!=|\bis(nt)?\b", re.IGNORECASE)
_PASS_UNDEFINED_ON = {"regexp", "int", "real", "floor", "ceiling", "round", "strcmp", "stricmp"}
# What a slot says of its claim, and the job's attribute that was meant.
_OF_THE_CLAIM = {
    "remoteowner": "User",
    "remoteuser": "User",
    "remotegroup": "AcctGroup",
    "accountinggroup": "AccountingGroup",
    "clientmachine": "GlobalJobId",
}
_TEST_OF_PRESENCE = re.compile(
    r"\b\w++\s*(=[?!]=|[=!]=|\bis(nt)?\b)\s*undefined|isUndefined\s*\([\w. ]*\)", re.IGNORECASE
)


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    supplied = supplied_to_jobs(hosts)
    for host in hosts:
        for definition, value in live_expressions(host):
            if without_slot_type(definition.knob) == "RANK" and not fault(value.text):
                if multiplies_a_string(value.text):
                    yield _without_brackets(host, definition, value)
                    continue
                yield from _of_the_claim(host, definition, value)
                yield from _unscoped(host, definition, value)
                yield from _undefined(supplied, host, definition, value)


def _without_brackets(host: Config, definition: Definition, value: Value) -> Result:
    effect = "That term is the same for every job, so it favours none."
    if value.exact and not depends_on_job(value.text, host):
        effect = "RANK is the same for every job, so the machine favours none."
    return string_arithmetic(definition, host.parts(definition, "STARTD"), effect)


def _of_the_claim(host: Config, definition: Definition, value: Value) -> Iterator[Result]:
    """To compare the running job with the candidate, or to ask if there is one, may be meant."""
    candidate = {ref.name.lower() for ref in job_references(value.text, host)}
    if candidate & {"owner", "user", "acctgroup", "accountinggroup", "globaljobid"}:
        return
    bare = _TEST_OF_PRESENCE.sub("0", code(value.text))
    for ref in syntax.references(bare):
        if (meant := _OF_THE_CLAIM.get(ref.name.lower())) and ref.scope != "target":
            yield result(
                "rank-reads-claim",
                "warning",
                _reading(host, definition, ref.name, ref.scope),
                f"RANK reads {ref.name} from the slot, where it describes the current claim "
                "and not the waiting job.",
                "That term is the same for every waiting job, so it favours none.",
                f"Test `TARGET.{meant}` instead"
                + (
                    ", or `TARGET.Owner` for the name without its domain." * (meant == "User")
                    or "."
                ),
            )


def _unscoped(host: Config, definition: Definition, value: Value) -> Iterator[Result]:
    bare = [ref.name for ref in job_references(value.text, host) if not ref.scope]
    shadowed = [name for name in bare if name.lower() in copied_from_job(host)]
    if not bare:
        return
    names = shadowed or bare
    yield result(
        "rank-without-target",
        "warning" if shadowed else "info",
        _reading(host, definition, names[0], ""),
        f"RANK reads {listed(names)} without `TARGET.`, so the slot's own ad is searched first.",
        f"A claimed slot has the {listed(names)} of the job that it is running, so RANK judges "
        "that job instead of the candidate."
        if shadowed
        else "It works until the slot's ad has such an attribute, as STARTD_JOB_ATTRS can cause.",
        f"Write {listed([f'`TARGET.{name}`' for name in names])}.",
    )


def _undefined(
    supplied: str, host: Config, definition: Definition, value: Value
) -> Iterator[Result]:
    of_job = job_references(value.text, host)
    optional = [
        ref
        for ref in of_job
        if ref.name.lower() not in EVERY_JOB and ref.name.lower() not in supplied
    ]
    if not optional or has_macros(value.text):
        return
    bare = code(value.text)
    if _GUARD.search(bare) or syntax.functions(bare) - _PASS_UNDEFINED_ON:
        others = [ref for ref in syntax.references(bare) if ref not in optional]
        slot = {ref.name.lower(): 1 for ref in others if ref not in of_job}
        job = {ref.name.lower(): 1 for ref in others if ref in of_job}
        # Attributes of unknown type are tried as numbers, so an error would prove nothing.
        found = evaluate(value.text, slot | IDLE_SLOT, job | EVERY_JOB)
        if found is None or found is not library.classad().Value.Undefined:
            return
        # Name only those that are not plainly guarded.
        optional = [
            ref
            for ref in optional
            if not re.search(rf"(?i)\b{re.escape(ref.name)}\s*(=[?!]=|\?:|is(nt)?\b)", bare)
        ] or optional
    names = list(dict.fromkeys(ref.name for ref in optional))
    yield result(
        "rank-undefined",
        "warning",
        _reading(host, definition, names[0], optional[0].scope),
        f"RANK is undefined for a job that has no {listed(names, 'or')}.",
        "The startd logs `Error evaluating machine rank expression` and ranks the job 0, "
        "whatever the other terms say.",
        f"Compare with `=?=`, as in `TARGET.{names[0]} =?= ...`, or give a default, as in "
        f"`(TARGET.{names[0]} ?: 0)`.",
    )


def _reading(host: Config, definition: Definition, name: str, scope: str) -> Definition:
    """The definition in whose own text the attribute stands."""
    parts = host.parts(definition, "STARTD")
    wanted = syntax.Reference(scope, name)
    return next((p for p in parts if wanted in syntax.references(code(p.written))), definition)
