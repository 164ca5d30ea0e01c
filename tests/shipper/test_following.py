"""Files that are half written, new or unreadable, and the position file."""

import builtins
import errno
import json
import os
import resource
from contextlib import contextmanager

import pytest

from poolwatch.files.live import LiveLogs
from poolwatch.model.errors import UserError
from poolwatch.model.events import Watermark
from poolwatch.settings.schema import Settings
from tests.shipper.following import EventLog, Follower, Log, UserLog, append, event, line, stamp


def json_event(number):
    ad = {
        "MyType": "JobTerminatedEvent",
        "EventTypeNumber": 5,
        "EventTime": stamp(number, "%Y-%m-%dT%H:%M:%S"),
        "Cluster": number,
        "Proc": 0,
        "TerminatedNormally": True,
        "ReturnValue": 3,
    }
    return json.dumps(ad, indent=4) + "\n"


@pytest.mark.parametrize("saving", [True, False], ids=["saved", "never saved"])
@pytest.mark.parametrize(
    ("name", "entry"), [("SchedLog", line), ("job.log", event), ("job.log", json_event)]
)
def test_an_entry_goes_out_once_and_only_when_whole(folder, follower, name, entry, saving):
    for number in 1, 2, 3:
        for character in entry(number):
            assert follower.poll(saving) == list(range(1, number))
            append(folder / name, character)
            if character == "\n":
                follower.poll(saving)
                follower.restart()
    assert follower.poll() == [1, 2, 3]
    if entry is not line:
        assert [sent.exit_code for sent in follower.events] == [3, 3, 3]
    assert len(follower.lines) == 1
    assert follower.gaps == []


def test_a_line_that_was_never_finished_does_not_hold_up_the_next_file(folder, follower):
    log = Log(folder / "SchedLog")
    log.write()
    append(log.path, stamp(4)[:9])
    follower.poll()
    log.path.rename(folder / "SchedLog.old")
    log.write()
    assert follower.poll() == log.numbers


def test_new_files_and_folders_are_found(folder, follower, caplog):
    assert follower.poll() == []
    assert "waiting for one" in caplog.text
    (folder / "notes.txt").write_text("not a log\n")
    (folder / "SchedLog").touch()
    assert follower.poll() == []
    append(folder / "SchedLog", line(1))
    assert follower.poll() == [1]
    (folder / "alice").mkdir()
    append(folder / "alice" / os.fsdecode(b"caf\xe9.log"), event(2))
    assert follower.poll() == [1, 2]
    follower.restart()
    follower.poll()
    assert len(follower.sent) == 2


@contextmanager
def denied(path):
    """Root may read anything, so the refusal is simulated."""

    def refusing(real):
        def call(name, *args, **kwargs):
            if str(name) == str(path):
                raise PermissionError(errno.EACCES, "Permission denied")
            return real(name, *args, **kwargs)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builtins, "open", refusing(open))
        patch.setattr(os, "listdir", refusing(os.listdir))
        yield


@pytest.mark.parametrize("known", [True, False], ids=["known", "new"])
@pytest.mark.parametrize("what", ["file", "folder"])
def test_a_denied_log_is_reported_once_and_read_later(folder, follower, caplog, what, known):
    (folder / "spool").mkdir()
    log = Log(folder / "spool" / "SchedLog")
    log.write()
    if known:
        follower.poll()
    log.write()
    append(folder / "job.log", event(100))
    path = log.path if what == "file" else log.path.parent
    with denied(path):
        follower.poll()
        assert follower.poll() == [1, 2, 3] * known + [100]
    assert follower.mark.unreadable == 1
    assert "schedd" not in follower.mark.logs
    assert caplog.messages == [f"cannot read {path}: Permission denied; it will be tried again"]
    assert sorted(follower.poll()) == [*log.numbers, 100]
    assert follower.mark.unreadable == 0
    assert follower.gaps == []


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("core", 0),
        ("core.condor_schedd.4242", 0),
        ("lost+found", 0),
        ("ProcLog", 0),
        ("core.log", 1),
        ("events", 1),
    ],
)
def test_a_denied_file_counts_unless_it_is_never_a_log(folder, follower, name, counts):
    Log(folder / "SchedLog").write()
    (folder / name).mkdir() if name == "lost+found" else (folder / name).write_bytes(b"\x7fELF")
    with denied(folder / name):
        assert follower.poll() == [1, 2, 3]
    assert follower.mark.unreadable == counts


