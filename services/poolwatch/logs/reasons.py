"""What the reasons and codes that HTCondor gives for the end of a run mean."""

import re

from poolwatch.logs.names import split_slot
from poolwatch.model.events import Outcome

_ERROR_FROM = re.compile(r"Error from (?:starter on )?([^\s:]+):")
_VACATE_CODES: dict[int, tuple[Outcome, str]] = {
    1000: ("evicted", "vacate_command"),
    1001: ("evicted", "vacate_command"),
    1002: ("exception", ""),
    1004: ("evicted", "vacate_command"),
    # The shadow writes this when no reason reached it, as after preemption by rank or priority.
    1005: ("evicted", ""),
    1007: ("exception", ""),
    1008: ("lost", ""),
    1010: ("evicted", "vacate_command"),
    1011: ("evicted", "preempt_policy"),
    1012: ("evicted", "startd_shutdown"),
    1013: ("evicted", "startd_shutdown"),
    1014: ("evicted", "drain"),
    1018: ("evicted", "machine_rank"),
    1019: ("evicted", "user_priority"),
    1020: ("exception", ""),
    1021: ("exception", ""),
    1022: ("evicted", "vacate_command"),
    1023: ("removed", ""),
    1024: ("exception", ""),
    1025: ("requeued", ""),
}
NEVER_STARTED_CODES = frozenset({1003, 1006, *range(1026, 1037)})


def vacate_meaning(code: int, subcode: int) -> tuple[Outcome, str]:
    """The outcome and cause behind the code in event 004, which has one from 24.3."""
    if 0 < code < 1000:
        # A hold code. With such a subcode the job is tried again instead of being held.
        return ("exception", "") if subcode <= -1000 else ("held", "")
    return _VACATE_CODES.get(code, ("evicted", ""))


def reconnect_failure(reason: str) -> str:
    if "disconnected too long" in reason:
        return "lease_expired"
    # The startd still has the claim but no starter. A missing claim says less: it may have
    # expired, or the startd may have been restarted.
    return "starter_died" if "Job not found at execution machine" in reason else ""


def erring_slot(reason: str) -> tuple[str, str]:
    """The slot and machine in `Error from slot1@host: ...`."""
    found = _ERROR_FROM.match(reason)
    return split_slot(found[1]) if found else ("", "")
