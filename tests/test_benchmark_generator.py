"""The benchmark's pool has the incidents that it says, as files and as records."""

import msgspec
import pytest

from benchmarks import page
from benchmarks.checks import WrongFindings, check_findings, check_incidents
from benchmarks.generator import TICKS, Pool, Timetable, seconds_for, write_logs
from benchmarks.measure import at_most
from benchmarks.stream import PARTITIONS, Shippers
from poolwatch.drivers.analysis import analyse
from poolwatch.files.saved import saved_logs
from poolwatch.model import wire
from poolwatch.model.events import FileReadEvent, Watermark
from poolwatch.model.routing import route
from poolwatch.registry.plugins import load_plugins
from poolwatch.settings.schema import Settings

POOL, SECONDS = Pool(100, looping=7, seed=3), seconds_for(3)
SETTINGS = Settings(timezone=["UTC"])


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    write_logs(Timetable.whole(POOL), range(SECONDS * TICKS), folder)
    return str(folder)


@pytest.fixture(scope="module")
def report(logs):
    return msgspec.to_builtins(analyse([logs], load_plugins(SETTINGS)).report())


def test_analyze_finds_the_known_incidents(report):
    loops = [f for f in report["findings"] if f["detector"] == "eviction_loop"]
    assert len(loops) == 7
    found = {(f["subject"]["schedd"], f["subject"]["job"]): f["count"] for f in loops}
    assert found == POOL.incidents(SECONDS)
    check_findings(report["findings"], POOL, SECONDS)
    check_incidents(report["incidents"], POOL, SECONDS)


@pytest.mark.parametrize(
    "change", [None, {"count": 2}, {"cause": "unknown"}, {"detector": "job_restart"}]
)
def test_a_missing_or_wrong_finding_fails_the_check(report, change):
    first, *rest = [f for f in report["findings"] if f["detector"] == "eviction_loop"]
    with pytest.raises(WrongFindings):
        check_findings([*rest, first | change] if change else rest, POOL, SECONDS)


def test_multiplied_events_are_those_that_the_files_give(logs):
    shippers = Shippers(POOL)
    sent = [
        (place, event)
        for tick in range(SECONDS * TICKS)
        for place, record in shippers.poll(tick)
        for event in wire.decode(record)[0]
    ]
    with saved_logs([logs], SETTINGS, load_plugins(SETTINGS).patterns) as saved:
        routed = route([event for batch in saved.batches() for event in batch], PARTITIONS)
    # The wire gives each event the format of its type.
    parsed = [
        (place, msgspec.structs.replace(event, v=event.added_in))
        for place, events in routed.items()
        for event in events
    ]
    assert len(_comparable(parsed)) > 5000
    assert _comparable(sent) == _comparable(parsed)


def test_a_row_replaces_only_its_own_figures_in_the_page():
    text = page.PAGE.read_text()
    for row, value in ("b", 7), ("a", 1), ("b", 3):
        lines = page.lines_of(row, [at_most("Time", value, 2, " s")])
        text = page.with_results(text, {row: lines}, ["a", "b"])
    assert (
        f"{page.HEADING}\n"
        "| `a` | Time | 1 s | at most 2 s | yes |\n"
        "| `b` | Time | 3 s | at most 2 s | **no** |\n"
        "<!-- end of results -->"
    ) in text


def _comparable(placed):
    """Sources and offsets are the stream's own, and `schedd_since` comes from another file."""
    blanks = {"source": "", "offset": 0, "schedd_since": None}
    return sorted(
        repr((place, type(event), msgspec.structs.asdict(event) | blanks))
        for place, event in placed
        if not isinstance(event, Watermark | FileReadEvent)
    )
