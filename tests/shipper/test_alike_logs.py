"""Daemons of one kind that start on one host in the same second begin their logs alike."""

import shutil

import pytest

from tests.shipper.following import Follower, append, line, stamp

FIRST = f"{stamp(0)} (pid:7) {'*' * 54}\n"
NAMES = ("SchedLog", "SchedLog.b", "SchedLog.c")


def write(folder, name, count, after=0):
    first = 1000 * (NAMES.index(name) + 1) + after
    append(folder / name, "".join(map(line, range(first, first + count))))
    return list(range(first, first + count))


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("count", [2, 50])
@pytest.mark.parametrize("ahead", NAMES)
def test_a_log_is_no_copy_for_starting_like_a_longer_one(folder, follower, ahead, count, restart):
    for name in NAMES:
        append(folder / name, FIRST)
    follower.poll()
    written = write(folder, ahead, 2 * count)
    follower.poll()
    for name in sorted(set(NAMES) - {ahead}):
        written += write(folder, name, count)
        if restart:
            follower.restart()
        follower.poll()
    assert sorted(follower.jobs) == sorted(written)
    assert len(follower.sent) == len(written)


def test_nor_is_it_the_rest_of_one_that_is_gone(folder, follower):
    append(folder / "SchedLog.b", FIRST)
    follower.poll()
    written = write(folder, "SchedLog.b", 100)
    follower.poll()
    append(folder / "SchedLog.c", FIRST)
    written += write(folder, "SchedLog.c", 50)
    (folder / "SchedLog.b").unlink()
    assert follower.poll() == written


def test_a_true_copy_of_either_is_not_read(folder, follower):
    written = []
    for name in NAMES:
        append(folder / name, FIRST)
        written += write(folder, name, 50)
    follower.poll()
    for name in NAMES:
        shutil.copy(folder / name, folder / f"{name}.1")
    assert sorted(follower.poll()) == written
    assert len(follower.sent) == len(written)


def test_each_keeps_its_source_whichever_is_longest_when_they_are_sent_again(folder, tmp_path):
    sources = []
    for name in NAMES:
        append(folder / name, FIRST)
        write(folder, name, 2)
    for grown, name in enumerate(NAMES):
        write(folder, name, 10 * (grown + 1), after=2)
        follower = Follower([folder], tmp_path / f"{name}.json")
        follower.poll()
        sources.append({event.file: event.source for event in follower.events})
    assert sources[0] == sources[1] == sources[2]
    assert len(set(sources[0].values())) == 3
