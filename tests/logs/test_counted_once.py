"""One happening counts once, however many logs tell of it and whatever their clocks say."""

import json
import re
from datetime import datetime, timedelta
from functools import cache

import pytest

from poolwatch.files.live import LiveLogs
from poolwatch.storage.positions import decode_positions, encode_positions
from scripts.devtools import pools
from tests.logs.reading import stamped
from tests.logs.test_saved_logs import wrapped
from tests.support import engine

RANK, CRASHES = "evict-rank-preemption", "crash-loop-segfault"
AP = "ap1.example.org"
_STAMPS = re.compile(r"(?m)(?:^|(?<=\) ))((?:\d{4}-)?\d\d[/-]\d\d(?:/\d\d)?) (\d\d:\d\d:\d\d)(?= )")
_FORMS = {5: "%m/%d", 8: "%m/%d/%y", 10: "%Y-%m-%d"}


def restamp(path, form=None, **shift):
    def moved(found):
        old = _FORMS[len(found[1])]
        with_year = ("%Y ", "2026 ") if old == "%m/%d" else ("", "")
        time = datetime.strptime(with_year[1] + found[0], f"{with_year[0]}{old} %H:%M:%S")
        return (time + timedelta(**shift)).strftime(form or f"{old} %H:%M:%S")

    path.write_text(_STAMPS.sub(moved, path.read_text()))


def outcome(report):
    counters = {name: n for name, n in report.counters.items() if not name.startswith("lines")}
    return engine.outcomes(report), counters


def times(report):
    return sorted((finding.first_seen, finding.last_seen) for finding in report.findings)


@cache
def recorded(name):
    return engine.analyze(*pools.hosts(name))


@pytest.fixture
def pool(tmp_path):
    return pools.copy_logs(RANK, tmp_path / "pool")


@pytest.mark.parametrize("place", ["home/first.last", "scratch/my.project/run", f"{AP}/a.person"])
def test_a_job_log_in_a_user_s_folder_belongs_to_its_schedd(pool, place):
    (pool / place).mkdir(parents=True)
    (pool / AP / "alice-fit.log").rename(pool / place / "fit.log")
    assert outcome(engine.analyze(pool)) == outcome(recorded(RANK))


@pytest.mark.parametrize("place", ["home/first.last", "home/alice/run"])
def test_a_job_log_that_names_no_schedd_belongs_to_the_only_one(pool, place):
    (pool / place).mkdir(parents=True)
    log = (pool / AP / "alice-fit.log").rename(pool / place / "fit.log")
    log.write_text(log.read_text().replace(f"&alias={AP}", ""))
    assert outcome(engine.analyze(pool)) == outcome(recorded(RANK))


def test_a_job_log_follows_the_folder_that_renames_its_schedd(pool):
    (pool / "home/first.last").mkdir(parents=True)
    (pool / AP / "alice-fit.log").rename(pool / "home/first.last/fit.log")
    (pool / AP).rename(pool / "login.example.org")
    [finding] = engine.analyze(pool).findings
    assert (finding.subject["schedd"], finding.count) == ("login.example.org", 4)


def _lines(pick):
    return lambda text: "".join(pick(text.splitlines(keepends=True)))


