"""Logs are written and rotated at random, even between two system calls of one poll."""

import builtins
import os
from random import Random

import pytest

from tests.shipper.following import EventLog, Log, append

# 53 renames a file between a folder's listing and its own. 118 truncates one in mid-read.
SEEDS = sorted({53, 118, *range(int(os.environ.get("POOLWATCH_TEST_SEEDS", 15)))})
KEEPING_ALL = [(Log, "stamped"), (Log, "numbered"), (Log, "copied"), (EventLog, "numbered")]


def steps_of(log, scheme, random):
    for _ in range(12):
        for _ in range(random.choice((1, 2, 8))):
            log.write(random.choice((0, 0, 30)))
            log.count += 1
            text = log.entry(log.count)
            cut = random.randrange(len(text))
            for part in text[:cut], text[cut:]:
                append(log.path, part)
                yield
        yield from log.rotating(scheme)
        yield
    log.write(1)


def follow_at_random(follower, log, scheme, seed, monkeypatch):
    random = Random(seed)
    steps, busy, done = steps_of(log, scheme, random), False, False
    eagerness = random.choice((0, 0.05, 0.3))

    def advance(count):
        nonlocal busy, done
        busy = True
        for _ in range(count):
            done = next(steps, "done") == "done"
        busy = False

    def racing(real):
        def call(*args, **kwargs):
            if not busy and random.random() < eagerness:
                advance(random.choice((1, 1, 4)))
            return real(*args, **kwargs)

        return call

    with monkeypatch.context() as patch:
        for module, name in (os, "stat"), (os, "listdir"), (os, "pread"), (builtins, "open"):
            patch.setattr(module, name, racing(getattr(module, name)))
        while not done:
            advance(random.choice((1, 1, 3, 25)))
            follower.poll(save=random.random() < 0.5)
            if random.random() < 0.2:
                follower.restart()
    follower.poll()


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("kind", "scheme"), KEEPING_ALL)
def test_every_entry_arrives_once_and_in_order(folder, follower, monkeypatch, kind, scheme, seed):
    log = kind(folder / ("SchedLog" if kind is Log else "EventLog"))
    follow_at_random(follower, log, scheme, seed, monkeypatch)
    assert follower.jobs == log.numbers
    assert follower.gaps == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [Log, EventLog])
def test_with_one_old_file_each_loss_is_reported(folder, follower, monkeypatch, kind, seed):
    log = kind(folder / ("SchedLog" if kind is Log else "EventLog"))
    log.write(1)
    follower.poll()
    follow_at_random(follower, log, "old", seed, monkeypatch)
    assert follower.jobs == sorted(set(follower.jobs))
    assert follower.jobs[-1] == log.count
    before, reported = 0, False
    for sent in follower.events:
        if not hasattr(sent, "job"):
            reported = True
            continue
        number = int(sent.job.partition(".")[0])
        assert reported or number == before + 1, f"no gap was reported before {number}"
        before, reported = number, False
