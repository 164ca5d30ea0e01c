"""Recorded pools as people really save them: the findings must stay the same."""

import bz2
import gzip
import json
import lzma
import re
import shutil
import subprocess
import sys
import textwrap
from functools import cache
from itertools import cycle, product

import pytest
import zstandard

from poolwatch.model.errors import UserError
from scripts.devtools import pools
from tests.logs.reading import stamped
from tests.support import engine

POOLS = ["evict-rank-preemption", "restart-shadow-killed", "stale-startd-frozen", "hold-memory"]
BUSY = "slot1: Changing activity: Idle -> Busy"
_STAMP = r"(?m)^(\d\d)/(\d\d)/(\d\d) (\d\d:\d\d:\d\d)"


def wrapped(text, width=72, quote=""):
    def parts(line):
        return textwrap.wrap(
            line, width, break_long_words=False, break_on_hyphens=False, expand_tabs=False,
            replace_whitespace=False,
        )  # fmt: skip

    return "".join(f"{quote}{part}\n" for line in text.splitlines() for part in parts(line))


def run_together(text):
    return re.sub(r"(?<=[^\s])\n(?=\d\d/\d\d/\d\d \d\d:\d\d:\d[05])", "", text)


MANGLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "latin-1": lambda text: text.replace("/var/", "/v\xe4r/").encode("latin-1"),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "prompt": lambda text: f"My log:\n\n[root@ep ~]# cat log\n{text}[root@ep ~]# ".encode(),
    "spaces for tabs": lambda text: text.expandtabs().encode(),
    "single spaces": lambda text: re.sub(r"[ \t]+", " ", text).encode(),
    "web page": lambda text: text.expandtabs().replace("  ", "\xa0 ").encode(),
    "indented": lambda text: textwrap.indent(text, "    ").encode(),
    "starts and ends mid-line": lambda text: (text[-25:] + text + text[:12]).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "no terminators": lambda text: text.replace("\n...\n", "\n").encode(),
    "run together": lambda text: run_together(text).encode(),
    "wrapped": lambda text: wrapped(text).encode(),
    "wrapped and quoted": lambda text: wrapped(text, 76, "> ").encode(),
    "no year": lambda text: re.sub(_STAMP, r"\1/\2 \4", text).encode(),
    "all flags": lambda text: re.sub(_STAMP, r"\g<0>.000 (fd:4) (D_ALWAYS)", text).encode(),
    "gzip": lambda text: gzip.compress(text.encode(), 1),
    "bzip2": lambda text: bz2.compress(text.encode(), 1),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
    "zstd": lambda text: zstandard.compress(text.encode()),
}


def summary(report):
    runs = {name: value for name, value in report.counters.items() if "run" in name}
    assert runs
    return engine.outcomes(report), runs


@pytest.fixture(scope="module")
def as_recorded(tmp_path_factory):
    @cache
    def of(name):
        report = engine.analyze(pools.copy_logs(name, tmp_path_factory.mktemp("pool")))
        assert report.findings
        assert not any(file.unrecognised for file in report.input.files)
        return summary(report)

    return of


@pytest.mark.parametrize(
    ("how", "name"),
    sorted({*zip(MANGLINGS, cycle(POOLS)), *product(["wrapped", "run together"], POOLS)}),
)
def test_mangled_logs_give_the_same_findings(name, how, tmp_path, as_recorded):
    for log in pools.copy_logs(name, tmp_path).glob("*/*"):
        log.write_bytes(MANGLINGS[how](log.read_text()))
    assert summary(engine.analyze(tmp_path)) == as_recorded(name)


@pytest.mark.parametrize("name", POOLS)
def test_logs_are_known_by_content_even_without_name_or_banner(name, tmp_path, as_recorded):
    for number, log in enumerate(sorted(pools.copy_logs(name, tmp_path).glob("*/*"))):
        text = re.sub(r"\n.*STARTING UP", "", log.read_text())
        log.rename(log.with_name(f"download ({number}).txt")).write_text(text)
    report = engine.analyze(tmp_path)
    assert summary(report) == as_recorded(name)
    assert not [note for note in report.input.notes if "were not used" in note]


@pytest.mark.parametrize("form", ["tar", "gztar", "xztar", "zip"])
def test_a_bundle(form, tmp_path, as_recorded):
    pools.copy_logs(POOLS[0], tmp_path / "pool")
    bundle = shutil.make_archive(str(tmp_path / "bundle"), form, tmp_path, "pool")
    assert summary(engine.analyze(bundle)) == as_recorded(POOLS[0])


