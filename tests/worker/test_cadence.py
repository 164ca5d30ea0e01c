"""How often a worker makes checkpoints. Its clock is a number here."""

from collections import Counter

import pytest

from poolwatch.model.routing import POOL
from poolwatch.registry.plugins import load_plugins
from poolwatch.settings.schema import Settings
from poolwatch.worker.cadence import LONGEST_WAIT, Cadence
from poolwatch.worker.shard import Outbox, Shard
from tests.worker.records import start_of


@pytest.fixture
def shards():
    context = load_plugins(Settings()).context()
    return [Shard(place, context, [], 1) for place in [*(("jobs", n) for n in range(8)), POOL]]


def beats(shards, loads):
    cadence = Cadence(0)
    for second, load in enumerate(loads, 1):
        cadence.worked += load
        yield [shard.place for shard in cadence.due(shards, second)]


def test_a_worker_with_time_to_spare_saves_everything_at_each_beat(shards):
    assert [len(due) for due in beats(shards, [0.15] * 5)] == [9] * 5


def test_a_busy_worker_takes_its_partitions_in_turn_and_the_pool_each_time(shards):
    turns = list(beats(shards, [0.6] * 16))
    assert {len(due) for due in turns} == {2}
    times = Counter(place for due in turns for place in due)
    assert times == {shard.place: 16 if shard.place == POOL else 2 for shard in shards}


def test_no_change_of_load_makes_a_partition_miss_its_turn(shards):
    turns = list(beats(shards, [0.9, 0.9, 0.25, 0.35, 0.35, 0.9, 0.25] * 20))
    for first in range(len(turns) - LONGEST_WAIT):
        assert len({place for due in turns[first : first + LONGEST_WAIT] for place in due}) == 9


def test_everything_is_saved_soon_after_a_burst(shards):
    assert len(list(beats(shards, [1, 1, 1, 0, 0]))[-1]) == 9


def test_no_turn_is_waited_for_while_many_subjects_are_unpacked(shards):
    shards[0].take(0, 1e9, b"\n".join(map(start_of, range(5000))), Outbox())
    assert all(("jobs", 0) in due for due in beats(shards, [0.9] * 4))
