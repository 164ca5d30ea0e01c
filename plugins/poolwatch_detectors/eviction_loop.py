"""A job that is put off its slot again and again."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    Job,
    JobDetector,
    Result,
    Run,
    RunEvicted,
    WakeAt,
    burst,
    duration,
    listed,
    times,
    when,
)
from poolwatch_detectors._causes import commonest
from poolwatch_detectors._mended import job_got_past
from poolwatch_detectors.remedies.runs import EVICTION_LOOP

# Only the latest evictions decide the cause, so that a cause that was mended gives way.
_LATEST = 8
_MOSTLY_SAVED, _LITTLE = 0.75, timedelta(minutes=10)
_CAUSES = {
    "machine_rank": (
        "by the machines' RANK",
        "A machine's RANK preempts whatever PREEMPT and PREEMPTION_REQUIREMENTS say. It does so "
        "beside free slots if NEGOTIATOR_PRE_JOB_RANK does not put those first, as its default "
        "does not, or if the favoured group is over its quota and so is offered only preemptions.",
        ("RANK", "NEGOTIATOR_PRE_JOB_RANK", "MAXJOBRETIREMENTTIME"),
    ),
    "user_priority": (
        "for users of better priority",
        "The negotiator gives a claimed slot to a user of better priority whenever "
        "PREEMPTION_REQUIREMENTS is true, so a job that needs longer than that allows never "
        "ends. `condor_userprio` shows the priorities.",
        ("PREEMPTION_REQUIREMENTS", "MAXJOBRETIREMENTTIME"),
    ),
    "preempt_policy": (
        "by the machines' PREEMPT expression",
        "The startd evicts a job whenever PREEMPT is true, and the job is matched again while "
        "START accepts it. Loosen PREEMPT, make START refuse what PREEMPT would evict, or set "
        "WANT_HOLD so that the owner is told. `condor_config_val -startd -name HOST PREEMPT` "
        "shows it.",
        ("PREEMPT", "MAXJOBRETIREMENTTIME"),
    ),
    "drain": (
        "because its machine was drained",
        "A drain evicts jobs once their retirement time is up, and a quick or fast one at once. "
        "Drain gracefully with MAXJOBRETIREMENTTIME above the jobs' length. If nobody ran "
        "condor_drain, slow condor_defrag down with DEFRAG_DRAINING_MACHINES_PER_HOUR.",
        ("MAXJOBRETIREMENTTIME", "DEFRAG_DRAINING_MACHINES_PER_HOUR"),
    ),
    "startd_shutdown": (
        "because the startd was shut down",
        "A startd that stops evicts its jobs. Use `condor_restart -peaceful`, which waits for "
        "them. The machine's MasterLog shows what keeps stopping it: often a configuration tool "
        "or an upgrade.",
        (),
    ),
    "vacate_command": (
        "by a command to vacate it",
        "Someone or something runs condor_vacate_job or condor_vacate, or periodic_vacate is true. "
        "Logs do not say who: look for scripts and cron jobs, and at SYSTEM_PERIODIC_VACATE.",
        ("SYSTEM_PERIODIC_VACATE",),
    ),
}


class EvictionLoop(JobDetector):
    """A job is evicted again and again. Holds, removals and retries are no evictions."""

    unit = "eviction"
    alert_summary = "Jobs keep being evicted."
    explained_by = {"crash_loop": ["startd_shutdown"]}
    remedies = EVICTION_LOOP
    wakes_on = {RunEvicted}
    sends_notes = False
    episodes_of = "evictions"
    routine_when_opportunistic = True

    evictions: Annotated[Count, "How many evictions make a loop."] = 3
    window: Annotated[timedelta, "The time that they must fall in."] = timedelta(hours=1)

    def check(self, job: Job) -> Iterator[Result]:
        count = job.totals.runs.get("evicted", 0)
        if count < self.evictions:
            return
        evicted = [run for run in job.runs if run.outcome == "evicted"]
        first = job.totals.first["evicted"]
        if not evicted:
            return
        last = evicted[-1].time
        # Only the latest runs are kept, so the total may show a burst that they do not.
        dense = (last - first) * self.evictions <= self.window * (count - self.evictions + 1)
        if not (dense or burst(evicted, self.evictions, self.window)):
            return
        latest = evicted[-_LATEST:]
        cause = commonest([run.cause for run in latest])
        explained = [run for run in latest if run.cause == cause]
        how, advice, knobs = _CAUSES.get(cause) or ("", _where_to_look(latest), ())
        if explained and (others := sum(run.cause not in ("", cause) for run in latest)):
            how = f"mostly {how}" if len(explained) > others else f"partly {how}"
        machines = Counter([run.machine for run in evicted])
        saved = _saved(latest)
        yield WakeAt(last + self.window)
        quiet, wakes = job_got_past(job, evicted, last)
        yield from wakes
        yield Finding(
            summary=f"Job {job.id} was evicted {times(count)} in {duration(last - first)}"
            + (f" {how}." if how else f" from {listed(machines) or 'its slots'}.")
            + (f" Its checkpoints saved {saved:.0%} of its work." if saved else ""),
            advice=advice,
            cause=cause,
            confidence=explained[-1].confidence if explained else "unknown",
            count=count,
            severity="info" if _loses_little(latest, saved) else "warning",
            evidence=[
                line
                for run in (explained or latest)[-3:]
                for line in (run.ending_line or run.evidence[-1], run.cause_line)
                if line
            ],
            first_seen=first,
            last_seen=last,
            ongoing=job.now < last + self.window,
            quiet=quiet,
            lost=job.totals.lost.get("evicted", timedelta()),
            machines=machines,
            knobs=knobs,
            details={"longest_run": f"{max(run.duration for run in latest).total_seconds():.0f}"}
            if cause == "user_priority"
            else {},
            caused_by=[("crash_loop", {"machine": name, "daemon": "STARTD"}) for name in machines],
            idle_at=[run.evidence[-1] for run in latest[-3:]],
        )


def _saved(runs: list[Run]) -> float:
    """The share of their time that checkpoints kept."""
    committed = sum((run.committed for run in runs), timedelta())
    return committed / sum((run.duration for run in runs), timedelta()) if committed else 0


def _loses_little(runs: list[Run], saved: float) -> bool:
    """A small share of long runs, or up to half of short ones."""
    return saved >= _MOSTLY_SAVED or (saved >= 0.5 and all(run.lost < _LITTLE for run in runs))


def _where_to_look(runs: list[Run]) -> str:
    run = runs[-1]
    stated = f"HTCondor says: {run.reason.rstrip('.')}. " if run.reason else ""
    return (
        f"{stated}Only the execute host logs why it evicts. Add the StartLog of "
        f"{run.machine or 'the machine'} from {when(run.started)} to {when(run.time)}, and the "
        "submit host's ShadowLog."
    )
