import os
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from poolwatch.files.saved import saved_logs
from poolwatch.model.errors import UserError
from poolwatch.settings.schema import Settings
from scripts.devtools import pools
from tests.logs.reading import TIME, read, stamped
from tests.support import engine

BUSY = "slot1: Changing activity: Idle -> Busy"


def write(path, stamps, modified="2020-06-01"):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(stamped(BUSY, stamp) for stamp in stamps))
    seconds = datetime.fromisoformat(modified).replace(tzinfo=UTC).timestamp()
    os.utime(path, (seconds, seconds))
    return path


def times(folder, form="%Y-%m-%d", file="StartLog", timezone=("UTC",), **settings):
    with saved_logs([str(folder)], Settings(timezone=list(timezone), **settings), []) as logs:
        return [f"{e.time:{form}}" for events in logs.events() for e in events if e.file == file]


@pytest.mark.parametrize(
    ("days", "modified", "year", "expected"),
    [
        ("03/02", "2020-06-01", 0, "2020-03-02"),
        ("11/02", "2020-06-01", 0, "2019-11-02"),
        ("03/02", "2020-06-01", 2007, "2007-03-02"),
        ("12/31 01/01", "2020-01-01", 0, "2019-12-31 2020-01-01"),
        ("12/31 01/01", "2020-01-01", 2007, "2007-12-31 2008-01-01"),
        ("12/31 01/01 12/31 01/01", "2020-01-05", 0, "2019-12-31 2020-01-01 2019-12-31 2020-01-01"),
        ("02/28 02/29 03/01", "2023-06-01", 0, "2020-02-28 2020-02-29 2020-03-01"),
        ("03/20 03/02 03/21", "2020-06-01", 0, "2020-03-20 2020-03-02 2020-03-21"),
        ("5/1 11/1 5/1 11/1 5/1", "2020-06-01", 0,
         "2018-05-01 2018-11-01 2019-05-01 2019-11-01 2020-05-01"),
    ],
)  # fmt: skip
def test_a_missing_year(tmp_path, days, modified, year, expected):
    write(tmp_path / "StartLog", [f"{day} 08:00:00" for day in days.split()], modified)
    assert times(tmp_path, year=year) == expected.split()


@pytest.mark.parametrize("year", [0, 2007])
def test_a_neighbour_with_a_year_decides(tmp_path, year):
    write(tmp_path / "a/StartLog", ["12/31 23:00:00"])
    write(tmp_path / "b/dated", ["01/01/15 01:00:00"])
    assert times(tmp_path, year=year) == ["2014-12-31"]


def test_a_year_that_only_lines_without_events_show():
    quiet = "".join(stamped("idle", f"{month}/1 08:00:00") for month in (7, 11, 3))
    text = stamped(BUSY, "3/2 08:00:00") + quiet + stamped(BUSY, "3/3 08:00:00")
    assert [event.time.year for event in read("startd", text)] == [2026, 2027]


def test_the_repeated_hour_is_told_apart_through_rotation(tmp_path):
    write(tmp_path / "StartLog.old", [f"10/25/26 02:{at}:00" for at in (10, 50, "05")])
    write(tmp_path / "StartLog", ["10/25/26 02:10:00", "10/25/26 03:00:00"])
    options = {"form": "%H:%M", "timezone": ["Europe/Paris"]}
    assert times(tmp_path, file="StartLog.old", **options) == ["00:10", "00:50", "01:05"]
    assert times(tmp_path, **options) == ["01:10", "02:00"]


def test_lines_without_events_show_that_the_clocks_went_back():
    lines = [("10", BUSY), ("55", "idle"), ("05", "idle"), ("20", BUSY)]
    text = "".join(stamped(message, f"10/25/26 02:{at}:00") for at, message in lines)
    events = read("startd", text, zone=ZoneInfo("Europe/Paris"))
    assert [f"{event.time:%H:%M}" for event in events] == ["00:10", "01:20"]


@pytest.mark.parametrize(
    "form",
    ['"%Y-%m-%d %H:%M:%S "', "%d/%m/%y %H:%M:%S", "[%d %b %Y %T]", "%c", "%b %e %H:%M:%S", "%s",
     "%Y%m%d-%H%M%S", "%F %T %Z", "%F %T %z", "%m/%d/%y %I:%M:%S %p"],
)  # fmt: skip
def test_a_site_s_own_format(form):
    stamp = "1772438400" if form == "%s" else TIME.strftime(form.strip('"'))
    for space in " ", "" if form != "%s" else "  ":
        [event] = read("startd", f"{stamp}{space}{BUSY}\n", time_format=form)
        assert (event.time, event.slot) == (TIME, "slot1")


@pytest.mark.parametrize(
    "stamp",
    ["25/25/26 08:00:00", "Dec 25 08:00:00", "2026-12-25 08:00:00 CET", "12/25/26 08:00:00 AM"],
)
def test_a_format_that_was_not_given_is_an_error_that_names_the_flag(tmp_path, stamp):
    write(tmp_path / "StartLog", [stamp] * 5)
    with pytest.raises(UserError, match="give --time-format"):
        engine.analyze(tmp_path)


@pytest.mark.parametrize("form", ["%Q", "%H:%M", "%d %d %M"])
def test_a_format_that_cannot_work_is_refused(form):
    with pytest.raises(UserError, match="bad setting time_format"):
        read("startd", "", time_format=form)


def test_hosts_that_disagree_by_a_zone_are_named_with_the_flag(tmp_path):
    pools.copy_logs("evict-rank-preemption", tmp_path)

    def notes(*zones):
        report = engine.analyze(tmp_path, using=engine.plugins(timezone=["UTC", *zones]))
        return [note for note in report.input.notes if "--timezone" in note]

    assert notes() == []
    [note] = notes("ep1=Asia/Kolkata")
    assert "ep1.example.org are 5.5 h behind" in note
    assert "--timezone ep1.example.org=ZONE" in note
    assert notes("ep9=Asia/Tokyo") == ["--timezone names ep9, but no log is from there."]
    with pytest.raises(UserError, match="unknown time zone 'Mars'"):
        notes("Mars")
