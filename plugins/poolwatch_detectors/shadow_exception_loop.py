"""A job whose shadow or starter fails again and again."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import Count, Finding, Job, JobDetector, Result, RunFailed, WakeAt, listed, times
from poolwatch_detectors._mended import job_got_past
from poolwatch_detectors.remedies.runs import SHADOW_EXCEPTION_LOOP

_CAUSES = {
    "disk": (
        r"No space left|[Dd]isk quota exceeded|errno[ =]+(?:28|122)\b",
        "A disk or quota is full on the side that the message names. Free space there, or raise "
        "the job's request_disk.",
    ),
    "memory": (
        r"[Oo]ut of memory|Cannot allocate memory|memory (?:limit|usage exceeded)|bad_alloc",
        "Memory ran out on the side that the message names. Raise request_memory, or lower "
        "MAX_JOBS_RUNNING if it is the submit host.",
    ),
    "connection_lost": (
        r"Can no longer talk to|[Cc]onnection (?:reset|timed out|closed)|Failed to connect",
        "The shadow lost the starter and had no lease under which to reconnect. Give the job one "
        "(job_lease_duration must not be 0), and look for a firewall that drops the connection.",
    ),
}
_STARTER_ERROR = (
    "The starter fails before the job can run, and the schedd tries again, often on the same "
    "claim. The StarterLog on {machines} has the details. If other jobs fail there too, set "
    "START = False there until it is mended."
)
_EVERYWHERE = (
    "It fails alike on each of these machines, so the cause is something that they share. Check "
    "the job's executable, container image and files first, and then the configuration that the "
    "machines have in common. The StarterLog on any of them has the details."
)
_OWN_FAULT = (
    "The error is about something that the job brings, so no machine is to blame. Check its "
    "executable and its container image in the submit file, and submit it again."
)
_UNKNOWN = "The lines before each ERROR in the ShadowLog of {schedd} say what the shadow was doing."


class ShadowExceptionLoop(JobDetector):
    """A job's shadow or starter fails again and again, and the job is queued again each time."""

    unit = "exception"
    alert_summary = "Jobs keep failing with shadow exceptions."
    explained_by = {"black_hole": ["starter_error", "unknown"]}
    remedies = SHADOW_EXCEPTION_LOOP
    wakes_on = {RunFailed}
    sends_notes = False
    episodes_of = "exceptions"

    exceptions: Annotated[Count, "How many exceptions make a loop."] = 3
    quiet: Annotated[timedelta, "How long after the last one it resolves."] = timedelta(hours=1)

    def check(self, job: Job) -> Iterator[Result]:
        # Older versions log an exception before every hold. Those alone are a hold loop.
        failed = [run for run in job.runs if run.exception]
        if job.totals.runs.get("exception", 0) < self.exceptions or not failed:
            return
        texts, machines = Counter[str](), Counter[str]()
        for (text, machine), number in sorted(job.totals.exceptions.items()):
            texts[text] += number
            machines[machine] += number
        count, text = texts.total(), max(texts, key=lambda text: (bool(text), texts[text]))
        alike = Counter({m: n for (t, m), n in sorted(job.totals.exceptions.items()) if t == text})
        shown = [run for run in failed if text.partition("…")[0] in run.reason] or failed
        where = listed(machine for machine, _ in alike.most_common())
        cause, advice = "unknown", _UNKNOWN.format(schedd=job.schedd)
        if shown[-1].starter_erred:
            cause, advice = "starter_error", _STARTER_ERROR.format(machines=where or "the machine")
            if shown[-1].fault_is_the_jobs:
                advice = _OWN_FAULT
            elif sum(map(bool, alike)) > 1:
                advice = _EVERYWHERE
        for name, (words, remedy) in _CAUSES.items():
            if re.search(words, text):
                cause, advice = name, remedy
                break
        share = "" if texts[text] == count else f", {texts[text]:,} of them"
        last = failed[-1].time
        yield WakeAt(last + self.quiet)
        quiet, wakes = job_got_past(job, failed, last)
        yield from wakes
        yield Finding(
            summary=f"Job {job.id} hit a shadow exception {times(count)}{share}"
            + (f" on {where}" if where else "")
            + (f': "{text}".' if text else "."),
            advice=advice,
            cause=cause,
            confidence="confirmed",
            count=count,
            evidence=shown[-3:],
            first_seen=job.totals.first["exception"],
            last_seen=last,
            ongoing=job.now < last + self.quiet,
            quiet=quiet,
            lost=job.totals.lost.get("exception", timedelta()),
            machines=machines,
            group=text,
            details={"fault": "job"} if shown[-1].fault_is_the_jobs else {},
            caused_by=[("black_hole", {"machine": name}) for name, _ in alike.most_common(8)],
        )
