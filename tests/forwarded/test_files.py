"""A forwarder's file, saved and followed."""

import gzip
import json
import random
import re

import pytest

from poolwatch.files import forwarded, streams
from poolwatch.files.saved import saved_logs
from poolwatch.logs.parser import ENTRY_LIMIT
from poolwatch.model.errors import UserError
from poolwatch.model.events import JobEvent, LogGapEvent
from poolwatch.settings.schema import Settings
from scripts.devtools.forwarders import SHAPES
from tests.forwarded.sending import Sender, write
from tests.shipper.following import HOST, Follower, event, line, stamp
from tests.support import engine


def entries(entry, *span):
    return "".join(map(entry, range(*span)))


def saved(*paths):
    with saved_logs(list(map(str, paths)), Settings(timezone=["UTC"]), ()) as logs:
        return [event for batch in logs.events() for event in batch]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "remote").mkdir()
    return tmp_path / "remote"


@pytest.fixture
def follower(folder, tmp_path):
    return Follower([folder], tmp_path / "positions.json", host="logs.example.org")


@pytest.fixture(params=["saved", "followed"])
def read(request, folder, follower, clock):
    """Gives the events of some records. The follower is restarted after every few."""

    def followed(records):
        for start in range(0, len(records), 4):
            write(folder / "all", records[start : start + 4])
            follower.poll()
            follower.restart()
        clock.now += 5
        follower.poll()
        return follower.events

    return followed if request.param == "followed" else lambda r: saved(write(folder / "all", r))


def jobs(events):
    return sorted(int(e.job.partition(".")[0]) for e in events if isinstance(e, JobEvent))


def gaps(events):
    return [event.text for event in events if type(event) is LogGapEvent]


@pytest.mark.parametrize("shape", ["rsyslog", "filebeat", "fluent-bit", "vector"])
def test_events_of_a_windows_log_are_those_of_the_file_itself(read, shape, tmp_path):
    text = entries(event, 1, 6).replace("\n", "\r\n")
    (tmp_path / HOST).mkdir()
    (tmp_path / HOST / "job.log").write_text(text, newline="")
    records = Sender("job.log", shape, folder="C:\\Users\\a\\").records(text)
    assert read(records) == saved(tmp_path / HOST)


def test_offsets_of_lines_ends_do_as_well(read):
    records = [json.loads(raw) for raw in Sender("job.log").records(entries(event, 1, 4))]
    records += [json.loads(raw) for raw in Sender("job.log").records(entries(event, 4, 6))]
    for record in records:
        record["log"]["offset"] += len(record["message"]) + 1
    events = read([json.dumps(record).encode() for record in records])
    assert (jobs(events), gaps(events)) == ([1, 2, 3, 4, 5], [])


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("name", "entry"), [("SchedLog", line), ("job.log", event)])
def test_what_is_sent_again_counts_once_across_a_rotation(read, name, entry, seed):
    chance = random.Random(seed)
    split = chance.randrange(3, 12)
    records = Sender(name).records(entries(entry, 1, split))
    records += Sender(name).records(entries(entry, split, 15))
    sent, done = [], 0
    while done < len(records):
        start, done = max(done - chance.choice((0, 1, 3, 8)), 0), done + chance.randrange(1, 7)
        sent += records[start:done]
    events = read(sent)
    assert (jobs(events), gaps(events)) == (list(range(1, 15)), [])


def test_lines_from_the_second_of_a_rotation_count_once_when_sent_again(read):
    late = [line(number).replace(stamp(number), stamp(3)) for number in range(3, 8)]
    old = Sender("SchedLog").records(line(1) + line(2) + "".join(late[:2]))
    new = Sender("SchedLog").records("".join(late[2:]))
    # The old file's third line has the offset at which the new file would go on.
    events = read(old + new[:2] + old[1:] + new)
    assert (jobs(events), gaps(events)) == (list(range(1, 8)), [])


def test_the_end_of_a_rotated_file_may_come_among_the_next_files_lines(read):
    old = Sender("job.log").records(entries(event, 1, 6))
    new = Sender("job.log").records(entries(event, 6, 8))
    mixed = [record for pair in zip(new, old[-6:], strict=True) for record in pair]
    events = read(old[:-6] + mixed)
    assert (jobs(events), gaps(events)) == (list(range(1, 8)), [])


def test_lost_lines_are_a_gap_and_join_no_two_events(read):
    records = Sender("job.log").records(event(1) + event(2).replace("3)", "7)") + event(3))
    events = read(records[:1] + records[4:])
    assert [e.job for e in events if getattr(e, "exit_code", None)] == ["3.0"]
    assert gaps(events) == [
        f"{len(event(1)):,} bytes of job.log were not forwarded, or not in order"
    ]


def test_a_new_file_whose_start_was_lost_is_no_repeat(read):
    old = Sender("SchedLog").records(entries(line, 1, 9))
    events = read(old + Sender("SchedLog").records(entries(line, 20, 23))[1:])
    assert (jobs(events), len(gaps(events))) == ([*range(1, 9), 21, 22], 1)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_forwarders_file_is_rotated_in_mid_event(folder, follower, shape, clock):
    records = Sender("job.log", shape).records(entries(event, 1, 7))
    write(folder / "all", records[:4])
    follower.poll()
    write(folder / "all", records[4:8])
    (folder / "all.2.gz").write_bytes(gzip.compress((folder / "all").read_bytes()))
    (folder / "all").unlink()
    write(folder / "all.1", records[8:13])
    write(folder / "all", records[13:])
    follower.restart()
    follower.poll()
    clock.now += 5
    assert follower.poll() == jobs(saved(folder)) == [1, 2, 3, 4, 5, 6]
    assert len(follower.sent) == 6


