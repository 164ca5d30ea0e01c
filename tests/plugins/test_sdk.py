"""What the SDK offers, through its test kit."""

from datetime import timedelta
from typing import Literal

import pytest

from poolwatch.model.errors import UserError
from poolwatch.sdk import (
    Count,
    Counter,
    Finding,
    Gauge,
    JobDetector,
    JobHeld,
    MachineDetector,
    Noted,
    Pattern,
    PoolDetector,
    RunEnded,
    RunStarted,
    Tell,
    WakeAt,
)
from poolwatch.sdk.testing import DetectorFailed, Replay
from tests.plugins.support import analysed, load, scrape, write_log


class Overdue(JobDetector):
    wakes_on = {RunStarted}
    after: timedelta = timedelta(hours=1)

    def check(self, job):
        run = job.runs[-1]
        yield WakeAt(due := run.started + self.after)
        if (run.ended or job.now) >= due:
            yield Finding(summary="Overdue.", evidence=[run], ongoing=not run.ended)


def states(pool):
    return [finding.state for finding in pool.findings]


def test_a_wake_up_notices_an_absence_even_across_a_restart():
    pool = Replay(Overdue, after="10m")
    pool.start("1.0")
    pool.advance(minutes=9)
    pool.restart()
    assert states(pool) == []
    pool.advance(minutes=1)
    assert states(pool) == ["open"]
    pool.end("1.0")
    assert states(pool) == ["resolved"]


def test_memory_outlasts_history_and_restarts_and_is_each_subjects_own():
    class Longest(JobDetector):
        wakes_on = {RunEnded}

        def check(self, job):
            minutes = max(run.duration for run in job.runs) // timedelta(minutes=1)
            self.memory["most"] = max(self.memory.get("most", 0), minutes)
            summary = f"{job.id}: {minutes} kept, {self.memory['most']} ever"
            yield Finding(summary=summary, evidence=job.runs)

    pool = Replay(Longest)
    for minutes in [50] + [1] * 30:
        pool.run("1.0", "evicted", minutes=minutes)
        pool.restart()
    pool.run("2.0", minutes=2)
    assert {f.summary for f in pool.findings} == {"1.0: 1 kept, 50 ever", "2.0: 2 kept, 2 ever"}


def listener(base):
    def check(self, subject):
        if notes := subject.notes["told"]:
            yield Finding(summary=notes[-1].fields["why"], evidence=notes, count=notes.total)

    return type("Listener", (base,), {"check": check, "wakes_on": {Noted}})


@pytest.mark.parametrize(
    ("base", "subject"),
    [
        (MachineDetector, {"machine": "ep9"}),
        (JobDetector, {"job": "7.0", "schedd": "ap1.example.org"}),
        (PoolDetector, {"pool": "default"}),
    ],
)
def test_a_note_reaches_another_subject_once(base, subject):
    class Teller(JobDetector):
        wakes_on = {JobHeld}

        def check(self, job):
            address = {key: value for key, value in subject.items() if key != "pool"}
            for hold in job.holds:
                yield Tell("told", hold.line, {"why": hold.reason}, **address)

    pool = Replay(Teller, listener(base))
    for reason in "first", "second", "third":
        pool.hold("1.0", reason)
        pool.advance(minutes=1)
        pool.release("1.0")
        pool.restart()
    assert [(f.subject, f.count, f.summary) for f in pool.findings] == [(subject, 3, "third")]


@pytest.mark.parametrize(
    ("base", "log", "message", "subject"),
    [
        (MachineDetector, "starter", "odd", {"machine": "ep1.example.org"}),
        (MachineDetector, "schedd", "odd on slot1@WN4.example.org", {"machine": "wn4.example.org"}),
        (JobDetector, "shadow", "(12.3) (99): odd", {"job": "12.3", "schedd": "ap1.example.org"}),
        (JobDetector, "schedd", "odd job 12.3", {"job": "12.3", "schedd": "ap1.example.org"}),
        (PoolDetector, "collector", "odd", {"pool": "default"}),
    ],
)
def test_a_line_reaches_its_subject(base, log, message, subject):
    regex = r"(?P<why>odd)(?: on (?P<machine>\S+)| job (?P<job>\S+))?"
    pool = Replay(type("Odd", (listener(base),), {"patterns": {"told": Pattern(regex, log)}}))
    pool.start("12.3")
    pool.line("master", message)
    pool.line(log, "nothing of note")
    pool.line(log, message)
    assert [(f.subject, f.count) for f in pool.findings] == [(subject, 1)]


