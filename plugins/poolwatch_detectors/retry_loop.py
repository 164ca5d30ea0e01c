"""A job that ends and is put back in the queue, without end."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    Job,
    JobDetector,
    Result,
    Run,
    RunRequeued,
    WakeAt,
    duration,
    times,
)
from poolwatch_detectors._causes import commonest
from poolwatch_detectors.remedies.jobs import RETRY_LOOP

_EXPRESSION = re.compile(r"OnExitRemove expression '(.*)' evaluated")
# A count of its tries, or a deadline, ends the loop some day.
_CAP = re.compile(
    r"JobMaxRetries|NumJobCompletions|NumJobStarts|NumShadowStarts|JobRunCount|QDate"
    r"|JobStartDate|RemoteWallClockTime|CumulativeSlotTime",
    re.IGNORECASE,
)


class RetryLoop(JobDetector):
    """A job ends and is put back again and again, with no cap in sight."""

    unit = "repeated run"
    alert_summary = "Jobs keep ending and being run again."
    remedies = RETRY_LOOP
    wakes_on = {RunRequeued}
    sends_notes = False
    episodes_of = "retries"

    retries: Annotated[Count, "How many retries make a loop."] = 10
    quiet: Annotated[timedelta, "How long after the last one it resolves."] = timedelta(hours=1)

    def check(self, job: Job) -> Iterator[Result]:
        count = job.totals.runs.get("requeued", 0)
        if count < self.retries:
            return
        stated = [
            (run, found[1])
            for run in job.runs
            if run.outcome == "requeued" and (found := _EXPRESSION.search(run.reason))
        ]
        if not stated or _CAP.search(expression := stated[-1][1]):
            return
        runs = [run for run, _ in stated]
        first, last = job.totals.first["requeued"], runs[-1].time
        status = commonest(map(_status, runs))
        # That is how a job is made to run on a schedule.
        on_purpose = expression.lower() == "false" and not any(
            r.exit_code or r.signal for r in runs
        )
        over = last + max(self.quiet, 2 * runs[-1].duration)
        yield WakeAt(over)
        yield Finding(
            summary=f"Job {job.id} ended{'' if status == 'unknown' else f' with {status}'} and was "
            f"put back {times(count)} in {duration(last - first)}, because on_exit_remove = "
            f"{expression} has no cap.",
            advice="It runs again for as long as on_exit_remove is false. Unless that is meant, "
            "read its error output and remove it, and use max_retries in place of on_exit_remove.",
            cause="on_exit_remove",
            confidence="confirmed",
            severity="info" if on_purpose else "warning",
            count=count,
            evidence=[run.ending_line or run.evidence[-1] for run in runs[-3:]],
            first_seen=first,
            last_seen=last,
            ongoing=not job.finished and job.now < over,
            machines=Counter(run.machine for run in runs),
        )


def _status(run: Run) -> str:
    if run.signal:
        return f"signal {run.signal}"
    return "" if run.exit_code is None else f"exit code {run.exit_code}"
