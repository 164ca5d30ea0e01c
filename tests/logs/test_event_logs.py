from collections import Counter
from datetime import timedelta

import pytest
from msgspec.structs import replace

from poolwatch.model import events as e
from scripts.devtools import pools
from tests.logs.job_events import CASES, as_json, as_text, as_xml
from tests.logs.reading import TIME, assert_events, feed, new_parser, read

EVERY_CASE = [pytest.param(*case, id=f"{case[0]:03} {case[1][:50]}") for case in CASES]
WHOLE_LOG = "".join(as_text(code, rest) for code, rest, _ in CASES)


def meanings(events):
    return [replace(event, text="", offset=0) for event in events]


@pytest.mark.parametrize(("code", "rest", "expected"), EVERY_CASE)
def test_events_of_every_version(code, rest, expected):
    parser = new_parser("events")
    events = feed(parser, as_text(code, rest).encode())
    assert_events(events, [expected])
    assert (events[0].job, events[0].code, events[0].time) == ("7.0", code, TIME)
    assert parser.counts.unrecognised == 0


@pytest.mark.parametrize("form", [as_json, as_xml])
@pytest.mark.parametrize(("code", "rest", "expected"), EVERY_CASE)
def test_the_attributes_that_htcondor_reads_mean_the_same(form, code, rest, expected, tmp_path):
    htcondor2 = pytest.importorskip("htcondor2")
    (tmp_path / "log").write_text(as_text(code, rest))
    [theirs] = htcondor2.JobEventLog(str(tmp_path / "log")).events(0)
    attributes = {name: value for name, value in theirs.items() if isinstance(value, int | str)}
    attributes |= {"EventTime": "2026-03-02T08:00:00"}
    assert_events(read("events", form(attributes)), [expected])


def test_recorded_logs_have_as_many_of_each_event_as_htcondor_finds():
    htcondor2 = pytest.importorskip("htcondor2")
    logs = [p for name in pools.names() for p in pools.recording(name).glob("*/EventLog*")]
    assert len(logs) > 30
    for log in logs:
        theirs = Counter(int(event.type) for event in htcondor2.JobEventLog(str(log)).events(0))
        ours = Counter(event.code for event in feed(new_parser("events"), log.read_bytes()))
        assert ours == theirs, log


@pytest.mark.parametrize(
    ("stamp", "seconds"),
    [
        ("03/02 08:00:00", 0),
        ("03/02 08:00:00.500Z", 0.5),
        ("2026-03-02 08:00:00.500", 0.5),
        ("2026-03-02T08:00:00Z", 0),
    ],
)
def test_time_forms(stamp, seconds):
    [event] = read("events", as_text(9, "Job was aborted.", stamp))
    assert event.time == TIME + timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "mangle",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("...\n", ""),
        lambda text: text.replace("...\n", "..."),
        lambda text: "\ufeff$ cat job.log\n" + text,
        lambda text: text[-60:] + text,
        lambda text: text.removesuffix("\n...\n"),
        lambda text: text.replace("\t", "    ").replace("    005 (", "    see 005 ("),
    ],
)
def test_a_mangled_log_means_the_same(mangle):
    def comparable(text):
        events = meanings(read("events", text))
        return [event for event in events if getattr(event, "hold_code", 0) != 3], len(events)

    assert comparable(mangle(WHOLE_LOG)) == comparable(WHOLE_LOG)


def test_one_file_may_mix_all_three_forms():
    ad = {"EventTypeNumber": 9, "EventTime": "2026-03-02T08:00:00", "Cluster": 7, "Proc": 0}
    text = as_json(ad) + as_text(9, "Job was aborted.") + as_xml(ad)
    first, *others = meanings(read("events", text))
    assert type(first) is e.JobRemovedEvent
    assert others == [first, first]


def test_an_event_of_a_whole_cluster_is_no_job():
    [event] = read("events", "009 (007.-01.-01) 2026-03-02 08:00:00 Job was aborted.\n...\n")
    assert (type(event), event.job) == (e.JobOtherEvent, "7.-1")


@pytest.mark.parametrize(
    "damage", ["stray\n", "009 (007.0\n", '{\n "Cluster": \n}\n', "<c>\n<a\n</c>\n"]
)
def test_damage_between_events_is_counted_once(damage):
    parser, event = new_parser("events"), as_text(9, "Job was aborted.")
    assert len(feed(parser, (event + (damage + "...\n") * 3 + event).encode())) == 2
    assert parser.counts.unrecognised == 3
