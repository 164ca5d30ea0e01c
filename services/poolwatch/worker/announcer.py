"""Sends the findings that differ from the topic's, within a small share of the worker's time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime
from zlib import crc32

import msgspec

from poolwatch.model.routing import StagePartition
from poolwatch.reports.lookups import FetchQuery, Related, RelatedQuery, fetch
from poolwatch.reports.policy import Policy
from poolwatch.reports.report import Presenter, related_query
from poolwatch.reports.service import Service
from poolwatch.storage.checkpoint import Published
from poolwatch.worker.shard import Shard
from poolwatch.worker.unpublished import Queue

Records = Mapping[str, bytes | None]
Send = Callable[[StagePartition, Records], Awaitable[Sequence[int]]]
"""Returns the records' offsets."""

_AT_ONCE = 200
# A queue rests for this many times as long as it worked: in a worker with time, and in a busy one.
_RESTS = {Queue.NEWS: (1, 30), Queue.TOUCHED: (10, 150), Queue.ROUND: (100, 1000)}
_ROUND_EVERY = 10
_SENDING_SECONDS = 0.00005
"""The CPU time that the producer takes over a record, in tasks of its own."""


class Announcer:
    def __init__(
        self,
        source: Service,
        held: Callable[[], Mapping[StagePartition, Shard]],
        look_up: Callable[[RelatedQuery], Awaitable[Sequence[Related]]],
        send: Send,
    ) -> None:
        self._source, self._held, self._look_up, self._send = source, held, look_up, send
        self._due = dict.fromkeys(Queue, 0.0)
        self._next_round = 0.0
        self._policy, self._revision = source.policy(), source.silences.revision

    def sort(self) -> None:
        now, revision = datetime.now(UTC), self._source.silences.revision
        has_ended = any(silence.until and silence.until <= now for silence in self._policy.silences)
        if has_ended or revision != self._revision:
            self._policy, self._revision = self._source.policy(), revision
        for shard in self._held().values():
            shard.unpublished.sort(self._policy)

    async def announce(self, now: float, is_busy: bool) -> bool:
        """Work on each queue that has rested. False if others have written to the topic."""
        if now >= self._next_round:
            self._next_round = now + _ROUND_EVERY
            for shard in self._held().values():
                shard.unpublished.begin_round()
        is_known = True
        for queue in Queue:
            shards = [shard for shard in self._held().values() if shard.unpublished.queues[queue]]
            if shards and now >= self._due[queue]:
                spent, is_known = await self._work_on(queue, shards)
                self._due[queue] = now + spent * _RESTS[queue][is_busy]
                if not is_known:
                    break
        return is_known

    async def _work_on(self, queue: Queue, shards: list[Shard]) -> tuple[float, bool]:
        """Partitions get equal shares, so that a storm of jobs holds up no machine's finding."""
        began, policy = time.thread_time(), self._policy
        share = max(_AT_ONCE // len(shards), 1)
        batches = [_Batch(shard, shard.unpublished.next(queue, share), policy) for shard in shards]
        asked = related_query(finding for batch in batches for finding in batch.findings)
        spent = time.thread_time() - began
        answers = await self._look_up(asked)
        spent += sum(answer.seconds for answer in answers)
        answered = {place for answer in answers for place in answer.partitions}
        # A round would only take out what the missing partitions had added.
        if queue is Queue.ROUND and not answered.issuperset(self._source.expected()):
            return spent, True
        began, held = time.thread_time(), self._held()
        presenter = Presenter(policy, asked, answers)
        batches = [batch for batch in batches if held.get(batch.shard.place) is batch.shard]
        for batch in batches:
            spent += batch.present(presenter) * _SENDING_SECONDS
        spent += time.thread_time() - began
        results = await asyncio.gather(*map(self._deliver, batches), return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return spent, all(results)

    async def _deliver(self, batch: "_Batch") -> bool:
        shard, records = batch.shard, batch.records
        if self._held().get(shard.place) is not shard:
            return True
        start = shard.unpublished.known_to
        offsets = await self._send(shard.place, records) if records else ()
        if is_alone := sorted(offsets) == list(range(start, start + len(records))):
            shard.unpublished.settle(batch.digests, start + len(records))
        return is_alone


class _Batch:
    """Some findings of one partition, as of one checkpoint."""

    def __init__(self, shard: Shard, names: list[str], policy: Policy) -> None:
        self.shard = shard
        self._gists = {name: shard.unpublished.gist(name, policy) for name in names}
        shown = FetchQuery([name for name in names if self._gists[name] is not None])
        self.findings = fetch({shard.place: shard.stage}, shown).findings
        self.digests: dict[str, Published | None] = {}
        self.records: Records = {}

    def present(self, presenter: Presenter) -> int:
        """Returns how many must be sent."""
        values = {f.header.id: msgspec.json.encode(presenter.finding(f)) for f in self.findings}
        for name, gist in self._gists.items():
            value = values.get(name)
            self.digests[name] = Published(gist or 0, crc32(value)) if value else None
        differs = self.shard.unpublished.differs
        self.records = {n: values.get(n) for n, new in self.digests.items() if differs(n, new)}
        return len(self.records)
