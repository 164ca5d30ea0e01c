import re

import msgspec
import pytest

from poolwatch.logs.patterns import LinePattern
from poolwatch.logs.redaction import clean, redact
from poolwatch.model import wire
from tests.logs import daemon_lines, job_events
from tests.logs.daemon_lines import NEW, OLD
from tests.logs.reading import feed, new_parser, stamped
from tests.support import engine

# Whatever must not get out has "424242" in it.
SECRETS = [
    (f"{OLD}#1142424299#7", f"{OLD}[redacted]"),
    (f"({OLD}#1142424299#7#42424211)", f"({OLD}[redacted])"),
    (f'{NEW}#1700000000#7#[Encryption="YES";Integrity="YES";]ab424242cd x', f"{NEW}[redacted] x"),
    ("startd_1_a#1700000000#7#424242ab", "startd_1_a[redacted]"),
    ('[Encryption="YES";]424242ab', "[redacted]"),
    ('ClaimId = "424242"', "ClaimId = [redacted]"),
    ('ChildClaimIds  =  { "424242" }', "ChildClaimIds  =  [redacted]"),
    ('TransferKey = "1#424242"', "TransferKey = [redacted]"),
    ('Environment = "A=424242 B=1"', "Environment = [redacted]"),
    ("Env = A=424242", "Env = [redacted]"),
    ("JavaProc: Args=-x 424242", "JavaProc: Args=[redacted]"),
    ("Daemon Args: 424242", "Daemon Args: [redacted]"),
    ("About to exec /bin/a -p 424242", "About to exec /bin/a [redacted]"),
    (
        "Using wrapper /bin/w to exec /bin/a 424242",
        "Using wrapper /bin/w to exec /bin/a [redacted]",
    ),
    ("Attempting to run: docker -e 424242", "Attempting to run: [redacted]"),
    (
        "Create_Process(/bin/a,1,424242, ...) failed: x",
        "Create_Process(/bin/a,[redacted], ...) failed: x",
    ),
    ("Create_Process(a 424242, ...) failed", "Create_Process(a [redacted], ...) failed"),
    (
        "'/a' with arguments : (errno=1 424242: (errno=8: 'x')",
        "'/a' with arguments [redacted]: (errno=8: 'x')",
    ),
    (
        "'/a' with arguments 424242: Permission denied",
        "'/a' with arguments [redacted]: Permission denied",
    ),
    ("bad eyJhbGciOiJIUzI1NiJ9.eyJ424242.c2ln here", "bad [redacted] here"),
    ("Authorization: Bearer abc424242def", "Authorization: Bearer [redacted]"),
    ("https://ada:424242@example.org/a", "https://[redacted]@example.org/a"),
    ("s3://ada:42/424242@example.org/a", "s3://[redacted]@example.org/a"),
    (
        "get 'https://example.org/a?sig=424242&b=1' failed",
        "get 'https://example.org/a?[redacted]' failed",
    ),
    ("AWS_SECRET_ACCESS_KEY=424242 was refused", "AWS_SECRET_ACCESS_KEY=[redacted] was refused"),
    ('password = "a 424242" was refused', "password = [redacted] was refused"),
    ("KEYPRINTF: [16] 424242", "KEYPRINTF: [redacted]"),
]
READABLE = [
    '(TARGET.AccountingGroup =?= "group_a") * 20 + (Env == "prod") + (HasToken =!= undefined)',
    "ifThenElse(RequestMemory >= 2048 && Args != 3, 10, 0)",
    f"Request to run on slot1@ep {NEW} was ACCEPTED",
    "Transfer input files failure: reading from file /home/ada/in#1: (errno 2) No such file",
    "Error from slot1@ep: fetching https://example.org:8443/a/b@2x.png gave 404 (retries=3)",
    "Create_Process(/bin/a): child failed with errno 8",
    "The bearer credential has expired, so no token was sent",
    "ap.example.org#7.0#1700000000",
    "caf\u00e9 \u6f22\u5b57",
]


@pytest.mark.parametrize(("text", "masked"), SECRETS)
def test_secrets_are_masked(text, masked):
    assert redact(text) == masked


@pytest.mark.parametrize("text", READABLE)
def test_ordinary_text_stays(text):
    assert redact(text) == text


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
