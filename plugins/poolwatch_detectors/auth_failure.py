"""A peer that daemons keep turning away."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    Limits,
    Machine,
    MachineDetector,
    PeerRefused,
    Quiet,
    Result,
    WakeAt,
    burst,
    listed,
    times,
)
from poolwatch_detectors._causes import commonest
from poolwatch_detectors.remedies.access import AUTH_FAILURE, details_of, is_shared

_NOT_AUTHENTICATED = (
    "No method of authentication worked, so the peer never got as far as a command. Check its "
    "token (`condor_token_list`: issuer, signing key, expiry), its clock, and that both sides "
    "share one of SEC_DEFAULT_AUTHENTICATION_METHODS. From there, "
    "`condor_ping -verbose -type collector WRITE` shows each attempt."
)
_NOT_AUTHORIZED = (
    "The peer is known as {who}, but the lists of {host} do not give it {level} access: a DENY_ "
    "list covers it, or no ALLOW_ list does. If it does not belong in the pool, that is right."
)
_NO_NAME = (
    "{host} knows the peer only as {who}, a name that all unmapped or anonymous peers share. "
    "Allowing that would let anyone in. If the peer belongs in the pool, map its certificate or "
    "principal to a name of its own, or give it a token."
)
_LIMITED_TOKEN = (
    "Its token was issued with -authz, and that list does not cover the command. ALLOW_ settings "
    "cannot widen it. If the peer belongs in the pool, issue it a token that also has -authz "
    "{level} with condor_token_create, put that in place of the old one in its tokens.d, and run "
    "condor_reconfig there."
)
_ACCEPTED = "The collector has since taken the updates that it had refused."
_LEVELS = {
    "UPDATE_STARTD": "ADVERTISE_STARTD",
    "UPDATE_MASTER": "ADVERTISE_MASTER",
    "UPDATE_SCHEDD": "ADVERTISE_SCHEDD",
    "UPDATE_SUBMITTOR": "ADVERTISE_SCHEDD",
    "QUERY": "READ",
    "QMGMT_WRITE": "WRITE",
}


class AuthFailure(MachineDetector):
    """One peer is refused again and again. It is named by its address if no log gives a name."""

    unit = "refusal"
    alert_summary = "A peer keeps being refused."
    remedies = AUTH_FAILURE
    wakes_on = {PeerRefused}

    refusals: Annotated[Count, "How many refusals make a finding.", Limits(most=32)] = 5
    window: Annotated[timedelta, "The time that they must fall in."] = timedelta(hours=24)
    quiet: Annotated[timedelta, "How long after the last one it resolves."] = timedelta(minutes=30)

    def check(self, machine: Machine) -> Iterator[Result]:
        refusals = machine.refusals
        if not burst(refusals, self.refusals, self.window):
            return
        cause = commonest([refusal.why for refusal in refusals.items[-16:]])
        shown = [refusal for refusal in refusals if refusal.why == cause]
        last, level = shown[-1], shown[-1].level or "WRITE"
        by = listed(f"the {r.daemon.lower() or 'daemon'} on {r.line.host}" for r in shown)
        address = f" ({last.address})" if last.address != machine.name else ""
        if last.limited_token:
            why = f"its token does not allow {listed(r.command for r in shown)}"
            needed = [name for start, name in _LEVELS.items() if last.command.startswith(start)]
            advice = _LIMITED_TOKEN.format(level=needed[0] if needed else "for that command")
        elif cause == "not_authorized":
            why = f"it may not send {listed(r.command for r in shown) or 'that command'}"
            advice = (_NO_NAME if is_shared(last.user) else _NOT_AUTHORIZED).format(
                who=last.user or "unauthenticated", level=level, host=last.line.host
            )
        else:
            why, advice = "it could not authenticate", _NOT_AUTHENTICATED
        quiet_from = refusals[-1].time + self.quiet
        yield WakeAt(quiet_from)
        # A peer that is still refused would have tried again by then.
        gap = max((b.time - a.time for a, b in pairwise(refusals.items[-8:])), default=timedelta())
        yield WakeAt(overdue := refusals[-1].time + max(2 * gap, timedelta(minutes=1)))
        accepted = machine.now >= overdue and _is_accepted(machine)
        yield Finding(
            summary=f"{machine.name}{address} was refused {times(refusals.total)} by {by}: {why}.",
            advice=advice,
            cause=cause,
            confidence="confirmed",
            count=refusals.total,
            evidence=[shown[0], *shown[-2:]],
            first_seen=refusals.first,
            last_seen=refusals[-1].time,
            ongoing=machine.now < quiet_from,
            quiet=Quiet(refusals[-1].time, _ACCEPTED) if accepted else None,
            machines={machine.name: refusals.total},
            details=details_of(shown),
            knobs=(f"DENY_{level}", f"ALLOW_{level}")
            if cause == "not_authorized" and not last.limited_token
            else (),
        )


def _is_accepted(machine: Machine) -> bool:
    """One daemon of a host may get in while another is refused, so each must have been heard."""
    last = machine.refusals[-1]
    refused = {
        level.removeprefix("ADVERTISE_")
        for refusal in machine.refusals
        for start, level in _LEVELS.items()
        if refusal.command.startswith(start) and start != "QUERY"
    }
    return (
        last.daemon == "COLLECTOR"
        and bool(refused)
        and all(machine.heard.get(daemon, last.time) > last.time for daemon in refused)
    )
