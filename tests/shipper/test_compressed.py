"""Files that logrotate compressed, while the follower ran or while it was stopped."""

import bz2
import gzip
import lzma
import os
import time

import pytest
import zstandard

from poolwatch.files import archives, catalogue
from tests.shipper.following import EventLog, Follower, Log, UserLog

PACKERS = {"gz": gzip.compress, "xz": lzma.compress, "bz2": bz2.compress, "zst": zstandard.compress}


def logrotate(log, suffix="gz", copy=False):
    """Pauses wherever a poll could come between two steps."""
    folder, name = log.path.parent, log.path.name
    for number in range(len(list(folder.glob(f"{name}.*"))), 0, -1):
        os.rename(f"{log.path}.{number}.{suffix}", f"{log.path}.{number + 1}.{suffix}")
        yield
    plain = folder / f"{name}.1"
    if copy:
        plain.write_bytes(log.path.read_bytes())
        os.truncate(log.path, 0)
    else:
        log.path.rename(plain)
        if isinstance(log, EventLog):
            log._size = plain.stat().st_size
            log._begin()
    yield
    packed = PACKERS[suffix](plain.read_bytes())
    for part in b"", packed[: len(packed) // 2], packed:
        (folder / f"{name}.1.{suffix}").write_bytes(part)
        yield
    plain.unlink()
    yield


def rotate(log, *options):
    list(logrotate(log, *options))


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("kind", [Log, EventLog, UserLog])
@pytest.mark.parametrize("generations", [1, 3])
def test_what_was_compressed_during_a_stop_is_read(folder, follower, suffix, kind, generations):
    log = kind(folder / {Log: "SchedLog", EventLog: "EventLog", UserLog: "job.log"}[kind])
    log.write()
    follower.poll()
    for _ in range(generations):
        log.write()
        rotate(log, suffix)
    log.write()
    for _ in range(2):
        follower.restart()
        follower.poll()
        assert follower.poll() == log.numbers
    assert (len(follower.sent), follower.gaps) == (log.count, [])


@pytest.mark.parametrize("copy", [False, True])
@pytest.mark.parametrize("every", [1, 2, 3, 5])
def test_a_poll_between_any_two_steps(folder, follower, copy, every, caplog):
    log = Log(folder / "SchedLog")
    for _ in range(4):
        log.write()
        for step, _ in enumerate(logrotate(log, copy=copy), 1):
            if step % every == 0:
                follower.poll()
    follower.poll()
    assert follower.poll() == log.numbers
    assert (len(follower.sent), follower.gaps, caplog.messages) == (log.count, [], [])


@pytest.fixture
def cut_short(folder, follower):
    log = Log(folder / "SchedLog")
    log.write()
    follower.poll()
    log.write(3000)
    rotate(log)
    archive = folder / "SchedLog.1.gz"
    whole = archive.read_bytes()
    archive.write_bytes(whole[: len(whole) // 2])
    assert 3 < len(follower.poll()) < log.count
    return log, lambda: archive.write_bytes(whole)


def test_a_half_written_file_is_read_on_when_it_is_whole(follower, cut_short):
    log, finish = cut_short
    finish()
    assert follower.poll() == log.numbers
    assert (len(follower.sent), follower.gaps) == (log.count, [])


def test_a_file_that_stays_damaged_is_one_gap(follower, cut_short, monkeypatch):
    monkeypatch.setattr(archives, "_WRITING_SECONDS", 0)
    for _ in range(4):
        follower.poll()
    assert follower.gaps == ["SchedLog.1.gz is damaged, so only its start was read"]


def test_files_that_positions_have_forgotten_are_not_sent_again(folder, follower, monkeypatch):
    monkeypatch.setattr(catalogue, "_REMEMBER_GONE", -1)
    log = Log(folder / "SchedLog")
    for _ in range(3):
        log.write()
        follower.poll()
        rotate(log)
    for _ in range(3):
        log.write()
        follower.poll()
    assert len(follower.logs.positions()) == 1
    log.write()
    rotate(log)
    follower.restart()
    assert follower.poll() == log.numbers
    assert (len(follower.sent), follower.gaps) == (log.count, [])


def test_without_positions_only_the_last_week_is_read(folder, tmp_path):
    log = Log(folder / "SchedLog")
    for _ in range(2):
        log.write()
        rotate(log)
    os.utime(folder / "SchedLog.2.gz", (0, time.time() - 8 * 24 * 3600))
    assert Follower([log.path.parent], tmp_path / "positions.json").poll() == [4, 5, 6]


def test_copies_are_deleted_once_read(folder, follower, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    log = Log(folder / "SchedLog")
    log.write()
    rotate(log)
    assert follower.poll() == log.numbers
    assert not list((tmp_path / "scratch").iterdir())
