"""A peer that daemons keep turning away."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    Limits,
    Machine,
    MachineDetector,
    PeerRefused,
    Result,
    WakeAt,
    burst,
    listed,
    times,
)
from poolwatch_detectors._causes import commonest

_NOT_AUTHENTICATED = (
    "No method of authentication worked, so the peer never got as far as a command. Check its "
    "token (`condor_token_list`: issuer, signing key, expiry), its clock, and that both sides "
    "share one of SEC_DEFAULT_AUTHENTICATION_METHODS. `condor_ping -verbose WRITE` from there "
    "shows each attempt."
)
_NOT_AUTHORIZED = (
    "The peer is known, but not allowed. If it belongs in the pool, add {who} to ALLOW_{level} on "
    "{host}, take it out of DENY_{level}, and run condor_reconfig. If not, stop HTCondor on it."
)
_LIMITED_TOKEN = (
    "Its token was issued with -authz, and that list does not cover the command. ALLOW_ settings "
    "cannot widen it. If the peer belongs in the pool, issue it a token that also has -authz "
    "{level} with condor_token_create, put that in place of the old one in its tokens.d, and run "
    "condor_reconfig there."
)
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
            who = last.user if "@" in last.user and "unauth" not in last.user else last.address
            advice = _NOT_AUTHORIZED.format(who=who, level=level, host=last.line.host)
        else:
            why, advice = "it could not authenticate", _NOT_AUTHENTICATED
        quiet_from = refusals[-1].time + self.quiet
        yield WakeAt(quiet_from)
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
            machines={machine.name: refusals.total},
            knobs=(f"DENY_{level}", f"ALLOW_{level}")
            if cause == "not_authorized" and not last.limited_token
            else (),
        )
