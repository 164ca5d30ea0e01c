"""Daemons of one kind that start on one host in the same second begin their logs alike."""

import os
import shutil
from itertools import permutations

import pytest

from tests.shipper.following import append, banner, line, stamp

NAMES = ("SchedLog", "SchedLog.b", "SchedLog.c")


def start(name, is_named=True):
    return banner(NAMES.index(name), name.partition(".")[2].upper() * is_named)


def started(follower):
    follower.poll()
    return [event.job for event in follower.events if "Started shadow" in event.text]


def write(folder, name, count, after=0):
    first = 1000 * (NAMES.index(name) + 1) + after
    append(folder / name, "".join(map(line, range(first, first + count))))
    return list(range(first, first + count))


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("lines", [1, 5])
@pytest.mark.parametrize("count", [2, 50])
@pytest.mark.parametrize("ahead", NAMES)
def test_a_log_is_no_copy_for_starting_like_a_longer_one(
    folder, follower, ahead, count, lines, is_named
):
    starts = {name: start(name, is_named).splitlines(keepends=True) for name in NAMES}
    for name in NAMES:
        append(folder / name, "".join(starts[name][:lines]))
    follower.poll()
    written = []
    for name in sorted(NAMES, key=lambda name: name != ahead):
        append(folder / name, "".join(starts[name][lines:]))
        written += write(folder, name, 2 * count if name == ahead else count)
        follower.poll()
        follower.restart()
    assert sorted(follower.jobs) == sorted(written)
    assert len(follower.sent) == len(follower.events)


def test_nor_is_it_the_rest_of_one_that_is_gone(folder, follower):
    append(folder / "SchedLog.b", line(1))
    follower.poll()
    written = [1, *write(folder, "SchedLog.b", 100)]
    follower.poll()
    append(folder / "SchedLog.c", line(1))
    written += [1, *write(folder, "SchedLog.c", 50)]
    (folder / "SchedLog.b").unlink()
    assert follower.poll() == written


@pytest.mark.parametrize("is_named", [False, True])
def test_nor_does_it_repeat_one_whose_first_lines_are_nearly_all_alike(folder, follower, is_named):
    alike = "".join(f"{stamp(0)} Using setting {number}\n" for number in range(100))
    for name in NAMES:
        append(folder / name, start(name, is_named) + alike)
    follower.poll()
    written = [job for name in NAMES for job in write(folder, name, 3)]
    assert sorted(follower.poll()) == written
    assert sum("STARTING UP" in event.text for event in follower.events) == len(NAMES)


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("ending", [".1", "-saved"])
def test_a_true_copy_of_each_is_read_once(folder, follower, ending, is_named):
    written = []
    for name in NAMES:
        append(folder / name, start(name, is_named))
        written += write(folder, name, 50)
    follower.poll()
    for name in NAMES:
        written += write(folder, name, 5, after=50)
        shutil.copy(folder / name, folder / f"{name}{ending}")
        os.truncate(folder / name, 0)
    assert sorted(follower.poll()) == sorted(written)
    assert len(follower.sent) == len(follower.events)


@pytest.mark.parametrize("order", permutations(NAMES))
def test_lost_positions_lose_and_double_nothing_whichever_came_first(folder, follower, order):
    written = []
    for count, name in zip((60, 30, 10), order, strict=True):
        append(folder / name, start(name))
        written += write(folder, name, count)
        follower.poll()
    (folder / order[0]).unlink()
    written += write(folder, order[2], 40, after=100)
    follower.state.unlink()
    follower.restart()
    written += write(folder, order[1], 5, after=100)
    assert sorted(follower.poll()) == sorted(written)


def test_an_exit_is_no_start_of_a_banner(folder, follower):
    exited = "**** condor_schedd (condor_SCHEDD) pid 7 EXITING WITH STATUS 0"
    append(folder / "SchedLog", f"{stamp(1)} {exited}\n")
    follower.poll()
    assert [event.text for event in follower.events] == [f"{stamp(1)} {exited}"]


def test_excerpts_that_overlap_are_of_one_log_however_many_starts_they_have(folder, follower):
    for name, numbers in ("first.txt", range(1, 11)), ("second.txt", range(3, 31)):
        append(folder / name, "".join(banner(n, at=n // 5) + line(n // 5) for n in numbers))
    assert len(started(follower)) == 30


def test_a_growing_tail_may_hold_a_restart(folder, follower):
    tail = line(3) + banner(8, at=4) + line(5)
    append(folder / "SchedLog", banner(7) + line(1) + line(2) + tail)
    follower.poll()
    append(folder / "watch.txt", tail)
    follower.poll()
    for name in "SchedLog", "watch.txt":
        append(folder / name, line(6))
    assert started(follower) == ["1.0", "2.0", "3.0", "5.0", "6.0"]


def test_a_position_whose_source_has_no_local_name_knows_its_copy(folder, follower, monkeypatch):
    append(log := folder / "SchedLog.b", start("SchedLog.b"))
    written = write(folder, "SchedLog.b", 60)
    with monkeypatch.context() as released:
        released.setattr("poolwatch.logs.recognise.local_name", lambda text: "")
        follower.poll()
    follower.restart()
    text = log.read_text()
    for part in text[: len(text) // 3], text[len(text) // 3 :]:
        append(f"{log}.1", part)
        follower.poll()
    os.truncate(log, 0)
    assert follower.poll() == written
