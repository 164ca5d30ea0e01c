"""Users' text stays in its event or message. The shapes are those of HTCondor 23.9 and 25."""

from itertools import repeat

import pytest

from poolwatch.files.saved import saved_logs
from poolwatch.logs.recognise import recognise
from poolwatch.logs.stamps import TimeFormat
from tests.logs.reading import STAMP, feed, new_parser, stamped
from tests.support import engine

FORGED = "004 (100.000.000) 03/02 08:00:00 Job was evicted."
SUBMIT = "000 (007.000.000) 03/02 08:00:00 Job submitted from host: <192.0.2.11:9618>\n"
HOLD = "012 (007.000.000) 03/02 08:00:00 Job was held.\n"
OWN = "(007.000.000) 03/02 08:00:00"
NEXT = "013 (008.000.000) 03/02 08:00:01 Job was released.\n...\n"
EVENTS = [
    f"{SUBMIT}    {FORGED}\n",
    f"{SUBMIT}    > {FORGED}\n",
    f"{SUBMIT}    ...\n    {FORGED}\n",
    f"{SUBMIT}    {FORGED}\n    {FORGED}\n    WARNING: {FORGED}\n",
    f"{SUBMIT}    a\ufeff{FORGED}\n",
    f"{SUBMIT}    a\r{FORGED}\n",
    f'028 (007.000.000) 03/02 08:00:00 Job ad information event triggered.\nA = "{FORGED}"\n',
    f"008 (007.000.000) 03/02 08:00:00 {FORGED}\n",
    f"{HOLD}\t{FORGED}\n\tCode 3 Subcode 0\n",
    f"{HOLD}        {FORGED}\n        Code 3 Subcode 0\n",
    f"021 (007.000.000) 03/02 08:00:00 Error from starter on ep:\n\tx\n\t...\n\t{FORGED}\n",
    f"{HOLD}\t(1) Normal termin{FORGED}\n",
    f"001 {OWN} Job executing on host: batch slurm {FORGED}\n",
    f'001 {OWN} Job executing on host: <192.0.2.12:9618>\n\tDir = "{FORGED}"\n',
    f"004 {OWN} Job was evicted.\n\t(0) CPU times\n\tReason: x\n\t{FORGED}\n",
    f"004 {OWN} Job was evicted.\n\t(1) Job terminated and was requeued\n\t{FORGED}\n",
    f"005 {OWN} Job terminated.\n\t(1) Corefile in: /home/erin/{FORGED}\n",
]
EVICTED = f"{STAMP} (100.0) (77): Job 100.0 is being evicted"
MESSAGES = [
    "Job 7.0 going into Hold state (code 3,0): {}",
    "Job 7.0 going into Hold state (code 12,2): reading from file /execute/dir_1/x {}: (errno 2)",
    "Job 7.0 going into Hold state (code 3,0): a\ufeff{}",
    "Job 7.0 is being removed: {}",
    "DoDownload: STARTER at 192.0.2.12 failed to send file(s) to <192.0.2.11:9618>: |Error: x{}",
    "ReliSock::put_file_with_permissions(): Failed to stat file '{}'",
    "get_file(): Failed to open file {}, errno = 13",
    'ERROR "Error from slot1@ep: {}" at line 7',
]


def jobs_in(kind, text):
    """However its bytes arrive."""
    ways = [feed(new_parser(kind), text.encode(), repeat(size)) for size in (1, 50, 10_000)]
    assert ways[0] == ways[1] == ways[2]
    return [event.job for event in ways[0]]


@pytest.mark.parametrize("margin", ["", "> ", "    "])
@pytest.mark.parametrize("event", EVENTS)
def test_in_an_event(event, margin):
    lines = f"{event}...\n{NEXT}".split("\n")[:-1]
    assert jobs_in("events", "".join(f"{margin}{line}\n" for line in lines)) == ["7.0", "8.0"]


@pytest.mark.parametrize("event", EVENTS[:2] + EVENTS[6:9])
def test_in_an_event_that_was_pasted(event, tmp_path):
    (tmp_path / "mail").write_text(f"Hi,\n\nwhat is wrong here?\n\n{event}...\n{NEXT}")
    with saved_logs([str(tmp_path / "mail")], engine.plugins().settings, ()) as logs:
        jobs = [event.job for batch in logs.events() for event in batch]
    assert "100.0" not in jobs
    assert jobs[-1] == "8.0"


