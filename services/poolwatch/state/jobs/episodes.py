"""Splits a job's life into episodes of one kind of trouble, each with exact totals."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model.history import BEGINNING, EPISODE_GAP, FOREVER
from poolwatch.model.job import Hold, Job, Run, Trouble
from poolwatch.state.jobs.tally import Tally

TROUBLES: tuple[Trouble, ...] = ("evictions", "losses", "exceptions", "holds", "retries")
# A job that is held at the end of each two-day run is in one loop, however slow. So for these,
# a long gap ends an episode only if it also breaks the episode's rhythm.
_MAY_BE_SLOW = ("exceptions", "holds", "retries")
_RHYTHM = 3
# A hold is logged a moment after the run that it ends.
_HOLD_DELAY = timedelta(seconds=10)


class Trimmed(Struct, array_like=True, gc=False):
    """The last episode among the runs or holds that are no longer kept."""

    last: datetime
    gap: timedelta | None = None
    """Between its last two occurrences."""
    first: datetime | None = None
    before: Tally | None = None
    """The runs before `first`. Both are None for the job's first episode."""
    holds_before: int = 0


def episodes_of(job: Job, trouble: Trouble, trimmed: Trimmed | None) -> list[Job]:
    """The job once for each episode that still has a run or hold, oldest first."""
    times = _times(job.runs, job.holds, trouble)
    starts = _starts(times, trouble, trimmed)[0]
    if not starts and not (trimmed and trimmed.before):
        return [job]
    parts = []
    for since, until in zip([BEGINNING, *starts], [*starts, FOREVER], strict=True):
        if times and times[0] < until:
            parts.append(_part(job, trouble, since, until, trimmed))
    return parts or [job]


def note_trimmed(known: dict[Trouble, Trimmed], job: Job, runs: int, holds: int) -> None:
    """Remember where the episodes stand, before that many of the oldest are dropped."""
    for trouble in TROUBLES:
        old = known.get(trouble)
        times = _times(job.runs[:runs], job.holds[:holds], trouble)
        if times := [time for time in times if old is None or time > old.last]:
            starts, gap = _starts(times, trouble, old)
            new = known[trouble] = replace(old or Trimmed(times[-1]), last=times[-1], gap=gap)
            if starts:
                new.first = starts[-1]
                new.before, new.holds_before = _totals_before(job, trouble, new.first)


def _times(runs: Sequence[Run], holds: Sequence[Hold], trouble: Trouble) -> list[datetime]:
    if trouble == "evictions":
        return [run.time for run in runs if run.outcome == "evicted"]
    if trouble == "losses":
        return [run.time for run in runs if run.outcome in ("lost", "exception")]
    if trouble == "retries":
        return [run.time for run in runs if run.outcome == "requeued"]
    if trouble == "exceptions":
        return [run.time for run in runs if run.exception]
    return [hold.time for hold in holds if not hold.deliberate]


def _starts(
    times: list[datetime], trouble: Trouble, trimmed: Trimmed | None
) -> tuple[list[datetime], timedelta | None]:
    """The times that begin a new episode, and the last gap within the last episode."""
    starts = []
    last, gap = (trimmed.last, trimmed.gap) if trimmed else (None, None)
    for time in times:
        if last and time < last:
            continue
        if last and (quiet := time - last) > EPISODE_GAP:
            in_rhythm = trouble in _MAY_BE_SLOW and (gap is None or quiet <= _RHYTHM * gap)
            starts += [] if in_rhythm else [time]
            gap = quiet if in_rhythm else None
        elif last:
            gap = quiet
        last = time
    return starts, gap


def _runs_from(job: Job, trouble: Trouble, time: datetime) -> list[Run]:
    time -= _HOLD_DELAY * (trouble == "holds")
    return [run for run in job.runs if run.time >= time]


def _totals_before(job: Job, trouble: Trouble, time: datetime) -> tuple[Tally, int]:
    tally, later = Tally.of(job.totals), Tally()
    later.add_runs(_runs_from(job, trouble, time))
    tally.exclude(later)
    return tally, job.totals.holds - sum(t >= time for t in _times((), job.holds, "holds"))


def _part(
    job: Job, trouble: Trouble, since: datetime, until: datetime, trimmed: Trimmed | None
) -> Job:
    """The job from `since`, as it stood just before `until`."""
    runs, later = _runs_from(job, trouble, since), _runs_from(job, trouble, until)
    runs = [run for run in runs if run not in later]
    tally, holds = _totals_before(job, trouble, until)
    first = since
    if since != BEGINNING:
        before, holds_before = _totals_before(job, trouble, since)
    elif trimmed and trimmed.first and trimmed.before:
        first, before, holds_before = trimmed.first, trimmed.before, trimmed.holds_before
    else:
        before, holds_before = Tally(), 0
    tally.exclude(before)
    for outcome in tally.first:
        kept = (run.time for run in runs if run.outcome == outcome and since != BEGINNING)
        tally.first[outcome] = next(kept, max(tally.first[outcome], first))
    running = [
        replace(run, ended=None, outcome="running", exception=False, ending_index=None)
        for run in later[:1]
    ]
    return replace(
        job,
        runs=(*runs, *running),
        holds=tuple(hold for hold in job.holds if since <= hold.time < until),
        totals=tally.totals(holds - holds_before),
    )
