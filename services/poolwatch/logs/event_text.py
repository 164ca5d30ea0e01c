"""The body of a job event in text form, as the attributes that its ClassAd form has."""

import re
from typing import Any

from poolwatch.logs.decoding import BLANKS
from poolwatch.logs.parser import excerpt, is_wrapped

SINFUL = re.compile(r"<[^<>\s]{1,2000}+(?:>|(?=\s|$))")
"""Its end is missing where a terminal cut the line."""
_SLOT = re.compile(r"SlotName:\s+(\S{1,300})", re.ASCII)
_EXIT = re.compile(r"\((?:return\s+value\s+(-?\d{1,10})|signal\s+(\d{1,10}))\)")
_REQUEUED = re.compile(r"[\s>]*+\(\d\) Job terminated and was requeued")
_CODES = re.compile(r"Code\s+(-?\d{1,10})\s+Subcode\s+(-?\d{1,10})")
_FROM = re.compile(r"\b(\w++) from \S++(?: on (\S+):)?")
_RECONNECT = re.compile(r"reconnect\s+to\s+([^\s,]+)", re.ASCII)
# Lines of a body that are not its reason: flags, usage, byte counts, codes and the resource table.
_NOT_A_REASON = re.compile(
    r"\(\d\) |\S{0,9}Usr +\d|[\d.e+-]+ +- +|Code -?\d+ Subcode|Partitionable Resources"
    r"|Trying to reconnect|Can not reconnect|Reason unspecified"
)
_DESCRIBING = re.compile(
    r"\n[ >]*+(Owner|AcctGroup|AccountingGroup|Request[A-Za-z]{3,6}|TriggerEventTypeNumber) = "
    r'(?:"([^"\n]{1,200})"|(\d{1,15}) *+(?=\n|\Z))'
)
_REASON_ATTRIBUTES = {7: "Message", 12: "HoldReason", 21: "ErrorMsg", 22: "DisconnectReason"}


def read_body(code: int, title: str, body: str) -> tuple[dict[str, Any], str]:
    """The event's attributes, and its reason, if it gives one. `title` is already clean."""
    body = body.rstrip(BLANKS)
    if code <= 1:
        found = SINFUL.search(title) or SINFUL.match(excerpt(body.lstrip(" \t\n>")))
        sinful = found[0] if found else ""
        if code == 0:
            return {"SubmitHost": sinful, "LogNotes": excerpt(body) if "DAG" in body else ""}, ""
        slot = _SLOT.search(body)
        return {"ExecuteHost": sinful, "SlotName": excerpt(slot[1]) if slot else ""}, ""
    if code in (10, 11):
        return {}, ""
    if code == 28:
        stated = _DESCRIBING.findall(body)
        return {name: excerpt(text) if text else int(number) for name, text, number in stated}, ""
    ad: dict[str, Any] = {}
    requeued = code == 4 and _REQUEUED.match(body) is not None
    if (code in (5, 16) or requeued) and (ended := _EXIT.search(body, 0, 600)):
        ad["ReturnValue" if ended[1] else "TerminatedBySignal"] = int(ended[1] or ended[2])
    if code in (5, 16):
        return ad, ""
    reason = ad[_REASON_ATTRIBUTES.get(code, "Reason")] = _reason(body)
    if code == 4:
        ad["TerminatedAndRequeued"] = requeued
        ad["Checkpointed"] = "(1) Job was checkpointed" in body
        if codes := _CODES.search(title):
            ad["ReasonCode"], ad["ReasonSubCode"] = int(codes[1]), int(codes[2])
    elif code == 12 and (all_codes := _CODES.findall(body)):
        ad["HoldReasonCode"], ad["HoldReasonSubCode"] = map(int, all_codes[-1])
    elif code == 21 and (source := _FROM.search(title)):
        ad["CriticalError"], ad["ExecuteHost"] = source[1] == "Error", source[2]
    elif code in (22, 24) and (target := _RECONNECT.search(body)):
        ad["StartdName"] = excerpt(target[1])[:300]
    return ad, reason


def _reason(body: str) -> str:
    lines = body.split("\n")
    for number, line in enumerate(lines):
        reason = line.lstrip(" \t>").rstrip(BLANKS)
        if reason.startswith("Partitionable Resources"):
            break
        if reason and not _NOT_A_REASON.match(reason, 0, 80):
            for more in lines[number + 1 : number + 30]:
                if more[:1] in " \t" or _NOT_A_REASON.match(more, 0, 80):
                    break
                if not is_wrapped(line, more):
                    break
                reason, line = f"{reason} {more.strip(BLANKS)}", more
            return excerpt(reason.removeprefix("Reason: "))
    return ""
