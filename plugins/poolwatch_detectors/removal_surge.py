"""Many jobs that a policy removes for one reason."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Finding,
    JobsRemoved,
    Pool,
    PoolDetector,
    Removals,
    Result,
    WakeAt,
    duration,
    episodes,
    listed,
    plural,
)
from poolwatch_detectors.remedies.jobs import REMOVAL_SURGE

_EXPRESSION = re.compile(r"The (?:system macro|job attribute) (\w+) expression '(.*)' evaluated")
_LONGEST_REASON = 100
_ADVICE = (
    "A removed job is gone from the queue, and must be submitted again. Check that {policy} means "
    "to remove these. If their owners could mend them, have it hold them instead ({instead})."
)


class RemovalSurge(PoolDetector):
    """Many jobs are removed for one reason in a short time, and nobody asked for it."""

    unit = "removed job"
    alert_summary = "A policy removed many jobs for one reason."
    remedies = REMOVAL_SURGE
    wakes_on = {JobsRemoved}

    jobs: Annotated[Count, "How many removed jobs make a surge."] = 20
    window: Annotated[timedelta, "The time that they must fall in."] = timedelta(minutes=15)

    def check(self, pool: Pool) -> Iterator[Result]:
        by_reason: dict[str, list[Removals]] = defaultdict(list)
        for minute in pool.removals:
            words = minute.jobs.ending.detail
            stated = _EXPRESSION.match(words)
            by_reason[(stated[2] if stated else words)[:_LONGEST_REASON]].append(minute)
        for reason, minutes in by_reason.items():
            for surge in episodes(self._in_surges(minutes), lambda m: (m.jobs.first, m.jobs.last)):
                yield WakeAt(max(minute.jobs.last for minute in surge) + self.window)
                yield self._finding(pool, reason, surge)

    def _in_surges(self, minutes: list[Removals]) -> list[Removals]:
        """Those that lie in some window with enough jobs."""
        surge: list[Removals] = []
        start = taken = count = 0
        for end, minute in enumerate(minutes, 1):
            count += minute.jobs.count
            while start < end - 1 and minute.jobs.last - minutes[start].jobs.first > self.window:
                count -= minutes[start].jobs.count
                start += 1
            if count >= self.jobs:
                surge += minutes[max(start, taken) : end]
                taken = end
        return surge

    def _finding(self, pool: Pool, reason: str, surge: list[Removals]) -> Finding:
        count = sum(minute.jobs.count for minute in surge)
        first, last = surge[0].jobs.first, max(minute.jobs.last for minute in surge)
        examples = [minute.jobs.example for minute in surge if minute.jobs.example]
        words = examples[-1].reason if examples else reason
        owners, machines = Counter[str](), Counter[str]()
        for minute in surge:
            owners[minute.owner] += minute.jobs.count
            machines.update(minute.jobs.machines)
        whose = f" of {listed(name for name, _ in owners.most_common())}" if any(owners) else ""
        such_as = listed([job for minute in surge for job in minute.jobs.jobs][:3])
        stated = _EXPRESSION.match(words)
        if stated and not stated[1].startswith("SYSTEM_"):
            policy, instead = "periodic_remove in their submit file", "periodic_hold"
        else:
            policy = (
                stated[1] if stated else "SYSTEM_PERIODIC_REMOVE, or the jobs' periodic_remove,"
            )
            instead = "SYSTEM_PERIODIC_HOLD"
        were_held = all(minute.jobs.ending.after for minute in surge)
        return Finding(
            summary=f"{plural(count, 'job')}{whose}, such as {such_as}, were removed in "
            f'{duration(max(last - first, timedelta(seconds=1)))}: "{words.rstrip(".")}".',
            advice="They were held, and nobody released them in time. Mend what held them, and "
            "submit them again."
            if were_held
            else _ADVICE.format(policy=policy, instead=instead),
            subject={"reason": reason},
            cause="policy",
            confidence="confirmed" if stated else "likely",
            count=count,
            evidence=[example.line for example in examples if example.line],
            first_seen=first,
            last_seen=last,
            ongoing=pool.now < last + self.window,
            owner=next(iter(owners)) if len(owners) == 1 else "",
            machines=machines,
            group=reason,
            jobs={job: minute.owner for minute in surge for job in minute.jobs.jobs},
        )
