"""Steps: their quoting, the configuration that they see, and a remedy that fails."""

import subprocess
import threading
import time
from datetime import timedelta
from types import SimpleNamespace

import msgspec
import pytest

from poolwatch.config_check.watch import ConfigurationWatch, kept
from poolwatch.engine.pipeline import Pipeline
from poolwatch.files.saved import saved_logs
from poolwatch.model import wire
from poolwatch.model.events import ConfigurationReadEvent, Watermark
from poolwatch.model.routing import POOL
from poolwatch.model.steps import UnsafeText
from poolwatch.reports.policy import Policy
from poolwatch.reports.queries import FindingQuery
from poolwatch.reports.report import local_report
from poolwatch.sdk import Case, Step
from poolwatch.shipper import ship
from poolwatch.terminal.printer import make_console
from poolwatch.terminal.report import print_report
from poolwatch.web.page.plain import plain_report
from tests.plugins.support import analysed, load, write_log
from tests.support import engine

HOST = "ep1.example.org"
PLUGIN = """
from poolwatch.sdk import *

def mend(case):
    BODY

class Scratch(MachineDetector):
    patterns = {"full": r"cannot write (?P<folder>.+)"}
    remedies = {"full": mend}

    def check(self, machine):
        notes = machine.notes["full"]
        yield Finding(summary="Full.", advice="Clean.", cause="full", evidence=notes,
                      details=notes[-1].fields)
"""
USUAL = (
    'yield Step.run(case.machine, "du -s {}", case.details["folder"]); '
    'yield Step.by_hand(case.machine, repr(case.setting(case.machine, "rank")))'
)


def scratch(tmp_path, folder, body=USUAL):
    write_log(tmp_path / "logs" / HOST / "StarterLog", f"cannot write {folder}")
    return load(tmp_path, "", scratch=PLUGIN.replace("BODY", body))


@pytest.mark.parametrize("text", ["a b", "$(echo x)", "`echo x`", "x'; echo y; '", '"', "{}", "*"])
def test_a_value_stays_one_word_of_the_shell(text):
    command = Step.run("h", "printf '<%s>' {} {}", text, "end").command
    assert subprocess.check_output(["sh", "-c", command], text=True) == f"<{text}><end>"


@pytest.mark.parametrize("text", ["", "-all", "a\nb", "a\x1b[2J", "a\u202eb", "x=[redacted]"])
def test_what_no_quoting_makes_safe_is_refused(text):
    with pytest.raises(UnsafeText):
        Step.run("h", "condor_rm {}", text)


@pytest.mark.parametrize("text", ["*", "a,b", "a b", "$(X)", "a\nSTART = True", "a\\", 'a"', "#"])
def test_configuration_takes_only_plain_words(text):
    with pytest.raises(UnsafeText):
        Step.configure("h", "ALLOW_WRITE = {}", text)


