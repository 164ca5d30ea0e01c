"""A job that is rejected while slots stand idle."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Annotated

from poolwatch.sdk import (
    Absence,
    Confidence,
    Count,
    Evidence,
    Finding,
    JobRejected,
    LimitReached,
    Limits,
    MatchAnalysis,
    Pool,
    PoolDetector,
    Quiet,
    Result,
    SlotChanged,
    Wait,
    WaitingJob,
    WakeAt,
    duration,
    episodes,
    listed,
    plural,
)
from poolwatch_detectors._waits import beside_idle_slots
from poolwatch_detectors.remedies.waiting import UNMATCHED_JOB

_ORDINARY = ("limit_reached", "slots_busy", "flocking", "not_due")
_ADVICE = {
    "not_due": "Nothing needs mending: it is matched shortly before it is due.",
    "limit_reached": "A quota, share or concurrency limit keeps the job from idle slots, as it is "
    "meant to. If they should be used, raise the limit, or set GROUP_ACCEPT_SURPLUS = True.",
    "slots_busy": "Nothing needs mending: it starts when a slot that suits it is free and its "
    "owner's turn has come. To start sooner, it must ask for what the idle slots have.",
    "flocking": "Nothing needs mending if it is meant to run there. If it never starts, run "
    "`condor_q -better-analyze {job} -pool POOL` for each pool.",
    "fragmented": "Small jobs take each part of a machine as it comes free, so the job may wait "
    "for ever. Ask for less, or have condor_defrag drain a few machines: add DEFRAG to "
    "DAEMON_LIST on the central manager, and set DEFRAG_DRAINING_MACHINES_PER_HOUR. Draining "
    "evicts jobs that outlast their MaxJobRetirementTime, so set that first.",
    "slot_ad_stale": "The negotiator matches only against ads that the collector holds, so an "
    "idle slot whose ad has expired does not exist for it. Mend the machine's updates.",
    "start_refuses": "The job would take these slots, but their START is not true for it. Change "
    "START on {machines}, or give the job what START asks for.",
    "job_requirements": "The job asks for something that no slot offers. Change it with "
    "condor_qedit or submit it again; `condor_q -better-analyze {job}` shows every clause.",
    "no_slot_accepts": "Either the job's Requirements or the idle slots' START is false, and logs "
    "do not say which. Run `condor_q -better-analyze {job}`, or give poolwatch the output of "
    "`condor_status -json` and `condor_q -json` and it will name the clause.",
}


@dataclass
class _Diagnosis:
    cause: str
    why: str
    confidence: Confidence = "likely"
    lines: list[Evidence] = field(default_factory=list)
    machines: list[str] = field(default_factory=list)


class UnmatchedJob(PoolDetector):
    """The negotiator keeps rejecting a job while slots stand idle. A full pool does not count."""

    unit = "rejection"
    alert_summary = "Jobs are rejected while slots stand idle."
    explained_by = {"stale_ad": ["slot_ad_stale"]}
    remedies = UNMATCHED_JOB
    wakes_on = {JobRejected, LimitReached, SlotChanged}

    cycles: Annotated[Count, "How many such cycles make a finding.", Limits(most=64)] = 10
    waited: Annotated[timedelta, "Or how long they must go on for."] = timedelta(minutes=15)

    def check(self, pool: Pool) -> Iterator[Result]:
        for job in pool.waiting:
            stuck = [
                (wait, idle) for wait in job.waits if (idle := self._beside_idle_slots(pool, wait))
            ]
            for episode in episodes(stuck, lambda item: (item[0].first.time, item[0].last.time)):
                wait, (visible, hidden) = episode[-1]
                # Rejections also stop when the job is removed, or starts on a claim that is reused.
                gap = max((b - a for a, b in pairwise(wait.cycles[-6:])), default=timedelta())
                over = wait.cycles[-1] + max(3 * gap, timedelta(minutes=3))
                yield WakeAt(over)
                found = _finding(job, wait, _diagnose(pool, job, wait, visible), visible or hidden)
                found.count = sum(wait.total for wait, _ in episode)
                found.first_seen = episode[0][0].first.time
                found.ongoing = wait.matched is None and pool.now < over
                if wait.matched:
                    found.quiet = Quiet(wait.matched.time, "The job was matched.")
                yield found

    def _beside_idle_slots(self, pool: Pool, wait: Wait) -> tuple[int, int] | None:
        cycles = wait.cycles
        if wait.total < self.cycles and cycles[-1] - cycles[0] < self.waited:
            return None
        return beside_idle_slots(pool.idle, cycles, self.cycles, self.waited)


def _diagnose(pool: Pool, job: WaitingJob, wait: Wait, visible: int) -> _Diagnosis:
    if job.ad and job.ad.obstacle:
        return _Diagnosis("not_due", job.ad.obstacle, "confirmed")
    found = _mismatch(pool, job, wait, visible)
    analysis = _analysis_of(job, wait)
    said = f'The negotiator says "{wait.reason}".'
    if found.cause != "slot_ad_stale" and (flocked := pool.flocking_of(job, wait)):
        why = f"Its owner's jobs flock to {flocked.detail}, which has matched some."
        return _Diagnosis("flocking", why, "likely", [flocked.last])
    # No limit is to blame for a job that could run nowhere without it.
    if found.cause == "job_requirements":
        return found
    if wait.is_limited:
        return _Diagnosis("limit_reached", said, "confirmed")
    if quota := pool.quota_of(job, wait):
        why = f"Its group {job.group} was at its quota{f' of {quota.detail}' * bool(quota.detail)}."
        return _Diagnosis("limit_reached", why, "confirmed", [quota.last])
    if found.cause != "no_slot_accepts":
        return found
    if analysis and analysis.verdict == "would_match":
        why = (
            f"{analysis.explanation} So a quota, a share or the negotiator's policy holds it back."
        )
        return _Diagnosis("limit_reached", why)
    if analysis:
        return _Diagnosis("slots_busy", analysis.explanation, "confirmed")
    if wait.is_outranked:
        return _Diagnosis("slots_busy", f"{said} So slots that would take it are busy.")
    return found


def _analysis_of(job: WaitingJob, wait: Wait) -> MatchAnalysis | None:
    """Ads from after its match are about a later wait."""
    analysis = job.analysis
    return None if analysis and wait.matched and analysis.time > wait.matched.time else analysis


def _mismatch(pool: Pool, job: WaitingJob, wait: Wait, visible: int) -> _Diagnosis:
    """Why it and the idle slots did not come together, if no limit kept them apart."""
    analysis = _analysis_of(job, wait)
    ended = (wait.matched or wait.last).time
    absent = pool.idle.absences(wait.cycles[-2], wait.cycles[-1], back_by=ended)
    needed = [
        gone
        for gone in absent
        if _was_awaited(gone, wait)
        or (
            analysis
            and analysis.verdict != "start_refuses"
            and _asks_for(analysis.clause, gone.machine)
        )
    ]
    if not (needed or visible):
        needed = [gone for gone in absent if not _was_rejected_before(pool, wait, gone.line.time)]
    if needed:
        machines = [gone.machine for gone in needed]
        why = f"The ads of {listed(machines)} had expired"
        why += (
            ", and it was matched there once they were back."
            if any(_was_awaited(gone, wait) for gone in needed)
            else "."
        )
        return _Diagnosis(
            "slot_ad_stale", why, "likely", [gone.line for gone in needed[:2]], machines
        )
    if analysis and analysis.verdict in ("start_refuses", "job_requirements"):
        return _Diagnosis(
            analysis.verdict, analysis.explanation, "confirmed", [], list(analysis.machines)
        )
    if analysis and analysis.fragmented:
        return _Diagnosis(
            "fragmented", analysis.explanation, "confirmed", [], list(analysis.machines)
        )
    why = f'The negotiator says "{wait.reason}".'
    if absent:
        why += f" The ads of {listed(gone.machine for gone in absent)} had expired, too."
    return _Diagnosis("no_slot_accepts", why)


def _was_awaited(gone: Absence, wait: Wait) -> bool:
    """A match on one of the machine's other slots shows no need of those that are still away."""
    is_back = bool(gone.until and wait.matched and gone.until <= wait.matched.time)
    return gone.machine == wait.matched_machine and (is_back or not gone.slots)


