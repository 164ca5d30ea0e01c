"""What a job's settled runs add to the counters, and what the pool must hear of them."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from poolwatch.model.job import WASTEFUL_OUTCOMES, Hold, Job, Run
from poolwatch.model.pool import QuickFailure, TroubledJob
from poolwatch.state.jobs.queued import QueuedJob
from poolwatch.state.jobs.tally import gist

_QUICK = timedelta(minutes=1)


def amounts(queued: QueuedJob, runs: list[Run], holds: Sequence[Hold]) -> dict[str, float]:
    """Everything that the job has added to counters in its life, by counter."""
    tally = queued.tally(runs)
    totals: dict[str, float] = dict(queued.past_causes)
    for name, values in (
        ("runs_ended", tally.runs),
        ("run_seconds", tally.seconds),
        ("lost_seconds", tally.lost),
    ):
        for outcome, value in values.items():
            totals[f"{name}|{outcome}"] = value
    add_causes(totals, runs, holds)
    return totals


def add_causes(totals: dict[str, float], runs: Sequence[Run], holds: Sequence[Hold]) -> None:
    for hold in holds:
        if not hold.deliberate:
            totals[f"holds|{hold.cause}"] = totals.get(f"holds|{hold.cause}", 0) + 1
    for run in runs:
        if run.cause:
            key = f"run_causes|{run.outcome}|{run.cause}"
            totals[key] = totals.get(key, 0) + 1
            if run.outcome in WASTEFUL_OUTCOMES:
                key = f"cause_lost_seconds|{run.cause}"
                totals[key] = totals.get(key, 0) + run.lost.total_seconds()


def trouble_of(job: Job, runs: list[Run], submitted: datetime | None) -> TroubledJob | None:
    holds = job.holds and tuple(hold for hold in job.holds if not hold.deliberate)
    failures = tuple(
        filter(None, [_quick_failure(run) for run in runs if run.outcome != "evicted"])
    )
    if not (holds or failures):
        return None
    return TroubledJob(job.id, job.schedd, job.owner, holds, failures, submitted)


def succeeded(run: Run) -> bool:
    return run.outcome == "completed" and run.exit_code == 0


def _quick_failure(run: Run) -> QuickFailure | None:
    if run.ended is None or run.exit_code == 0 or not run.machine or run.duration > _QUICK:
        return None
    ending = run.ending_line or run.evidence[-1]
    if run.outcome in ("completed", "requeued") and (run.exit_code or run.signal):
        status = f"exit code {run.exit_code}" if run.exit_code else f"signal {run.signal}"
        return QuickFailure(ending, run.machine, "exit", run.duration, status)
    if (run.outcome == "exception" and run.starter_erred) or run.cause == "starter_died":
        return QuickFailure(
            ending, run.machine, "starter", run.duration, gist(run.reason), run.cause_line
        )
    return None