def test_a_jobs_lines_from_logs_with_and_without_a_schedd_are_one_history():
    pool = Replay(
        type("Odd", (listener(JobDetector),), {"patterns": {"told": r"(?P<why>odd)(?P<job>\S+)?"}})
    )
    pool.line("shadow", "(12.3) (99): odd")
    pool.advance(seconds=5)
    pool.line("starter", "odd12.3")
    before = [(f.subject, f.count) for f in pool.findings]
    pool.start("12.3")
    after = [(f.subject, f.count) for f in pool.findings]
    assert before == after == [({"job": "12.3", "schedd": "ap1.example.org"}, 2)]


def test_gauges_follow_their_subjects_and_counters_only_rise():
    class Tally(JobDetector):
        running = Gauge("Running.", {"owner": ["alice"]})
        runs = Counter("Runs.")

        def check(self, job):
            yield self.running.set(job.state == "running", owner=job.owner)
            yield self.runs.reach(len(job.runs))

    pool = Replay(Tally)
    for job, owner in ("1.0", "alice"), ("2.0", "bob"), ("3.0", "carol"):
        pool.start(job, owner=owner)
    pool.restart()
    pool.end("1.0")
    assert pool.metrics == {
        'tally_running{owner="alice"}': 0,
        'tally_running{owner="other"}': 2,
        "tally_runs": 3,
    }


def test_a_plugins_metrics_are_scraped(tmp_path):
    source = """
        class Booms(MachineDetector):
            patterns = {"boom": r"boom (?P<kind>\\w+)"}
            heard = Counter("Booms heard.", {"kind": ["big", "small"]})

            def check(self, machine):
                for note in machine.notes["boom"]:
                    yield self.heard.reach(1, kind=note.fields["kind"])
    """
    write_log(tmp_path / "logs/StartLog", "boom big", "boom big", "boom odd")
    plugins = load(tmp_path, booms=source)
    lines = scrape(plugins, analysed(tmp_path / "logs", plugins).pipeline).splitlines()
    assert {
        line.split('"')[1]: line.split()[-1]
        for line in lines
        if line.startswith("poolwatch_plugin_booms_heard_total{")
    } == {"big": "2.0", "small": "0.0", "other": "1.0"}


class GPUFault(MachineDetector):
    lines: Count = 1
    mode: Literal["a", "b"] = "a"
    pauses: list[timedelta] = []
    untyped = 3

    def __init__(self):
        self.twice = 2 * self.lines

    def check(self, machine):
        yield Finding(summary=f"{self.twice} {self.pauses[0]}", evidence=[], first_seen=machine.now)


def test_settings_are_converted_and_there_by_init():
    pool = Replay(GPUFault, lines=4, pauses=["90s"])
    pool.line("startd", "slot1: Changing state: Owner -> Unclaimed")
    assert [(f.detector, f.summary) for f in pool.findings] == [("gpu_fault", "8 0:01:30")]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Replay(GPUFault, lines=0), "bad setting detectors.gpu_fault.lines: .* >= 1"),
        (lambda: Replay(GPUFault, line=1), "did you mean lines"),
        (lambda: Replay(GPUFault, mode="c"), "choose from a, b"),
        (lambda: Replay(GPUFault, untyped=1), "write `untyped: int = ...`"),
        (lambda: Replay(Overdue, after="soon"), "give a duration"),
        (lambda: Replay(Overdue()), "takes detector classes"),
        (lambda: Replay(JobDetector), "has no method check"),
        (lambda: Replay(Overdue).start(1.0), "is text such as"),
        (lambda: Replay(Overdue).end("1.0", "evict"), "did you mean evicted"),
        (lambda: Replay(Overdue).line("StartLog", "x"), "unknown log StartLog"),
        (lambda: Replay(Overdue).advance(hours=-1), "cannot go back"),
    ],
)
def test_a_mistake_in_a_test_is_explained(mistake, words):
    with pytest.raises(UserError, match=words):
        mistake()


def test_a_detectors_failure_is_raised_with_its_traceback():
    with pytest.raises(DetectorFailed, match=r"gpu_fault failed on ep1\.example\.org") as failed:
        Replay(GPUFault).line("startd", "slot1: Changing state: Owner -> Unclaimed")
    assert isinstance(failed.value.__cause__, IndexError)
