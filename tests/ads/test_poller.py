import json
import logging
import os
import sys
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from poolwatch.ads import queries
from poolwatch.ads.poller import Poller
from poolwatch.ads.polling import NEGOTIATOR_LOGS, Polling
from poolwatch.ads.rejections import Rejections
from poolwatch.cli.run import run
from poolwatch.files.locate import has_own_logs
from poolwatch.model.errors import UserError
from poolwatch.model.events import (
    IdleAdReadEvent,
    MatchAnalysedEvent,
    RejectedEvent,
    SlotsPolledEvent,
    Watermark,
)
from poolwatch.settings.load import load_settings
from poolwatch.settings.schema import PollSettings, Settings
from tests.ads.builders import expr, job, partitionable, slot

# It answers from a file, with the projection or the job ids that it was given.
TOOL = r"""
import json, os, sys, time
from pathlib import Path

here, arguments = Path(sys.argv[0]).parent, sys.argv[1:]
if sys.argv[0].endswith("config_val"):
    unset = [name for name in arguments if not (here / name).exists()]
    sys.exit("\n".join(f"Not defined: {name}" for name in unset) or 0)
kind = "jobs" if sys.argv[0].endswith("_q") else "schedds" if "-schedd" in arguments else "slots"
with open(here / "calls", "a") as calls:
    print(json.dumps([kind, os.getpid(), *arguments]), file=calls)
ads = json.loads((here / kind).read_text())
if ads == "hang":
    time.sleep(600)
if (here / "no_identity").exists() and not os.environ.get("_CONDOR_SEC_CLIENT_AUTHENTICATION"):
    sys.exit("AUTHENTICATE:1003:Failed to authenticate with any method")
if ads == "fail":
    sys.exit("Error: communication error")
if "-attributes" in arguments:
    wanted = arguments[arguments.index("-attributes") + 1].split(",")
    ads = [{key: value for key, value in ad.items() if key.lower() in wanted} for ad in ads]
if kind == "jobs":
    ads = [ad for ad in ads if "{ClusterId}.{ProcId}".format(**ad) in arguments]
if ads:
    print(json.dumps(ads).replace("/", "\\/"))
"""
SCHEDD = {
    "Name": "main@ap1.example.org",
    "Machine": "ap1.example.org",
    "MyAddress": "<192.0.2.11:9618?alias=ap1.example.org>",
}


class FakePool:
    def __init__(self, folder):
        self.folder, self.pollers = folder, []
        for name in ("condor_status", "condor_q", "condor_config_val"):
            (folder / name).write_text(f"#!{sys.executable} -S\n{TOOL}")
            (folder / name).chmod(0o755)
        (folder / "calls").touch()
        self.set(slots=[slot()], schedds=[SCHEDD], jobs=[job(RequestMemory=9999)])

    def set(self, **answers):
        for kind, ads in answers.items():
            (self.folder / "new").write_text(json.dumps(ads))
            (self.folder / "new").replace(self.folder / kind)

    def calls(self, kind):
        calls = map(json.loads, (self.folder / "calls").read_text().splitlines())
        return [call[1:] for call in calls if call[0] == kind]

    def poller(self, seconds=0.02, **settings):
        settings = PollSettings(enabled=True, interval=timedelta(seconds=seconds), **settings)
        self.pollers.append(Poller(settings, "cm"))
        return self.pollers[-1]


