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
)
from poolwatch.config_check.config import Config, Definition, Value
from poolwatch.config_check.expressions import code, evaluate, fault, live_expressions
from poolwatch.config_check.knobs import without_slot_type
from poolwatch.config_check.macros import has_macros
from poolwatch.config_check.results import Result, result

_GUARD = re.compile(r"\?|=!=|\bis(nt)?\b", re.IGNORECASE)
_PASS_UNDEFINED_ON = {"regexp", "int", "real", "floor", "ceiling", "round", "strcmp", "stricmp"}


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    for host in hosts:
        for definition, value in live_expressions(host):
            if without_slot_type(definition.knob) == "RANK" and not fault(value.text):
                yield from _unscoped(host, definition, value)
                yield from _undefined(hosts, host, definition, value)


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
    hosts: Sequence[Config], host: Config, definition: Definition, value: Value
) -> Iterator[Result]:
    of_job = job_references(value.text, host)
    optional = [
        ref
        for ref in of_job
        if ref.name.lower() not in EVERY_JOB and not any(_supplies(h, ref.name) for h in hosts)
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


def _supplies(host: Config, attribute: str) -> bool:
    """Whether the schedd may put the attribute into every job, or insist on it."""
    return any(
        definition.knob.startswith(("SUBMIT_", "JOB_TRANSFORM_"))
        and attribute.lower() in definition.value.lower()
        for definition in host.live()
    )


def _reading(host: Config, definition: Definition, name: str, scope: str) -> Definition:
    """The definition in whose own text the attribute stands."""
    parts = host.parts(definition, "STARTD")
    wanted = syntax.Reference(scope, name)
    return next((p for p in parts if wanted in syntax.references(code(p.written))), definition)
