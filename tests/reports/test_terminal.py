import io
import re

import pytest
from rich.console import Console

from poolwatch.terminal.report import print_report
from scripts.devtools import pools
from tests.reports import logs
from tests.reports.service import recorded

COLOUR = re.compile(r"\x1b\[[\d;]*m")


@pytest.mark.parametrize("verbose", [(), ("-v",)])
@pytest.mark.parametrize("words", [("analyze",), ("explain", "job", "1.0")])
def test_log_text_cannot_steer_the_terminal(command, tmp_path, words, verbose):
    logs.write(tmp_path, logs.exceptions("1.0", 3, logs.HOSTILE))
    (tmp_path / "ap.example.org/jobs.log").rename(tmp_path / "ap.example.org/\x1b[2Jjobs.log")
    shown = command(*words, tmp_path, *verbose, env={"FORCE_COLOR": "1", "TERM": "xterm"})
    assert COLOUR.search(shown)
    text = COLOUR.sub("", shown)
    assert "[bold red]markup[/]" in " ".join(text.split())
    assert all(line.isprintable() for line in text.split("\n"))


def test_a_terminal_without_unicode_still_gets_its_report(command, tmp_path):
    logs.write(tmp_path, logs.exceptions("1.0", 3, "kein Zugriff für 日本"))
    assert "kein Zugriff f?r ??" in command("analyze", tmp_path, charset="ascii")


def test_thousands_of_exceptions_fit_on_one_screen(command, tmp_path):
    error = "Failed to create the sandbox " + "x" * 200 + " for lack of space"
    logs.write(tmp_path, *(logs.exceptions(f"1.{n}", 20, error) for n in range(100)))
    shown = command("analyze", tmp_path)
    steps = shown[shown.index("  Steps for") : shown.index("NumShadowStarts")]
    assert len(shown.splitlines()) - len(steps.splitlines()) <= 24 and steps.count("\n") < 12
    text = " ".join(shown.split())
    assert "100 jobs, 2,000 exceptions, all on ep1.example.org" in text
    assert "x for lack of space 100 jobs: 100 waiting." in text


def test_many_incidents_are_counted_and_verbose_shows_all(command, tmp_path):
    letters = "abcdefghijklmno"
    logs.write(
        tmp_path, *(logs.exceptions(f"{n + 1}.0", 3, f"no {x}") for n, x in enumerate(letters))
    )
    header = command("analyze", tmp_path)
    assert "And 3 shadow_exception_loop: see --verbose." in header
    assert (header.count("WARNING"), header.count("What to do")) == (12, 1)
    assert command("analyze", tmp_path, "-v").count("WARNING") == 15


@pytest.mark.parametrize("width", [50, 80])
def test_the_report_keeps_to_the_terminals_width(width):
    console = Console(file=io.StringIO(), width=width)
    print_report(console, recorded("restart-ep-cut-off").report())
    shown = console.file.getvalue()
    assert "Caused by: stale_ad on ep1.example.org" in shown
    # A command is never wrapped, so that it can be copied.
    prose = [line for line in shown.splitlines() if not line.startswith(" " * 9 + "condor_")]
    assert max(map(len, prose)) <= width


def test_a_healthy_pool_is_said_to_be(command):
    shown = command("analyze", pools.recording("healthy-reconnect"), "--fail-on", "warning")
    assert shown.startswith("Nothing wrong was found")


def test_fail_on_goes_by_the_worst_incident(command, crowd_logs, tmp_path):
    command("analyze", crowd_logs, "--fail-on", "critical", status=3)
    logs.write(tmp_path, logs.evictions("1.0", 3))
    command("analyze", tmp_path, "--fail-on", "critical", status=0)
    command("analyze", tmp_path, "--fail-on", "warning", "--format", "html", status=3)


def test_the_demo_finds_its_incident(command):
    assert "WARNING  eviction_loop" in command("demo", "--no-serve")