@pytest.fixture
def pool(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    fake = FakePool(tmp_path)
    yield fake
    for poller in fake.pollers:
        poller.close()


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def first(poller, kind):
    return until(lambda: [event for event in poller.collect() if isinstance(event, kind)])[0]


def rejected(job="7.0", schedd="ap1.example.org", cycles=(0, 1, 2)):
    times = [datetime(2026, 1, 1, 0, minute, tzinfo=UTC) for minute in cycles]
    return [
        RejectedEvent(
            at, "cm", "NegotiatorLog", "s", 0, "", job, schedd, "alice", "no match found", at
        )
        for at in times
    ]


def test_idle_slots(pool):
    pool.set(slots=[slot("EP1"), slot("ep2", State="Claimed"), partitionable(Memory=0)])
    polled = first(pool.poller(collector="cm2:9618"), SlotsPolledEvent)
    assert (polled.host, polled.idle) == ("cm", {"ep1": 1})
    assert pool.calls("slots")[0][1:3] == ["-pool", "cm2:9618"]
    assert {"-constraint", "-attributes"} <= set(pool.calls("slots")[0])


def test_a_pool_with_nothing_idle_says_so(pool):
    pool.set(slots=[])
    assert first(pool.poller(), SlotsPolledEvent).idle == {}


@pytest.mark.parametrize("schedd", ["ap1.example.org", "192.0.2.11"])
def test_a_rejected_job_is_analysed(pool, schedd):
    poller = pool.poller()
    poller.observe(rejected(schedd=schedd))
    found = first(poller, MatchAnalysedEvent)
    assert (found.job, found.schedd, found.verdict) == ("7.0", schedd, "job_requirements")
    assert pool.calls("jobs")[0][1:] == ["-json", "-name", "main@ap1.example.org", "7.0"]


def test_the_projection_grows_to_what_start_reads(pool):
    policy = {"Start": expr("Open"), "Open": expr("TARGET.Owner == Friend"), "Friend": "alice"}
    pool.set(slots=[slot(**policy)], jobs=[job()])
    poller = pool.poller()
    poller.observe(rejected())
    assert first(poller, MatchAnalysedEvent).verdict == "would_match"
    assert all("-attributes" in call for call in pool.calls("slots"))


@pytest.mark.parametrize("schedds", [[], [SCHEDD, SCHEDD | {"Name": "ap1.example.org"}]])
def test_a_schedd_that_is_unknown_or_ambiguous_is_not_asked(pool, caplog, schedds):
    pool.set(schedds=schedds)
    pool.poller().observe(rejected())
    until(lambda: "cannot poll for jobs of ap1.example.org" in caplog.text)
    assert pool.calls("jobs") == []


def test_a_restart_collides_with_nothing(pool):
    events = [first(poller, SlotsPolledEvent) for poller in [pool.poller(), pool.poller()] * 2]
    assert len({(event.source, event.offset) for event in events}) == 4


def test_a_failure_is_logged_once_and_retried(pool, caplog):
    caplog.set_level(logging.INFO)
    pool.set(slots="fail")
    poller = pool.poller()
    until(lambda: len(pool.calls("slots")) >= 3)
    assert poller.collect() == []
    pool.set(slots=[slot()])
    until(lambda: "works again" in caplog.text)
    assert first(poller, SlotsPolledEvent).idle == {"ep1": 1}
    assert caplog.text.count("communication error") == 1


def test_tools_that_cannot_authenticate_read_as_anyone_may(pool):
    (pool.folder / "no_identity").touch()
    asking = queries.Queries("")
    assert asking.schedds() == asking.schedds() != {}
    assert len(pool.calls("schedds")) == 3, "a daemon logs each failure, so there is only one"


def test_a_site_that_has_its_tools_authenticate_is_not_overruled(pool):
    (pool.folder / "no_identity").touch()
    (pool.folder / "SEC_CLIENT_AUTHENTICATION").touch()
    with pytest.raises(UserError, match="Failed to authenticate"):
        queries.Queries("").schedds()


def test_a_hung_tool_times_out(pool, caplog, monkeypatch):
    monkeypatch.setattr(queries, "TIMEOUT", 0.2)
    pool.set(slots="hang")
    pool.poller()
    assert until(lambda: "gave no answer" in caplog.text)


def test_a_hung_tool_blocks_neither_collect_nor_close(pool):
    pool.set(slots="hang")
    poller = pool.poller()
    pid = until(lambda: pool.calls("slots"))[0][0]
    assert poller.collect() == []
    poller.close()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_without_the_extra_it_polls_for_idle_slots(pool, caplog, monkeypatch):
    monkeypatch.setitem(sys.modules, "classad2", None)
    poller = pool.poller()
    poller.observe(rejected())
    until(lambda: len(pool.calls("slots")) >= 3)
    assert {type(event) for event in poller.collect()} == {SlotsPolledEvent}
    assert "pip install htcondor" in caplog.text


def test_without_htcondors_tools(pool):
    (pool.folder / "condor_status").unlink()
    with pytest.raises(UserError, match="condor_status is not on PATH"):
        pool.poller()


def test_jobs_are_due_after_three_cycles_and_take_turns():
    rejections = Rejections()

    def add(job, cycles):
        for event in rejected(job, "ap", cycles):
            rejections.add(event)

    add("1.0", (0, 0, 1, 1))
    assert rejections.take(5) == {}
    add("1.0", (2,))
    add("2.0", (0, 1, 2))
    assert rejections.take(1) == {"ap": ["2.0"]}
    add("2.0", (3, 4, 5))
    assert rejections.take(5) == {"ap": ["1.0", "2.0"]}
    assert rejections.take(5) == {}


def test_only_the_latest_jobs_are_remembered():
    rejections = Rejections(most=2)
    for number in range(5):
        for event in rejected(f"{number}.0", "ap"):
            rejections.add(event)
    assert rejections.take(9) == {"ap": ["4.0", "3.0"]}


def test_a_polled_job_that_is_not_due_says_so(pool):
    pool.set(jobs=[job(DeferralTime=4_000_000_000)])
    poller = pool.poller()
    poller.observe(rejected())
    assert "not due before 2096" in first(poller, IdleAdReadEvent).obstacle


def polls_by_default(pool, logs, own=True, **settings):
    (pool.folder / "condor_config_val").write_text(f"#!/bin/sh\necho {pool.folder}/log\n")
    (pool.folder / "condor_config_val").chmod(0o755)
    paths = [str(pool.folder / ("log/NegotiatorLog" if own else "copied"))]
    settings = Settings(poll=PollSettings(**settings))
    with closing(Polling(settings, "cm", NEGOTIATOR_LOGS, lambda: has_own_logs(paths))) as polling:
        mark = Watermark(datetime.now(UTC), "cm", "", "", 0, "", "clock", logs=logs)
        list(polling.beside([[mark]]))
        started = any(thread.name == "poolwatch-poll" for thread in threading.enumerate())
        return started and bool(until(lambda: pool.calls("slots")))


def test_the_central_manager_polls_by_default(pool):
    assert polls_by_default(pool, ("collector", "negotiator"))


def test_nothing_else_does(pool, caplog):
    caplog.set_level(logging.INFO)
    assert not polls_by_default(pool, ("startd", "master"))
    assert not polls_by_default(pool, ("negotiator",), own=False)
    assert not polls_by_default(pool, ("negotiator",), enabled=False)
    (pool.folder / "condor_status").unlink()
    assert not polls_by_default(pool, ("negotiator",))
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("flags", "enabled"), [([], None), (["--poll"], True), (["--no-poll"], False)]
)
def test_the_flag(flags, enabled):
    with run.make_context("run", flags) as context:
        assert load_settings(poll__enabled=context.params["poll__enabled"]).poll.enabled is enabled
