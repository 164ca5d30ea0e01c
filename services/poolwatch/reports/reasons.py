"""Why one idle job waits, from its rejections, its ad and the limits that were reached."""

from datetime import datetime
from typing import NamedTuple

from poolwatch.model.ids import may_be_one_host
from poolwatch.model.pool import LIMIT_REASONS, PRIORITY_REASONS, Pool, Wait, WaitingJob
from poolwatch.model.waits import Stretch
from poolwatch.model.words import when

# In one cycle, a slot that looks idle may just have gone to another job.
_FEWEST_CYCLES = 3
ASK_FOR_ADS = "Add the output of `condor_q -json` and `condor_status -json` to learn why."
_ASK_FOR_SLOTS = "Add the output of `condor_status -json` to learn which clause fails, if any."
_PRIORITIES = "`condor_userprio` shows whose turn comes first."
_QUOTAS = "It starts as the group's other jobs end. `condor_userprio -quotas` shows the quotas."
_ADVICE = {
    "job_requirements": "It cannot start here as it is. Change what it asks for with "
    "condor_qedit, or submit it again.",
    "start_refuses": "Give the job what START asks for, or have START changed.",
    "fragmented": "If small jobs keep coming it may wait for ever: ask for less, or have "
    "condor_defrag drain a machine.",
    "slots_busy": "It starts when such a slot is free and its owner's turn has come.",
}


class Reason(NamedTuple):
    cause: str
    why: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.why} {self.advice}".strip()


def open_wait(job: WaitingJob) -> Wait | None:
    return job.waits[-1] if job.waits and not job.waits[-1].matched else None


def last_heard(job: WaitingJob) -> datetime | None:
    """When it was last seen waiting. None if it has been matched since."""
    times = [item.time for item in (job.analysis, job.ad) if item]
    if wait := open_wait(job):
        times.append(wait.last.time)
    elif job.waits and (matched := job.waits[-1].matched):
        times = [time for time in times if time > matched.time]
    return max(times, default=None)


def of_limit(limit: Stretch) -> Reason:
    at = when(limit.last.time)
    if limit.kind == "max_jobs_running":
        return Reason(
            "schedd_limit",
            f"Its schedd was at MAX_JOBS_RUNNING at {at}, and then asks for no more slots.",
            "It starts as other jobs of that schedd end, or once the limit is raised.",
        )
    if limit.kind == "ceiling":
        why = f"{limit.name} was at the ceiling that `condor_userprio -setceiling` sets, at {at}."
        return Reason("ceiling", why, "It starts as that user's other jobs end.")
    quota = f" of {limit.detail}" if limit.detail else ""
    return Reason("group_quota", f"The group {limit.name} was at its quota{quota}.", _QUOTAS)


def present_limits(pool: Pool) -> list[Stretch]:
    """Those that keep jobs idle. A job in the transfer queue has its slot."""
    return [s for s in pool.limits if s.kind != "transfer_queue" and s.ongoing]


def limit_on(limits: list[Stretch], schedd: str, owner: str, group: str) -> Stretch | None:
    for limit in limits:
        if (
            (limit.kind == "max_jobs_running" and may_be_one_host(limit.host, schedd))
            or (limit.kind == "ceiling" and limit.name in (owner, f"{group}.{owner}"))
            or (limit.kind == "group_quota" and limit.name.lower() == group.lower())
        ):
            return limit
    return None


def reason_for(job: WaitingJob, pool: Pool, limits: list[Stretch]) -> Reason:
    """`limits` are the present ones."""
    found, wait = _at_home(job, pool, limits), open_wait(job)
    if wait and (flocked := pool.flocking_of(job, wait)):
        why = f"{found.why} Its owner's jobs flock to {flocked.detail}, which has matched some."
        return Reason("flocking", why, "It may be waiting for a slot there.")
    return found


def _at_home(job: WaitingJob, pool: Pool, limits: list[Stretch]) -> Reason:
    wait, analysis, ad = open_wait(job), job.analysis, job.ad
    said = wait.reason if wait else ad.rejection if ad else ""
    if ad and ad.obstacle:
        return Reason("needs_no_slot", ad.obstacle)
    if analysis and analysis.verdict == "job_requirements":
        return Reason(analysis.verdict, analysis.explanation, _ADVICE[analysis.verdict])
    if said.startswith("concurrency limit"):
        advice = "It starts as other jobs under that limit end. Its NAME_LIMIT setting raises it."
        return Reason("concurrency_limit", f'The negotiator says "{said}".', advice)
    limit = limit_on(limits, job.schedd, job.owner, job.group)
    if limit := limit or (pool.quota_of(job, wait) if wait else None):
        return of_limit(limit)
    if said.startswith(LIMIT_REASONS):
        why = f'Its owner or group has its share of the pool: the negotiator says "{said}".'
        return Reason("share", why, _PRIORITIES)
    if analysis and analysis.verdict == "would_match":
        advice = (
            "If it does not start in the next cycle, its owner's share, a quota or a limit holds "
            "it back: the NegotiatorLog and the SchedLog say which."
        )
        return Reason(analysis.verdict, analysis.explanation, advice)
    if analysis:
        cause = "fragmented" if analysis.fragmented else analysis.verdict
        return Reason(cause, analysis.explanation, _ADVICE[cause])
    if said.startswith(PRIORITY_REASONS):
        why = "Slots that would take it run other users' jobs, which it may not preempt."
        return Reason("priority", why, f"It starts as they end. {_PRIORITIES}")
    if wait:
        return _by_idle_slots(wait, pool, _ASK_FOR_SLOTS if ad else ASK_FOR_ADS)
    if said:
        return Reason("no_match", f'The negotiator last said "{said}".', _ASK_FOR_SLOTS)
    why = "Its ad shows no rejection, so the negotiator may not have come to it yet."
    return Reason("unknown", why, _ASK_FOR_SLOTS)


def _by_idle_slots(wait: Wait, pool: Pool, ask: str) -> Reason:
    if not pool.idle.known:
        return Reason("no_match", "Either the pool is full, or no free slot suits it.", ask)
    free = pool.idle.during(wait.cycles[-_FEWEST_CYCLES:][0], wait.cycles[-1])
    if free and wait.total >= _FEWEST_CYCLES:
        why = f"{free:,} or more slots stood idle, and it and they did not accept each other."
        return Reason("no_match", why, ask)
    if free:
        return Reason("unknown", "That is too few cycles to tell a fault from a short wait.", ask)
    why = "No slot is known to have stayed idle, so it most likely waits for a busy one."
    return Reason("slots_busy", why, _PRIORITIES)