def test_a_short_host_name_is_completed_from_its_logs(read):
    banner = f"{stamp(0)} DaemonCore: command socket at <192.0.2.1:9618?a=b&alias={HOST}&c>\n"
    nameless = Sender("job.log", "rfc3164").records(event(1) + event(2))
    events = read(nameless + Sender("SchedLog", "rfc3164").records(banner + line(3)))
    assert (jobs(events), {event.host for event in events}) == ([1, 2, 3], {HOST})


def test_only_a_line_shows_that_a_host_is_up(folder, follower, clock):
    write(folder / "all", Sender("job.log").records(event(1)))
    follower.poll()
    [mark] = follower.logs._streams.senders.watermarks(clock.now + 20, caught_up=True)
    assert (mark.host, mark.basis, mark.logs) == (HOST, "end", ("events",))
    cycle = f"{stamp(1)} ---------- Started Negotiation Cycle ----------\n"
    write(folder / "all", Sender("NegotiatorLog", host="cm.example.org").records(cycle * 2))
    follower.poll()
    for seconds, bases in (30, {HOST: "end", "cm.example.org": "clock"}), (300, {HOST: "end"}):
        marks = follower.logs._streams.senders.watermarks(clock.now + seconds, caught_up=True)
        assert {mark.host: mark.basis for mark in marks} == bases


def unplaceable():
    other = [b"<13>Mar  1 08:00:00 ap1 sshd[1]: Accepted publickey"] * 3
    good = Sender("job.log").records(entries(event, 1, 9))
    huge = Sender("SchedLog").records("x" * 9 * ENTRY_LIMIT + "\n")
    return [*good[:20], b"garbage", *other, *huge, *good[20:]]


def test_lines_that_cannot_be_placed_are_reported(folder):
    report = engine.analyze(write(folder / "all", unplaceable()))
    notes = " ".join(report.input.notes)
    assert "1 line in no forwarder's format, and 1 line over the limit of 1 MiB" in notes
    assert "3 forwarded lines of logs that poolwatch does not know: sshd." in notes
    assert report.blind_spots
    assert [file.lines for file in report.input.files] == [24]


def test_lines_that_cannot_be_placed_are_counted_when_followed(folder, follower, clock, caplog):
    write(folder / "all", unplaceable())
    follower.poll()
    clock.now += 5
    assert follower.poll() == list(range(1, 9))
    assert sorted(follower.lines.values()) == [5, 24]
    assert "1 line over the limit of 1 MiB" in caplog.text
    assert "3 lines of logs that poolwatch does not know, such as sshd" in caplog.text


def test_logs_that_share_a_tag_are_refused(folder, follower, clock, caplog):
    path = write(folder / "all", Sender("condor", "rfc5424").records(event(1) + line(2)))
    with pytest.raises(UserError, match="4 lines of several logs under one tag"):
        engine.analyze(path)
    assert follower.poll() == []
    assert "4 lines of several logs under one tag" in caplog.text


def test_the_number_of_logs_is_limited(folder, follower, monkeypatch):
    for module in forwarded, streams:
        monkeypatch.setattr(module, "MOST_LOGS", 3)
    for number in range(1, 6):
        write(folder / "all", Sender(f"{number}.log").records(event(number)))
    with pytest.raises(UserError, match="holds over 3 logs"):
        saved(folder)
    assert follower.poll() == [1, 2, 3, 4, 5]
    assert len(follower.logs._streams._sorter.logs) == 3


def test_another_programs_records_are_no_blind_spot(folder):
    write(folder / "app.json", [b'{"message":"started"}'] * 20 + [b"oops"])
    (folder / "job.log").write_text(event(1))
    assert not engine.analyze(folder).blind_spots


@pytest.mark.parametrize("spelt", [rb'"\1"', rb"\1.0"])
def test_an_offset_may_be_text_or_have_a_point(read, spelt):
    records = Sender("job.log").records(entries(event, 1, 4))
    records = [re.sub(rb'(?<="offset":)(\d+)', spelt, record) for record in records]
    assert jobs(read(records + records[3:])) == [1, 2, 3]


def test_events_in_an_unknown_wrapping_give_no_all_clear(folder):
    wrapped = [json.dumps({"text": text}).encode() for text in entries(event, 1, 4).splitlines()]
    report = engine.analyze(write(folder / "all", wrapped))
    assert not report.all_clear
    assert report.blind_spots == ["Most lines of 1 file were not understood."]


def test_a_prefix_of_an_unknown_kind_is_not_passed_over_in_silence(folder, follower, caplog):
    (folder / "all").write_text("".join(f"ap1|condor|{line(n)}" for n in range(1, 9)))
    assert follower.poll() == []
    assert "all is skipped: it has HTCondor's messages" in caplog.text
