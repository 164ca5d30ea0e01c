"""A limit of the schedd that holds jobs back."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    LimitReached,
    Limits,
    Pool,
    PoolDetector,
    Result,
    SlotChanged,
    Stretch,
    WakeAt,
    duration,
    episodes,
    plural,
)
from poolwatch_detectors._waits import beside_idle_slots
from poolwatch_detectors.remedies.waiting import SCHEDD_LIMIT

_JOBS_ADVICE = (
    "At MAX_JOBS_RUNNING the schedd asks for no more slots, so its idle jobs are never rejected "
    "and look as if they could run. If {host} has the memory for more shadows, at 1 MB or more "
    "each, raise the limit there and run `condor_reconfig`. Otherwise submit from a second host."
)
_TRANSFER_ADVICE = (
    "A job holds its slot and does nothing while its transfer waits. `condor_q -allusers -io` on "
    "{host} shows whose transfers fill the queue: move their large files by URL. If the host's "
    "disk and network have room, raise {knob} instead."
)
_DIRECTIONS = {
    "upload": ("input", "MAX_CONCURRENT_UPLOADS"),
    "download": ("output", "MAX_CONCURRENT_DOWNLOADS"),
}


class ScheddLimit(PoolDetector):
    """A schedd's limit on running jobs or on transfers holds jobs back."""

    unit = "check"
    alert_summary = "A limit of a schedd holds jobs back."
    remedies = SCHEDD_LIMIT
    wakes_on = {LimitReached, SlotChanged}

    cycles: Annotated[
        Count, "How many cycles at MAX_JOBS_RUNNING make a finding.", Limits(most=64)
    ] = 10
    waited: Annotated[timedelta, "Or how long they must go on for."] = timedelta(minutes=15)
    transfer_waited: Annotated[timedelta, "How long one transfer must wait."] = timedelta(
        minutes=10
    )

    def check(self, pool: Pool) -> Iterator[Result]:
        by_limit: dict[tuple[str, str], list[Stretch]] = defaultdict(list)
        for stretch in filter(self._is_long, pool.limits):
            by_limit[stretch.host, stretch.kind].append(stretch)
        for (host, kind), stretches in by_limit.items():
            for episode in episodes(stretches, lambda one: (one.first.time, one.last.time)):
                found = (
                    _of_transfers(episode)
                    if kind == "transfer_queue"
                    else self._of_jobs(pool, episode)
                )
                found.subject = {"machine": host, "limit": kind}
                # Several logs may tell of one wait.
                by_log = Counter[str]()
                for stretch in episode:
                    by_log[stretch.first.file.partition(".")[0]] += stretch.total
                found.count = max(by_log.values())
                found.first_seen = episode[0].first.time
                found.last_seen = max(stretch.last.time for stretch in episode)
                found.ongoing = any(stretch.ongoing for stretch in episode)
                yield WakeAt(max(stretch.over for stretch in episode))
                yield found

    def _is_long(self, stretch: Stretch) -> bool:
        if stretch.kind == "transfer_queue":
            return stretch.waited >= self.transfer_waited
        long = stretch.total > 2 and stretch.last.time - stretch.first.time >= self.waited
        return stretch.kind == "max_jobs_running" and (long or stretch.total >= self.cycles)

    def _of_jobs(self, pool: Pool, episode: list[Stretch]) -> Finding:
        stretch, free = episode[-1], 0
        for candidate in episode:
            idle = beside_idle_slots(pool.idle, candidate.times, self.cycles, self.waited)
            if idle and idle[0]:
                stretch, free = candidate, idle[0]
        beside = (
            f" while {free:,} or more slots stood idle."
            if free
            else ". No slot is known to have stood idle, so it may have cost nothing."
        )
        return Finding(
            summary=f"The schedd on {stretch.host} was at MAX_JOBS_RUNNING in "
            f"{plural(stretch.total, 'cycle')} over "
            f"{duration(stretch.last.time - stretch.first.time)}{beside}",
            advice=_JOBS_ADVICE.format(host=stretch.host),
            cause="max_jobs_running",
            confidence="confirmed",
            severity="warning" if free else "info",
            evidence=[stretch.first, stretch.last],
            knobs=("MAX_JOBS_RUNNING",),
        )


def _of_transfers(episode: list[Stretch]) -> Finding:
    worst = max(episode, key=lambda stretch: stretch.waited)
    files, knob = _DIRECTIONS.get(worst.name, _DIRECTIONS["upload"])
    if worst.detail == "throttled":
        knob = "FILE_TRANSFER_DISK_LOAD_THROTTLE"
    return Finding(
        summary=f"A job waited {duration(worst.waited)} or more in the transfer queue of "
        f"{worst.host} to move its {files} files.",
        advice=_TRANSFER_ADVICE.format(host=worst.host, knob=knob),
        cause="transfer_queue",
        evidence=[worst.first, worst.last],
        knobs=(knob,),
        details={"knob": knob},
    )