def test_text_json_and_page_have_the_steps_whole(tmp_path, capsys):
    folder = "/scratch/<b> " + "long " * 40 + "end"
    report = analysed(tmp_path / "logs", scratch(tmp_path, folder)).report()
    command = f"du -s '{folder}'"
    assert msgspec.to_builtins(report.findings[0].steps) == [
        {"host": HOST, "command": command},
        {"host": HOST, "manual": "None"},
    ]
    print_report(make_console(), report)
    assert command in [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert command.replace("<b>", "&lt;b&gt;") in plain_report(report, "")


def test_an_unsafe_name_leaves_nothing_to_copy(tmp_path):
    (finding,) = analysed(tmp_path / "logs", scratch(tmp_path, "--files0-from=x")).report().findings
    assert [bool(step.manual) for step in finding.steps] == [True]


@pytest.mark.parametrize("body", ["yield 1 / 0", "yield 'x'", "yield Step(host='h')", "exit()"])
def test_a_faulty_remedy_costs_only_its_steps(tmp_path, body, caplog):
    (finding,) = analysed(tmp_path / "logs", scratch(tmp_path, "/x", body)).report().findings
    assert (finding.summary, finding.steps) == ("Full.", [])
    assert "the remedy of scratch for full failed" in caplog.text


def read_by(watch):
    deadline = time.monotonic() + 60
    while not (events := watch.collect()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return events


def test_a_service_fills_in_the_configuration_as_it_is_now(tmp_path):
    plugins = scratch(tmp_path, "/x")
    pipeline = Pipeline(plugins.context())
    with saved_logs([str(tmp_path / "logs")], plugins.settings, plugins.patterns) as logs:
        for batch in logs.batches():
            pipeline.feed(batch, 0)
    for rank in "Memory", "Cpus":
        (tmp_path / "config.dump").write_text(f"MINE = {rank}\nRANK = $(MINE) * 2\n")
        events = read_by(ConfigurationWatch("here", lambda: False, lambda: {HOST: str(tmp_path)}))
        pipeline.feed(wire.decode(b"\n".join(wire.encode(events)))[0], 0)
        pipeline.commit()
        report = local_report("default", pipeline.stages, Policy(plugins), FindingQuery())
        assert report.findings[0].steps[1].manual == f"'{rank} * 2'"


def test_the_pool_is_still_judged_once_a_host_and_its_configuration_have_gone(tmp_path):
    (tmp_path / "config.dump").write_text("RANK = 1\n")
    (read,) = read_by(ConfigurationWatch("here", lambda: False, lambda: {HOST: str(tmp_path)}))
    pipeline = Pipeline(load(tmp_path, "").context())
    pipeline.feed([read], 0)
    for days in 0, 20, 21, 22:
        at = read.time + timedelta(days=days)
        mark = Watermark(at, "cm", "", "", 0, "", "clock", at, ("negotiator",))
        pipeline.feed([mark], days * 86400)
        pipeline.commit()
    assert pipeline.stages[POOL].handler.knobs_of([HOST]) == {}
    assert "internal_errors" not in pipeline.stages[POOL].store.saved.ledger.counters


def test_a_shipper_sends_the_configuration_beside_the_logs(tmp_path, monkeypatch):
    write_log(tmp_path / "logs" / HOST / "StarterLog", "cannot write /x")
    (tmp_path / "logs" / HOST / "config.dump").write_text("RANK = Memory\nMAIL = x\n")
    stop, sent = threading.Event(), []

    def publish(routed):
        sent.extend(e for e in routed.get(POOL, ()) if isinstance(e, ConfigurationReadEvent))
        if sent:
            stop.set()
        return True

    publisher = SimpleNamespace(partitions=2, publish=publish, close=lambda: None)
    monkeypatch.setattr(ship, "Publisher", lambda *_: publisher)
    settings = engine.plugins(state_dir=str(tmp_path / "state")).settings
    ship.follow([str(tmp_path / "logs")], settings, (), stop)
    assert [(event.host, event.knobs) for event in sent] == [(HOST, {"RANK": "Memory"})]


def test_it_asks_htcondor_on_its_own_host_and_keeps_only_policy(tmp_path, monkeypatch):
    tool = tmp_path / "condor_config_val"
    lines = "SITE_PASSWORD = hunter2", "START = Key == $(SITE_PASSWORD)", "MAIL = x", "PREEMPT = 1"
    tool.write_text("#!/bin/sh\n" + "".join(f"echo '{line}'\n" for line in lines))
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (event,) = read_by(ConfigurationWatch(HOST, lambda: True, dict))
    assert (event.host, sorted(event.knobs)) == (HOST, ["PREEMPT", "START"])
    case = Case(configuration={HOST: event.knobs})
    assert [case.setting(HOST, knob) for knob in ("START", "PREEMPT", "RANK")] == [None, "1", ""]


def test_what_is_kept_is_bounded_and_never_cut():
    groups = {f"GROUP_QUOTA_G{n}": "1" * 50 for n in range(9000)}
    knobs = kept({**groups, "START": "x" * 5000, "WANT_HOLD": "False"})
    assert (knobs["START"], knobs["WANT_HOLD"]) == ("[redacted]", "False")
    assert sum(len(name) + len(value) for name, value in knobs.items()) <= 34_000
