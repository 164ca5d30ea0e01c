"""Classifies why a job was held: by its codes where it has them, else by its words."""

import re
from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from poolwatch.model.events import JobHeldEvent
from poolwatch.model.evidence import Evidence
from poolwatch.model.job import Fault, Hold, Run, Side

_SAME_ENDING = timedelta(seconds=10)
_BY_CODE = {
    1: "requested",
    **dict.fromkeys((15, 16), "routine"),
    **dict.fromkeys((3, 5, 21, 26, 27), "policy"),
    **dict.fromkeys((4, 23, 49), "credentials"),
    6: "executable",
    **dict.fromkeys((13, 32), "input_transfer"),
    **dict.fromkeys((12, 33, 36), "output_transfer"),
    **dict.fromkeys((7, 8, 9, 10), "standard_streams"),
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
        (
            "run_time",
            r"run ?time|wall ?(?:clock|time)|duration|time limit|Current\w*Start\w*Date"
            r"|^(?!.*JobStatus *=[=?]=? *[15]).*JobStatus *=[=?]=? *2.*EnteredCurrentStatus",
        ),
    )
]
_RECEIVING = r"(?:at \S+ )?(?:failed to (?:receive|write)|- \W*Error: [^|]{0,40}writing to)"
# Before 9.11.1 codes 12 and 13 name the side that failed, so only the words give the direction.
_DIRECTIONS = [
    ("input_transfer", re.compile(r"[Tt]ransfer input files|SHADOW at \S+ failed to send")),
    ("output_transfer", re.compile(r"[Tt]ransfer output files|STARTER at \S+ failed to send")),
    ("input_transfer", re.compile(rf"STARTER {_RECEIVING}")),
    ("output_transfer", re.compile(rf"SHADOW {_RECEIVING}")),
]
_BY_WORDS = [
    ("requested", re.compile(r"via condor_hold|Python-initiated action|held by user")),
    ("routine", re.compile(r"submitted on hold|Spooling input")),
    ("executable", re.compile(r"Failed to execute")),
    ("standard_streams", re.compile(r"Failed to open .* as standard ")),
    ("policy", re.compile(r"expression '.*' evaluated to")),
]
_FILE = re.compile(
    r"(?:reading from(?: file)?|writing to(?: file)?|write to file|sending file(?!s)|"
    r"Failed to (?:execute|open)|URL file =) '?([^\s']+?)'?(?::? \(errno|: |\s|$)"
)
_URL = re.compile(r"\b([a-z][a-z0-9+.-]{1,20}://[^\s'\"|)]*[^\s'\"|).,;:])")
_PLUGIN = re.compile(r"URL file =|FILETRANSFER:|using protocol|\w_plugin\b|transfer plugin")
_OF_A_SERVER = re.compile(r"[Ss]erver|returned error|HTTP|\b50\d\b")
_ABOUT_A_FILE = re.compile(r"errno|://|No space left|quota exceeded")
_READ_OR_WRITE = re.compile(r"reading from|writ(?:e|ing) to")
_FAULTS: list[tuple[Fault, re.Pattern[str]]] = [
    ("too_large", re.compile(r"max total (?:up|down)load bytes exceeded")),
    ("no_space", re.compile(r"No space left|not enough space on the disk")),
    ("quota", re.compile(r"[Dd]is[kc] quota exceeded")),
    ("missing", re.compile(r"No such file")),
    ("denied", re.compile(r"Permission denied|Read-only file system")),
]
_BY_ERRNO: dict[int, Fault] = {2: "missing", 13: "denied", 28: "no_space", 122: "quota"}
_ERRNO_CODES = (6, 7, 8, 9, 10, 12, 13, 14)
_ABOUT_FILES = (
    "input_transfer", "output_transfer", "standard_streams", "executable", "submit_directory",
    "container", "other",
)  # fmt: skip
_MACHINE = re.compile(r"(?:Error from (?:starter on )?|execution point )(?:[^\s@]+@)*([\w.-]*\w)")


