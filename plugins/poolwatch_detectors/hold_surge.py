"""Many jobs that are held for one reason."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    Hold,
    JobHeld,
    Pool,
    PoolDetector,
    Result,
    TroubledJob,
    WakeAt,
    duration,
    episodes,
    listed,
    plural,
)
from poolwatch_detectors._holds import what_happened
from poolwatch_detectors.remedies.holds import HOLDS, clusters_of, details_of

_Held = tuple[Hold, TroubledJob]


class HoldSurge(PoolDetector):
    """Many jobs are held for one reason in a short time, and nobody asked for it."""

    unit = "held job"
    alert_summary = "Many jobs were held for one reason."
    remedies = HOLDS
    wakes_on = {JobHeld}

    jobs: Annotated[Count, "How many held jobs make a surge."] = 20
    window: Annotated[timedelta, "The time that they must fall in."] = timedelta(minutes=15)

    def check(self, pool: Pool) -> Iterator[Result]:
        by_cause: dict[str, list[_Held]] = defaultdict(list)
        for job in pool.troubled:
            for hold in job.holds:
                by_cause[hold.cause].append((hold, job))
        for cause, held in by_cause.items():
            in_surges = self._in_surges(held) if len(held) >= self.jobs else []
            for surge in episodes(in_surges, lambda item: (item[0].time, item[0].time)):
                yield WakeAt(surge[-1][0].time + self.window)
                yield self._finding(pool, cause, surge)

    def _in_surges(self, held: list[_Held]) -> list[_Held]:
        """The holds that lie in some window with enough different jobs, oldest first."""
        held.sort(key=lambda item: item[0].time)
        in_window, surge = Counter[object](), list[_Held]()
        start = taken = 0
        for end, (hold, job) in enumerate(held, 1):
            in_window[job.key] += 1
            while hold.time - held[start][0].time > self.window:
                key = held[start][1].key
                in_window[key] -= 1
                if not in_window[key]:
                    del in_window[key]
                start += 1
            if len(in_window) >= self.jobs:
                surge += held[max(start, taken) : end]
                taken = end
        return surge

    def _finding(self, pool: Pool, cause: str, surge: list[_Held]) -> Finding:
        latest = {job.key: (hold, job) for hold, job in surge}.values()
        first, last = surge[0][0], surge[-1][0]
        file, alike = Counter(hold.file for hold, _ in latest).most_common(1)[0]
        typical = next(hold for hold, _ in latest if hold.file == file)
        owners = [owner for owner, _ in Counter(job.owner for _, job in latest).most_common()]
        clusters = Counter(job.cluster[1] for _, job in latest)
        whose = f" of {listed(owners)}" if any(owners) else ""
        noun = "cluster" if len(clusters) == 1 else "clusters"
        return Finding(
            summary=f"{plural(len(latest), 'job')}{whose} ({noun} {listed(clusters)}) were held in "
            f"{duration(last.time - first.time)}. "
            + ("Each one" if alike == len(latest) else "One of them")
            + f": {what_happened(typical)}.",
            advice=f"{typical.advice} Then release them with condor_release.",
            subject={"reason": cause},
            cause=cause,
            confidence="confirmed",
            count=len(latest),
            evidence=[first, typical, last],
            ongoing=pool.now < last.time + self.window,
            owner=owners[0] if len(owners) == 1 else "",
            machines=Counter(hold.machine for hold, _ in latest),
            jobs={job.id: job.owner for _, job in latest},
            details=details_of([hold for hold, _ in latest], typical)
            | clusters_of([job.cluster for _, job in latest]),
        )
