"""Keeps questions about a great many findings from holding up the reading of logs."""

import asyncio
import time
from dataclasses import dataclass
from math import inf

from poolwatch.reports.policy import Policy
from poolwatch.reports.queries import FindingQuery, Selection, Snapshot, select, snapshot
from poolwatch.reports.service import Service

MANY_FINDINGS = 10_000
_REUSE_FACTOR, _LONGEST_REUSE = 15, 30
_MOST_KEPT = 16


@dataclass
class _Answer:
    work: asyncio.Task[Selection] | None = None
    expires: float = inf


class Selector:
    """With many findings it selects in a thread, and gives that answer again for a while.

    The while grows with what the answer cost, so open pages take a bounded share of the processor.
    """

    def __init__(self, source: Service) -> None:
        self._source = source
        self._answers: dict[tuple[FindingQuery, int, tuple[str, ...]], _Answer] = {}
        self._turn = asyncio.Lock()

    async def select(self, query: FindingQuery) -> Selection:
        held = snapshot(self._source.stages(), query)
        policy, now = self._source.policy(), time.monotonic()
        fresh = [item for item in self._answers.items() if item[1].expires > now]
        self._answers = dict(fresh[-_MOST_KEPT:])
        if len(held.headers) < MANY_FINDINGS:
            return select(held, policy, query)
        key = query, self._source.silences.revision, tuple(held.partitions)
        answer = self._answers.setdefault(key, _Answer())
        answer.work = answer.work or asyncio.create_task(self._work(answer, held, policy, query))
        # An asker who gives up leaves the answer for the next.
        return await asyncio.shield(answer.work)

    async def _work(
        self, answer: _Answer, held: Snapshot, policy: Policy, query: FindingQuery
    ) -> Selection:
        async with self._turn:
            began = time.monotonic()
            try:
                return await asyncio.to_thread(select, held, policy, query)
            finally:
                now = time.monotonic()
                answer.expires = now + min(_REUSE_FACTOR * (now - began), _LONGEST_REUSE)
