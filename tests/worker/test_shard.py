"""One partition's handling of offsets and of bad records."""

import pytest

from poolwatch.model import wire
from poolwatch.model.events import LogGapEvent
from poolwatch.model.routing import partition_of
from poolwatch.registry.plugins import load_plugins
from poolwatch.settings.schema import Settings
from poolwatch.worker.shard import Outbox, Shard
from tests.worker.records import INVALID, NEWER, TIME, UNDECODABLE, start_of


class Partition:
    def __init__(self, rows=(), refused=()):
        self.shard = Shard(("jobs", 0), load_plugins(Settings()).context(), rows, 1, refused)
        self.outbox = Outbox()
        self.shard.must_seek = False

    def take(self, offset, *lines):
        self.shard.take(offset, 1e9, b"\n".join(lines), self.outbox)

    def count(self, counter):
        return self.shard.stage.store.ledger.counters.get(counter, 0)

    def checkpoint(self):
        return [row for _, row in self.shard.journal.change(self.shard.stage.checkpoint()).rows]


def test_a_record_that_is_read_again_after_recovery_is_dropped():
    before = Partition()
    before.take(0, start_of(1), UNDECODABLE)
    after = Partition(before.checkpoint())
    after.take(0, start_of(1), UNDECODABLE)
    after.take(1, start_of(2))
    assert (after.count("runs_started"), after.count("dead_letters|undecodable")) == (2, 1)
    assert after.outbox.dead_letters == []


def test_events_that_are_shipped_again_after_recovery_are_dropped():
    before = Partition()
    before.take(0, start_of(1), start_of(2))
    after = Partition(before.checkpoint())
    after.take(1, start_of(1), start_of(2), start_of(3))
    assert after.count("events") == 3


def test_records_that_the_consumer_skipped_are_asked_for_again():
    partition = Partition()
    partition.take(0, start_of(1))
    partition.take(2, start_of(3))
    partition.take(3, start_of(4))
    assert partition.shard.must_seek
    assert partition.shard.next_offset == 1
    for offset in 1, 2, 3:
        partition.take(offset, start_of(offset + 1))
    assert (partition.count("runs_started"), partition.count("records_lost")) == (4, 0)


def test_records_that_stay_missing_are_counted_as_lost():
    partition = Partition()
    for _ in range(3):
        assert partition.count("runs_started") == 0
        partition.take(5, start_of(1))
        partition.take(6, start_of(2))
    assert (partition.count("runs_started"), partition.count("records_lost")) == (2, 5)


def test_a_gap_that_grows_while_it_is_checked_does_not_stop_the_partition():
    partition = Partition()
    partition.take(3, start_of(1))  # Retention then deletes this one too.
    for _ in range(4):
        partition.take(5, start_of(2))
    assert (partition.count("runs_started"), partition.count("records_lost")) == (1, 5)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (UNDECODABLE, "undecodable"),
        (b"[" * 100_000, "undecodable"),
        (start_of(999)[:-9], "undecodable"),
        (b"{}", "invalid"),
        (INVALID, "invalid"),
        (start_of(999).replace(b"2026", b"9999"), "invalid"),
        (start_of(999).replace(b"run_started", b"run_imagined"), "invalid"),
        (NEWER, "newer_schema"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_a_dead_letter_and_costs_no_good_one(line, reason):
    partition = Partition(refused=[99])
    partition.take(0, start_of(1), line, start_of(2))
    (letter,) = partition.outbox.dead_letters
    assert (letter.bad.line, letter.bad.reason, letter.offset) == (line, reason, 0)
    assert (partition.count("runs_started"), partition.count(f"dead_letters|{reason}")) == (2, 1)


@pytest.mark.parametrize("line", [NEWER, b'{"v":98,"type":"not_yet_known"}'])
def test_a_partition_waits_before_a_newer_record_and_goes_on_once_it_can_read_it(line):
    old = Partition(refused=[97])
    old.take(0, start_of(1))
    old.take(1, start_of(2), UNDECODABLE, line)
    for _ in range(5):
        old.take(2, start_of(4))
    assert (old.shard.awaits_upgrade, old.shard.next_offset) == (True, 1)
    assert (old.outbox.dead_letters, old.shard.must_seek) == ([], False)
    new = Partition(old.checkpoint())
    new.take(1, start_of(2), start_of(3))
    new.take(2, start_of(4))
    assert (new.count("runs_started"), new.count("records_lost")) == (4, 0)


def test_a_gap_before_a_newer_record_is_counted_once():
    old = Partition()
    old.take(0, start_of(1))
    for _ in range(3):
        old.take(5, NEWER)
    new = Partition(old.checkpoint())
    for _ in range(3):
        new.take(5, start_of(2))
    assert (old.shard.awaits_upgrade, new.count("records_lost")) == (True, 4)


def test_an_event_of_another_topic_is_a_dead_letter():
    partition = Partition()
    partition.take(
        0, *wire.encode([LogGapEvent(TIME, "ap1", "SchedLog", "f00d", 0, "gone", "schedd")])
    )
    (letter,) = partition.outbox.dead_letters
    assert "belongs in partition 0 of the topic of slots" in letter.bad.detail
    assert partition.shard.next_offset == 1


def test_a_record_full_of_rubbish_makes_few_letters_that_hold_all_of_it():
    partition, lines = Partition(), [b"x%d" % number for number in range(5000)]
    partition.take(0, *lines)
    letters = partition.outbox.dead_letters
    assert len(letters) < 30
    assert b"\n".join(letter.bad.line for letter in letters) == b"\n".join(lines)
    assert partition.count("dead_letters|undecodable") == 5000


def test_an_event_in_the_wrong_partition_goes_to_the_dead_letters():
    own, other = (
        next(n for n in range(1, 99) if partition_of(f"{n}.0", 4) == wanted) for wanted in (0, 3)
    )
    shard, outbox = Shard(("jobs", 0), load_plugins(Settings()).context(), (), 4), Outbox()
    shard.take(0, 1e9, b"\n".join([start_of(own), start_of(other)]), outbox)
    assert list(shard.stage.store.entries) == [f"{own}.0"]
    (letter,) = outbox.dead_letters
    assert letter.bad.detail == "this event belongs in partition 3 of the topic of jobs"
