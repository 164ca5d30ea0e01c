"""Classifies why a job was held: by its codes where it has them, else by its words."""

import re
from typing import Literal

from poolwatch.model.events import JobHeldEvent
from poolwatch.model.job import Hold

_BY_CODE = {
    1: "requested",
    **dict.fromkeys((15, 16), "routine"),
    **dict.fromkeys((3, 5, 21, 26, 27), "policy"),
    **dict.fromkeys((4, 23, 49), "credentials"),
    6: "executable",
    **dict.fromkeys((8, 10, 13, 32), "input_transfer"),
    **dict.fromkeys((7, 9, 12, 33, 36), "output_transfer"),
    **dict.fromkeys((14, 22), "submit_directory"),
    **dict.fromkeys((19, 43, 44, 48), "hook"),
    **dict.fromkeys((35, 45), "container"),
    **dict.fromkeys((46, 47), "run_time"),
    34: "memory",
}
_POLICY_CODES = (3, 21, 26, 34)
_BY_SUBCODE = {102: "memory", 104: "disk"}
_LIMITS = [
    (cause, re.compile(words, re.IGNORECASE))
    for cause, words in (
        ("memory", r"memory|ResidentSetSize|ImageSize|\bOOM\b"),
        ("disk", r"disk|scratch"),
        ("run_time", r"run ?time|wall ?(?:clock|time)|duration"),
    )
]
# Before 9.11.1 codes 12 and 13 name the side that failed, so only the words give the direction.
_DIRECTIONS = [
    ("input_transfer", re.compile(r"[Tt]ransfer input files|SHADOW at \S+ failed to send")),
    ("output_transfer", re.compile(r"[Tt]ransfer output files|STARTER at \S+ failed to send")),
    ("input_transfer", re.compile(r"STARTER (?:at \S+ )?failed to receive")),
    ("output_transfer", re.compile(r"SHADOW (?:at \S+ )?failed to receive")),
]
_BY_WORDS = [
    ("requested", re.compile(r"via condor_hold|Python-initiated action|held by user")),
    ("routine", re.compile(r"submitted on hold|Spooling input")),
    ("executable", re.compile(r"Failed to execute")),
    ("policy", re.compile(r"expression '.*' evaluated to")),
]
_FILE = re.compile(
    r"(?:reading from(?: file)?|writing to(?: file)?|write to file|Failed to (?:execute|open)"
    r"|URL file =) '?([^\s']+?)'?(?::? \(errno|: |\s|$)"
)
_MACHINE = re.compile(r"(?:Error from (?:starter on )?|execution point )(?:[^\s@]+@)*([\w.-]*\w)")


def classify(event: JobHeldEvent) -> Hold:
    reason = event.reason
    file, machine = _FILE.search(reason), _MACHINE.search(reason)
    cause = _cause(reason, event.hold_code, event.hold_subcode)
    return Hold(
        event.quote(),
        cause,
        reason,
        event.hold_code,
        event.hold_subcode,
        file[1] if file else "",
        _side(reason, cause),
        machine[1].lower() if machine else "",
    )


def _cause(reason: str, code: int | None, subcode: int) -> str:
    if code in (None, 0, 11, 12, 13, 18):
        for cause, words in _DIRECTIONS:
            if words.search(reason):
                return cause
    if code in (21, 34) and subcode in _BY_SUBCODE:
        return _BY_SUBCODE[subcode]
    cause = _BY_CODE.get(code or 0) or next(
        (cause for cause, words in _BY_WORDS if words.search(reason)), ""
    )
    if code in _POLICY_CODES or (not code and cause in ("", "policy")):
        limits = [limit for limit, words in _LIMITS if words.search(reason)]
        # An expression that checks several limits does not say which one was passed.
        if len(limits) == 1:
            return limits[0]
    return cause or ("other" if reason else "unknown")


def _side(reason: str, cause: str) -> Literal["submit", "execute", ""]:
    if not cause.endswith("_transfer"):
        return ""
    if found := re.search(r"failure at (access|execution) point", reason):
        return "submit" if found[1] == "access" else "execute"
    if found := re.search(r"reading from|writ(?:e|ing) to", reason):
        at_source = found[0] == "reading from"
        return "submit" if at_source == (cause == "input_transfer") else "execute"
    return ""
