"""Archives that are dropped into a followed folder, as glideins' logs are."""

import os
import shutil

import pytest

from poolwatch.files import archives
from tests.shipper.following import Follower, line

GLIDEIN = "glide1.example.org"


@pytest.fixture
def follower(folder, tmp_path):
    return Follower([folder], tmp_path / "positions.json", host="")


def archive(tmp_path, form="gztar", host=GLIDEIN, jobs=range(1, 400)):
    """Its log lacks its last newline."""
    log = tmp_path / "staged" / host / "log/SchedLog"
    log.parent.mkdir(parents=True)
    log.write_text("".join(map(line, jobs))[:-1])
    return tmp_path / shutil.make_archive(tmp_path / host, form, tmp_path / "staged", host)


def polled(follower, times=3):
    for _ in range(times):
        follower.poll()
    return follower.jobs


@pytest.mark.parametrize("form", ["gztar", "xztar", "tar", "zip"])
def test_an_archive_counts_once_however_often_it_comes(folder, follower, tmp_path, form):
    packed = archive(tmp_path, form)
    os.utime(packed, (1e9, 1e9))
    shutil.copy2(packed, folder)
    assert polled(follower, 2) == list(range(1, 400))
    assert (follower.mark.host, follower.mark.basis) == (GLIDEIN, "end")
    shutil.copy(packed, folder / f"again-{packed.name}")
    polled(follower)
    follower.restart()
    assert (len(polled(follower)), len(follower.sent), follower.gaps) == (399, 399, [])
    follower.state.unlink()
    follower.restart()
    assert len(polled(follower)) == 399


@pytest.mark.parametrize("form", ["gztar", "tar", "zip"])
def test_a_half_written_archive_waits(folder, follower, tmp_path, form):
    packed = archive(tmp_path, form)
    (folder / packed.name).write_bytes(packed.read_bytes()[: packed.stat().st_size // 2])
    assert polled(follower) == []
    follower.restart()
    assert polled(follower) == []
    (folder / packed.name).write_bytes(packed.read_bytes())
    assert (polled(follower), follower.gaps) == (list(range(1, 400)), [])


def test_an_archive_that_stays_damaged_is_reported(folder, follower, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(archives, "_WRITING_SECONDS", 0)
    packed = archive(tmp_path, jobs=range(1, 9000))
    (folder / "cut.tgz").write_bytes(packed.read_bytes()[: packed.stat().st_size // 2])
    (folder / "cut.zip").write_bytes(b"PK\3\4" + bytes(99))
    polled(follower, 4)
    assert follower.gaps == ["cut.tgz is damaged, so only its start was read"]
    assert f"cannot read {folder}/cut.zip" in caplog.text


def test_many_archives_are_unpacked_a_few_at_a_time(folder, follower, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_MOST_BUNDLES", 2)
    for number in range(1, 6):
        shutil.copy(archive(tmp_path, host=f"g{number}.example.org", jobs=[number]), folder)
    assert len(polled(follower, 2)) == 2
    assert sorted(polled(follower)) == [1, 2, 3, 4, 5]
