"""Evidence that trouble is over, so that a finding need not wait for time to pass."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from poolwatch.sdk import Daemon, Job, Quiet, Run, WakeAt, duration

# The master too takes a daemon that has stayed up this long to have recovered.
_LEAST = timedelta(minutes=5)
_MARGIN = 3

Verdict = tuple[Quiet | None, list[WakeAt]]
"""The evidence if it is there, and when to look again if time alone could bring it."""


def job_got_past(job: Job, cut_short: Sequence[Run], last: datetime) -> Verdict:
    """`last` is when the trouble last struck."""
    if job.finished:
        how = "has finished" if job.state == "completed" else "was removed, so nothing was mended"
        return Quiet(last, f"The job {how}."), []
    run = job.runs[-1] if job.runs else None
    if not (run and run.outcome == "running" and run.executed and run.started >= last):
        return None, []
    longest = max((each.duration for each in cut_short), default=timedelta())
    enough = max(_MARGIN * longest, _LEAST)
    if job.now < run.started + enough:
        return None, [WakeAt(run.started + enough)]
    before = f", where those before were cut short within {duration(longest)}" * bool(longest)
    return Quiet(last, f"Its present run has lasted over {duration(enough)}{before}."), []


def stayed_up(daemon: Daemon, now: datetime) -> Verdict:
    last = daemon.deaths[-1].time
    if daemon.started is None or daemon.started <= max(last, daemon.exited or last):
        return None, []
    lives = [
        death.time - max(starts)
        for death in daemon.deaths.items[1:]  # The first may have ended a long and healthy life.
        if (starts := [start for start in daemon.starts if start <= death.time])
    ]
    if not lives:
        return None, []
    enough = max(_MARGIN * max(lives), _LEAST)
    if now < daemon.started + enough:
        return None, [WakeAt(daemon.started + enough)]
    evidence = (
        f"The {daemon.name.lower()} has stayed up for over {duration(enough)}, where it had died "
        f"within {duration(max(*lives, timedelta(seconds=1)))} of each start."
    )
    return Quiet(last, evidence), []
