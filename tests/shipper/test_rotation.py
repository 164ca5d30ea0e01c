"""Each thing that rotation can do to a log that is being followed."""

import os

import pytest

from tests.shipper.following import EventLog, Follower, Log, UserLog, append, line

ROTATIONS = [
    *((Log, scheme) for scheme in ("old", "stamped", "numbered", "copied")),
    *((EventLog, scheme) for scheme in ("old", "numbered")),
]
KEEPING_ALL = [(kind, scheme) for kind, scheme in ROTATIONS if scheme != "old"]


def log_in(folder, kind=Log):
    return kind(folder / {Log: "SchedLog", EventLog: "EventLog", UserLog: "job.log"}[kind])


@pytest.mark.parametrize(("kind", "scheme"), ROTATIONS)
def test_lines_written_just_before_a_rotation_are_read_once(folder, follower, kind, scheme):
    log = log_in(folder, kind)
    for _ in range(4):
        log.write()
        follower.poll()
        log.write()
        log.rotate(scheme)
        log.write()
        assert follower.poll() == log.numbers
    assert follower.gaps == []
    assert len(follower.sent) == log.count


@pytest.mark.parametrize(("kind", "scheme"), ROTATIONS)
def test_a_poll_between_any_two_steps_of_a_rotation(folder, follower, kind, scheme):
    log = log_in(folder, kind)
    for _ in range(4):
        log.write()
        for _ in log.rotating(scheme):
            follower.poll()
        follower.poll()
    log.write()
    assert follower.poll() == log.numbers
    assert follower.gaps == []
    assert len(follower.sent) == log.count


@pytest.mark.parametrize("stopped", [False, True], ids=["behind", "stopped"])
@pytest.mark.parametrize(("kind", "scheme"), KEEPING_ALL)
def test_many_rotations_between_two_polls(folder, follower, kind, scheme, stopped):
    log = log_in(folder, kind)
    log.write()
    follower.poll()
    for _ in range(12):
        log.write()
        log.rotate(scheme)
    log.write()
    if stopped:
        follower.restart()
    assert follower.poll() == log.numbers
    assert follower.gaps == []
    assert len(follower.sent) == log.count


@pytest.mark.parametrize("stopped", [False, True], ids=["behind", "stopped"])
@pytest.mark.parametrize("kind", [Log, EventLog])
@pytest.mark.parametrize("rotations", [2, 3])
def test_what_was_rotated_away_unread_is_one_gap(
    folder, follower, caplog, kind, rotations, stopped
):
    log = log_in(folder, kind)
    log.write()
    follower.poll()
    for _ in range(rotations):
        log.write()
        log.rotate("old")
    log.write()
    if stopped:
        follower.restart()
    assert follower.poll() == [1, 2, 3, *log.numbers[-6:]]
    (gap,) = follower.gaps
    assert log.path.name in gap
    assert f"gap in the logs of ap1.example.org: {gap}" in caplog.messages
    follower.restart()
    follower.poll()
    assert follower.gaps == [gap]


@pytest.mark.parametrize("kind", [Log, EventLog])
def test_a_whole_file_that_was_pruned_unread_is_a_gap(folder, follower, kind):
    log = log_in(folder, kind)
    for _ in range(3):
        log.write()
        log.rotate("numbered")
    log.write()
    os.remove(f"{log.path}.2")
    assert follower.poll() == [1, 2, 3, 7, 8, 9, 10, 11, 12]
    assert len(follower.gaps) == 1


def test_pruning_what_was_read_is_no_gap(folder, follower):
    log, job = log_in(folder), log_in(folder, UserLog)
    job.write(1)
    log.write()
    log.rotate("stamped")
    follower.poll()
    for file in [*folder.glob("SchedLog.*"), job.path]:
        file.unlink()
    log.write()
    follower.poll()
    assert follower.gaps == []


def test_starting_on_a_log_that_has_long_been_rotated_is_no_gap(folder, follower):
    log = log_in(folder, EventLog)
    for _ in range(5):
        log.write()
        log.rotate("old")
    assert follower.poll() == log.numbers[-3:]
    assert follower.gaps == []


def test_a_header_rewritten_in_place_does_not_make_a_new_file(folder, follower):
    log = log_in(folder, EventLog)
    log.write()
    follower.poll()
    before = log.path.read_bytes()
    next(log.rotating("old"))
    assert log.path.read_bytes() != before
    follower.restart()
    log.write()
    follower.poll()
    assert [event.job for event in follower.sent] == [f"{n}.0" for n in log.numbers]


@pytest.mark.parametrize("stopped", [False, True], ids=["behind", "stopped"])
@pytest.mark.parametrize("lines", [1, 3, 9], ids=["shorter", "as long", "longer"])
def test_another_file_on_the_same_inode_is_read_from_its_start(folder, follower, lines, stopped):
    log = log_in(folder)
    log.write()
    follower.poll()
    os.truncate(log.path, 0)
    log.write(lines)
    os.utime(log.path, (0, log.path.stat().st_mtime + 1))
    if stopped:
        follower.restart()
    assert follower.poll() == log.numbers


def test_a_reused_inode_under_another_name(folder, follower):
    log = log_in(folder)
    log.write()
    follower.poll()
    size, modified = log.path.stat().st_size, log.path.stat().st_mtime_ns
    os.truncate(log.path, 0)
    log.path = log.path.rename(folder / "SchedLog2")
    log.write()
    os.utime(log.path, ns=(0, modified))
    assert log.path.stat().st_size == size
    assert follower.poll() == log.numbers


def test_a_rewritten_file_that_starts_alike_is_another_file(folder, follower):
    log = log_in(folder)
    log.write(60)
    follower.poll()
    log.path.write_text("".join(map(line, [*range(1, 50), *range(101, 131)])))
    assert set(follower.poll()) >= set(range(101, 131))


def test_a_file_given_by_name_brings_its_rotated_files(folder, tmp_path):
    log = log_in(folder)
    log.write()
    append(folder / "ShadowLog", line(99))
    follower = Follower([log.path], tmp_path / "positions.json")
    follower.poll()
    log.write()
    log.rotate("stamped")
    log.write()
    assert follower.poll() == log.numbers


def test_no_file_is_held_open(folder, follower):
    def held():
        paths = [os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd")]
        return [path for path in paths if path.startswith(str(folder))]

    log = log_in(folder)
    log.path.write_text("".join(map(line, range(1, 10_000))))
    with log.path.open():
        assert held()
    between_batches = [held() for _ in follower.logs.poll()]
    assert len(between_batches) > 1
    assert not any(between_batches)
