"""Runs one parser over bytes, as a shipper would."""

from datetime import UTC, datetime
from itertools import repeat

from poolwatch.logs.parser import ENTRY_LIMIT, Ending
from poolwatch.logs.recognise import PARSERS
from poolwatch.logs.stamps import Clock, TimeFormat

HOST = "host.example.org"
STAMP = "03/02/26 08:00:00"
TIME = datetime(2026, 3, 2, 8, tzinfo=UTC)


def new_parser(kind, zone=UTC, start=TIME, time_format="", patterns=()):
    clock = Clock(TimeFormat(time_format), zone, start)
    return PARSERS[kind](HOST, "Log", "source", clock, patterns, everything=True)


def feed(parser, data, sizes=None):
    """The events, with the bytes arriving in pieces of these sizes."""
    events, offset, arrived = [], 0, 0
    sizes = iter(sizes or repeat(ENTRY_LIMIT))
    while offset < len(data):
        arrived = min(arrived + next(sizes), offset + ENTRY_LIMIT, len(data))
        ending = Ending.END if arrived == len(data) else Ending.MORE
        more, used = parser.feed(data[offset:arrived], offset, ending)
        events, offset = events + more, offset + used
    return events


def read(kind, text, **options):
    return feed(new_parser(kind, **options), text.encode())


def stamped(messages, stamp=STAMP):
    return "".join(f"{stamp} {message}\n" for message in messages.split("\n"))


def assert_events(events, expected):
    """`expected` has each event's type, and those of its fields that matter."""
    assert [type(event) for event in events] == [kind for kind, _ in expected]
    for event, (_, fields) in zip(events, expected, strict=True):
        assert {name: getattr(event, name) for name in fields} == fields
