"""A machine that is matched again and again, but never claimed."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from typing import Annotated

from poolwatch.sdk import (
    ContactFailed,
    Count,
    Dropout,
    FailedClaim,
    Finding,
    Limits,
    Machine,
    MachineDetector,
    Result,
    WakeAt,
    duration,
    listed,
    plural,
    times,
)
from poolwatch_detectors._causes import commonest
from poolwatch_detectors.remedies.machines import CLAIM_FAILURE

_DEFAULT_LIFETIME = timedelta(minutes=15)
_CAUSES = {
    "refused": (
        "its startd refused the claim",
        "The negotiator matches the slot's ad, and the startd then evaluates START again on the "
        "slot as it is. They disagree if START reads something that changes, or that is smaller in "
        "a dynamic slot, such as Memory or Cpus: use TotalMemory or the job's RequestMemory "
        "there. The StartLog of {name} gives the reason for each refusal.",
    ),
    "unreachable": (
        "the schedd could not reach its startd",
        "The machine reaches the collector, but {schedds} must also connect to it. Open its port "
        "(9618 by default) in every firewall between them, or set CCB_ADDRESS behind NAT. If the "
        "startd is down, the MasterLog of {name} says why.",
    ),
    "not_authorized": (
        "its startd does not let the schedd claim it",
        "ALLOW_DAEMON on {name} leaves {schedds} out, or DENY_DAEMON covers it. The StartLog "
        "there names the identity that was refused.",
    ),
}
_KNOBS = {"refused": ("START",), "not_authorized": ("ALLOW_DAEMON", "DENY_DAEMON")}


class ClaimFailure(MachineDetector):
    """Matches to one machine never become claims, so the matched jobs do not start."""

    unit = "failed claim"
    alert_summary = "Jobs are matched to machines that they cannot claim."
    explained_by = {
        "auth_failure": ["not_authorized"],
        "crash_loop": ["unreachable"],
        "disk_full": ["unreachable"],
    }
    remedies = CLAIM_FAILURE
    wakes_on = {ContactFailed}
    routine_when_opportunistic = True

    matches: Annotated[Count, "How many must fail, with no job started.", Limits(most=32)] = 3
    window: Annotated[timedelta, "The time that they must fall in."] = timedelta(hours=1)
    quiet: Annotated[timedelta, "How long after the last one it resolves."] = timedelta(minutes=30)

    def check(self, machine: Machine) -> Iterator[Result]:
        history = machine.failed_claims or machine.refused_claims
        # A machine that has gone is matched until its ads expire. That is `stale_ad`.
        claims = [c for c in history if not any(_was_gone(c, d) for d in machine.dropouts)]
        if not self._is_persistent(claims):
            return
        cause = commonest([claim.how for claim in claims[-8:]])
        shown = [claim for claim in claims if claim.how == cause]
        first = history.first if len(claims) == len(history) and history.first else claims[0].time
        last, count = claims[-1], history.total - len(history) + len(claims)
        quiet_from = last.time + self.quiet
        yield WakeAt(quiet_from, last.line.host)
        schedds = sorted({claim.line.host for claim in shown}) if machine.failed_claims else []
        jobs = sorted({claim.job for claim in shown if claim.job})
        why, advice = _CAUSES[cause]
        own = [claim for claim in machine.refused_claims if cause == "refused"][-1:]
        if own and own[0].clause:
            why += f", as `{own[0].clause}` was false"
        which = f" for {plural(len(jobs), 'job').split()[1]} {listed(jobs)}" if jobs else ""
        which += f" of {listed(schedds)}" if jobs else f" for {listed(schedds)}" * bool(schedds)
        yield Finding(
            summary=f"{machine.name} was matched {times(count)} in {duration(last.time - first)}"
            f"{which}, and nothing started: {why}.",
            advice=advice.format(name=machine.name, schedds=listed(schedds) or "the submit host"),
            cause=cause,
            confidence="confirmed",
            count=count,
            evidence=[shown[0], *shown[-2:], *own],
            first_seen=first,
            last_seen=last.time,
            ongoing=machine.now_at(last.line) < quiet_from,
            machines={machine.name: count},
            details={"schedds": listed(schedds)},
            knobs=_KNOBS.get(cause, ()),
            caused_by=[
                ("disk_full", {"machine": machine.name}),
                ("crash_loop", {"machine": machine.name, "daemon": "STARTD"}),
                *(("auth_failure", {"machine": schedd}) for schedd in schedds),
            ],
        )

    def _is_persistent(self, claims: list[FailedClaim]) -> bool:
        """In a busy pool some claims always lose a race, and several of one cycle at once."""
        jobs = Counter((claim.line.host, claim.job) for claim in claims if claim.job)
        for start in range(len(claims)):
            near = [c for c in claims[start:] if c.time - claims[start].time <= self.window]
            again = [c for c in near if jobs[c.line.host, c.job] >= self.matches]
            in_a_row = any(claim.in_a_row >= self.matches for claim in near[self.matches - 1 :])
            if _rounds(near if in_a_row else again) >= self.matches:
                return True
        return False


def _rounds(claims: list[FailedClaim]) -> int:
    """The matches of one cycle fail within seconds of each other."""
    apart = timedelta(seconds=3)
    gaps = [later.time - earlier.time > apart for earlier, later in pairwise(claims)]
    return sum(gaps) + bool(claims)


def _was_gone(claim: FailedClaim, dropout: Dropout) -> bool:
    since = dropout.time - 2 * (dropout.lifetime or _DEFAULT_LIFETIME)
    until = dropout.returned or dropout.time + _DEFAULT_LIFETIME
    return (
        claim.how == "unreachable" and "STARTD" in dropout.daemons and since <= claim.time <= until
    )
