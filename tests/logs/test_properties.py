import random
import re
import time

import pytest

from poolwatch.redaction import redact
from scripts.devtools import pools
from tests.logs.properties import KINDS, check_parser, check_recognising, parser_of, samples
from tests.logs.reading import feed, read, stamped
from tests.support import engine

_PIECES = [
    b"\n", b"\r\n", b"\0", b"\t", b" ", b"> ", b"\xef\xbb\xbf", b"\xff", b"\xc2\x9b", b"\x1b[2J",
    b"\xed\xa0\x80", b"...\n", b"9" * 12, b"9" * 400, b"-", b"#1#2", b"\n{", b"\n<c>", b"\n}",
    b"02/29 ", b"\xd9\xa3", b"@", b"\nStack dump for process 1 at timestamp 9999999999 ",
]  # fmt: skip
_FILES = {
    "dagman": "*.dagman.out",
    "events": "EventLog",
    "schedd": "SchedLog",
    "startd": "StartLog",
    "other": "SharedPortLog",
}


def damaged(data, chance, faults):
    data = bytearray(data)
    for _ in range(faults):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        new = chance.choice([chance.choice(_PIECES), data[other : other + 40], chance.randbytes(1)])
        data[at : at + chance.choice((0, 0, 1, 20))] = new
    return bytes(data)


@pytest.mark.parametrize("kind", KINDS)
def test_any_split_of_damaged_logs_gives_the_same_sound_events(kind):
    pieces, found = samples(kind), 0
    for seed in range(120):
        chance = random.Random(seed)
        data = damaged(b"".join(chance.choices(pieces, k=8)), chance, seed % 12)
        found += len(check_parser(kind, data, seed))
        check_recognising(data)
    assert found > 100


@pytest.mark.parametrize(
    ("kind", "data", "events"),
    [
        ("events", b"<c>\n ...\n009 (7.0.0) 03/02 08:00:00 Job was aborted.\n</c>\n", 1),
        ("events", b"012 (7.0.0) 03/02 08:00:00 Job was held.\n}\n\tnot the reason\n...\n", 1),
        ("events", b"001 (7.0.0) 03/02 08:00:00 Job executing on host: <\xff\x9b:1>\n...\n", 1),
        ("events", b"009 (6.0.0) 1/1 00:00:01\n a001 (5.0.0) 2026-3-2 08:00:00\n"
         b"009 (7.0.0) 10/25/26 02:30:01\n.", 2),
        ("events", b'009 (6.0.0) 2027-3-2 16:00:01\n'
         b'{"EventTypeNumber":9,"EventTime":"2025-3-2T08:00:00"}\n009 (7.0.0) 10/26 02:30:01', 3),
        ("starter", b"03/02 08:00:02 Starting a VM universe job with ID: 7.0\n"
         b"03/02 08:00:02 ERROR: ' universe job with ID: 8.0\n" + b"03/02 08:00:03 x\n" * 30
         + b"03/02 08:00:04 Failed to start job, exiting\n", 1),
        ("shadow", b"12/31 23:59:51 (7.0) (4): Reconnect SUCCESS" + b" x" * 15
         + b"\n12/31 23:59:12/31 23:59:51 x\n", 1),
        ("starter", b"03/02 08:00:01 Starting a VM universe job with ID: 6.0\n"
         b"03/02 08:00:x2 Starting a VM universe job with ID: 7.0\n" + b"03/02 08:00:03 x\n" * 9
         + b"03/02 08:00:04 Failed to start job, exiting\n", 1),
    ],
)  # fmt: skip
def test_what_fuzzing_found(kind, data, events):
    for seed in range(20):
        assert len(check_parser(kind, data, seed)) == events


# No recording has a host's own log.
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "system"])
def test_any_split_of_a_recorded_log_gives_the_same_events(kind):
    pattern = _FILES.get(kind, f"{kind.title()}Log*")
    recording = pools.recording("dag-node-failed" if kind == "dagman" else "log-formats")
    log = max(recording.glob(f"*/{pattern}"), key=lambda p: p.stat().st_size)
    assert check_parser(kind, log.read_bytes(), seed=0)


@pytest.mark.parametrize("seed", range(5))
def test_damaged_pools_pass_through_analyze(seed, tmp_path):
    chance = random.Random(seed)
    pools.copy_logs(chance.choice(pools.names()[5:]), tmp_path)
    for log in sorted(tmp_path.glob("*/*")):
        log.write_bytes(damaged(log.read_bytes(), chance, log.stat().st_size // 300))
    report = engine.analyze(tmp_path)
    assert sum(file.unrecognised for file in report.input.files) > 0


def _seconds(work, *given):
    began = time.process_time()
    work(*given)
    return time.process_time() - began


@pytest.mark.parametrize("kind", KINDS)
def test_no_line_takes_quadratic_time(kind):
    # These take milliseconds, or many seconds if some pattern is quadratic.
    starts = {
        piece[: cut.end()]
        for piece in samples(kind)
        for cut in list(re.finditer(rb"[ (<:]", piece))[3:40:3]
    }
    chance = random.Random(0)
    for start in chance.sample(sorted(starts), min(len(starts), 15)):
        for run in b"a_", b" ", b"1", start[-9:]:
            line = start + run * (60_000 // len(run)) + b"\n"
            assert _seconds(feed, parser_of(kind), line) < 1, (start, run)
    for run in b"\n...\nx", samples(kind)[0].rstrip(), b"\n" + b"wrapped" * 10:
        assert _seconds(feed, parser_of(kind), samples(kind)[0].rstrip() + run * 4000) < 2, run


@pytest.mark.parametrize(
    "run",
    ["://", "://a:", "[Encryption=", "#1234567890#1#[", 'token="', "a", "=", "eyJ", "ClaimId",
     "with arguments ", "Create_Process(", "wrapper ", ": (errno", ">#1#", "Env "],
)  # fmt: skip
def test_redaction_takes_no_quadratic_time(run):
    assert _seconds(redact, "# = to exec " + run * (100_000 // len(run))) < 1


def test_equal_refusals_each_have_their_own_clause():
    text = "".join(
        stamped("slot1: Slot requirements not satisfied.")
        + analysis
        + stamped("slot1: Request to claim resource refused.")
        for analysis in ("[0]  never  Cpus > 4\n", "[0]  never  Memory > 9\n", "")
    )
    assert [event.clause for event in read("startd", text)] == ["Cpus > 4", "Memory > 9", ""]
