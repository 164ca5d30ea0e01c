"""Counts what jobs have done, each thing once, and tells the other stages of it."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import datetime, timedelta
from zlib import crc32

import msgspec

from poolwatch.model import facts as f
from poolwatch.model.job import Job, Run
from poolwatch.model.pool import RunTime, TroubledJob
from poolwatch.state.jobs.accounts import amounts, succeeded, trouble_of
from poolwatch.state.jobs.queued import QueuedJob
from poolwatch.state.jobs.tally import less

WAIT_BUCKETS = (60, 300, 900, 3600, 4 * 3600, 24 * 3600)
WAITS = [f"job_waits|{bound}" for bound in (*WAIT_BUCKETS, "+Inf")]
"""The counters of the jobs that waited for up to each bound, and for more than the one before."""


class JobCounters:
    def __init__(self, count: Callable[[str, float], None]) -> None:
        self._count = count
        self._facts: list[f.Fact] = []
        self._run_time: dict[datetime, RunTime] = {}
        self._lost: dict[tuple[object, ...], f.RunTimeLost] = {}
        self._evicted: dict[str, f.JobsEvicted] = {}

    def take_facts(self) -> list[f.Fact]:
        facts, self._facts = self._facts, []
        if self._run_time:
            facts += [f.RunTimeSpent(*f.origin(hour), t) for hour, t in self._run_time.items()]
            self._run_time = {}
        if self._lost:
            facts += self._lost.values()
            self._lost = {}
        if self._evicted:
            facts += self._evicted.values()
            self._evicted = {}
        return facts

    def count_starts(self, queued: QueuedJob) -> None:
        if (starts := queued.starts()) > queued.counted.get("runs_started", 0):
            self._count_up(queued, {"runs_started": starts})
        if starts and not queued.wait_counted and (wait := queued.first_wait()) is not None:
            queued.wait_counted = True
            if not queued.counted_before:
                self._count(WAITS[bisect_left(WAIT_BUCKETS, wait)], 1)
                self._count("job_wait_seconds", wait)

    def settle(self, job: Job, queued: QueuedJob, calm: bool) -> None:
        """Unless it is `calm`, the logs may have more to say of its last runs and holds."""
        if queued.counted_before:
            return
        runs = list(job.runs if calm else job.runs[:-2])
        added = self._count_up(queued, amounts(queued, runs, job.holds if calm else job.holds[:-2]))
        self._add_run_time(added, runs)
        if evictions := added.get("runs_ended|evicted"):
            self._add_evictions(job, [run for run in runs if run.evicted][-round(evictions) :])
        if lost := [counter for counter in added if "lost_seconds|" in counter]:
            self._add_lost(job, {counter: added[counter] for counter in lost}, runs)
        trouble = trouble_of(job, runs, queued.submitted)
        fingerprint = crc32(msgspec.msgpack.encode(trouble)) if trouble else 0
        if fingerprint != queued.reported:
            queued.reported = fingerprint
            trouble = trouble or TroubledJob(
                job.id, job.schedd, job.owner, (), (), queued.submitted
            )
            origin = f.origin(queued.changed, job.schedd)
            self._facts.append(f.JobTroubled(*origin, trouble, queued.horizon, queued.replaced))
        last = runs[-1] if runs else None
        if last and last.outcome == "completed" and last.machine and not queued.succeeded:
            origin = f.origin(last.time, job.schedd)
            if succeeded(last):
                queued.succeeded = True
                self._facts.append(
                    f.JobSucceeded(*origin, job.id, last.machine, last.started, queued.submitted)
                )
            self._facts.append(f.SeenAtWork(*origin, last.machine))

    def hand_over(self, job: Job, earlier: QueuedJob, later: QueuedJob) -> None:
        """What was counted for a job, but turned out to be the next one's, is not counted again."""
        own = {"runs_started": earlier.starts(), **amounts(earlier, list(job.runs), job.holds)}
        later.counted = less(earlier.counted, own)
        earlier.counted = less(earlier.counted, later.counted)
        # Its runs that were trimmed went with the later job, and another log may tell of them.
        earlier.counted_before |= later.horizon is not None
        earlier.succeeded &= any(map(succeeded, job.runs))
        later.succeeded &= not earlier.succeeded

    def _count_up(self, queued: QueuedJob, totals: dict[str, float]) -> dict[str, float]:
        """Add to the counters whatever the job's totals have gained, and return that."""
        added = {}
        for counter, total in totals.items():
            if (gain := total - queued.counted.get(counter, 0)) > 0 and not queued.counted_before:
                queued.counted[counter], added[counter] = total, gain
                self._count(counter, gain)
        return added

    def _add_evictions(self, job: Job, runs: list[Run]) -> None:
        for run in runs:
            if (fact := self._evicted.get(job.schedd)) is None:
                origin = f.origin(run.time, job.schedd)
                fact = self._evicted[job.schedd] = f.JobsEvicted(*origin, [])
            fact.seconds.append(int(run.time.timestamp()))

    def _add_lost(self, job: Job, seconds: dict[str, float], runs: list[Run]) -> None:
        time = next((run.time for run in reversed(runs) if run.lost), job.now)
        key = job.schedd, job.owner, job.accounting_group, time.date()
        if (fact := self._lost.get(key)) is None:
            origin = f.origin(time, job.schedd)
            self._lost[key] = f.RunTimeLost(*origin, job.owner, job.accounting_group, seconds)
            return
        for counter, gain in seconds.items():
            fact.seconds[counter] = fact.seconds.get(counter, 0) + gain

    def _add_run_time(self, added: dict[str, float], runs: list[Run]) -> None:
        spent = lost = 0.0
        for counter, gain in added.items():
            if counter.startswith("run_seconds|"):
                spent += gain
            elif counter.startswith("lost_seconds|"):
                lost += gain
        if spent and (ended := [run for run in runs if run.ended]):
            hour = ended[-1].time.replace(minute=0, second=0, microsecond=0)
            known = self._run_time.get(hour) or RunTime(hour, timedelta(), timedelta(), None)
            example = known.example
            if lost and not example:
                wasted = [run for run in ended if run.outcome != "completed"]
                example = wasted[-1].evidence[-1] if wasted else None
            self._run_time[hour] = RunTime(
                hour, known.spent + timedelta(0, spent), known.lost + timedelta(0, lost), example
            )
