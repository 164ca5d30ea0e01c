"""How long transfers have waited, from the schedd's periodic line about its queue, or a job's log.

The line's wait time is worked out only when the queue changes, so a line that repeats shows that
the same transfers still wait. Some versions print the time of that change instead of an age.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from poolwatch.model.events import LimitReachedEvent, Origin

_N = r"(\d{1,10})"
STATS = (
    rf"TransferQueueManager stats: active up={_N}/{_N} down={_N}/{_N}; "
    rf"waiting up={_N} down={_N}; wait time up={_N}s down={_N}s"
)
_A_DATE = 10**9
_WORTH_TELLING = 300
_SLACK = timedelta(seconds=2)
_LONGEST_GAP = timedelta(minutes=20)


class Direction(Struct, frozen=True):
    active: int
    limit: int
    waiting: int
    wait_time: int


class QueueSample(Struct):
    time: datetime
    directions: list[Direction]
    """Uploads, then downloads."""
    since: list[datetime]
    """For each, a time from which some transfer has waited."""

    @classmethod
    def of(
        cls, time: datetime, numbers: Sequence[str], before: "QueueSample | None"
    ) -> "QueueSample":
        up, up_limit, down, down_limit, *rest = map(int, numbers)
        directions = [Direction(up, up_limit, *rest[::2]), Direction(down, down_limit, *rest[1::2])]
        if before and not timedelta() <= time - before.time <= _LONGEST_GAP:
            before = None
        since = []
        for index, now in enumerate(directions):
            if before and before.directions[index] == now:
                since.append(before.since[index])
            elif now.wait_time < _A_DATE:
                since.append(time - timedelta(seconds=now.wait_time))
            else:
                # It is UTC, so it is believed only where the log's zone agrees.
                changed = datetime.fromtimestamp(now.wait_time, UTC)
                fits = before and before.time - _SLACK <= changed <= time
                since.append(changed if fits else time)
        return cls(time, directions, since)


def queued_transfer(at: Origin, is_input: bool, seconds: int) -> Iterator[LimitReachedEvent]:
    """Most transfers of a busy schedd wait for a moment, and the pool need not hear of each."""
    if _WORTH_TELLING <= seconds < _A_DATE:
        name = "upload" if is_input else "download"
        yield LimitReachedEvent(*at, "transfer_queue", name, waited=seconds)


def waiting_transfers(at: Origin, sample: QueueSample) -> Iterator[LimitReachedEvent]:
    for index, name in enumerate(("upload", "download")):
        now = sample.directions[index]
        if now.waiting:
            # Below the limit, only the throttle on disk load keeps a transfer waiting.
            detail = "" if 0 < now.limit <= now.active else "throttled"
            waited = min(int((sample.time - sample.since[index]).total_seconds()), _A_DATE)
            yield LimitReachedEvent(*at, "transfer_queue", name, detail, waited, index=index)
