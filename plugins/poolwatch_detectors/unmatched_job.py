"""A job that is rejected while slots stand idle."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Annotated

from poolwatch.sdk import (
    Confidence,
    Count,
    Evidence,
    Finding,
    JobRejected,
    Limits,
    Pool,
    PoolDetector,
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

_LIMITS = ("concurrency limit", "group quota", "fair share", "submitter limit")
_FEWEST_CYCLES = 3
_ADVICE = {
    "limit_reached": "A quota, share or concurrency limit keeps the job from idle slots, as it is "
    "meant to. If they should be used, raise the limit, or set GROUP_ACCEPT_SURPLUS = True.",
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
    wakes_on = {JobRejected, SlotChanged}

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
                yield found

    def _beside_idle_slots(self, pool: Pool, wait: Wait) -> tuple[int, int] | None:
        """The fewest slots, seen and unseen by the negotiator, that were idle in enough cycles.

        A slot must stay idle from one cycle to the next: in a full pool some are between jobs.
        """
        cycles = wait.cycles
        if wait.total < self.cycles and cycles[-1] - cycles[0] < self.waited:
            return None
        visible, hidden, beside, span = list[int](), list[int](), set[datetime](), timedelta()
        for earlier, later in pairwise(cycles):
            seen, unseen = pool.idle.during(earlier, later), pool.idle.hidden_during(earlier, later)
            if seen or unseen:
                visible.append(seen)
                hidden.append(unseen)
                beside.update((earlier, later))
                span += later - earlier
        if len(beside) >= self.cycles or (span >= self.waited and len(beside) >= _FEWEST_CYCLES):
            mostly_visible = 2 * sum(map(bool, visible)) > len(visible)
            return min(filter(None, visible)) if mostly_visible else 0, max(hidden)
        return None


def _diagnose(pool: Pool, job: WaitingJob, wait: Wait, visible: int) -> _Diagnosis:
    if wait.reason.startswith(_LIMITS):
        return _Diagnosis("limit_reached", f'The negotiator says "{wait.reason}".', "confirmed")
    analysis = job.analysis
    if analysis and wait.matched and analysis.time > wait.matched.time:
        analysis = None
    absent = pool.idle.absences(wait.cycles[-2], wait.cycles[-1])
    needed = [
        gone
        for gone in absent
        if gone.machine == wait.matched_machine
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
            if wait.matched_machine in machines
            else "."
        )
        return _Diagnosis(
            "slot_ad_stale", why, "likely", [gone.line for gone in needed[:2]], machines
        )
    if analysis and analysis.verdict in ("start_refuses", "job_requirements"):
        return _Diagnosis(
            analysis.verdict, analysis.explanation, "confirmed", [], list(analysis.machines)
        )
    why = analysis.explanation if analysis else f'The negotiator says "{wait.reason}".'
    if absent:
        why += f" The ads of {listed(gone.machine for gone in absent)} had expired, too."
    return _Diagnosis("no_slot_accepts", why)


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
        severity="info" if found.cause == "limit_reached" else "warning",
        evidence=[wait.first, wait.last, *found.lines, *filter(None, [wait.matched])],
        last_seen=wait.last.time,
        owner=job.owner,
        machines=dict.fromkeys(found.machines, wait.total),
        knobs=("START",) if found.cause == "start_refuses" else (),
        caused_by=[("stale_ad", {"machine": machine}) for machine in found.machines],
    )
