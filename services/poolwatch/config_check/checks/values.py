"""Values that make the daemon which reads them exit."""

import re
from collections.abc import Iterator, Sequence

from poolwatch.config_check.checks.spelling import within
from poolwatch.config_check.config import Config, Definition, Value
from poolwatch.config_check.expressions import fault
from poolwatch.config_check.knobs import BOOLEANS, DAEMONS, NUMBERS, reader_of
from poolwatch.config_check.results import Result, result

# Each of these parses as an expression, or nearly, and comes to no number or truth.
_WORD = re.compile(r'(?!(true|false)$)([a-z_]\w*|"[^"]*")', re.IGNORECASE)
_WITH_UNIT = re.compile(r"[\d.]+\s*([a-z]{2,}|[dhs%])", re.IGNORECASE)


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    for host in hosts:
        for definition in host.live():
            if definition.knob in BOOLEANS or definition.knob in NUMBERS:
                yield from _wrong_type(definition, host.value(definition, definition.prefix))
        yield from _unknown_daemon(host)


def _wrong_type(definition: Definition, value: Value) -> Iterator[Result]:
    if not (value.text and value.exact):
        return
    why = fault(value.text)
    if why and reader_of(definition.knob):
        return  # `does-not-parse` has it.
    if why or _WORD.fullmatch(value.text) or _WITH_UNIT.fullmatch(value.text):
        wanted = "True or False" if definition.knob in BOOLEANS else "a number with no unit"
        yield result(
            "bad-value",
            "critical",
            definition,
            f"{definition.name} must be {wanted}" + (f", and {why}." if "#" in why else "."),
            "A daemon that reads it exits.",
            f"Write {wanted}, with nothing after it.",
        )


def _unknown_daemon(host: Config) -> Iterator[Result]:
    daemons = host.get("DAEMON_LIST", "MASTER")
    if not (daemons.definition and daemons.certain) or host.partial:
        return
    for name in map(str.upper, daemons.items):
        if name in DAEMONS or host.find(name):
            continue
        meant = [known for known in DAEMONS if within(name, known, 1) and known not in name]
        if name.startswith("#"):
            problem, fix = "A # in DAEMON_LIST begins no comment.", "Give it a line of its own."
        elif meant and len(name) > 4 and name.isalpha():
            problem, fix = f"DAEMON_LIST names {name}, which is no daemon.", f"Write {meant[0]}."
        else:
            continue
        consequence = "The master exits at start-up, as it has no path for such a daemon."
        yield result("bad-value", "critical", daemons.definition, problem, consequence, fix)
        return
