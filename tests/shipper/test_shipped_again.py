"""Logs that reach the workers a second time, with no positions to prevent it."""

import shutil

import pytest
from msgspec.structs import replace

from poolwatch.engine import duplicates
from poolwatch.files.saved import saved_logs
from poolwatch.model import wire
from poolwatch.model.events import FileReadEvent, Watermark
from poolwatch.shipper.aliases import Aliases
from scripts.devtools import pools
from tests.shipper.following import event
from tests.support import engine
from tests.support.logs import START, Logs

FULL, SHORT = "ap2.example.org", "ap2"
DAY = 24 * 3600


def ship(replay, folder, host, positions=()):
    """As `ship --once` does it. Returns the positions."""
    pipeline = replay.pipeline

    def publish(routed):
        for place, events in routed.items():
            stage, sent = pipeline.stages[place], wire.decode(b"\n".join(wire.encode(events)))[0]
            facts = stage.apply(sent, stage.store.ledger.next_offset, replay.arrived)
            pipeline.feed(facts, replay.arrived)

    with saved_logs([str(folder)], engine.plugins(host=host).settings, (), positions) as logs:
        aliases = Aliases(logs.catalogue.files, pipeline.partitions)
        for events in logs.batches():
            publish(aliases.route(events))
        positions = logs.positions()
        publish(aliases.progress(now=True))
    return positions


def outcome(replay):
    report = replay.restart().report()
    return engine.outcomes(report), report.counters


@pytest.fixture(params=["named in the logs", "not named"])
def logs(tmp_path, request):
    folder = pools.copy_logs("crash-loop-segfault", tmp_path / "pool") / FULL
    if request.param == "not named":
        for log in folder.iterdir():
            log.write_text(log.read_text().replace(f"&alias={FULL}", ""))
    return folder


@pytest.mark.parametrize("partitions", [1, 7])
@pytest.mark.parametrize("names", [(FULL, SHORT), (SHORT, FULL)])
def test_under_the_host_s_other_name(logs, partitions, names):
    replay = engine.Replay(partitions)
    ship(replay, logs, names[0])
    before = outcome(replay)
    assert before[0]
    ship(replay, logs, names[1])
    assert outcome(replay) == before


@pytest.mark.parametrize("names", [(FULL, SHORT), (SHORT, FULL)])
def test_positions_know_a_copy_under_the_other_name(logs, tmp_path, names):
    positions = ship(engine.Replay(), logs, names[0])
    copy, settings = (
        shutil.copytree(logs, tmp_path / "copy"),
        engine.plugins(host=names[1]).settings,
    )
    with saved_logs([str(copy)], settings, (), positions) as again:
        assert {type(sent) for batch in again.batches() for sent in batch} <= {
            Watermark,
            FileReadEvent,
        }


def test_positions_without_aliases_gain_them(logs):
    positions = [replace(p, alias="", alias_host="") for p in ship(engine.Replay(), logs, FULL)]
    assert {p.alias_host for p in ship(engine.Replay(), logs, FULL, positions)} == {SHORT}


def test_what_is_new_under_the_other_name_counts(folder):
    replay = engine.Replay(7)
    for host, jobs in (FULL, 3), (SHORT, 5), (FULL, 6):
        (folder / "job.log").write_text("".join(map(event, range(1, jobs + 1))))
        ship(replay, folder, host)
        assert outcome(replay)[1]["events"] == jobs


@pytest.mark.parametrize("partitions", [1, 7])
@pytest.mark.parametrize(
    "hosts", [("node1.a.org", "node1.b.org"), ("node1", "node1.b.org"), ("node1.a.org", "node1")]
)
def test_two_hosts_with_one_short_name_and_first_line_stay_two(logs, partitions, hosts):
    replay, master = engine.Replay(partitions), logs / "MasterLog"
    ship(replay, master, hosts[0])
    if "node1" in hosts:  # Two full names differ even if all their lines are alike.
        master.write_text(master.read_text().replace("PID = ", "PID = 1"))
    ship(replay, master, hosts[1])
    assert [verdict[0] for verdict in outcome(replay)[0]].count("crash_loop") == 2


def test_after_months(folder):
    replay = engine.Replay()
    for name, days in ("first.log", 0), ("second.log", 100), ("first.log", 1):
        (folder / name).write_text(event(len(name)))
        replay.arrived += days * DAY
        ship(replay, folder / name, FULL)
    assert outcome(replay)[1]["events"] == 2


def test_the_quietest_files_are_forgotten_beyond_a_limit(folder, monkeypatch):
    monkeypatch.setattr(duplicates, "MOST_SOURCES", 10)
    replay = engine.Replay()
    for number in range(1, 40):
        (folder / "job.log").write_text(event(number))
        replay.arrived += 2 * DAY
        ship(replay, folder, FULL)
        assert max(len(stage.store.sources) for stage in replay.pipeline.stages.values()) <= 11
    ship(replay, folder, FULL)
    assert outcome(replay)[1]["events"] == 39


def a_machine_goes(replay, folder, host):
    """Its logs are shipped as it writes them, and then three weeks pass."""
    logs = Logs(folder)
    logs.line(host, "StartLog", 0, "** condor_startd (CONDOR_STARTD) STARTING UP")
    for slot in range(1, 9):
        logs.line(host, "StartLog", slot, f"slot{slot}: Changing state: Owner -> Unclaimed")
    logs.line(host, "MasterLog", 0, "** condor_master (CONDOR_MASTER) STARTING UP")
    replay.arrived = START.timestamp() + 60
    ship(replay, logs.write() / host, host)
    replay.arrived += 21 * DAY
    for stage in replay.pipeline.stages.values():
        stage.apply([], stage.store.ledger.next_offset, replay.arrived)
        assert all(name.startswith(("gone/", "slots/")) for name in stage.store.sources)
    return logs


@pytest.mark.parametrize("partitions", [1, 7])
@pytest.mark.parametrize("names", [(FULL, FULL), (FULL, SHORT), (SHORT, FULL), (SHORT, SHORT)])
def test_weeks_after_its_machine_has_gone(folder, partitions, names):
    replay = engine.Replay(partitions)
    a_machine_goes(replay, folder, names[0])
    before = outcome(replay)
    ship(replay, folder / names[0], names[1])
    assert outcome(replay) == before


def test_what_a_machine_that_had_gone_never_sent_counts(folder):
    replay = engine.Replay(7)
    logs = a_machine_goes(replay, folder, FULL)
    before = outcome(replay)[1]["events"]
    logs.line(FULL, "StartLog", 21 * DAY, "slot1: Changing state: Unclaimed -> Owner")
    logs.line(FULL, "StartLog.old", -60, "slot1: Changing state: Unclaimed -> Owner")
    for _ in range(2):
        ship(replay, logs.write() / FULL, FULL)
        assert outcome(replay)[1]["events"] == before + 2
