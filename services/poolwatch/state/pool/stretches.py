"""Joins the lines that say a limit was reached, or that jobs flocked, into stretches of time."""

from datetime import timedelta

from msgspec.structs import replace

from poolwatch.model.events import JobsFlockedEvent, LimitReachedEvent
from poolwatch.model.waits import Stretch

# The schedd repeats itself for each submitter of one cycle.
_SAME_CYCLE = timedelta(seconds=10)
_LONGEST_GAP = timedelta(minutes=20)
_MOST_UNSEEN = 2048


def subject_of(event: LimitReachedEvent | JobsFlockedEvent) -> tuple[str, str, str]:
    """The kind, host and name of its stretch."""
    if isinstance(event, JobsFlockedEvent):
        return "flocking", event.host.lower(), event.owner
    return event.limit, event.host.lower(), event.name


def extended(known: list[Stretch], event: LimitReachedEvent | JobsFlockedEvent) -> list[Stretch]:
    line, time = event.quote(), event.time
    if isinstance(event, JobsFlockedEvent):
        detail, waited = event.pool, timedelta()
    else:
        detail, waited = event.detail, timedelta(seconds=event.waited)
    if not known or abs(time - known[-1].last.time) > _LONGEST_GAP:
        new = Stretch(*subject_of(event), (time,), 1, line, line, detail, waited)
        return [*known[-_MOST_UNSEEN:], new]
    last = known[-1]
    if time - last.times[-1] >= _SAME_CYCLE:
        last = replace(last, times=(*last.times[-_MOST_UNSEEN:], time), total=last.total + 1)
    if time >= last.last.time:
        last = replace(last, last=line, detail=detail)
    return [*known[:-1], replace(last, waited=max(waited, last.waited))]
