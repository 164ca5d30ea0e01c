"""Findings depend on the events, not on how or when they arrive."""

import os
import random

import pytest

from poolwatch.model import wire
from scripts.devtools import pools
from tests.support import engine

SEEDS = range(int(os.environ.get("POOLWATCH_TEST_SEEDS", 3)))


@pytest.mark.parametrize("name", pools.names())
def test_any_order_batching_duplicates_and_restart(name):
    plain = engine.Replay().feed(engine.events_of(name)).report()
    for seed in SEEDS:
        chance = random.Random(f"{name} {seed}")
        events = engine.interleaved(engine.events_of(name), chance)
        replay, done = engine.Replay(partitions=chance.choice((1, 3))), 0
        while done < len(events):
            size = chance.choice((1, 7, 60, 700))
            start = max(done - chance.choice((0, 0, 40)), 0)
            done += size
            replay.feed(wire.decode(b"\n".join(wire.encode(events[start:done])))[0])
            if chance.random() < 0.2:
                replay.restart()
        report = replay.report()
        assert engine.outcomes(report) == engine.outcomes(plain), seed
        assert report.counters == plain.counters, seed


@pytest.mark.parametrize("name", pools.names())
def test_clocks_up_to_ten_minutes_apart(name):
    plain = engine.Replay().feed(engine.events_of(name)).report()
    for seed in SEEDS:
        chance = random.Random(f"{name} {seed}")
        spread = chance.choice((20, 90, 300))
        errors = {host.name: chance.randint(-spread, spread) for host in pools.hosts(name)}
        if seed == 0:
            errors = {host: chance.choice((-300, 300)) for host in errors}
        if name == "v6-no-match-beside-idle-slot":  # Its clocks are 8.5 minutes apart already.
            errors = {"lab.example.org": -chance.randint(0, 1100)}
        events = engine.with_clock_errors(engine.events_of(name), errors)
        report = engine.Replay().feed(engine.interleaved(events, chance), 200).report()
        assert engine.outcomes(report) == engine.outcomes(plain), errors
