"""A machine on which jobs fail at once, so that it takes job after job."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    JobsSettled,
    Pool,
    PoolDetector,
    QuickFailure,
    Result,
    TroubledJob,
    WakeAt,
    duration,
    plural,
)
from poolwatch_detectors._causes import commonest

_Cluster = tuple[str, str]
_Failed = tuple[QuickFailure, TroubledJob]

# Where some jobs fail anywhere, a few in a row on one of many machines is only to be expected.
_CHANCE = 0.001
_CRITICAL_JOBS = 100
_ADVICE = {
    "jobs_exit_at_once": "Each failure frees the slot for the next job, so one machine can eat a "
    "whole queue. Stop it with `condor_off -peaceful -startd -name {machine}`, then read a failed "
    "job's error output: most often a program, library or mount is missing there.",
    "starter_fails": "The starter cannot set jobs up on this machine, so it takes one after "
    "another. Stop it with `condor_off -peaceful -startd -name {machine}`, then read its "
    "StarterLog, and check USER_JOB_WRAPPER, the EXECUTE folder and the jobs' account.",
}


class BlackHole(PoolDetector):
    """Jobs fail within seconds on one machine, while jobs of their cluster succeed elsewhere."""

    unit = "failed job"
    wakes_on = {JobsSettled}

    jobs: Annotated[Count, "How many different jobs must fail there."] = 3
    within: Annotated[timedelta, "How soon after its start a run must fail. At most 1m."] = (
        timedelta(seconds=20)
    )
    quiet: Annotated[timedelta, "How long after the last failure it resolves."] = timedelta(hours=1)

    def check(self, pool: Pool) -> Iterator[Result]:
        failed: dict[str, list[_Failed]] = defaultdict(list)
        for job in pool.troubled:
            for failure in job.failures:
                if failure.duration <= self.within and job.cluster in pool.clusters:
                    failed[failure.machine].append((failure, job))
        suspects = {
            machine: streak
            for machine, failures in failed.items()
            if _jobs(streak := _unbroken(pool, machine, failures)) >= self.jobs
        }
        # Each cluster's rate of failure, on machines that are not themselves under suspicion.
        background = Counter(
            cluster
            for machine, failures in failed.items()
            if machine not in suspects
            for cluster, _ in {(job.cluster, job.id) for _, job in failures}
        )
        for machine, streak in sorted(suspects.items()):
            chance = 1.0
            for cluster, _ in {(job.cluster, job.id) for _, job in streak}:
                chance *= background[cluster] / (
                    background[cluster] + pool.clusters[cluster].successes
                )
            if chance < _CHANCE:
                yield WakeAt(streak[-1][0].time + self.quiet)
                yield self._finding(pool, machine, streak)

    def _finding(self, pool: Pool, machine: str, streak: list[_Failed]) -> Finding:
        failures = [failure for failure, _ in streak]
        how = commonest([failure.how for failure in failures])
        cause = "starter_fails" if how == "starter" else "jobs_exit_at_once"
        shown = [failure for failure in failures if failure.how == how]
        explained = [failure for failure in shown if failure.explanation] or shown
        detail = commonest([failure.detail for failure in explained])
        clusters, count = {job.cluster for _, job in streak}, _jobs(streak)
        successes = sum(pool.clusters[cluster].successes for cluster in clusters)
        longest = max(timedelta(seconds=1), *(failure.duration for failure in shown))
        mended = any(
            name == machine and time > failures[-1].time
            for cluster in clusters
            for name, time in pool.clusters[cluster].machines
        )
        owners = {job.owner for _, job in streak}
        return Finding(
            summary=f"{plural(count, 'job')} failed on {machine} within {duration(longest)} of "
            f"starting ({detail}), while {successes:,} of the same clusters succeeded elsewhere.",
            advice=_ADVICE[cause].format(machine=machine),
            subject={"machine": machine},
            cause=cause,
            confidence="confirmed" if explained[-1].explanation else "likely",
            count=count,
            severity="critical" if count >= _CRITICAL_JOBS else "warning",
            evidence=[shown[0], *shown[-2:], *filter(None, [explained[-1].explanation])],
            first_seen=failures[0].time,
            last_seen=failures[-1].time,
            ongoing=not mended and pool.now < failures[-1].time + self.quiet,
            owner=owners.pop() if len(owners) == 1 else "",
            machines={machine: count},
            knobs=("USER_JOB_WRAPPER",) if cause == "starter_fails" else (),
        )


def _unbroken(pool: Pool, machine: str, failures: list[_Failed]) -> list[_Failed]:
    """The failures that say something of the machine, oldest first.

    Their cluster must have succeeded elsewhere. If it also succeeded here among them, the fault
    is the jobs' own; a success only before or after means that the machine broke or was mended.
    """
    by_cluster: dict[_Cluster, list[_Failed]] = defaultdict(list)
    for failure, job in sorted(failures, key=lambda item: item[0].time):
        by_cluster[job.cluster].append((failure, job))
    telling: list[_Failed] = []
    for cluster, failed in by_cluster.items():
        successes = dict(pool.clusters[cluster].machines)
        here = successes.pop(machine, None)
        if successes and (here is None or here <= failed[-1][0].time or _was_mended(failed)):
            telling += [
                item
                for item in failed
                if here is None or here > failed[-1][0].time or item[0].time > here
            ]
    return sorted(telling, key=lambda item: item[0].time)


def _was_mended(failed: list[_Failed]) -> bool:
    """Only the latest success on a machine is known, so it takes a dense run of failures."""
    return len(failed) >= 10 and failed[-1][0].time - failed[0][0].time <= len(failed) * timedelta(
        seconds=20
    )


def _jobs(failures: list[_Failed]) -> int:
    return len({(job.schedd, job.id) for _, job in failures})
