"""A machine's policy expression that cannot be evaluated."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    Machine,
    MachineDetector,
    PolicyFailed,
    Result,
    WakeAt,
    listed,
    times,
)
from poolwatch_detectors._causes import commonest
from poolwatch_detectors.remedies.machines import POLICY_ERROR

_RANK_ADVICE = (
    "RANK is undefined for a job that lacks an attribute that it compares with ==, and the startd "
    "then uses 0. A bare name is also looked up in the slot's own ad first, where it describes "
    'the running job. Use TARGET and =?=, as in RANK = (TARGET.AccountingGroup =?= "NAME") * 20.'
)
_OTHER_ADVICE = (
    "{knob} is neither true nor false for these jobs, so it does not act on them. Most often it "
    "reads an attribute that they lack, or do not have yet. `condor_config_val -v {knob}` on the "
    "machine shows it: give each such attribute a default, as in (TARGET.NAME ?: 0)."
)


class PolicyError(MachineDetector):
    """A policy expression of the startd fails to evaluate."""

    unit = "error"
    alert_summary = "A machine's policy cannot be evaluated."
    remedies = POLICY_ERROR
    wakes_on = {PolicyFailed}

    errors: Annotated[Count, "How many errors make a finding."] = 1
    quiet: Annotated[timedelta, "How long after the last one it resolves."] = timedelta(hours=6)

    def check(self, machine: Machine) -> Iterator[Result]:
        errors = machine.policy_errors
        if errors.total < self.errors:
            return
        knob = commonest([error.knob for error in errors])
        shown = [error for error in errors if error.knob == knob] or list(errors)
        expression, last = shown[-1].expression, errors[-1].time
        what = "was not a number" if knob == "RANK" else "could not be evaluated"
        # Totals are kept for the machine, and not for each expression.
        knobs = listed(sorted({error.knob for error in errors}), 9)
        if len(shown) < len(errors):
            what = "could not be evaluated"
        yield WakeAt(last + self.quiet)
        yield Finding(
            summary=f"{knobs} on {machine.name} {what} {times(errors.total)}"
            + (f": {expression}" if expression else "."),
            advice=_RANK_ADVICE if knob == "RANK" else _OTHER_ADVICE.format(knob=knob),
            cause="rank_not_a_number" if knob == "RANK" else "not_a_boolean",
            confidence="confirmed",
            count=errors.total,
            evidence=shown[-3:],
            first_seen=errors.first,
            last_seen=last,
            ongoing=machine.now < last + self.quiet,
            machines={machine.name: errors.total},
            group=expression or knob,
            details={"knob": knob},
            knobs=() if expression else (knob,),
        )