EXCERPTS = {
    "{}.tail": _lines(lambda lines: lines[len(lines) // 3 :]),
    "{}.old": _lines(lambda lines: lines[len(lines) // 2 :]),
    "middle of {}.txt": lambda text: text[len(text) // 4 : -len(text) // 4],
    "{}.grep": _lines(lambda lines: filter(re.compile("died|exit|[eE]vict|execut").search, lines)),
    "{} in a mail": lambda text: wrapped(text[len(text) // 3 :], 76, "> "),
}


@pytest.mark.parametrize("name", [RANK, CRASHES])
@pytest.mark.parametrize("excerpt", EXCERPTS)
def test_an_excerpt_beside_each_log_adds_nothing(tmp_path, name, excerpt):
    for number, log in enumerate(sorted(pools.copy_logs(name, tmp_path).glob("*/*"))):
        label = log.name if excerpt[0] == "{" else number
        log.with_name(excerpt.format(label)).write_text(EXCERPTS[excerpt](log.read_text()))
    assert outcome(engine.analyze(tmp_path)) == outcome(recorded(name))


@pytest.mark.parametrize("name", [RANK, CRASHES])
@pytest.mark.parametrize("cuts", [(0.7, 0.5), (0.5, 0.2)])
def test_two_copies_that_overlap_make_the_whole_log(tmp_path, name, cuts):
    for log in list(pools.copy_logs(name, tmp_path).glob("*/*Log")):
        entries = re.split(r"(?m)^(?=\d\d/\d\d/|\d\d\d \()", log.read_text())
        end, start = (int(cut * len(entries)) for cut in cuts)
        log.with_name(f"{log.name}.monday").write_text("".join(entries[:end]))
        log.write_text("".join(entries[start:]))
    assert outcome(engine.analyze(tmp_path)) == outcome(recorded(name))


def _death(second, pid=7):
    return stamped(f"The SCHEDD (pid {pid}) died due to signal 11", f"03/22/26 08:00:{second:02}")


def test_equal_lines_on_both_sides_of_a_rotation_both_count(tmp_path):
    (tmp_path / "MasterLog.old").write_text(_death(1) + _death(30))
    (tmp_path / "MasterLog").write_text(_death(30) + _death(50))
    assert [finding.count for finding in engine.analyze(tmp_path).findings] == [4]


def test_different_logs_with_a_line_in_common_both_count(tmp_path):
    (tmp_path / "a.txt").write_text(_death(1) + _death(20) + _death(30) + _death(51))
    (tmp_path / "b.txt").write_text(_death(2, 8) + _death(21, 8) + _death(30) + _death(50, 8))
    assert not any("repeats" in note for note in engine.analyze(tmp_path).input.notes)


UTC_FORM = "%Y-%m-%dT%H:%M:%SZ"


@pytest.mark.parametrize("hours", [6, -5.5])
@pytest.mark.parametrize("odd", ["alice-fit.log", "*.log", "EventLog", "SchedLog"])
def test_a_log_in_another_zone_is_lined_up_and_the_doubt_is_told(pool, odd, hours):
    for log in (pool / AP).glob(odd):
        restamp(log, hours=hours)
    report = engine.analyze(pool)
    assert outcome(report) == outcome(recorded(RANK))
    assert "Nothing says which is right" in report.input.notes[0]


def test_a_log_that_states_its_zone_sets_the_time(pool):
    for log in pool.glob("*/*"):
        restamp(log, UTC_FORM) if log.suffix == ".log" else restamp(log, hours=-6)
    report = engine.analyze(pool)
    assert outcome(report) == outcome(recorded(RANK))
    assert times(report) == times(recorded(RANK))


@pytest.mark.parametrize("kept", ["EventLog", "dag.nodes.log"])
def test_two_event_logs_in_different_zones(pool, kept):
    own = pool / AP / "alice-fit.log"
    (pool / AP / "dag.nodes.log").write_text(own.read_text())
    restamp(own, UTC_FORM, hours=9)
    assert [f.count for f in engine.analyze(own, pool / AP / kept).findings] == [4]


def test_a_job_log_of_ads_in_another_zone(pool):
    own = pool / AP / "alice-fit.log"
    restamp(own, hours=3)
    ads = [
        {"EventTypeNumber": int(code), "Cluster": 101, "Proc": 0, "EventTime": f"{day}T{time}"}
        for code, day, time in re.findall(r"(?m)^(00[0145]) \S+ (\S+) (\S+)", own.read_text())
    ]
    own.write_text("".join(json.dumps(ad, indent=4) + "\n" for ad in ads))
    assert [f.count for f in engine.analyze(own, pool / AP / "ShadowLog").findings] == [4]


def test_later_runs_of_a_job_are_not_taken_for_another_zone(pool):
    restamp(pool / AP / "ShadowLog", hours=2, seconds=18)
    report = engine.analyze(pool / AP / "alice-fit.log", pool / AP / "ShadowLog")
    assert not any("zone" in note for note in report.input.notes)


@pytest.mark.parametrize("days", [0, -22, -24, -14], ids=["25th", "3rd", "1st", "11th"])
def test_dates_with_the_day_first(pool, days):
    for log in pool.glob("*/*"):
        daemon = log.suffix != ".log" and log.name != "EventLog"
        restamp(log, "%d/%m/%y %H:%M:%S" if daemon else None, days=days)
    report, back = engine.analyze(pool), timedelta(days=days)
    assert outcome(report) == outcome(recorded(RANK))
    assert times(report) == [(a + back, b + back) for a, b in times(recorded(RANK))]


def test_dates_that_fit_either_order_are_left_in_htcondor_s_own(pool):
    for log in pool.glob("*/*"):
        restamp(log, days=-22)
    report = engine.analyze(pool)
    assert times(report)[0][0].month == 12
    assert not any("day first" in note for note in report.input.notes)


@pytest.mark.parametrize("odd", ["zone", "stated zone", "day first", "tail"])
def test_logs_that_grow_while_they_are_followed(pool, tmp_path, odd):
    live, replay, entries, positions = tmp_path / "live", engine.Replay(), [], []
    live.mkdir()
    for name in "SchedLog", "ShadowLog", "alice-fit.log":
        log = pool / AP / name
        restamp(log, days=-22)
        split = re.compile(r"(?m)^(?=\d\d/\d\d/|\d\d\d \()").split
        seconds = [_STAMPS.search(entry)[2] for entry in split(log.read_text())[1:]]
        if name.endswith(".log") and "zone" in odd:
            restamp(log, UTC_FORM if "stated" in odd else None, hours=6)
        elif name.endswith("Log") and odd == "day first":
            restamp(log, "%d/%m/%y %H:%M:%S")
        for second, entry in zip(seconds, split(log.read_text())[1:], strict=True):
            entries.append((second[:7], name, entry))
            if odd == "tail" and name == "ShadowLog" and second > "11:32":
                entries.append((second[:7], "tail -f", entry))
    for moment in sorted({entry[0] for entry in entries}):
        for _, name, entry in (entry for entry in entries if entry[0] == moment):
            with (live / name).open("a") as file:
                file.write(entry)
        logs = LiveLogs([str(live)], replay.plugins.settings, (), positions)
        for events in logs.poll():
            replay.feed(events)
        positions = decode_positions(encode_positions(logs.positions()), "")
    assert [(f.detector, f.count) for f in replay.report().findings] == [("eviction_loop", 4)]
