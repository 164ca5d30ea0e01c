"""A worker's partitions: applying records, checkpoints, and the right to speak for them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any

from faust.types import TP

from poolwatch.drivers.pace import Pace
from poolwatch.model.errors import START_ANEW, NewerFormat, UserError
from poolwatch.model.routing import POOL, StagePartition
from poolwatch.model.words import plural
from poolwatch.registry.plugins import Plugins
from poolwatch.reports.partitions import Stages
from poolwatch.reports.service import Lag, Service
from poolwatch.worker.adapter import commit
from poolwatch.worker.app import App
from poolwatch.worker.cadence import Cadence, is_crowded
from poolwatch.worker.findings_topic import FindingsTopic
from poolwatch.worker.memory import return_free_memory
from poolwatch.worker.recovery import whole_changelogs
from poolwatch.worker.shard import Outbox, Shard
from poolwatch.worker.unpublished import Queue
from poolwatch.worker.writer import Writer

log = logging.getLogger(__name__)

_TICK = 0.25
_BEAT = 1.0
_STUCK_AFTER = 5
_YIELD_EVERY = 0.05
# Each row of a checkpoint takes several turns of the loop, and no other checkpoint can begin.
_YIELD_WHILE_WRITING = 0.002
_MOST_WAITING_FACTS = 100_000
_WRITE_SECONDS = 120
_LAST_WRITE_SECONDS = 8
_STALLED_AFTER = 60
"""Seconds beyond the longest that a rebalance may take."""
_TIDY_EVERY = 20


class StartOver(Exception):
    """The worker must begin again from its checkpoints, for a reason that needs no traceback."""


class Worker(Service):
    def __init__(self, plugins: Plugins) -> None:
        super().__init__(plugins, {}, plugins.settings.kafka.partitions)
        self.stands_by = False
        """Older workers have every partition. It is ready, so that a rolling upgrade goes on."""
        self._context = plugins.context()
        self._assigned: list[StagePartition] | None = None
        """None from the start of a rebalance until the group has answered."""
        self._shards: dict[StagePartition, Shard] | None = None
        """What the tables hold, once they are recovered. Each recovery makes a new dict."""
        self._unreadable = 0
        """Own partitions whose changelog is of a newer format."""
        self._outbox = Outbox()
        self._writing = asyncio.Lock()
        self._lease_until = self._yielded = 0.0
        self._reviews = Pace()
        self._cadence = Cadence(time.monotonic())
        self._url = ""
        self._app: App | None = None
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def stages(self) -> Stages:
        return {place: shard.stage for place, shard in self._held().items()}

    def is_ready(self) -> bool:
        if self._shards is None:
            return self.stands_by
        return not self._shards or self._has_lease()

    def awaiting_upgrade(self) -> int:
        return self._unreadable + sum(shard.awaits_upgrade for shard in self._held().values())

    def unpublished(self) -> int:
        return sum(len(shard.unpublished.queues[Queue.NEWS]) for shard in self._held().values())

    def peers(self) -> Sequence[str]:
        workers = self._app.assignor.tables_metadata() if self._app else {}
        return [
            url.rstrip("/")
            for url, held in workers.items()
            if held and url.rstrip("/") != self._url
        ]

    def lag(self) -> Mapping[StagePartition, Lag]:
        lags = {}
        for place, shard in self._held().items():
            end = self._end_of(place)
            waited = (
                time.time() - shard.last_stored
                if shard.last_stored and end > shard.next_offset
                else 0
            )
            lags[place] = Lag(
                max(end - shard.stage.store.saved.ledger.next_offset, 0), max(waited, 0)
            )
        return lags

    async def work(self, url: str, datadir: str, partitions: int, stop: asyncio.Event) -> None:
        """Returns when it is stopped. If it raises, the process must not go on with its state."""
        self._url, self.partitions = url, partitions
        app = self._app = App(self.plugins.settings, url, datadir, partitions, self._take)
        writer = self._writer = Writer(app, self.plugins.settings, partitions)
        app.on_partitions_revoked.connect(self._on_revoked, weak=False)
        app.on_partitions_assigned.connect(self._on_assigned, weak=False)  # type: ignore[arg-type]
        stopping = asyncio.ensure_future(stop.wait())
        work = (
            self._run_faust(app),
            self._recover_loop(app),
            self._write_loop(writer),
            self._lease_loop(app),
            self._seek_loop(app),
            self._check_loop(app),
            self._stall_loop(app),
            FindingsTopic(self, app, self._held, self._cadence.is_busy).keep_up(),
            _tidy_loop(),
        )
        tasks = [asyncio.ensure_future(coroutine) for coroutine in work]
        endings: list[asyncio.Future[Any]] = [stopping, self._failure, *tasks]
        done, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        if stopping not in done:
            self._let_go()
            done.pop().result()
        async with asyncio.timeout(_LAST_WRITE_SECONDS):
            async with self._writing:
                await self._checkpoint(writer, last=True)
                self._let_go()
                for task in tasks[1:]:
                    task.cancel()
            # Leaving the group hands the partitions on at once, not after the session's time-out.
            await app.stop()

    def _held(self) -> dict[StagePartition, Shard]:
        return self._shards if self._shards and self._has_lease() else {}

    def _has_lease(self) -> bool:
        return time.monotonic() < self._lease_until

    def _end_of(self, place: StagePartition) -> int:
        assert self._app
        try:
            return self._app.consumer.highwater(self._app.partition(place)) or 0
        except AssertionError:  # aiokafka has already given the partition up.
            return 0

    def _take(
        self, place: StagePartition, offset: int, stored: float, record: bytes
    ) -> Awaitable[None] | None:
        """Returns something to wait for, when other tasks are due a turn."""
        began = time.monotonic()
        if self._shards and (shard := self._shards.get(place)):
            try:
                shard.take(offset, stored, record, self._outbox)
            except Exception as error:
                self._fail(error)
        now = time.monotonic()
        self._cadence.worked += now - began
        if len(self._outbox.facts) + len(self._outbox.dead_letters) > _MOST_WAITING_FACTS:
            return asyncio.sleep(_TICK)
        is_writing = self._writing.locked()
        if now - self._yielded <= (_YIELD_WHILE_WRITING if is_writing else _YIELD_EVERY):
            return None
        self._yielded = now
        must_wait = is_writing and is_crowded((self._shards or {}).values())
        return asyncio.sleep(_YIELD_EVERY if must_wait else 0)

    def _let_go(self) -> None:
        assert self._app
        self._assigned = self._shards = None
        self._unreadable = 0
        for store in self._app.stores.values():
            store.reset_state()

    def _fail(self, error: Exception) -> None:
        # Faust would restart the agent and go on, with a record half applied.
        self._let_go()
        if not self._failure.done():
            self._failure.set_exception(error)

    async def _on_revoked(self, *args: Any, **kwargs: Any) -> None:
        """The next owner may run another release, whose replay of our records could differ."""
        self._assigned = None
        try:
            # The group waits for this, so all that we write lands before the next owner reads.
            async with self._writing, asyncio.timeout(_LAST_WRITE_SECONDS):
                await self._checkpoint(self._writer, last=True)
                self._let_go()
        except Exception as error:
            self._fail(error)

    async def _on_assigned(self, app: App, assigned: set[TP], **kwargs: Any) -> None:
        self._let_go()
        if any(tp.partition >= app.partition_counts[tp.topic] for tp in assigned):
            self._fail(StartOver("a topic has been given more partitions"))
        elif not self._failure.done():
            app.recovery_ended.clear()
            self._assigned = app.places(assigned)

    async def _recover_loop(self, app: App) -> None:
        while True:
            await app.recovery_ended.wait()
            app.recovery_ended.clear()
            if (assigned := self._assigned) is not None and self._shards is None:
                await self._recover(app, assigned)

    async def _recover(self, app: App, assigned: list[StagePartition]) -> None:
        changelogs = await whole_changelogs(app, self.plugins.settings, assigned)
        if self._assigned is not assigned:
            return
        shards, refused = {}, self.plugins.settings.kafka.refused_formats
        for place in assigned:
            try:
                shard = Shard(place, self._context, changelogs.pop(place), self.partitions, refused)
            except NewerFormat as error:
                # To exit would rebalance the group at each restart, and hold up the upgrade.
                log.error("partition %s/%d waits: %s this worker", *place, error)
                self._unreadable += 1
            else:
                shards[place] = app.stores[place[0]].shards[place[1]] = shard
        self._shards, self._outbox, self._lease_until = shards, Outbox(), 0
        log.info("recovered %s of %d", plural(len(shards), "partition"), len(self.expected()))

    async def _run_faust(self, app: App) -> None:
        await app.start()
        while not (app.should_stop or app.crashed):
            await asyncio.sleep(_TICK)
        raise app.crash_reason or RuntimeError("Faust stopped by itself")

    async def _write_loop(self, writer: Writer) -> None:
        due = 0.0
        while True:
            await asyncio.sleep(_TICK)
            async with self._writing, asyncio.timeout(_WRITE_SECONDS):
                if time.monotonic() >= due:
                    due = time.monotonic() + _BEAT - _TICK / 2
                    await self._checkpoint(writer)
                elif self._held():
                    outbox, self._outbox = self._outbox, Outbox()
                    await writer.send(outbox)

    async def _checkpoint(self, writer: Writer, last: bool = False) -> None:
        shards = self._held()
        if not shards:
            return
        if pool := shards.get(POOL):
            self._reviews.run(pool.stage.review)
        due = shards.values() if last else self._cadence.due(shards.values(), time.monotonic())
        # No record may be applied between these two lines.
        changed = [(s, s.stage.checkpoint()) for s in due if s.stage.store.has_changes()]
        outbox, self._outbox = self._outbox, Outbox()
        await writer.send(outbox)
        await asyncio.gather(
            *(writer.write(s.place, s.journal.change(made)) for s, made in changed)
        )
        for shard, made in changed:
            shard.commit(made)
        for shard in [shard for shard, _ in changed if shard.journal.wants_snapshot()][:1]:
            first = await writer.write(shard.place, shard.journal.snapshot(shard.stage.store.saved))
            if self._held() is shards:
                await writer.delete_before(shard.place, first)

    async def _lease_loop(self, app: App) -> None:
        """The group takes a commit only from a member, which then stays one for a session more.

        So a worker that was frozen or cut off stops exporting before another starts to.
        """
        lease = self.plugins.settings.kafka.session_timeout.total_seconds() * 0.8
        while True:
            shards, asked = self._shards, time.monotonic()
            is_due = self._lease_until - asked < lease - min(lease / 4, 2)
            # In a rebalance the group takes commits, but may drop a member sooner than that.
            if shards and is_due and self._assigned is not None:
                offsets = {
                    app.partition(p): s.stage.store.saved.ledger.next_offset
                    for p, s in shards.items()
                }
                if await commit(app, offsets) and self._shards is shards:
                    self._lease_until = asked + lease
            await asyncio.sleep(0.1)

    async def _check_loop(self, app: App) -> None:
        """In a topic that was made anew, records would pass for old ones and be dropped."""
        checked = None
        while True:
            if (shards := self._shards) and shards is not checked:
                reached = {app.partition(p): shard.next_offset for p, shard in shards.items()}
                for partition, end in (await app.consumer.highwaters(*reached)).items():
                    if end < reached[partition]:
                        raise UserError(
                            f"the topic {partition.topic} ends before its last checkpoint, so it "
                            f"was deleted or has lost records; {START_ANEW}"
                        )
                checked = shards
            await asyncio.sleep(_TICK)

    async def _stall_loop(self, app: App) -> None:
        """The Kafka clients retry many failures for ever, and nobody else gets our partitions."""
        patience = app.conf.broker_rebalance_timeout + _STALLED_AFTER
        waited = rows_read = 0
        while waited < patience:
            await asyncio.sleep(1)
            before, rows_read = rows_read, sum(store.rows_read for store in app.stores.values())
            waited = 0 if self.is_ready() or rows_read > before else waited + 1
        raise StartOver(
            f"not ready for {waited} seconds, and no state is arriving. If this repeats, check the "
            "brokers and their ACLs; POOLWATCH_DEBUG=1 shows what the clients are doing"
        )

    async def _seek_loop(self, app: App) -> None:
        """Keep the consumer at each checkpoint's offset, whatever Faust did in a rebalance."""
        moved: dict[StagePartition, tuple[int, float]] = {}
        while True:
            shards, now = self._shards or {}, time.monotonic()
            for place, shard in shards.items():
                if shard.awaits_upgrade:
                    continue
                offset, since = moved.get(place, (-1, now))
                if offset != shard.next_offset or self._end_of(place) <= offset:
                    moved[place] = shard.next_offset, now
                elif now - since > _STUCK_AFTER:
                    shard.must_seek = True
                if shard.must_seek and self._shards is shards:
                    shard.must_seek, moved[place] = False, (shard.next_offset, now)
                    await app.seek(place, shard.next_offset)
            await asyncio.sleep(0.1)


async def _tidy_loop() -> None:
    while True:
        await asyncio.sleep(_TIDY_EVERY)
        return_free_memory()
