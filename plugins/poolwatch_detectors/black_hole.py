"""A machine on which jobs fail at once, so that it takes job after job."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    JobsSettled,
    Limits,
    Pool,
    PoolDetector,
    QuickFailure,
    Quiet,
    Result,
    TroubledJob,
    WakeAt,
    duration,
    episodes,
    plural,
)
from poolwatch_detectors._causes import commonest
from poolwatch_detectors.remedies.machines import BLACK_HOLE

_Failed = tuple[QuickFailure, TroubledJob]

# Where some jobs fail anywhere, a few in a row on one of many machines is only to be expected.
_CHANCE = 0.002
_HIGHEST_USUAL_RATE = 0.2
_CRITICAL_JOBS = 100
_ADVICE = {
    "jobs_exit_at_once": "Each failure frees the slot for the next job, so one machine can eat a "
    "whole queue. Take it out of service, then read a failed "
    "job's error output: most often a program, library or mount is missing there.",
    "starter_fails": "The starter cannot set jobs up on this machine, so it takes one after "
    "another. Take it out of service, then read its "
    "StarterLog, and check USER_JOB_WRAPPER, the EXECUTE folder and the jobs' account.",
}


class BlackHole(PoolDetector):
    """Jobs fail within seconds on one machine, while jobs of their cluster succeed elsewhere."""

    unit = "failed job"
    alert_summary = "A machine fails the jobs that it is given."
    remedies = BLACK_HOLE
    wakes_on = {JobsSettled}

    jobs: Annotated[Count, "How many different jobs must fail there."] = 3
    within: Annotated[
        timedelta, "How soon after its start a run must fail.", Limits(most=timedelta(minutes=1))
    ] = timedelta(seconds=20)
    quiet: Annotated[timedelta, "How long after the last failure it resolves."] = timedelta(hours=1)

    def check(self, pool: Pool) -> Iterator[Result]:
        failed: dict[str, list[_Failed]] = defaultdict(list)
        untried: dict[tuple[str, str], list[_Failed]] = defaultdict(list)
        for job in pool.troubled:
            for failure in job.failures:
                if failure.duration > self.within:
                    continue
                if job.cluster in pool.clusters:
                    failed[failure.machine].append((failure, job))
                else:
                    untried[job.cluster].append((failure, job))
        suspects = {
            machine: [s for s in self._streaks(pool, machine, failures) if _jobs(s) >= self.jobs]
            for machine, failures in failed.items()
            if len(failures) >= self.jobs
        }
        if not any(suspects.values()):
            return
        odds = _Odds(pool, failed, [streak for each in suspects.values() for streak in each])
        for machine, streaks in sorted(suspects.items()):
            unlikely = [item for streak in streaks if odds.of(streak) < _CHANCE for item in streak]
            for episode in episodes(unlikely, lambda item: (item[0].time, item[0].time)):
                eaten = self._eaten_whole(machine, episode, untried.values())
                yield WakeAt(episode[-1][0].time + self.quiet)
                yield self._finding(pool, machine, episode, eaten)

    def _eaten_whole(
        self, machine: str, streak: list[_Failed], clusters: Iterable[list[_Failed]]
    ) -> list[_Failed]:
        """Failures of clusters that got to no other machine. They count, but prove nothing."""
        since, until = streak[0][0].time, streak[-1][0].time + self.quiet
        return [
            (failure, job)
            for failures in clusters
            if all(failure.machine == machine for failure, _ in failures)
            for failure, job in failures
            if since <= failure.time <= until
        ]

    def _streaks(self, pool: Pool, machine: str, failures: list[_Failed]) -> list[list[_Failed]]:
        """Failures in a row, of clusters that succeed elsewhere and did not here meanwhile."""
        good: list[tuple[datetime, datetime]] = []
        works_elsewhere = set()
        for cluster in {job.cluster for _, job in failures}:
            for name, since, until in pool.clusters[cluster].stretches:
                if name == machine:
                    good.append((since, until))
                else:
                    works_elsewhere.add(cluster)
        streaks: list[list[_Failed]] = []
        last = None
        for failure, job in sorted(failures, key=lambda item: item[0].time):
            start = failure.time - failure.duration
            if job.cluster not in works_elsewhere or any(a <= start <= b for a, b in good):
                continue
            if last is None or start - last > self.quiet or any(last < a < start for a, _ in good):
                streaks.append([])
            streaks[-1].append((failure, job))
            last = start
        return streaks

    def _finding(
        self, pool: Pool, machine: str, streak: list[_Failed], eaten: list[_Failed]
    ) -> Finding:
        failures = [failure for failure, _ in streak]
        how = commonest([failure.how for failure in failures])
        cause = "starter_fails" if how == "starter" else "jobs_exit_at_once"
        shown = [failure for failure in failures if failure.how == how]
        explained = [failure for failure in shown if failure.explanation] or shown
        detail = commonest([failure.detail for failure in explained])
        clusters, count = {job.cluster for _, job in streak}, _jobs(streak + eaten)
        successes = sum(pool.clusters[cluster].successes for cluster in clusters)
        longest = max(timedelta(seconds=1), *(failure.duration for failure in shown))
        mended = any(
            name == machine and until > failures[-1].time
            for cluster in clusters
            for name, _, until in pool.clusters[cluster].stretches
        )
        owners = {job.owner for _, job in streak + eaten}
        return Finding(
            summary=f"{plural(count, 'job')} failed on {machine} within {duration(longest)} of "
            f"starting ({detail}), while {successes:,} of the same clusters succeeded elsewhere.",
            advice=_ADVICE[cause],
            subject={"machine": machine},
            cause=cause,
            confidence="confirmed" if explained[-1].explanation else "likely",
            count=count,
            severity="critical" if count >= _CRITICAL_JOBS else "warning",
            evidence=[shown[0], *shown[-2:], *filter(None, [explained[-1].explanation])],
            first_seen=failures[0].time,
            last_seen=failures[-1].time,
            quiet=Quiet(failures[-1].time, "A job of those clusters has succeeded there since.")
            if mended
            else None,
            ongoing=pool.now < failures[-1].time + self.quiet,
            owner=owners.pop() if len(owners) == 1 else "",
            machines={machine: count},
            jobs={job.id: job.owner for _, job in streak + eaten},
            knobs=("USER_JOB_WRAPPER",) if cause == "starter_fails" else (),
        )


class _Odds:
    """How likely a streak is by chance, given how often jobs fail outside of any streak."""

    def __init__(
        self, pool: Pool, failed: dict[str, list[_Failed]], streaks: list[list[_Failed]]
    ) -> None:
        in_streak = {id(failure) for streak in streaks for failure, _ in streak}
        stray = {
            (job.cluster, job.id)
            for failures in failed.values()
            for failure, job in failures
            if id(failure) not in in_streak
        }
        self._pool, self._stray = pool, Counter(cluster for cluster, _ in stray)
        successes = sum(cluster.successes for cluster in pool.clusters.values())
        # Small clusters say little of themselves, and one bad cluster little of the rest.
        self._usual = min(len(stray) / (len(stray) + successes), _HIGHEST_USUAL_RATE)

    def of(self, streak: list[_Failed]) -> float:
        chance = self._stray.total() + 1.0  # Each stray failure could have begun a streak.
        for cluster, _ in sorted({(job.cluster, job.id) for _, job in streak}):
            stray, successes = self._stray[cluster], self._pool.clusters[cluster].successes
            chance *= max(stray / (stray + successes), self._usual)
        return chance


def _jobs(failures: list[_Failed]) -> int:
    return len({job.key for _, job in failures})
