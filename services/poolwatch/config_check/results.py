"""What a check reports."""

from msgspec import Struct

from poolwatch.ads.wording import safe, shorten
from poolwatch.config_check.config import Definition, Place
from poolwatch.logs.redaction import redact
from poolwatch.model.findings import Severity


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
        setting = shorten(redact(f"{knob} = {safe(written)}"), 300) if quote else ""
    return Result(
        check,
        severity,
        redact(place.file),
        place.line,
        *map(redact, (place.origin, knob, setting, problem, consequence, fix)),
    )
