"""The contract check passes what it should, and each clause can fail."""

from collections.abc import Iterator
from datetime import timedelta

import pytest

from poolwatch.authoring import arrivals, contract
from poolwatch.authoring.bench import Bench
from poolwatch.registry.plugins import load_plugins
from poolwatch.sdk import Finding, Job, JobDetector, MachineDetector, RunEnded
from poolwatch.sdk.testing import ContractBroken, Replay
from poolwatch.settings.schema import Settings
from scripts.devtools import pools

SETTINGS = Settings(timezone=["UTC"])


def a_recording_of(detector):
    """Logs written for it, or the smallest recording. Any loop of evictions loses run time."""
    if (written := pools.ROOT / "tests/data/detectors" / detector).exists():
        return written
    shows = "eviction_loop" if detector == "lost_run_time" else detector
    names = [
        name
        for name in pools.names()
        if pools.recording(name).parent.name == "recordings"
        and set(pools.expected(name)["timezones"].values()) <= {"UTC"}
        and any(want["detector"] == shows for want in pools.expected(name)["expect"])
    ]
    folders = map(pools.recording, names)
    return min(folders, key=lambda path: sum(f.stat().st_size for f in path.rglob("*Log*")))


@pytest.mark.parametrize("name", load_plugins(SETTINGS).detectors)
def test_each_built_in_detector_keeps_it(name):
    # No recording loses the hour of run time that this one waits for.
    lowered = {"lost_run_time": {"at_least": "10s", "share": 0.01}}
    settings = Settings(timezone=["UTC"], detectors=lowered)
    bench = Bench([type(load_plugins(SETTINGS).detectors[name].detector)], settings)
    records = arrivals.read([str(a_recording_of(name))], bench.plugins())
    clauses = contract.check_contract(bench, records)
    assert {clause.name: clause.breaches for clause in clauses if clause.breaches} == {}


class ShortRuns(JobDetector):
    """A job keeps being evicted before it gets any work done."""

    wakes_on = {RunEnded}
    shorter_than: timedelta = timedelta(minutes=5)

    def check(self, job: Job) -> Iterator[Finding]:
        short = [run for run in job.runs if run.evicted and run.duration < self.shorter_than]
        if len(short) >= 3:
            yield Finding(summary="Short runs.", count=len(short), evidence=short)


def test_the_simplest_detector_keeps_it_on_real_logs():
    pool = Replay(ShortRuns)
    pool.read(pools.recording("evict-rank-preemption"))
    assert pool.findings and all(finding.count >= 3 for finding in pool.findings)
    pool.check_contract()


class Booms(MachineDetector):
    patterns = {"boom": "boom"}

    def check(self, machine):
        if notes := machine.notes["boom"]:
            yield Finding(summary="Boom.", evidence=notes, count=self.count(notes))

    def count(self, notes):
        return notes.total


class Deaf(Booms):
    def check(self, machine):
        return []


class RemembersTheFirstToArrive(Booms):
    def count(self, notes):
        return self.memory.setdefault("first", notes[0].time.minute)


class CountsOnItself(Booms):
    calls = 0

    def count(self, notes):
        self.calls += 1
        return self.calls


class AssumesNothingComesTwice(Booms):
    most = 0

    def count(self, notes):
        self.went_back = getattr(self, "went_back", False) or notes.total < self.most
        self.most = notes.total
        return 1 + self.went_back


class NeedsItsFirstCall(Booms):
    def count(self, notes):
        if not self.memory.get("ready"):
            self.memory["ready"] = self.table = True
        return 1 + hasattr(self, "table")


class Nervous(Booms):
    patterns = {"boom": "boom|Changing activity"}


class FailsOnOtherPools(Booms):
    patterns = {"boom": "boom|Changing activity"}

    def check(self, machine):
        yield from (found for found in super().check(machine) if not machine.slots or 1 / 0)


def booming(detector):
    pool = Replay(detector)
    for log in ["startd", "master"] * 10:
        pool.advance(minutes=1)
        pool.line(log, "boom")
    return pool


def broken_clauses(pool):
    with pytest.raises(ContractBroken) as broken:
        pool.check_contract()
    return {line[:-1] for line in str(broken.value).splitlines() if line[0] != " "}, broken.value


@pytest.mark.parametrize(
    ("detector", "clause", "words"),
    [
        (Deaf, "fires", "Nothing was found"),
        (RemembersTheFirstToArrive, "reordering", "count 2) file by file, from A to Z"),
        (AssumesNothingComesTwice, "duplicates", "count 1) once, but open (unknown, count 2)"),
        (NeedsItsFirstCall, "restart", "count 2) in one run, but open (unknown, count 1) with"),
        (Nervous, "silence", "nervous said: Boom."),
        (FailsOnOtherPools, "silence", "ZeroDivisionError"),
    ],
)
def test_each_clause_can_fail_by_itself(detector, clause, words):
    clauses, error = broken_clauses(booming(detector))
    assert clauses == {clause}
    assert words in str(error)


def test_counting_calls_breaks_three_clauses():
    assert broken_clauses(booming(CountsOnItself))[0] == {"reordering", "duplicates", "restart"}


def test_every_order_keeps_each_files_own_and_loses_nothing():
    plugins = load_plugins(SETTINGS)
    orders = arrivals.Arrivals(arrivals.read([str(pools.recording("hold-memory"))], plugins))
    seen = []
    for records in [orders.live(), *(records for _, records in orders.reordered())]:
        events = [(e.source, e.offset, e.index) for r in records for e in r if e.source]
        assert sorted(events, key=lambda event: event[0]) == sorted(events)
        assert {mark.basis for mark in records[-1]} == {"end"}
        seen.append(tuple(events))
    assert len(set(seen)) == 5 and len({frozenset(events) for events in seen}) == 1