def _was_rejected_before(pool: Pool, wait: Wait, expiry: datetime) -> bool:
    """If it was turned down beside idle slots while the ads were there, their loss is not why."""
    return any(pool.idle.during(a, b) for a, b in pairwise(wait.cycles) if b < expiry)


def _asks_for(clause: str, machine: str) -> bool:
    mention = re.search(rf'(!=|isnt)? *"(?:[^"@]*@)?{re.escape(machine)}"', clause.lower())
    return mention is not None and not mention[1]


def _finding(job: WaitingJob, wait: Wait, found: _Diagnosis, idle: int) -> Finding:
    return Finding(
        summary=f"Job {job.id} was rejected in {plural(wait.total, 'cycle')} over "
        f"{duration(wait.last.time - wait.first.time)} while {idle:,} or more slots stood idle. "
        f"{found.why}",
        advice=_ADVICE[found.cause].format(job=job.id, machines=listed(found.machines) or "them"),
        subject={"job": job.id, "schedd": job.schedd},
        cause=found.cause,
        confidence=found.confidence,
        severity="info" if found.cause in _ORDINARY else "warning",
        evidence=[wait.first, wait.last, *found.lines, *filter(None, [wait.matched])],
        last_seen=wait.last.time,
        owner=job.owner,
        machines=dict.fromkeys(found.machines, wait.total),
        knobs=("START",) if found.cause == "start_refuses" else (),
        caused_by=[("stale_ad", {"machine": machine}) for machine in found.machines],
    )
