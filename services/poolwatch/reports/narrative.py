"""The sentences that open a story."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import pairwise

from poolwatch.model.causes import CAUSES
from poolwatch.model.idle import IdleSlots
from poolwatch.model.job import Job, Run
from poolwatch.model.machine import Machine
from poolwatch.model.pool import WaitingJob
from poolwatch.model.words import duration, listed, plural, times, when
from poolwatch.reports import public

_ONE_CYCLE = timedelta(seconds=5)
_OUTCOMES = {
    "running": "still running",
    "evicted": "evicted (the machine's StartLog says why)",
    "lost": "lost with no eviction (the SchedLog and ShadowLog say why)",
    "exception": "ended by an error of its shadow or starter",
    "requeued": "queued again by its exit policy",
    "unknown": "ended in a way that these logs do not show",
}


def ending(outcome: str, cause: str, exit_code: int | None, signal: int | None) -> str:
    """How a run ended, in words that follow "it was"."""
    status = f"signal {signal}" if signal else "" if exit_code is None else f"exit code {exit_code}"
    words = CAUSES.get(outcome, {}).get(cause) or _OUTCOMES.get(outcome, outcome)
    return f"{words} ({status})" if status else words


def of_job(job: Job, known_to_schedd: bool) -> list[str]:
    whose = f" of {job.owner}" if job.owner else ""
    runs = sum(job.totals.runs.values()) + sum(run.ended is None for run in job.runs)
    state = {"completed": "has completed", "removed": "was removed"}.get(
        job.state, f"is {job.state}"
    )
    last = job.runs[-1] if job.runs else None
    if job.state == "completed" and last and (last.signal or last.exit_code):
        status = f"signal {last.signal}" if last.signal else f"exit code {last.exit_code}"
        state = f"failed with {status}"
    # Of the runs that are no longer kept, only the number is known.
    unstarted = sum(run.failed_start for run in job.runs)
    unstarted = runs if unstarted == len(job.runs) else unstarted
    runs -= unstarted
    if known_to_schedd:
        tries = [plural(n, noun) for n, noun in ((runs, "run"), (unstarted, "failed start")) if n]
        told = [
            f"Job {job.id}{whose} {state}, "
            + (f"after {listed(tries)}." if tries else "and has not run.")
        ]
        if job.state == "running" and runs:
            now = "running" if runs == 1 else f"on its run number {runs:,}"
            told = [f"Job {job.id}{whose} is {now}."]
    elif "dagman" in job.notes:
        told = [
            f"Job {job.id} is the DAGMan of {job.notes['dagman'][-1].fields.get('dag', 'a DAG')}."
        ]
    else:
        told = [f"Only execute hosts' logs tell of job {job.id}{whose}. Add its submit host's."]
    changes = list(pairwise(job.runs))
    moves = [(old, new) for old, new in changes if old.machine and old.machine != new.machine]
    if moves:
        told.append(_move(*moves[-1]))
    # A later restart on the same machine is news only if it had another reason.
    if changes and not (moves and _why(moves[-1][0]) == _why(changes[-1][0])):
        told.append(_move(*changes[-1]))
    if (lost := sum(job.totals.lost.values(), timedelta())) >= timedelta(seconds=1):
        told.append(f"{duration(lost).capitalize()} of its run time went to waste.")
    if job.state == "held" and job.holds:
        told.append(f"It is held because: {job.holds[-1].reason or 'these logs do not say'}")
    return told


def of_reuse(earlier: int, submitted: datetime | None) -> str:
    since = f" until {when(submitted)}" if submitted else ""
    return (
        f"Its number belonged to {'another job' if earlier == 1 else 'other jobs'}{since}. "
        "Findings from before then are not about this one."
    )


def _move(before: Run, after: Run) -> str:
    old, new = before.machine, after.machine
    if before.failed_start:
        return f"It was tried again after a start{f' on {old}' if old else ''} that failed."
    if old and new and old != new:
        went = f"moved from {old} to {new}, because its run there"
    else:
        went = f"started again{f' on {new}' if new else ''}, because the run before"
    return f"It last {went} was {_why(before)}."


def _why(run: Run) -> str:
    return ending(run.outcome, run.cause, run.exit_code, run.signal)


def of_waits(job: WaitingJob, idle: IdleSlots) -> list[str]:
    """What the negotiator did. Why a job still waits is for `why_idle` to say."""
    told = []
    for wait in job.waits[-2:]:
        # The negotiator goes round more than once in a cycle, so this was no wait at all.
        if wait.total == 1 and wait.matched and wait.matched.time - wait.last.time < _ONE_CYCLE:
            continue
        first, last = wait.cycles[-2:][0], wait.cycles[-1]
        span = (
            f"at {when(last)}"
            if wait.total == 1
            else f"from {when(wait.first.time)[:-4]} to {when(last)}"
        )
        told.append(f'The negotiator rejected it {times(wait.total)} {span}: "{wait.reason}".')
        if gone := idle.absences(first, last):
            told.append(f"The ads of {listed(absence.machine for absence in gone)} had expired.")
        if wait.matched:
            told.append(f"It was matched to {wait.matched_machine} at {when(wait.matched.time)}.")
    return told


def of_machine(machine: Machine, names: list[str], offset: timedelta | None) -> list[str]:
    if names:
        return [f"{machine.name} is the address of {listed(names)}."]
    states = Counter(f"{slot.state}/{slot.activity}" for slot in machine.slots if slot.state)
    told = []
    if states:
        counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
        told.append(f"{machine.name} last had {plural(states.total(), 'slot')}: {counts}.")
    elif not machine.logs:
        told.append(f"No log of {machine.name} itself was read, only what other hosts say of it.")
    else:
        told.append(f"These logs of {machine.name} were read: {listed(machine.logs, 9)}.")
    if machine.dropouts:
        missing = ", and is still missing" if machine.dropouts[-1].returned is None else ""
        told.append(f"It dropped out of the pool {times(machine.total_dropouts)}{missing}.")
    told += [
        f"Its {daemon.name.lower()} died {times(daemon.deaths.total)}."
        for daemon in machine.daemons
        if daemon.deaths
    ]
    if offset and abs(offset) > timedelta(seconds=30):
        side = "ahead of" if offset > timedelta() else "behind"
        told.append(f"Its clock is about {duration(abs(offset))} {side} the central manager's.")
    return told


def of_job_runs(runs: list[public.JobRun]) -> str:
    jobs, outcomes = {(each.job, each.schedd) for each in runs}, Counter[str]()
    for run in (each.run for each in runs):
        failed = run.outcome == "completed" and (run.exit_code or run.signal)
        outcomes["failed" if failed else run.outcome] += 1
    whose = f" of {owners}" if (owners := listed(each.owner for each in runs)) else ""
    endings = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    of_jobs = f"{plural(len(jobs), 'job')}{whose}"
    return f"It is known to have had {plural(len(runs), 'run')}, by {of_jobs}: {endings}."
