"""A job that is held, released and held again."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import Count, Finding, Job, JobDetector, JobHeld, Result, WakeAt, times
from poolwatch_detectors._causes import commonest
from poolwatch_detectors._holds import what_happened
from poolwatch_detectors._mended import job_got_past
from poolwatch_detectors.remedies.holds import HOLDS, details_of

_LATEST = 8


class HoldLoop(JobDetector):
    """A job is held again and again. Holds that someone asked for do not count."""

    unit = "hold"
    alert_summary = "Jobs keep being held."
    explained_by = {"hold_surge": []}
    remedies = HOLDS
    wakes_on = {JobHeld}
    sends_notes = False
    episodes_of = "holds"

    holds: Annotated[Count, "How many holds make a loop."] = 3
    quiet: Annotated[timedelta, "How long after the last one it resolves."] = timedelta(hours=1)

    def check(self, job: Job) -> Iterator[Result]:
        holds = [hold for hold in job.holds if not hold.deliberate]
        if job.totals.holds < self.holds or not holds:
            return
        cause = commonest([hold.cause for hold in holds[-_LATEST:]])
        shown = [hold for hold in holds if hold.cause == cause]
        last = holds[-1].time
        yield WakeAt(last + self.quiet)
        quiet, wakes = job_got_past(job, [r for r in job.runs if r.outcome == "held"], last)
        yield from wakes
        yield Finding(
            summary=f"Job {job.id} was held {times(job.totals.holds)}: {what_happened(shown[-1])}.",
            advice=f"{shown[-1].advice} Releasing it does not mend that, so cap "
            "periodic_release "
            "and SYSTEM_PERIODIC_RELEASE, as with `&& NumHolds < 3`.",
            cause=cause,
            confidence="confirmed",
            count=job.totals.holds,
            evidence=shown[-3:],
            first_seen=holds[0].time,
            last_seen=last,
            ongoing=job.now < last + self.quiet,
            quiet=quiet,
            lost=job.totals.lost.get("held", timedelta()),
            machines=Counter([hold.machine for hold in holds]),
            caused_by=[("hold_surge", {"reason": cause})],
            details=details_of(shown, shown[-1]),
            knobs=("SYSTEM_PERIODIC_RELEASE",),
        )
