"""A job that is suspended again and again."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    Job,
    JobDetector,
    JobSuspended,
    Limits,
    Result,
    WakeAt,
    burst,
    duration,
    episodes,
    listed,
    times,
)
from poolwatch_detectors.remedies.jobs import SUSPENSION_LOOP


class SuspensionLoop(JobDetector):
    """A job is suspended again and again, and keeps its slot while it stands still."""

    unit = "suspension"
    alert_summary = "Jobs keep being suspended."
    remedies = SUSPENSION_LOOP
    wakes_on = {JobSuspended}
    sends_notes = False
    routine_when_opportunistic = True

    suspensions: Annotated[Count, "How many suspensions make a loop.", Limits(most=32)] = 3
    window: Annotated[timedelta, "The time that they must fall in."] = timedelta(hours=1)

    def check(self, job: Job) -> Iterator[Result]:
        for episode in episodes(job.suspensions, lambda each: (each.time, each.time)):
            last = episode[-1]
            if not burst(episode, self.suspensions, self.window):
                continue
            machines = Counter(each.machine for each in episode)
            where = f" on {listed(machines)}" if any(machines) else ""
            still = sum((each.until - each.time for each in episode if each.until), timedelta())
            at_least = "at least " * (last.number > len(episode) or last.until is None)
            yield WakeAt(last.time + self.window)
            yield Finding(
                summary=f"Job {job.id} was suspended {times(last.number)} in "
                f"{duration(last.time - last.first)}{where}"
                + (f", for {at_least}{duration(still)} in all." if still else "."),
                advice="The startd stops a job while SUSPEND is true, and resumes it when CONTINUE "
                "is: on a desktop, as its owner comes and goes. Make CONTINUE wait for a longer "
                "calm, or set WANT_SUSPEND = False so that PREEMPT moves the job elsewhere. If the "
                "machine's StartLog has no `SUSPEND is TRUE`, somebody runs condor_suspend.",
                cause="suspend_policy",
                confidence="likely",
                count=last.number,
                evidence=episode[-3:],
                first_seen=last.first,
                last_seen=last.time,
                ongoing=not job.finished and job.now < last.time + self.window,
                machines=machines,
                knobs=("SUSPEND", "CONTINUE", "WANT_SUSPEND"),
            )