def classify(event: JobHeldEvent) -> Hold:
    return _hold(event.quote(), event.reason, event.hold_code, event.hold_subcode)


def explained(hold: Hold, runs: Sequence[Run]) -> Hold:
    """The hold, with what only the run that it ended can tell."""
    if hold.deliberate:
        return hold
    ended = (run for run in reversed(runs) if run.ended and run.outcome in ("held", "exception"))
    run = next((run for run in ended if abs(run.time - hold.time) <= _SAME_ENDING), None)
    if run is None:
        return hold
    # Some versions give the reason only in the shadow's exception.
    if not hold.reason or hold.fault == "url":
        reason = hold.reason or run.reason
        hold = _hold(hold.line, reason, hold.code, hold.subcode, run.executed)
    return hold if hold.machine or not run.machine else replace(hold, machine=run.machine)


def _hold(
    line: Evidence, reason: str, code: int | None, subcode: int, executed: bool | None = None
) -> Hold:
    url, machine = _URL.search(reason), _MACHINE.search(reason)
    cause = _cause(reason, code, subcode)
    by_plugin = _PLUGIN.search(reason) is not None
    if by_plugin and cause == "other" and executed is not None:
        cause = "output_transfer" if executed else "input_transfer"
    file = (url if by_plugin else None) or _FILE.search(reason)
    fault = _fault(reason, code, subcode, by_plugin)
    return Hold(
        line=line,
        cause=cause,
        reason=reason,
        code=code,
        subcode=subcode,
        file=file[1] if file else "",
        side=_side(reason, cause, fault, by_plugin),
        machine=machine[1].lower() if machine else "",
        fault=fault if cause in _ABOUT_FILES else "",
    )


def limit_named(reason: str) -> str:
    """The resource that a policy's words are about. One that checks several names none."""
    limits = [limit for limit, words in _LIMITS if words.search(reason)]
    return limits[0] if len(limits) == 1 else ""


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
    # A path such as /scratch/dir_12, in an error about a file, names no limit.
    by_words = not code and (cause == "policy" or not (cause or _ABOUT_A_FILE.search(reason)))
    if (code in _POLICY_CODES or by_words) and (limit := limit_named(reason)):
        return limit
    return cause or ("other" if reason else "unknown")


def _fault(reason: str, code: int | None, subcode: int, by_plugin: bool) -> Fault:
    if code in (32, 33):
        return "too_large"
    for fault, words in _FAULTS:
        # A server's "not found" or "quota exceeded" says nothing of either host.
        if words.search(reason) and (not by_plugin or _is_local(fault, reason)):
            return fault
    if by_plugin:
        return "url"
    return _BY_ERRNO.get(subcode, "") if code in _ERRNO_CODES else ""


def _is_local(fault: Fault, reason: str) -> bool:
    return fault in ("no_space", "quota") and not _OF_A_SERVER.search(reason)


def _side(reason: str, cause: str, fault: Fault, by_plugin: bool) -> Side:
    if fault == "url":
        return ""
    if not cause.endswith("_transfer"):
        by_starter = cause in ("executable", "standard_streams") or _MACHINE.match(reason)
        if cause == "submit_directory" and not by_starter:
            return "submit"
        return "execute" if by_starter and fault in ("no_space", "quota") else ""
    if by_plugin:
        return "execute" if cause == "input_transfer" else ""
    # Input is read on the submit host and written on the machine, and output the other way round.
    if found := _READ_OR_WRITE.search(reason):
        at_source = found[0].startswith("read")
    elif found := re.search(r"failure at (?:the )?(access|execution) point", reason):
        return "submit" if found[1] == "access" else "execute"
    elif fault in ("no_space", "quota"):
        at_source = False
    else:
        return ""
    return "submit" if at_source == (cause == "input_transfer") else "execute"
