"""Lines and expressions that HTCondor cannot read, or reads otherwise than they were meant."""

import re
from collections.abc import Iterator, Sequence

from poolwatch.config_check.conditions import truth
from poolwatch.config_check.config import TOO_LONG, Config, Definition, Value
from poolwatch.config_check.dependence import multiplies_a_string
from poolwatch.config_check.expressions import code, fault, live_expressions, slip, unbalanced
from poolwatch.config_check.knobs import reader_of, without_slot_type
from poolwatch.config_check.limits import LONGEST_VALUE
from poolwatch.config_check.results import Result, result
from poolwatch.model.findings import Severity

_AGAINST_UNDEFINED = re.compile(
    r"(?<!=)([=!]=)\s*undefined\b|\bundefined\s*([=!]=)(?!=)", re.IGNORECASE
)

_REFUSAL = "HTCondor refuses the whole file, so no daemon starts and no tool runs."
_FAULTS: dict[str, tuple[str, Severity, str]] = {
    "refused": ("syntax", "critical", _REFUSAL),
    "perhaps refused": ("syntax", "warning", f"On a host where this branch applies, {_REFUSAL}"),
    "misread": (
        "misread-line",
        "warning",
        "HTCondor says nothing, and the line has another effect.",
    ),
    "too new": ("needs-version", "info", "An older one stops at this line."),
    "unrendered": ("template", "warning", "Nothing in it was checked."),
}


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    for host in hosts:
        for kind, place, (problem, fix) in host.faults:
            name, severity, consequence = _FAULTS[kind]
            yield result(name, severity, place, problem, consequence, fix)
        for place, why in host.unread:
            yield result(
                "include-not-read",
                "info",
                place,
                f"This include was not followed: {why}.",
                "What it sets was not checked, and no unset knob is taken to have its default.",
                "Check the output of `condor_config_val -summary` from that host instead.",
            )
        for definition, value in live_expressions(host):
            parts = host.parts(definition, definition.prefix or reader_of(definition.knob))
            is_constant = truth(value.text) is not None and not unbalanced(value.text)
            if TOO_LONG in value.text:
                yield _too_long(definition)
            elif not is_constant and (why := fault(value.text)):
                yield _unparsable(definition, value, parts, why)
            elif _AGAINST_UNDEFINED.search(code(value.text)):
                yield from _compared_with_undefined(definition, parts)
            elif multiplies_a_string(value.text) and without_slot_type(definition.knob) != "RANK":
                yield string_arithmetic(
                    definition, parts, "That test gives the same for every job."
                )


def _too_long(definition: Definition) -> Result:
    return result(
        "value-too-long",
        "warning",
        definition,
        f"{definition.name} is over the limit of {LONGEST_VALUE:,} characters once expanded.",
        "It was not checked, and neither was anything that depends on it.",
        "Check a copy in which its long lists are cut short.",
    )


def _unparsable(definition: Definition, value: Value, parts: list[Definition], why: str) -> Result:
    # A part may rightly begin or end with an operator, so it must show this very fault.
    culprit = next((part for part in parts if slip(part.written) == why), None)
    culprit = culprit or next((part for part in parts if unbalanced(part.written)), definition)
    through = "" if culprit.name == definition.name else f", which uses {culprit.name},"
    return result(
        "does-not-parse",
        "critical" if value.certain else "warning",
        culprit,
        f"{definition.name}{through} does not parse: {why}.",
        "The daemon that reads it exits, or goes on without it and the policy does not apply.",
        f"Correct the expression. `condor_config_val {definition.name}` shows it expanded.",
    )


def _compared_with_undefined(definition: Definition, parts: list[Definition]) -> Iterator[Result]:
    for part in parts:
        if match := _AGAINST_UNDEFINED.search(code(part.written)):
            operator = match[1] or match[2]
            yield result(
                "compared-with-undefined",
                "warning",
                part,
                f"`{operator} UNDEFINED` is never true and never false: it is always undefined.",
                f"The test cannot tell whether the attribute is set, and can make all of "
                f"{definition.name} undefined.",
                f"Write `{'=?=' if operator == '==' else '=!='} UNDEFINED`.",
            )


def string_arithmetic(definition: Definition, parts: list[Definition], effect: str) -> Result:
    return result(
        "comparison-without-brackets",
        "warning",
        next((part for part in parts if multiplies_a_string(part.written)), definition),
        f"{definition.name} does arithmetic on a string, as * and + bind more tightly than a "
        "comparison.",
        effect,
        'Put each comparison in brackets, as in `(TARGET.Owner =?= "NAME") * 10`.',
    )
