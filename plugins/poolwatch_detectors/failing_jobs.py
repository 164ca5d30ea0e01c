"""A cluster whose jobs fail alike, wherever they run."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated

from poolwatch.sdk import (
    ClusterOutcomes,
    Count,
    Finding,
    JobEnding,
    JobsFailed,
    Outcomes,
    Pool,
    PoolDetector,
    Result,
    WakeAt,
    episodes,
    listed,
    plural,
)
from poolwatch_detectors.remedies.jobs import FAILING_JOBS

_CANNOT_START = ("cannot_start", "executable", "container")
_ENOUGH_MACHINES = 3
_NEARLY_ALL = 0.9
# 125 to 127 say that a command could not be run, and 128 + N that signal N ended it.
_SHELLS_CODES = range(125, 193)
_OWN_CODES = {str(code) for code in range(1, 256) if code not in _SHELLS_CODES}
_SPREAD = "No one machine is to blame, so take none out of service."
_ONE_MACHINE = "These logs show no other machine. If there is one, try a job there too."


class FailingJobs(PoolDetector):
    """Most jobs of a cluster fail alike, on every machine that they try."""

    unit = "failed job"
    alert_summary = "Most jobs of a cluster fail, wherever they run."
    explained_by = {"hold_surge": ["cannot_start"]}
    remedies = FAILING_JOBS
    wakes_on = {JobsFailed}

    jobs: Annotated[Count, "How many jobs must fail alike."] = 10
    quiet: Annotated[timedelta, "How long after the last failure it resolves."] = timedelta(hours=1)

    def check(self, pool: Pool) -> Iterator[Result]:
        found: dict[tuple[str, str], list[Finding]] = defaultdict(list)
        for cluster in pool.failing:
            alike: dict[tuple[str, str], list[Outcomes]] = defaultdict(list)
            for jobs in cluster.outcomes:
                if kind := _kind(jobs.ending):
                    alike[kind].append(jobs)
            for (cause, _), failed in alike.items():
                count = sum(jobs.count for jobs in failed)
                most = count >= self.jobs and 2 * count > cluster.size
                if most and _is_not_the_machines(pool, cluster, failed, count):
                    finding = self._finding(pool, cluster, cause, failed, count)
                    found[cluster.schedd, cluster.id].append(finding)
                    yield WakeAt(max(jobs.last for jobs in failed) + self.quiet)
        for findings in found.values():
            # Two clusters of one number may fall in one episode. The later then stands for both.
            yield from (some[-1] for some in episodes(findings, _span))

    def _finding(
        self, pool: Pool, cluster: ClusterOutcomes, cause: str, failed: list[Outcomes], count: int
    ) -> Finding:
        typical, machines = failed[0], _machines(failed)
        examples = [jobs.example for jobs in failed if jobs.example]
        how = f"failed with {typical.failure}"
        if cause == "cannot_start":
            words = examples[0].hold.reason if examples[0].hold else examples[0].reason
            how = "could not be started" + (f' ("{words.rstrip(".")}")' if words else "")
        where = listed(machines) if len(machines) == 1 else plural(len(machines), "machine")
        whose = f" of {cluster.owner}" if cluster.owner else ""
        size, last = max(cluster.size, count), max(jobs.last for jobs in failed)
        share = f"All {count:,}" if count == size else f"{count:,} of the {size:,}"
        return Finding(
            summary=f"{share} jobs of cluster {cluster.id}{whose} {how}, on {where}.",
            advice=f"{typical.advice} {_SPREAD if len(machines) > 1 else _ONE_MACHINE}",
            subject={"cluster": cluster.id, "schedd": cluster.schedd},
            cause=cause,
            confidence="confirmed" if len(machines) > 1 else "likely",
            count=count,
            severity="info" if _is_the_programs_answer(typical.ending) else "warning",
            evidence=[example.line for example in examples if example.line],
            first_seen=min(jobs.first for jobs in failed),
            last_seen=last,
            ongoing=pool.now < last + self.quiet,
            owner=cluster.owner,
            machines=machines,
            group=typical.ending.detail if cause != "cannot_start" else "",
            caused_by=[("hold_surge", {"reason": typical.ending.cause})],
        )


def _kind(ending: JobEnding) -> tuple[str, str] | None:
    """The cause, and what else must be the same. A job that has retries left has not failed yet."""
    if ending.outcome == "failed":
        return ending.cause, ending.detail
    why = ending.after if ending.outcome == "removed" else ending.cause
    return ("cannot_start", why) if why in _CANNOT_START else None


def _is_the_programs_answer(ending: JobEnding) -> bool:
    """It ran and chose its exit code, so the pool did its part. Only the owner knows its sense."""
    return ending.cause == "exit_code" and ending.detail in _OWN_CODES


def _span(finding: Finding) -> tuple[datetime, datetime]:
    assert finding.first_seen
    assert finding.last_seen
    return finding.first_seen, finding.last_seen


def _machines(outcomes: list[Outcomes]) -> Counter[str]:
    return sum((Counter(jobs.machines) for jobs in outcomes), Counter[str]())


def _is_not_the_machines(
    pool: Pool, cluster: ClusterOutcomes, failed: list[Outcomes], count: int
) -> bool:
    """A broken machine or two can eat most of a cluster, while the rest still run elsewhere."""
    machines = _machines(failed)
    if good := _machines([jobs for jobs in cluster.outcomes if jobs.ending.outcome == "completed"]):
        # Wherever some succeeded, others must have failed about as often as anywhere.
        on_good = sum(machines[name] for name in good)
        return 2 * on_good * len(machines.keys() | good.keys()) > machines.total() * len(good)
    if len(machines) >= _ENOUGH_MACHINES:
        return True
    if len(machines) == 1:
        # Only in a pool of one machine is that every machine.
        others = {name for other in pool.clusters.values() for name, _, _ in other.stretches}
        return count >= cluster.size and others <= machines.keys()
    return bool(machines) and count >= _NEARLY_ALL * cluster.size
