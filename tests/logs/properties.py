"""What must hold for any bytes at all. The seeded tests and the fuzzer both check it."""

import random
import re
from zoneinfo import ZoneInfo

import msgspec

from poolwatch.logs.patterns import LinePattern
from poolwatch.logs.recognise import PARSERS, looks_like_daemon_log, recognise
from poolwatch.logs.stamps import TimeFormat
from poolwatch.model import wire
from tests.logs import daemon_lines, job_events, other_lines
from tests.logs.reading import feed, new_parser, stamped

KINDS = sorted(PARSERS.keys() - {"forwarded", "match"})
ZONE = ZoneInfo("Europe/Paris")
_STAMPS = ("03/02/26 08:00:0", "10/25/26 02:30:0", "12/31 23:59:5", "1/1 00:00:0", "177243840")
_AD = {"EventTime": "2026-03-02T08:00:00", "Cluster": 7, "Proc": 0, "HoldReason": "<why>"}
_KERNEL = LinePattern("kernel", re.compile(r"kernel: (?P<said>.*)"), "machine")


def samples(kind):
    """Short, sound logs that between them have every message that the parser knows."""
    if kind == "events":
        ads = [{"EventTypeNumber": code, **_AD} for code in (1, 4, 12)]
        texts = [job_events.as_text(code, rest) for code, rest, _ in job_events.CASES]
        texts += [job_events.as_text(9, "Job was aborted.", f"{stamp}1") for stamp in _STAMPS]
        texts += [form(ad) for ad in ads for form in (job_events.as_json, job_events.as_xml)]
    elif kind == "system":
        texts = [
            stamped(line, stamp)
            for line in other_lines.SYSTEM
            for stamp in other_lines.SYSTEM_STAMPS
        ]
    else:
        cases = (
            [(text,) for text in other_lines.DAGMAN]
            if kind == "dagman"
            else daemon_lines.CASES[kind]
        )
        texts = [stamped(case[0], f"{_STAMPS[0]}{n % 10}") for n, case in enumerate(cases)]
        texts += [stamped(cases[0][0], f"{stamp}1") for stamp in _STAMPS]
    return [text.encode() for text in texts]


def parser_of(kind):
    if kind == "system":  # It gives events only for patterns.
        return new_parser(kind, ZONE, time_format="%b %d %H:%M:%S", patterns=[_KERNEL])
    return new_parser(kind, ZONE)


def check_parser(kind, data, seed):
    chance = random.Random(seed)
    whole, split = parser_of(kind), parser_of(kind)
    events = feed(whole, data)
    assert feed(split, data, iter(lambda: chance.choice((1, 7, 60, 400)), 0)) == events
    assert split.counts.lines == whole.counts.lines

    assert len({(event.offset, event.index) for event in events}) == len(events)
    assert all(0 <= event.offset < len(data) for event in events)
    assert not any(mark in event.text for event in events for mark in "\x1b\x9b\r\0")
    if events:
        sent = [msgspec.structs.replace(event, v=event.added_in) for event in events]
        assert wire.decode(b"\n".join(wire.encode(events))) == (sent, [])
    restored = parser_of(kind)
    restored.restore(msgspec.json.decode(msgspec.json.encode(whole.save())))
    # A set is saved in any order.
    assert restored.save() | {"memory": restored.memory} == whole.save() | {"memory": whole.memory}
    return events


def check_recognising(data):
    head = recognise(data, "Log", TimeFormat())
    assert head is None or head.kind in PARSERS
    looks_like_daemon_log(data)
