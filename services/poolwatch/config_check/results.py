"""What a check reports."""

from msgspec import Struct

from poolwatch.ads.wording import shorten
from poolwatch.config_check.config import Definition, Place
from poolwatch.model.findings import Severity
from poolwatch.redaction import redact, redact_setting


class Result(Struct, frozen=True):
    """`setting` quotes the definition, and `origin` is the file that a summary says it is from."""

    check: str
    severity: Severity
    file: str
    line: int
    origin: str
    knob: str
    setting: str
    problem: str
    consequence: str
    fix: str


def result(
    check: str,
    severity: Severity,
    at: Definition | Place,
    problem: str,
    consequence: str,
    fix: str,
    quote: bool = True,
) -> Result:
    place, knob, setting = at, "", ""
    if isinstance(place, Definition):
        knob, written, place = place.name, " ".join(place.written.split()), place.place
        setting = shorten(f"{redact(knob)} = {redact_setting(knob, written)}", 300) if quote else ""
    return Result(
        check,
        severity,
        redact(place.file),
        place.line,
        redact(place.origin),
        redact(knob),
        setting,
        *map(redact, (problem, consequence, fix)),
    )