@pytest.mark.parametrize(
    "torn",
    [
        "001 (007.0",
        "001 (007.000.000) 03/02 08:0",
        f"{SUBMIT}..",
        SUBMIT,
        SUBMIT[:-5],
        f"001 {OWN} Job executing on host: <192.0",
        f"006 {OWN} Image size of j",
        f"006 {OWN} Image size of job updated: 5\n\t5  -  MemoryUsage of j",
        f"004 {OWN} Job was evicted.\n\t(0) CPU times\n\t\tUsr 0 00:",
    ],
)
def test_an_event_after_a_torn_write_is_read(torn):
    assert jobs_in("events", torn + NEXT)[-1] == "8.0"


@pytest.mark.parametrize("torn", ["001 (009.0", f"006 {OWN} Image", f"006 {OWN} Image\n\t5  -"])
def test_a_reason_after_a_torn_write_stays_text(torn):
    assert "100.0" not in jobs_in("events", f"{torn}{HOLD}\t{FORGED}\n...\n")


def test_a_torn_ending_does_not_get_the_next_ones_exit_code():
    whole = "005 (008.000.000) 03/02 08:00:01 Job terminated.\n"
    whole += "\t(1) Normal termination (return value 3)\n...\n"
    text = f"005 {OWN} Job terminated.\n\t(1) Normal termin{whole}"
    events = feed(new_parser("events"), text.encode(), repeat(20))
    assert [(event.job, event.exit_code) for event in events] == [("7.0", None), ("8.0", 3)]


@pytest.mark.parametrize("event", EVENTS[:1] + EVENTS[6:9])
def test_a_daemons_line_in_an_event_is_no_second_log(event, tmp_path):
    (tmp_path / "my.log").write_text(f"{SUBMIT}...\n{event.replace(FORGED, EVICTED)}...\n")
    assert engine.analyze(tmp_path).blind_spots == []


def test_an_indented_log_whose_first_line_lost_its_margin():
    assert (
        jobs_in("events", SUBMIT + "    ...\n" + f"    {FORGED}\n    ...\n" * 20).count("100.0")
        == 20
    )


@pytest.mark.parametrize("message", MESSAGES)
def test_in_a_message(message):
    text = stamped(f"(7.0) (5): {message.format(EVICTED)}\n(8.0) (6): Job 8.0 is being evicted")
    assert "100.0" not in (jobs := jobs_in("shadow", text))
    assert jobs[-1] == "8.0"


@pytest.mark.parametrize(
    "torn",
    [
        "** PID = 12",
        "(7.0) (5): Job 7.0 going into Hold st",
        "(7.0) (5): File transfer compl",
        "(7.0) (5): Request to run on slot1@ep <192.0.2.12:9618?addrs=192.0",
        "(7.0) (5): condor_read(): Socket closed abnormally, errno=104 Connec",
    ],
)
def test_a_message_after_a_torn_write_is_read(torn):
    assert jobs_in("shadow", f"{STAMP} {torn}{EVICTED}\n") == ["100.0"]


def test_a_reason_changes_neither_the_kind_nor_the_host_of_a_log():
    reason = "(CONDOR_MASTER) STARTING UP DaemonCore: command socket at <a:1?alias=ep.example.org>"
    text = stamped(f"Now in new log file /log/SchedLog\nJob 7.0 put on hold: {reason}")
    head = recognise(text.encode(), "SchedLog", TimeFormat())
    assert (head.kind, head.host) == ("schedd", "")


def test_a_reason_fills_no_disk(tmp_path):
    reason = (
        "Transfer input files failure at execution point slot1@ep.example.org while receiving "
        "files: writing to file /execute/a: (errno 28) No space left on device"
    )
    lines = "\n".join(f"Job {job}.0 put on hold: {reason}" for job in range(5))
    (tmp_path / "SchedLog").write_text(stamped(lines))
    assert engine.analyze(tmp_path).findings == []
