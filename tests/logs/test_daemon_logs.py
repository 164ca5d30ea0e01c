from datetime import timedelta

import pytest

from poolwatch.logs.parser import ENTRY_LIMIT, TEXT_LIMIT, Ending
from poolwatch.model import events as e
from tests.logs.daemon_lines import AP, CASES
from tests.logs.reading import STAMP, TIME, assert_events, feed, new_parser, read, stamped

BUSY = "slot1: Changing activity: Idle -> Busy"
EVERY_CASE = [
    pytest.param(kind, messages, expected, id=f"{kind}: {messages[-70:]}")
    for kind, cases in CASES.items()
    for messages, *expected in cases
]


@pytest.mark.parametrize(("kind", "messages", "expected"), EVERY_CASE)
def test_messages_of_every_version(kind, messages, expected):
    for header in STAMP, "3/2 08:00:00", "1772438400 (pid:9) (D_ALWAYS)":
        parser = new_parser(kind)
        events = feed(parser, stamped(messages, header).encode())
        assert_events(events, expected)
        assert {event.time for event in events} <= {TIME}
        assert parser.counts.unrecognised == 0


@pytest.mark.parametrize(
    ("header", "milliseconds"),
    [
        ("03/02 08:00:00", 0),
        ("03/02/26 08:00:00.250", 250),
        ("03/02/26 08:00:00.250000", 250),
        ("1772438400.250", 250),
        ("2026-03-02T09:00:00+0100", 0),
        ("03/02/2026 08:00:00 ", 0),
        (f"{STAMP} (fd:3) (pid:9) (tid:1) (cid:0) (bt:ab12:7) (D_ALWAYS:2|D_FAILURE)", 0),
    ],
)
def test_headers(header, milliseconds):
    _, second = read("startd", stamped(BUSY) + stamped(BUSY, header))
    assert (second.activity, second.time) == ("Busy", TIME + timedelta(milliseconds=milliseconds))


def test_an_event_quotes_its_line_at_its_byte_offset():
    data = ("\ufeff" + stamped(f"caf\u00e9\n{BUSY}")).replace("\n", "\r\n").encode()
    [event] = feed(new_parser("startd"), data)
    assert event.text == f"{STAMP} {BUSY}"
    assert data[event.offset :].startswith(event.text.encode())


@pytest.mark.parametrize("stamp", [STAMP, "03/02 08:00:00", "3/2 08:00:00", "2026-03-02 08:00:00"])
def test_two_messages_on_one_line(stamp):
    text = stamped("exited with status 0", stamp).rstrip() + stamped(BUSY, stamp)
    [event] = read("startd", text)
    assert (event.time, event.offset) == (TIME, text.rindex(stamp))


def test_a_time_that_a_message_gives_is_no_second_header():
    reason = "not run since 01/05/26 10:00:00 at the latest"
    assert [
        event.reason for event in read("schedd", stamped(f"Job 7.0 put on hold: {reason}"))
    ] == [reason]


def test_a_stack_dump_is_a_crash_and_other_continuations_are_understood():
    parser = new_parser("startd")
    dump = (
        'Owner = "ada"\nuse_proxy = true\n\tindented\n\nCaught signal 11: si_code=1\n'
        "Stack dump for process 5 at timestamp 1772438400 (2 frames)\n/lib/libc.so(+0x1)[0x7f01]\n"
    )
    events = feed(parser, (stamped("Job ad was") + dump).encode())
    assert_events(events, [(e.DaemonExitedEvent, {"how": "signal", "time": TIME})])
    assert parser.counts.unrecognised == 0


@pytest.mark.parametrize("line", ["what is this?", f"02/31/26 08:00:00 {BUSY}"])
def test_what_is_not_understood_is_counted_and_shown(line):
    parser = new_parser("startd")
    assert len(feed(parser, f"{stamped('x')}{line}\n{stamped(BUSY)}".encode())) == 1
    assert (parser.counts.lines, parser.counts.unrecognised, parser.example) == (3, 1, line)


def test_a_line_beyond_the_limit_is_dropped_and_counted():
    parser = new_parser("startd")
    data = stamped(f"{BUSY}\n{'x' * 3 * ENTRY_LIMIT}\n{BUSY}").encode()
    assert [event.offset for event in feed(parser, data)] == [0, data.rindex(STAMP.encode())]
    assert (parser.counts.lines, parser.counts.dropped) == (3, 1)


def test_a_long_line_is_quoted_in_part():
    [event] = read("schedd", stamped("Job 7.0 put on hold: " + "why " * 9000))
    assert TEXT_LIMIT - 4 <= len(event.text) <= TEXT_LIMIT


def test_a_half_written_line_waits():
    data = stamped(f"{BUSY}\n{BUSY}").encode()
    events, used = new_parser("startd").feed(data[:-2], 0, Ending.PAUSE)
    assert (len(events), used) == (1, len(data) // 2)


def test_a_starter_log_without_failures_still_leaves_the_last_job_in_memory():
    run = f"Communicating with shadow {AP}\nStarting a VANILLA universe job with ID: "
    parser = new_parser("starter")
    named = feed(parser, stamped(f"{run}6.0\nERROR: old\n{run}7.0\nERROR: no room").encode())
    failed = feed(parser, stamped("Failed to start job, exiting").encode())
    assert_events(
        named + failed,
        [
            (e.AddressNamedEvent, {"offset": 0, "name": "ap.example.org"}),
            (e.StarterFailedEvent, {"job": "7.0", "reason": "ERROR: no room"}),
        ],
    )


@pytest.mark.parametrize(("ahead", "after"), [(600, 600), (-7200, 0), (3 * 86400, 0)])
def test_a_stack_dump_stays_among_its_lines_when_their_clock_disagrees(ahead, after):
    dump = f"Stack dump for process 5 at timestamp {int(TIME.timestamp()) + ahead} (2 frames)\n"
    (death,) = feed(new_parser("schedd"), (stamped("Job ad was") + dump).encode())
    assert (death.time - TIME).total_seconds() == after