def test_rotated_files_are_read_in_order(tmp_path, as_recorded):
    for log in list(pools.copy_logs(POOLS[2], tmp_path).glob("*/*Log")):
        lines = log.read_bytes().splitlines(keepends=True)
        if log.name != "EventLog":
            third = len(lines) // 3
            log.with_suffix(".2.gz").write_bytes(gzip.compress(b"".join(lines[:third])))
            log.with_suffix(".1").write_bytes(b"".join(lines[third : 2 * third]))
            log.write_bytes(b"".join(lines[2 * third :]))
    assert summary(engine.analyze(tmp_path)) == as_recorded(POOLS[2])


def test_parse_reads_standard_input_and_warns_of_what_it_did_not_understand():
    text = f"\x1b[2Jmy log\n{stamped(BUSY)}"
    done = subprocess.run(
        [sys.executable, "-m", "poolwatch", "parse", "--timezone=Asia/Tokyo", "-"],
        input=gzip.compress(text.encode()), capture_output=True, check=True,
    )  # fmt: skip
    event = json.loads(done.stdout)
    assert (event["type"], event["time"], event["v"]) == ("slot_changed", "2026-03-01T23:00:00Z", 1)
    assert "1 line not understood, such as: \ufffd[2Jmy log" in done.stderr.decode()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"hello\n",
        bytes(range(256)) * 9,
        b'{"a": 1}\n',
        b"2026-03-02 08:00:00 GET /index\n" * 9,
    ],
)
def test_input_without_a_log_is_an_error(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(UserError, match=r"^no HTCondor log"):
        engine.analyze(tmp_path)


def test_the_report_says_what_was_read_skipped_and_missing(tmp_path):
    (tmp_path / "StartLog").write_text(f"{stamped(BUSY)}what?\n{stamped('x' * 2**21)}")
    (tmp_path / "notes.txt").write_text("hello\n")
    read = engine.analyze(tmp_path).input
    [file] = read.files
    assert (file.log, file.lines, file.dropped) == ("startd", 3, 1)
    assert (file.unrecognised, file.first_unrecognised) == (1, "what?")
    assert list(read.skipped.values()) == ["not an HTCondor log"]
    assert "1 line over the limit of 1 MiB" in read.notes[0]
    assert "CollectorLog" in read.notes[1]
    assert "StartLog" not in read.notes[1]


def test_logs_that_are_too_large_to_be_taken_apart_are_not_passed_over_in_silence(tmp_path):
    cycle = "---------- Started Negotiation Cycle ----------"
    (tmp_path / "mail.txt").write_text(stamped(f"{BUSY}\n{BUSY}\n{cycle}") * 2000)
    assert "its negotiator lines were not used" in engine.analyze(tmp_path).input.notes[0]


@pytest.mark.parametrize(
    ("folders", "given", "hosts"),
    [
        (["ep1.example.org/log", "ep2.example.org/log"], ["."], "ep1.example.org ep2.example.org"),
        (["ep1/var/log/condor", "ep2/var/log/condor"], ["."], "ep1 ep2"),
        (["ep1", "ep2"], ["ep1", "ep2"], "ep1 ep2"),
        (["ep1/log", "ep2/log"], ["ep1/log/StartLog", "ep2/log/StartLog"], "ep1 ep2"),
    ],
)
def test_folders_name_hosts(tmp_path, folders, given, hosts):
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "StartLog").write_text(stamped(BUSY))
    report = engine.analyze(*(tmp_path / path for path in given))
    assert [file.host for file in report.input.files] == hosts.split()


def test_a_log_names_its_host_and_its_neighbours_unless_a_flag_does(tmp_path):
    socket = "DaemonCore: command socket at <192.0.2.7:9618?noUDP&alias=ep.example.org>"
    (tmp_path / "MasterLog").write_text(stamped(socket))
    (tmp_path / "StartLog").write_text(stamped(BUSY))
    for flag in "", "given":
        report = engine.analyze(tmp_path, using=engine.plugins(host=flag))
        assert [file.host for file in report.input.files] == [flag or "ep.example.org"] * 2


def test_events_that_name_no_job_are_no_all_clear(tmp_path):
    held = "012 (-01.-01.-01) 2026-03-02 08:00:00 Job was held.\n\tNo reason\n...\n"
    (tmp_path / "job.log").write_text(held * 2)
    report = engine.analyze(tmp_path / "job.log")
    assert not report.all_clear
    assert "No job id is given in 2 events; those are left out." in report.input.notes
