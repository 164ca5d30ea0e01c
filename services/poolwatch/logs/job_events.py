"""What each event of a job event log means, whichever form the log has."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from poolwatch.logs.event_usage import requests_in_ad
from poolwatch.logs.names import address_of, host_of, split_slot
from poolwatch.logs.reasons import (
    NEVER_STARTED_CODES,
    erring_slot,
    reconnect_failure,
    vacate_meaning,
)
from poolwatch.model.events import (
    JobDescribedEvent,
    JobEvent,
    JobHeldEvent,
    JobLog,
    JobOtherEvent,
    JobReleasedEvent,
    JobRemovedEvent,
    JobSubmittedEvent,
    JobSuspendedEvent,
    Origin,
    RunDisturbedEvent,
    RunEndedEvent,
    RunStartedEvent,
)
from poolwatch.model.ids import group_of
from poolwatch.model.usage import NO_RESOURCES

MEANINGFUL_CODES = frozenset({0, 1, 2, 4, 5, 7, 9, 10, 11, 12, 13, 16, 21, 22, 23, 24, 28})

_NODE = re.compile(r'(?:DAG Node: +|DAGNodeName = ")([^\s"]{1,300})')
_Head = tuple[datetime, str, str, str, int, str, str, JobLog, int]
Attributes = Mapping[str, Any]
"""An event as HTCondor's own ClassAd form names it. Text must already be redacted."""


def job_event(at: Origin, job: str, code: int, ad: Attributes) -> JobEvent:
    head: _Head = (*at, job, "events", code)
    if "-" in job:
        return JobOtherEvent(*head)
    match code:
        case 0:
            return JobSubmittedEvent(*head, address_of(_text(ad, "SubmitHost")), _node(ad))
        case 1:
            slot, machine = split_slot(_text(ad, "SlotName"))
            where = _text(ad, "ExecuteHost")
            return RunStartedEvent(
                *head, machine or (host_of(where) if where[:1] == "<" else ""), slot
            )
        case 2:
            return RunEndedEvent(*head, "exception", reason="The job's file is not executable")
        case 4:
            return _vacated(RunEndedEvent(*head, reason=_text(ad, "Reason")), ad)
        case 5:
            return _with_exit(RunEndedEvent(*head, "completed"), ad)
        case 7:
            slot, machine = erring_slot(reason := _text(ad, "Message"))
            return RunEndedEvent(*head, "exception", reason=reason, machine=machine, slot=slot)
        case 9:
            return JobRemovedEvent(*head, _text(ad, "Reason"))
        case 10 | 11:
            return JobSuspendedEvent(*head, resumed=code == 11)
        case 12:
            subcode = _number(ad, "HoldReasonSubCode") or 0
            return JobHeldEvent(
                *head, _text(ad, "HoldReason"), _number(ad, "HoldReasonCode"), subcode
            )
        case 13:
            return JobReleasedEvent(*head, _text(ad, "Reason"))
        case 16:
            return JobOtherEvent(*head, _number(ad, "ReturnValue"))
        case 21 if ad.get("CriticalError", True):
            machine = split_slot(_text(ad, "ExecuteHost"))[1]
            return RunDisturbedEvent(*head, "starter_error", _text(ad, "ErrorMsg"), machine)
        case 22:
            reason = _text(ad, "DisconnectReason")
            restarted = "schedd now running again" in reason
            machine = split_slot(_text(ad, "StartdName"))[1]
            return RunDisturbedEvent(
                *head, "schedd_restarted" if restarted else "disconnected", reason, machine
            )
        case 23:
            return RunDisturbedEvent(*head, "reconnected")
        case 24:
            slot, machine = split_slot(_text(ad, "StartdName"))
            cause = reconnect_failure(reason := _text(ad, "Reason"))
            return RunEndedEvent(*head, "lost", cause, reason, machine=machine, slot=slot)
        # It follows every event, but those of the submit and the starts are enough.
        case 28 if ad.get("TriggerEventTypeNumber", 0) in (0, 1):
            group = _text(ad, "AcctGroup") or group_of(_text(ad, "AccountingGroup"))
            owner, requested = _text(ad, "Owner"), requests_in_ad(ad)
            if owner or group or requested != NO_RESOURCES:
                return JobDescribedEvent(*head, owner, group, requested)
    return JobOtherEvent(*head)


def _node(ad: Attributes) -> str:
    found = _NODE.search(_text(ad, "LogNotes"))
    return found[1] if found else ""


def _vacated(event: RunEndedEvent, ad: Attributes) -> JobEvent:
    if ad.get("TerminatedAndRequeued"):
        event.outcome = "requeued"
        return _with_exit(event, ad)
    code = _number(ad, "ReasonCode") or 0
    if code in NEVER_STARTED_CODES:
        at = (event.time, event.host, event.file, event.source, event.offset, event.text)
        return RunDisturbedEvent(*at, event.job, "events", 4, "never_started", event.reason)
    event.outcome, event.cause = vacate_meaning(code, _number(ad, "ReasonSubCode") or 0)
    event.checkpointed = bool(ad.get("Checkpointed"))
    event.slot, event.machine = erring_slot(event.reason)
    return event


def _with_exit(event: RunEndedEvent, ad: Attributes) -> RunEndedEvent:
    event.exit_code, event.signal = _number(ad, "ReturnValue"), _number(ad, "TerminatedBySignal")
    return event


def _text(ad: Attributes, name: str) -> str:
    value = ad.get(name)
    return value.strip() if isinstance(value, str) else ""


def _number(ad: Attributes, name: str) -> int | None:
    value = ad.get(name)
    return value if type(value) is int and abs(value) < 2**53 else None
