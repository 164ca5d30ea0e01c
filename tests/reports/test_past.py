"""Spans of time, the summaries of old incidents, and what came shortly before one."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec
import pytest

from poolwatch.engine import past
from poolwatch.engine.pipeline import Pipeline
from poolwatch.model.errors import UserError
from poolwatch.model.events import Watermark
from poolwatch.model.job_ranges import includes, ranges_of
from poolwatch.model.span import span_of
from poolwatch.reports.service import Service
from poolwatch.storage.checkpoint import SavedState
from poolwatch.storage.state_file import StateFile
from tests.monitoring.trouble import crashes
from tests.reports.service import analysed, get, plugins_with, served
from tests.support.logs import START, Logs

DAY = 86400
NODE = "node.pool.test"
TUESDAY = datetime(2026, 3, 31, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("since", "until", "expected"),
    [
        ("3d", "90m", ("2026-03-28 09:00", "2026-03-31 07:30")),
        ("sat", "mon", ("2026-03-27 23:00", "2026-03-29 22:00")),
        ("Friday 18:00", "sun 06:00", ("2026-03-27 17:00", "2026-03-29 04:00")),
        ("yesterday", "today", ("2026-03-29 22:00", "2026-03-30 22:00")),
        ("2026-01-05", "2026-01-05 08:00 UTC", ("2026-01-04 23:00", "2026-01-05 08:00")),
        ("2026-01-05T08:00:00 02:00", "now", ("2026-01-05 06:00", "2026-03-31 09:00")),
    ],
)
def test_times_as_people_give_them(since, until, expected):
    span = span_of(since, until, ZoneInfo("Europe/Paris"), TUESDAY)
    assert (str(span.since)[:16], str(span.until)[:16]) == expected


@pytest.mark.parametrize("since", ["3", "3 months", "2026-13-01", "0001-01-01T00:00+05:00", "1h"])
def test_a_span_that_makes_no_sense_is_refused(since):
    with pytest.raises(UserError, match=r"cannot read since|is before since"):
        span_of(since, "2h")


def test_ranges_of_jobs_are_exact_while_few_and_bounded_when_many():
    few = ranges_of(["7.0", "7.1", "7.3", "8.0", "odd"])
    asked = "7", "7.", "7.1@ap", "7.2", "70", "x", ""
    assert [includes(few, job) for job in asked] == [True] * 3 + [False] * 4
    assert ranges_of(f"9.{n}" for n in range(0, 5000, 2)) == ((9, 0, 4998),)


def loops(logs, jobs, day=0):
    for job in jobs:
        for n in range(3 + (job == jobs[-1])):
            logs.run(job, day * DAY + 100 * n, 60, NODE)
        logs.event(job, day * DAY + 500, 9, "Job was aborted.")


def test_since_and_until_keep_what_overlaps(command, tmp_path):
    logs = Logs(tmp_path)
    loops(logs, ["1.0"])
    loops(logs, ["2.0"], day=5)
    folder = logs.write()

    def analyze(*flags):
        report = json.loads(command("analyze", folder, "--format", "json", *flags))
        return sorted(f["subject"]["job"] for f in report["findings"]), report

    assert analyze()[0] == ["1.0", "2.0"]
    assert analyze("--since", "2026-03-02 08:03")[0] == ["1.0", "2.0"]
    assert analyze("--until", "2026-03-05")[0] == ["1.0"]
    found, report = analyze("--since", "2026-03-05")
    assert (found, report["jobs"]["removed"]) == (["2.0"], 1)
    found, report = analyze("--since", "2026-04-01")
    assert (found, report["all_clear"]) == ([], False)
    assert "tell nothing of that time" in report["input"]["notes"][-1]
    span = "--since", "2026-03-02 08:01:30", "--until", "2026-03-02 08:03:30", "--format", "json"
    [story] = json.loads(command("explain", "job", "1.0", folder, *span))["stories"]
    assert (story["earlier_runs"], len(story["runs"])) == (1, 2)
    assert {line["time"][11:16] for line in story["timeline"]} == {"08:01", "08:02", "08:03"}


class Shift:
    """A service whose logs go on for days, and whose state goes through a file each time."""

    def __init__(self, folder, write, **settings):
        self.plugins, self._file = plugins_with(**settings), folder / "state.sqlite"
        write(logs := Logs(folder / "logs"))
        events = logs.events(self.plugins)
        self._marks = [event for event in events if isinstance(event, Watermark)]
        self._feed(events, 0)

    def on_day(self, day):
        time = START + timedelta(day)
        self._feed([msgspec.structs.replace(mark, time=time) for mark in self._marks], day)
        return served(Service(self.plugins, self.stages))

    def _feed(self, events, day):
        with closing(StateFile(self._file)) as file:
            pipeline = Pipeline(self.plugins.context(), saved=file.load()[0])
            pipeline.feed(events, START.timestamp() + day * DAY)
            pipeline.review()
            file.save({place: stage.checkpoint() for place, stage in pipeline.stages.items()}, [])
        with closing(StateFile(self._file)) as file:
            self.stages = Pipeline(self.plugins.context(), saved=file.load()[0]).stages


def test_a_storm_is_kept_for_thirty_days_as_its_worst_findings_and_a_sum(command, tmp_path):
    shift = Shift(tmp_path, lambda logs: loops(logs, [f"1.{n}" for n in range(150)]))
    same = "findings", "count", "lost_seconds", "severity", "owners", "machines", "summary"
    with shift.on_day(0.5) as url:
        [before] = get(f"{url}/api/findings?state=all")["incidents"]
    with shift.on_day(2), shift.on_day(30) as url:
        saved = shift.stages["jobs", 0].store.saved
        assert (len(saved.rows), len(saved.past)) == (0, 11)
        [after] = get(f"{url}/api/findings?state=all&since=2026-03-01")["incidents"]
        assert [after[key] for key in same] == [before[key] for key in same]
        assert after["examples"][0]["id"] == before["examples"][0]["id"]
        assert get(f"{url}/api/findings?state=all&past=false")["incidents"] == []
        assert get(f"{url}/api/findings?state=all&since=2026-03-03")["incidents"] == []
        assert (
            "evicted 4 times"
            in get(f"{url}/api/jobs/1.149")["stories"][0]["findings"][0]["summary"]
        )
        assert "150 jobs of ada" in command("analyze", "--server", url, "--since", "2026-03-02")
    snapshot = SavedState()
    for part in saved.parts(100, 1000):
        snapshot.apply(msgspec.msgpack.decode(msgspec.msgpack.encode(part), type=type(part)))
    assert snapshot.past == saved.past
    with shift.on_day(33) as url:
        report = get(f"{url}/api/findings?state=all&since=2026-03-01")
        assert (report["incidents"], report["all_clear"]) == ([], False)
        assert "may no longer be kept" in report["blind_spots"][-1]


def test_the_past_is_bounded_and_loses_its_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(past, "MOST_KEPT", 3)
    shift = Shift(tmp_path, lambda logs: [loops(logs, [f"{n}.0"], n / 100) for n in range(1, 6)])
    with shift.on_day(16) as url:
        found = get(f"{url}/api/findings?state=resolved")["findings"]
    assert sorted(f["subject"]["job"] for f in found) == ["3.0", "4.0", "5.0"]


def banner(time, version):
    return [
        (time, "** condor_master (CONDOR_MASTER) STARTING UP"),
        (time, f"** $CondorVersion: {version} 2026-01-01 BuildID: 1 $"),
    ]


STOP = (3000, "**** condor_master (condor_MASTER) pid 1 EXITING WITH STATUS 0")
RECONFIG = "Reconfiguring all managed daemons."


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (banner(3400, "24.0.1"), None),
        ([(3400, RECONFIG)], "HTCondor on ep was reconfigured 10 minutes earlier."),
        ([(100, RECONFIG), (4005, RECONFIG)], None),
        (
            [*banner(0, "24.0.1"), STOP, *banner(3400, "24.0.1")],
            "HTCondor on ep was restarted 10 minutes earlier.",
        ),
        (
            [*banner(0, "24.0.1"), STOP, *banner(3400, "25.0.2"), (3900, RECONFIG)],
            "HTCondor on ep went from version 24.0.1 to 25.0.2 10 minutes earlier.",
        ),
    ],
)
def test_what_was_done_to_the_host_shortly_before_is_shown_but_not_as_a_cause(
    tmp_path, lines, said
):
    logs = Logs(tmp_path)
    crashes({"ep": 4000})(logs)
    logs.line("elsewhere", "MasterLog", 3990, RECONFIG)
    for time, text in lines:
        logs.line("ep", "MasterLog", time, text)
    [incident] = analysed(logs.write()).report().incidents
    assert [change.summary for change in incident.changes] == ([said] if said else [])
    assert (incident.cause, incident.caused_by) == ("signal", [])


def test_a_restart_on_request_is_shown_though_the_daemon_dies_at_once_and_again(tmp_path):
    logs = Logs(tmp_path)
    logs.line("ep", "StartLog", 99, "**** condor_startd (condor_STARTD) EXITING WITH STATUS 0")
    for time in range(100, 300, 10):
        logs.line("ep", "StartLog", time, "** condor_startd (CONDOR_STARTD) STARTING UP")
        logs.line("ep", "StartLog", time + 1, 'ERROR "No room" at line 1 in file a.cpp')
    [incident] = analysed(logs.write()).report().incidents
    assert [c.summary for c in incident.changes] == [
        "The startd on ep was restarted 1 second earlier."
    ]


def test_incidents_go_by_time_lost_and_not_by_counts_of_different_things(tmp_path):
    logs = Logs(tmp_path)
    for n in range(3):
        logs.run("1.0", 700 * n, 600, NODE)
    for n in range(9):
        logs.line("ep", "MasterLog", 1900 + n, f"The STARTD (pid {n}) died due to signal 11")
    incidents = analysed(logs.write()).report().incidents
    assert [(i.detector, i.count) for i in incidents] == [("eviction_loop", 3), ("crash_loop", 9)]


def test_a_stale_ads_slots_are_those_of_all_its_drop_outs(tmp_path):
    logs, slots = Logs(tmp_path), [f"slot{n}@{NODE}" for n in range(1, 5)]
    logs.sweep(1000, slots)
    for slot in slots:
        logs.insert(1200, slot)
    logs.sweep(5000, slots[:1])
    assert "twice (4 slots)" in logs.report().findings[0].summary
