import json
import random

import pytest

from poolwatch.files.streams import Streams
from poolwatch.logs.forwarded.records import is_forwarded, read_record
from poolwatch.logs.stamps import TimeFormat
from poolwatch.model import wire
from poolwatch.settings.schema import Settings
from scripts.devtools import pools
from scripts.devtools.forwarders import SHAPES
from tests.forwarded.sending import Sender
from tests.shipper.following import banner, event, line

RECORDS = [
    (b"<13>Mar  1 08:00:00 ep1 StartLog: x", ("ep1", "StartLog:", None, b"x")),
    (b"31 <13>Mar  1 08:00:00 ep1 a[7]: #011x#015", ("ep1", "a:", None, b"\tx\r")),
    (b"2026-03-01T08:00:00.5+01:00 ep1.org StartLog", ("ep1.org", "StartLog", None, b"")),
    (b"<13>1 - ep1 StartLog - - - \xef\xbb\xbf    x", ("ep1", "StartLog", None, b"    x")),
    (
        rb'<13>1 - pc a 7 - [t ok="1"][f@32473 file="C:\\log\\a\]" offset="9"] x',
        ("pc", "C:\\log\\a]", 9, b"x"),
    ),
    (
        b"Mar  1 08:00:00 ep1 condor[7]: slot1: State change: x",
        ("ep1", "condor-7:", None, b"3/1 08:00:00 slot1: State change: x"),
    ),
    (
        b'{ "msg": "\xe9", "hostname": "ep1", "syslogtag": "condor", "uuid": null, '
        b'"$!": { "metadata": { "filename": "\\/a", "fileoffset": "23" } } }',
        ("ep1", "/a", 23, "\xe9".encode()),
    ),
    (
        b"Mar  1 08:00:00 ep1 condor_starter: 03/01/26 08:00:00 (pid:7) x",
        ("ep1", "StarterLog.pid7", None, b"03/01/26 08:00:00 (pid:7) x"),
    ),
    (b"<13>1 - ep1 a - - -  #011x", ("ep1", "a", None, b"\tx")),
    (b'{"msg":" #011x","hostname":"ep1","programname":"a"}', ("ep1", "a", None, b"\tx")),
    (b'condor: [1772352000.5, {"log":"x","path":"/a"}]', ("", "/a", None, b"x")),
    (b'{"message":"x","file":"/a","offset":0,"host":"ep1"}\r', ("ep1", "/a", 0, b"x")),
    (b'{"EventTypeNumber":5}', None),
    (b'{"message":7}', None),
    (b'{"message":"x"', None),
    (b"03/01/26 08:00:00 slot1: State change: x", None),
]


@pytest.mark.parametrize(("raw", "record"), RECORDS)
def test_a_record_is_taken_apart(raw, record):
    assert read_record(raw) == record


@pytest.mark.parametrize("stamp", ["2026-03-01T08:00:00+0100", "Mar  1 08:00:00"])
def test_a_daemon_log_with_the_stamps_of_syslog_is_not_forwarded(stamp):
    logs = list(pools.recording("evict-drain").glob("*/*Log*"))
    assert len(logs) > 20
    for log in logs:
        lines = [stamp.encode() + text[17:] for text in log.read_bytes().splitlines()]
        for start in range(0, min(len(lines), 300), 15):
            for size in 1, 10, 200:
                sample = b"\n".join(lines[start : start + size])
                assert not is_forwarded(sample, TimeFormat()), sample


@pytest.mark.parametrize("seed", range(10))
def test_damaged_records_raise_nothing_and_give_sound_events(seed, clock):
    chance, settings = random.Random(seed), Settings(timezone=["UTC"])
    good = [raw for raw, _ in RECORDS] + [
        raw
        for shape in SHAPES
        for name, entry in (("SchedLog", line), ("job.log", event))
        for raw in Sender(name, shape).records("".join(map(entry, range(1, 9))))
    ]
    odd = [json.dumps(v).encode() for v in (-1, 2**70, 1e400, None, [], {}, "\ud800", "\0", "../")]
    odd += [b"\xff", b"\n", b"#012", b'"', b"\\", b"[" * 3000, b" ", b"\xef\xbb\xbf" * 2000, b"0"]

    def damaged(raw):
        for _ in range(chance.choice((0, 0, 1, 3))):
            at = chance.randrange(len(raw) + 1)
            raw = raw[:at] + chance.choice(odd) + raw[at + chance.choice((0, 1, 4, 30)) :]
        return raw

    streams, count = Streams(settings, (), "relay", "t"), 0
    for _ in range(30):
        start = chance.randrange(len(good))
        records = list(map(damaged, good[start : start + 40]))
        is_forwarded(b"\n".join(records), TimeFormat())
        clock.now += chance.choice((0, 5, 100))
        events = streams.take(records, "") + streams.tick(caught_up=True)
        assert not any(wire.decode(encoded)[1] for encoded in wire.encode(events))
        count += len(events)
        streams = Streams(settings, (), "relay", "t", streams.save())
    assert count > 100


def test_two_logs_that_start_alike_are_two_sources():
    streams, events = Streams(Settings(timezone=["UTC"]), (), "relay", "t"), []
    for pid, local in enumerate(("", "B", "C")):
        text = banner(pid, local) + "".join(map(line, range(1, 700)))
        for record in Sender(f"SchedLog{local}").records(text):
            events += streams.take([record], "")
    sources = {(event.file, event.source) for event in events if event.text}
    assert len({source for _, source in sources}) == len(sources) == 3
