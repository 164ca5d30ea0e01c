"""A job log yields to the daemons' logs where they cover its time, and only there."""

import random
from datetime import timedelta

import pytest

from poolwatch.drivers.analysis import analyse
from poolwatch.files import live
from poolwatch.files.saved import saved_logs
from poolwatch.model.events import Watermark
from poolwatch.model.subjects import Subject
from poolwatch.reports.policy import Policy
from poolwatch.reports.stories import StoryReader
from scripts.devtools import pools
from tests.support import engine
from tests.support.logs import AP, START, Logs, sinful

GOOD, OTHER, END = "good.pool.test", "other.pool.test", 1400
SUBMITTED = f"Job submitted from host: {sinful(AP)}"
TERMINATED = "Job terminated.", "(1) Normal termination (return value 0)"


def begin(logs, time=0):
    for log, name in ("SchedLog", "schedd"), ("ShadowLog", "shadow"):
        logs.line(AP, log, time, f"** condor_{name} (CONDOR_{name.upper()}) STARTING UP")
    logs.line(AP, "SchedLog", time, f"DaemonCore: command socket at {sinful(AP)}")


@pytest.fixture
def pool(tmp_path):
    """Job 7.0 has been evicted four times, and runs again. Cluster 8 does well."""
    logs = Logs(tmp_path)
    begin(logs)
    logs.event("7.0", 5, 0, SUBMITTED)
    for start in 10, 310, 610, 910:
        logs.run("7.0", start, 200, OTHER)
    logs.run("7.0", 1210, 0, OTHER, ending=None)
    for proc in range(5):
        logs.run(f"8.{proc}", 20 + proc, 100, OTHER, "exit")
    logs.line(AP, "SchedLog", END, "Negotiating for owner: ada")
    return logs


def with_made_up(pool, forge, name="made-up.log"):
    forged = Logs(pool.folder / "scratch")
    forge(forged)
    forged.write()
    pool.write()
    (forged.folder / AP / "jobs.log").rename(pool.folder / AP / name)
    return pool.folder


def black_hole(logs):
    for proc in range(5):
        logs.run(f"9.{proc}", 100 + proc, 300, OTHER, "exit", daemons=False)
        logs.run(f"9.{proc + 5}", 500 + 9 * proc, 2, GOOD, "exit", code=1, daemons=False)


def whole_life(logs):
    logs.event("7.0", 1300, 0, SUBMITTED)
    logs.run("7.0", 1310, 60, OTHER, "exit", daemons=False)


def failure(logs):
    logs.event("8.0", 15, 0, SUBMITTED)
    logs.run("8.0", 20, 100, OTHER, "exit", code=1, daemons=False)


def loop_of(job, evictions):
    def forge(logs):
        for number in range(evictions):
            logs.run(job, 1220 + 5 * number, 2, OTHER, daemons=False)

    return forge


FORGERIES = {
    "ends it": lambda logs: logs.event("7.0", 1390, 5, *TERMINATED),
    "ends it between runs": lambda logs: logs.event("7.0", 1150, 5, *TERMINATED),
    "calls an eviction its end": lambda logs: logs.event("7.0", 1110, 5, *TERMINATED),
    "removes it": lambda logs: logs.event("7.0", 1390, 9, "Job was aborted."),
    "removes it between runs": lambda logs: logs.event("7.0", 1150, 9, "Job was aborted."),
    "submits it anew": whole_life,
    "evicts it more": loop_of("7.0", 3),
    "invents a loop": loop_of("70.0", 4),
    "invents a long loop": loop_of("70.0", 30),
    "fails a success": failure,
    "invents a black hole": black_hole,
}
TRUTH = [("eviction_loop", "7.0", AP, "unknown", "4", "open")]


@pytest.mark.parametrize("name", ["a.log", "made-up.log"])
@pytest.mark.parametrize("how", FORGERIES)
def test_the_daemons_win_and_the_report_says_so(how, name, pool):
    report = engine.analyze(with_made_up(pool, FORGERIES[how], name))
    assert engine.outcomes(report) == TRUTH
    assert (report.jobs.running, report.jobs.waiting, report.jobs.failed) == (1, 0, 0)
    assert any(f"contradicts what {name} said" in note for note in report.input.notes)


