"""A pool that throws away too much of its run time."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Finding,
    JobsSettled,
    Limits,
    Pool,
    PoolDetector,
    Result,
    RunTime,
    WakeAt,
    duration,
    episodes,
)

_HOUR = timedelta(hours=1)


class LostRunTime(PoolDetector):
    """Too much run time is thrown away. It stands in for single cases in opportunistic pools."""

    alert_summary = "The pool throws away too much of its run time."
    wakes_on = {JobsSettled}
    only_when_opportunistic = True

    share: Annotated[float, "The share of run time that may be lost.", Limits(0, 1)] = 0.2
    window: Annotated[timedelta, "The whole hours to look at.", Limits(most=timedelta(days=1))] = (
        timedelta(hours=6)
    )
    at_least: Annotated[timedelta, "Less lost time than this is no finding."] = timedelta(hours=1)

    def check(self, pool: Pool) -> Iterator[Result]:
        windows = [
            [hour for hour in pool.run_time if last.hour - self.window < hour.hour <= last.hour]
            for last in pool.run_time
        ]
        wasteful = [hours for hours in windows if self._is_wasteful(*_sums(hours))]
        for episode in episodes(wasteful, lambda hours: (hours[0].hour, hours[-1].hour + _HOUR)):
            hours = episode[-1]
            (spent, lost), over = _sums(hours), hours[-1].hour + _HOUR + self.window
            yield WakeAt(over)
            yield Finding(
                summary=f"{lost / spent:.0%} of the pool's run time was thrown away: "
                f"{duration(lost)} of {duration(spent)}.",
                advice="Runs that are evicted, held or lost start again from nothing. Shorten "
                "the jobs or have them checkpoint, and see the `info` findings of "
                "eviction_loop and job_restart for the machines and causes that cost most.",
                cause="runs_interrupted",
                confidence="confirmed",
                count=round(100 * lost / spent),
                evidence=[hour.example for hour in hours if hour.example],
                first_seen=episode[0][0].hour,
                ongoing=hours is windows[-1] and pool.now < over,
            )

    def _is_wasteful(self, spent: timedelta, lost: timedelta) -> bool:
        return bool(lost) and lost >= self.at_least and lost > spent * self.share


def _sums(hours: list[RunTime]) -> tuple[timedelta, timedelta]:
    """The run time that was spent, and that was lost."""
    return sum((h.spent for h in hours), timedelta()), sum((h.lost for h in hours), timedelta())
