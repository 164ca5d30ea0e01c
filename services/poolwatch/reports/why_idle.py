"""Answers "why is my job idle?", for a job that the negotiator may never have named.

The pool's partition knows the waits and the job's partition knows its state. They may be on two
workers, so the first sends `Waits`, and the answer is chosen where the story is put together.
"""

from datetime import datetime

from msgspec import Struct

from poolwatch.model.ids import may_be_one_host
from poolwatch.model.pool import Pool
from poolwatch.model.waits import Stretch
from poolwatch.model.words import duration, listed, when
from poolwatch.reports import reasons

_MOST_SUBMITTERS = 200


class Waiter(Struct):
    job: str
    schedd: str
    owner: str
    heard: datetime
    why: str
    advice: str
    idle_since: datetime | None = None


class Waits(Struct):
    job: str = ""
    waiters: list[Waiter] = []
    """Of the job, of its cluster and of each submitter, the one that was last seen waiting."""
    limits: list[Stretch] = []
    last_cycle: datetime | None = None
    idle_slots: int | None = None


def waits_near(job: str, pool: Pool) -> Waits:
    heard = [(time, other) for other in pool.waiting if (time := reasons.last_heard(other))]
    latest = {}
    for time, other in sorted(heard, key=lambda item: item[0]):
        kin = other.id == job, _cluster(other.id) == _cluster(job)
        latest[kin, other.schedd, other.owner] = kin, time, other
    limits, waiters = reasons.present_limits(pool), []
    nearest = sorted(latest.values(), key=lambda item: item[:2], reverse=True)
    for _, time, other in nearest[:_MOST_SUBMITTERS]:
        _, why, advice = reasons.reason_for(other, pool, limits)
        since = other.ad.since if other.ad else None
        waiters.append(Waiter(other.id, other.schedd, other.owner, time, why, advice, since))
    cycle = max((n.pauses[-1].cycle.time for n in pool.negotiators), default=None)
    idle = pool.idle.during(cycle, cycle) if cycle and pool.idle.known else None
    return Waits(job, waiters, limits, cycle, idle)


def why_idle(
    waits: Waits, job: str, schedd: str, owner: str, group: str, since: datetime | None
) -> list[str]:
    """`since` is when it last became idle, if that is known."""
    here = [w for w in waits.waiters if may_be_one_host(w.schedd, schedd)]
    fresh = [w for w in here if since is None or w.heard >= since]
    # An ad's time is UTC, so it is fresh whatever zone the logs were read in.
    if own := next((w for w in here if w.job == job and (w in fresh or w.idle_since)), None):
        waited = own.idle_since and f"It has been idle for {duration(own.heard - own.idle_since)}."
        return [text for text in (waited, own.why, own.advice) if text]
    if limit := reasons.limit_on(waits.limits, schedd, owner, group):
        return [str(reasons.of_limit(limit))]
    kin = [(w, "cluster") for w in fresh if _cluster(w.job) == _cluster(job)]
    kin += [(w, "owner") for w in fresh if owner and w.owner in (owner, f"{group}.{owner}")]
    if kin:
        other, shared = kin[0]
        return [
            "The negotiator tries only the first of a group of like jobs, and has not named this "
            f"one. If it is idle and like {other.job}, of the same {shared}, the same holds:",
            f"{other.why} {other.advice}".strip(),
        ]
    return [_unnamed(waits, group, since), reasons.ASK_FOR_ADS]


def of_unknown_job(waits: Waits) -> dict[str, list[str]]:
    """By schedd, what can be said of a job that no log names, from others of its cluster."""
    return {
        other.schedd: [
            f"No log names job {waits.job}.",
            *why_idle(waits, waits.job, other.schedd, "", "", None),
        ]
        for other in waits.waiters
        if _cluster(other.job) == _cluster(waits.job)
    }


def _unnamed(waits: Waits, group: str, since: datetime | None) -> str:
    if waits.last_cycle is None:
        return "These logs do not say why it waits. The central manager's NegotiatorLog would."
    if since and waits.last_cycle < since:
        return f"It waits for a negotiation cycle: the last one began at {when(waits.last_cycle)}."
    if not group and (full := [s.name for s in waits.limits if s.kind == "group_quota"]):
        return f"If its accounting group is among {listed(full)}, that group's quota holds it back."
    if waits.idle_slots == 0:
        return (
            "The negotiator has not come to it, and no slot is known to be idle. So the pool is "
            "most likely full, and users with a better priority or its owner's other jobs go first."
        )
    return (
        "The negotiator has not named it, so it most likely waits behind its owner's other jobs, "
        "or behind users with a better priority."
    )


def _cluster(job: str) -> str:
    return job.partition(".")[0]
