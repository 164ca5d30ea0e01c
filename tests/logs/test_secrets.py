import re

import msgspec
import pytest

from poolwatch.logs.decoding import clean
from poolwatch.logs.patterns import LinePattern
from poolwatch.model import wire
from poolwatch.redaction import redact
from tests.logs import daemon_lines, job_events
from tests.logs.daemon_lines import OLD
from tests.logs.reading import feed, new_parser, stamped
from tests.redaction.cases import SECRETS
from tests.support import engine


def test_terminal_controls_are_disarmed_and_latin_1_is_read():
    assert redact("a\x1b[2J\x9b\u202eb") == "a\ufffd[2J\ufffd\ufffdb"
    assert clean("caf\xe9") == clean("caf\xc3\xa9") == "caf\u00e9"


def _all_that_gets_out(kind, text):
    every_line = LinePattern("any", re.compile("(?s)(?P<all>.*)"), "pool")
    out = b""
    for patterns in (), [every_line]:
        parser = new_parser(kind, patterns=patterns)
        out += b"".join(wire.encode(feed(parser, text.encode())))
        out += msgspec.json.encode([parser.save(), parser.example])
    return out.decode()


@pytest.mark.parametrize("secret", [text for text, _ in SECRETS])
def test_no_parser_lets_a_secret_out(secret):
    for kind, cases in daemon_lines.CASES.items():
        lines = [line for messages, *_ in cases for line in messages.split("\n")]
        lines += [f"ERROR: {secret}", secret]
        text = f"{secret}\n" + "".join(stamped(f"{line} {secret}") for line in lines)
        assert "424242" not in _all_that_gets_out(kind, text), kind
    ad = {"EventTypeNumber": 12, "EventTime": "2026-03-02T08:00:00", "Cluster": 7, "Proc": 0}
    ad |= {"HoldReason": secret, "Arguments": "424242"}
    text = f"{secret}\n{job_events.as_json(ad)}{job_events.as_xml(ad)}"
    for code, rest, _ in job_events.CASES:
        text += job_events.as_text(code, f"{rest}\n".replace("\n", f" {secret}\n"))
    assert "424242" not in _all_that_gets_out("events", text)


def test_a_secret_is_masked_before_a_long_line_is_cut():
    text = stamped(f"{'x' * 1950} https://ada:424242{'a' * 50}@example.org/in")
    assert "424242" not in _all_that_gets_out("starter", text)


@pytest.mark.parametrize("end", ["Universit\u00e0", "\u00c5"])
def test_a_last_letter_that_ends_in_a_byte_like_a_space_is_kept(end):
    daemon = stamped(f"Job 7.0 put on hold: {end}")
    event = job_events.as_text(9, f"Job was aborted.\n\tfrom {end}")
    for kind, text in ("schedd", daemon), ("events", event):
        out = _all_that_gets_out(kind, text)
        assert f'{end}"' in out
        assert "\u00c3" not in out


@pytest.mark.parametrize(
    "text",
    [
        stamped("About to exec /bin/a first") + "424242 is more of it\n",
        "24242299#7#424242ab was cut off\n",
        "ab424242cd00112233445566 was cut off\n",
        "KEY=424242 was cut off\n",
    ],
)
def test_the_example_of_what_was_not_understood_is_no_piece_of_a_secret(text):
    parser = new_parser("starter")
    feed(parser, (text + stamped("x")).encode())
    assert "[redacted]" in parser.example
    assert "424242" not in parser.example


def test_a_report_quotes_the_reason_without_the_secret(tmp_path):
    run = job_events.as_text(1, f"Job executing on host: {OLD}#1142424299#7")
    held = "Job was held.\n\tCannot fetch https://ada:424242@example.org/in\n\tCode 13 Subcode 2"
    text = run + job_events.as_text(12, held) + job_events.as_text(13, "Job was released.")
    (tmp_path / "job.log").write_text("".join(text.replace(" 08:", f" 1{n}:") for n in range(3)))
    report = msgspec.json.encode(engine.analyze(tmp_path)).decode()
    assert "https://[redacted]@example.org/in" in report
    assert "424242" not in report
