"""A job that lost a run and started over, though nothing evicted it."""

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
    RunFailed,
    RunLost,
    WakeAt,
    listed,
    times,
    when,
)
from poolwatch_detectors._causes import commonest
from poolwatch_detectors._mended import job_got_past
from poolwatch_detectors.remedies.runs import JOB_RESTART

_LATEST = 8
# From this many on, shadow_exception_loop tells of them.
_EXCEPTION_LOOP = 3
_NOT_BEGUN = (
    "Its input was still to be sent, so see in the machine's StarterLog whether that transfer "
    "stalls."
)
_CAUSES = {
    "shadow_died": (
        "its shadow died",
        "A job whose shadow dies is queued again, whatever the preemption settings. Look on the "
        "submit host for what ended it: the OOM killer in `dmesg`, a limit on the user's "
        "processes, or a stack dump in the ShadowLog.",
    ),
    "schedd_down": (
        "its schedd was down for longer than the job's lease",
        "Machines give a job up once its lease runs out. Keep outages of the submit host shorter "
        "than JOB_DEFAULT_LEASE_DURATION, or raise that (job_lease_duration for one job).",
    ),
    "lease_expired": (
        "the submit host and the machine lost touch until the job's lease expired",
        "With no keep-alive for a whole lease, both sides give the run up. Check that the machine "
        "can connect to the schedd (firewall, ALLOW_DAEMON) and does not sleep or reboot, or "
        "raise job_lease_duration.",
    ),
    "starter_died": (
        "its starter died",
        "The startd outlived the job's starter, so the run could not be picked up again. The "
        "machine's StarterLog ends with the reason; if it just stops, look for the OOM killer in "
        "`dmesg`.",
    ),
}


class JobRestart(JobDetector):
    """A run was lost with no eviction, hold or exit, and the job started over."""

    unit = "lost run"
    alert_summary = "Jobs lost their runs and started over."
    explained_by = {
        "crash_loop": ["schedd_down", "lease_expired", "starter_died", "unknown"],
        "stale_ad": ["schedd_down", "lease_expired", "unknown"],
        "black_hole": ["starter_died"],
    }
    remedies = JOB_RESTART
    wakes_on = {RunLost, RunFailed}
    sends_notes = False
    episodes_of = "losses"
    routine_when_opportunistic = True

    restarts: Annotated[Count, "How many lost runs make a finding."] = 1
    quiet: Annotated[timedelta, "How long after the last one it resolves."] = timedelta(hours=1)

    def check(self, job: Job) -> Iterator[Result]:
        few_exceptions = job.totals.runs.get("exception", 0) < _EXCEPTION_LOOP
        failed = [
            r for r in job.runs[:-1] if few_exceptions and r.outcome == "exception" and r.executed
        ]
        unstarted = [run for run in job.runs if run.outcome == "lost" and run.failed_start]
        lost = [run for run in job.runs[:-1] if run.outcome == "lost" or run in failed]
        lost = [run for run in lost if not run.failed_start]
        count = job.totals.runs.get("lost", 0)
        if not lost:
            if unstarted and len(job.runs) > 1 and count >= self.restarts:
                yield WakeAt(unstarted[-1].time + self.quiet)
                yield self._failed_starts(job, unstarted, count)
            return
        is_waiting = job.runs[-1].outcome == "lost" and not job.runs[-1].failed_start
        count += len(failed) - len(unstarted) - is_waiting
        if count < self.restarts:
            return
        cause = commonest([_cause(run) for run in lost[-_LATEST:]])
        shown = [run for run in lost if _cause(run) == cause] or lost
        last, following = shown[-1], job.runs[job.runs.index(shown[-1]) + 1]
        why, advice = _CAUSES.get(cause) or ("", _where_to_look(job, last, following))
        machines = Counter([run.machine for run in lost])
        first = min(job.totals.first.get("lost", lost[0].time), lost[0].time)
        where = f" on {last.machine}" if last.machine and len(machines) == 1 else ""
        stated = f" ({last.reason})" if last.reason and cause != "lease_expired" else ""
        yield WakeAt(lost[-1].time + self.quiet)
        quiet, wakes = job_got_past(job, lost, lost[-1].time)
        yield from wakes
        yield Finding(
            summary=f"Job {job.id} lost its run{where} and started over {times(count)}"
            + (f": {why}{stated}." if why else f", with no eviction{stated}."),
            advice=advice,
            cause=cause,
            confidence="likely" if last.outcome == "exception" else last.confidence,
            count=count,
            evidence=[*shown[-2:], following.evidence[0]],
            first_seen=first,
            last_seen=lost[-1].time,
            ongoing=job.now < lost[-1].time + self.quiet,
            quiet=quiet,
            lost=job.totals.lost.get("lost", timedelta())
            + sum((r.lost for r in failed), timedelta()),
            machines=machines,
            knobs=("JOB_DEFAULT_LEASE_DURATION",)
            if cause in ("schedd_down", "lease_expired")
            else (),
            details={"fault": "job"} if last.fault_is_the_jobs else {},
            caused_by=list(_suspects(job, cause, list(machines))),
        )

    def _failed_starts(self, job: Job, runs: list[Run], count: int) -> Finding:
        cause, last = commonest([run.cause for run in runs[-_LATEST:]]), runs[-1]
        machines = Counter([run.machine for run in runs])
        why, advice = _CAUSES.get(cause) or ("the submit host lost touch with it", _NOT_BEGUN)
        where = f" on {listed(machines)}" if any(machines) else ""
        return Finding(
            summary=f"Job {job.id} failed to start {times(count)}{where}: before its program "
            f"began, {why}.",
            advice=advice if advice is _NOT_BEGUN else f"{advice} {_NOT_BEGUN}",
            cause=cause,
            confidence=last.confidence,
            count=count,
            evidence=runs[-2:],
            first_seen=job.totals.first["lost"],
            last_seen=last.time,
            ongoing=not job.finished and job.now < last.time + self.quiet,
            machines=machines,
            details={"fault": "job"} if last.fault_is_the_jobs else {},
            caused_by=list(_suspects(job, cause, list(machines))),
        )


def _cause(run: Run) -> str:
    if run.outcome == "exception" and run.starter_erred:
        return "starter_died"
    return run.cause


def _suspects(job: Job, cause: str, machines: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
    if cause == "schedd_down":
        yield "crash_loop", {"machine": job.schedd, "daemon": "SCHEDD"}
        yield "stale_ad", {"machine": job.schedd}
        return
    for machine in machines:
        yield "stale_ad", {"machine": machine}
        yield "black_hole", {"machine": machine}
        yield "crash_loop", {"machine": machine, "daemon": "STARTD"}


def _where_to_look(job: Job, run: Run, following: Run) -> str:
    return (
        "Preemption would have logged an eviction, so its settings are not the cause. More often "
        "the job's lease expired or its shadow died. To settle it, add the SchedLog and ShadowLog "
        f"of {job.schedd} and the StartLog of {run.machine or 'the machine'} from "
        f"{when(run.started)} to {when(following.started)}."
    )
