"""What is sent to the topic of findings, and when. Lists stand in for the topics."""

import asyncio
import json
from collections import defaultdict
from datetime import timedelta
from random import Random
from zlib import crc32

import msgspec
from msgspec.structs import replace

from poolwatch.model import wire
from poolwatch.model.events import DaemonExitedEvent, Watermark
from poolwatch.model.routing import POOL, STAGES, route
from poolwatch.reports.lately import LateLookUp
from poolwatch.reports.queries import FindingQuery
from poolwatch.reports.report import local_report
from poolwatch.reports.service import Service
from poolwatch.worker.announcer import Announcer
from poolwatch.worker.shard import Outbox, Shard
from scripts.faults.published import topic_differences
from tests.support.engine import events_of, plugins
from tests.worker.records import TIME

DAY = 86_400


class Worker:
    def __init__(self, partitions=1):
        self.plugins, self.partitions, self.now = plugins(), partitions, 1e9
        self.changelogs, self.topic = defaultdict(list), defaultdict(list)
        self.restart()

    def restart(self):
        places = [(s, n) for s in STAGES for n in range(1 if s == "pool" else self.partitions)]
        context = self.plugins.context()
        self.shards = {p: Shard(p, context, self.changelogs[p], self.partitions) for p in places}
        for place, shard in self.shards.items():
            unknown = self.topic[place][shard.unpublished.known_to :]
            digests = {name: value and crc32(value) for name, value in unknown}
            shard.unpublished.find(digests, len(self.topic[place]))
        stages = {place: shard.stage for place, shard in self.shards.items()}
        self.source = Service(self.plugins, stages, self.partitions)
        self.announcer = Announcer(self.source, lambda: self.shards, self._look_up, self._send)

    def take(self, events):
        while events:
            outbox = Outbox()
            for place, routed in route(events, self.partitions).items():
                for record in wire.records(routed):
                    shard = self.shards[place]
                    shard.take(shard.next_offset, self.now, record, outbox)
            events = outbox.facts

    def checkpoint(self):
        self.shards[POOL].stage.review()
        for place, shard in self.shards.items():
            made = shard.stage.checkpoint()
            self.changelogs[place] += [row for _, row in shard.journal.change(made).rows]
            shard.commit(made)

    def announce(self, after=1000):
        self.now += after
        self.announcer.sort()
        assert asyncio.run(self.announcer.announce(self.now, is_busy=True))

    def last_values(self):
        last = dict(record for records in self.topic.values() for record in records)
        return {name: json.loads(value) for name, value in last.items() if value}

    def agreed(self):
        """The findings, which must be the same in the topic and in a report."""
        self.checkpoint()
        self.announce()
        report = local_report("default", self.source.stages(), self.source.policy(), FindingQuery())
        findings = json.loads(msgspec.json.encode(report.findings))
        assert topic_differences(findings, self.last_values()) == []
        return findings

    async def _look_up(self, asked):
        return [LateLookUp(self.source)(asked)]

    async def _send(self, place, records):
        self.topic[place] += records.items()
        return range(len(self.topic[place]) - len(records), len(self.topic[place]))


def crashes(*machines):
    return [
        DaemonExitedEvent(
            TIME + timedelta(seconds=n), name, "MasterLog", name, n, "died",
            daemon="STARTD", how="signal", detail="11", witness="master",
        )
        for name in machines
        for n in (0, 20, 40)
    ]  # fmt: skip


def test_the_topic_equals_the_report_wherever_crashes_fall_and_as_findings_age():
    worker, chance, events = Worker(), Random(1), events_of("evict-rank-preemption")
    for start in range(0, len(events), 40):
        worker.take(events[start : start + 40])
        worker.checkpoint()
        for step in chance.choices([worker.announce, worker.restart], k=2):
            step()
    (loop, *_) = recent = worker.agreed()
    assert loop["detector"] == "eviction_loop"
    assert loop["idle_slots"]

    def after(days):
        worker.now += days * DAY
        marks = [event for event in events if type(event) is Watermark]
        worker.take([replace(mark, time=mark.time + timedelta(days)) for mark in marks])
        worker.checkpoint()
        worker.restart()
        return worker.agreed()

    past = after(days=40)
    assert {finding["id"] for finding in past} == {finding["id"] for finding in recent}
    assert {finding["state"] for finding in past} == {"resolved"}
    assert past != recent
    assert after(days=80) == []


def test_nothing_is_sent_before_its_checkpoint_nor_again_without_a_change():
    worker = Worker()
    worker.take(crashes("ep1"))
    worker.announce()
    assert worker.last_values() == {}
    assert len(worker.agreed()) == 1
    for step in worker.restart, worker.checkpoint, worker.restart:
        step()
        worker.announce()
    assert len(worker.topic["slots", 0]) == 1


def test_a_storm_is_sent_by_turns_and_holds_up_no_other_partition():
    worker = Worker(partitions=2)
    names = defaultdict(list)
    for name in map("ep{}".format, range(700)):
        names[next(iter(route(crashes(name), 2)))].append(name)
    worker.take(crashes(*names["slots", 0], names["slots", 1][0]))
    worker.checkpoint()
    worker.announce()
    first = len(worker.topic["slots", 0])
    assert 0 < first < len(names["slots", 0])
    assert len(worker.topic["slots", 1]) == 1
    worker.announce(after=0)
    assert len(worker.topic["slots", 0]) == first
    worker.announce()
    assert len(worker.agreed()) == len(names["slots", 0]) + 1