@pytest.mark.parametrize("how", FORGERIES)
def test_in_any_order_and_over_restarts(how, pool):
    folder = with_made_up(pool, FORGERIES[how])
    for seed in range(4):
        with saved_logs([str(folder)], engine.plugins().settings, ()) as logs:
            events = [event for batch in logs.batches() for event in batch]
        chance, replay = random.Random(seed), engine.Replay(partitions=1 + seed % 2)
        events = engine.interleaved(events, chance)
        while events:
            size = chance.choice((1, 7, 60))
            replay.feed(events[:size])
            del events[:size]
            if chance.random() < 0.3:
                replay.restart()
        report = replay.report()
        assert engine.outcomes(report) == TRUTH, seed
        assert any("made-up.log" in spot for spot in report.blind_spots)


def test_the_story_quotes_the_untrue_line(pool):
    analysis = analyse([str(with_made_up(pool, FORGERIES["ends it"]))], engine.plugins())
    reader = StoryReader(analysis.pipeline.stages)
    [story] = reader.stories(Policy(analysis.plugins), Subject("job", "7.0")).stories
    assert story.state == "running"
    assert "made-up.log" in story.summary[-1]
    assert story.summary[-1].endswith("Job terminated.")


def test_a_job_log_alone_is_believed(pool):
    report = engine.analyze(with_made_up(pool, black_hole) / AP / "made-up.log")
    assert [finding.detector for finding in report.findings] == ["black_hole"]


def test_so_is_one_of_a_time_that_the_daemons_logs_do_not_cover(pool):
    pool.event("7.0", END + 60, 5, *TERMINATED)
    pool.write()
    report = engine.analyze(pool.folder)
    assert ([finding.state for finding in report.findings], report.blind_spots) == (
        ["resolved"],
        [],
    )


def test_an_excerpt_of_a_daemons_log_covers_no_time(pool):
    folder = with_made_up(pool, black_hole)
    for log in (folder / AP).glob("S*Log"):
        log.write_text("".join(line for line in log.open() if "STARTING UP" not in line))
    assert "black_hole" in [finding.detector for finding in engine.analyze(folder).findings]


@pytest.mark.parametrize("where", [sinful(AP), "batch slurm login.pool.test", "MPI_job"])
def test_jobs_that_have_no_shadow_are_believed(where, pool):
    pool.event("20.0", 100, 0, SUBMITTED)
    pool.event("20.0", 101, 1, f"Job executing on host: {where}")
    pool.event("20.0", 200, 5, *TERMINATED)
    pool.write()
    assert engine.analyze(pool.folder).blind_spots == []


def test_a_number_is_given_out_anew_after_a_restart(pool):
    begin(pool, END + 10)
    pool.event("8.0", END + 20, 0, SUBMITTED)
    pool.run("8.0", END + 30, 50, OTHER, "exit", code=3)
    pool.line(AP, "SchedLog", END + 200, "Negotiating for owner: ada")
    pool.write()
    report = engine.analyze(pool.folder)
    assert (report.jobs.failed, report.blind_spots) == (1, [])


@pytest.mark.parametrize("dated", [END + 5, END + 90_000])
def test_a_service_reopens_the_loop(dated, pool, monkeypatch):
    pool.write()
    follower = live.LiveLogs([str(pool.folder)], engine.plugins().settings, (), ())
    replay = engine.Replay()

    def states_at(seconds):
        monkeypatch.setattr(live, "host_time", lambda: START + timedelta(seconds=seconds))
        monkeypatch.setattr(live, "_HEARTBEAT", 0)
        for batch in follower.poll():
            assert type(batch[-1]) is Watermark
            replay.feed(batch)
        return [finding.state for finding in replay.report().findings]

    assert states_at(END) == states_at(END + 20) == ["open"]
    with_made_up(pool, lambda logs: logs.event("7.0", dated, 5, *TERMINATED))
    assert states_at(END + 21) == ["resolved"]
    if dated > END + 5:  # A line from the future is judged with the job's next true one.
        pool.line(AP, "ShadowLog", END + 22, "(7.0) (1005): Job 7.0 is being evicted")
        pool.write()
        states_at(END + 23)
    assert states_at(END + 50) == ["open"]


@pytest.mark.parametrize("name", [n for n in pools.names() if "restart-" in n or "hold-" in n])
@pytest.mark.parametrize("without", ["SchedLog", "ShadowLog"])
def test_honest_logs_are_not_overruled_where_one_daemons_log_is_lacking(name, without):
    hosts = {log.parent for log in pools.recording(name).glob("*/EventLog")}
    logs = [log for host in hosts for log in host.glob("*[Ll]og") if log.name != without]
    assert not logs or engine.analyze(*logs).blind_spots == []