def test_a_denied_file_counts_for_its_own_host_alone(tmp_path):
    for host in "a.test", "b.test", "c.test":
        (tmp_path / "logs" / host).mkdir(parents=True)
        Log(tmp_path / "logs" / host / "SchedLog").write()
    append(log := tmp_path / "logs/b.test/job.log", event(100))
    live = LiveLogs([str(tmp_path / "logs")], Settings(), (), ())
    with denied(log):
        marks = [event for batch in live.poll() for event in batch if type(event) is Watermark]
    assert {mark.host: mark.unreadable for mark in marks} == {"a.test": 0, "b.test": 1, "c.test": 0}


def test_a_rotated_file_that_stays_denied_does_not_hold_up_the_next(folder, follower):
    log = Log(folder / "SchedLog")
    log.write()
    follower.poll()
    log.write()
    log.rotate("old")
    log.write()
    with denied(f"{log.path}.old"):
        assert follower.poll() == [1, 2, 3, 7, 8, 9]
    assert sorted(follower.poll()) == log.numbers


def test_a_log_that_is_removed_while_it_is_denied_is_a_gap(folder, follower):
    log = UserLog(folder / "job.log")
    log.write()
    follower.poll()
    log.write()
    with denied(log.path):
        follower.poll()
    log.path.unlink()
    follower.poll()
    assert follower.gaps == [f"job.log was removed with at least {3 * len(event(4))} bytes unread"]


def test_a_full_state_disk_stops_nothing(folder, follower, caplog):
    log = Log(folder / "SchedLog")
    log.write()
    follower.poll()
    saved, limits = follower.state.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for _ in range(2):
        log.write()
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
        try:
            assert follower.poll() == log.numbers
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert follower.state.read_bytes() == saved
    assert caplog.text.count("shipping goes on") == 1
    follower.restart()
    assert follower.poll() == log.numbers
    assert len(follower.sent) == 9 + 6
    assert follower.state.read_bytes() != saved


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: b"[]",
        lambda data: data.replace(b"ap1", b"\xff\xfe"),
        lambda data: data.replace(b'"kind":"events"', b'"kind":"evenst"'),
        lambda data: data.replace(b'"offset":', b'"offset":-'),
        lambda data: data.replace(b'"prefix":[', b'"prefix":[-'),
        lambda data: data.replace(b'"counts"', b'"coutns"'),
        lambda data: data.replace(b'Z"', b'"'),
    ],
)
def test_a_damaged_position_file_costs_only_a_second_sending(folder, follower, caplog, damage):
    log = EventLog(folder / "EventLog")
    for _ in range(2):
        log.write()
        log.rotate("numbered")
        follower.poll()
    follower.state.write_bytes(damage(follower.state.read_bytes()))
    log.write()
    follower.restart()
    assert "is damaged" in caplog.text
    assert follower.poll() == log.numbers
    assert follower.gaps == []


def test_positions_hold_no_log_text(folder, follower):
    append(folder / "job.log", event(1) + event(2)[:-5])
    follower.poll()
    assert "terminat" not in follower.state.read_text()
    assert follower.state.stat().st_mode & 0o077 == 0


def test_a_stop_in_the_middle_of_a_backlog_loses_nothing(folder, follower):
    (folder / "SchedLog").write_text("".join(map(line, range(1, 9000, 2))))
    (folder / "job.log").write_text("".join(map(event, range(2, 9001, 2))))
    stops = 0
    while not (follower.mark and follower.mark.basis == "clock"):
        follower.poll(batches=1 + stops)
        follower.restart()
        stops += 1
    assert stops > 1
    assert sorted(follower.jobs) == list(range(1, 9001))


def test_paths_that_cannot_be_followed(tmp_path):
    with pytest.raises(UserError, match="No such file or directory; check the path"):
        Follower([tmp_path / "absent"], tmp_path / "positions.json")
    with pytest.raises(UserError, match="standard input cannot be followed"):
        Follower(["-"], tmp_path / "positions.json")
