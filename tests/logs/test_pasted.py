"""Mails, tickets and transcripts are read as their writers meant them, and logs as logs."""

import gzip
import html
from email.message import EmailMessage
from pathlib import Path

import pytest

from poolwatch.config_check.hosts import load_hosts
from poolwatch.config_check.pasted import pasted_settings
from poolwatch.files.saved import saved_logs
from poolwatch.logs.names import host_of
from poolwatch.model.errors import UserError
from scripts.devtools import pools
from tests.logs.test_saved_logs import wrapped
from tests.support import engine

PASTED = Path(__file__).parents[1] / "data/pasted"
EVICTIONS = (PASTED / "eviction-loop-rank.txt").read_text()
BODY = EVICTIONS.split("\n", 2)[2]
RANK_ERROR = "03/02/26 08:0{}:00 slot1: Error evaluating rank.\n"


@pytest.fixture
def ask(tmp_path):
    def analyze(content, name="text"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return engine.analyze(tmp_path / name)

    return analyze


def found(report):
    return [(f.detector, f.cause, f.count) for f in report.findings]


def seen(report):
    return {observation.topic: observation for observation in report.observations}


def mail(text, **how):
    message = EmailMessage()
    message["From"] = "someone@example.org"
    message.set_content(text, **how)
    return message


def page(text):
    lines = (html.escape(line).replace("  ", "&nbsp; ") or "<br>" for line in text.split("\n"))
    return "<html><body>" + "".join(f"<div>{line}</div>" for line in lines)


SHAPES = {
    "as posted": EVICTIONS.encode(),
    "CRLF after accents": f"Gr\u00fc\u00dfe\n{BODY}".replace("\n", "\r\n").encode(),
    "CR alone": EVICTIONS.replace("\n", "\r").encode(),
    "a stray NUL": EVICTIONS.replace("either;", "either;\0").encode(),
    "quoted again": wrapped(BODY, 66, "> ").encode(),
    "with its own reply": (BODY + wrapped(BODY, 76, "> ")).encode(),
    "the StartLog first": "I logged".join(BODY.split("I logged")[::-1]).encode(),
    "quoted-printable": bytes(mail(f"Gr\u00fc\u00dfe\n{BODY}", cte="quoted-printable")),
    "HTML mail": bytes(mail(page(BODY), subtype="html", cte="quoted-printable")),
    "web page": f"<html><pre>{html.escape(BODY)}</pre>".encode(),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_job_log_a_startlog_and_settings_are_used_together(ask, shape):
    report = ask(SHAPES[shape])
    assert found(report) == [("eviction_loop", "machine_rank", 3)]
    assert 'RANK = (TARGET.Department =?= "geology") * 10' in report.findings[0].advice
    assert any("NegotiatorLog from" in note for note in report.input.notes)
    for line in report.findings[0].evidence:
        there = SHAPES[shape][line.offset : line.offset + 45]
        assert f"{line.time:%T}".encode() in there
        assert shape == "HTML mail" or there.startswith(line.text[:17].encode())


def test_base64_is_decoded_and_attachments_are_read(ask):
    message = mail(BODY, cte="base64")
    log = gzip.compress(RANK_ERROR.format(1).encode())
    message.add_attachment(log, maintype="application", subtype="gzip", filename="StartLog.gz")
    assert sorted(f.detector for f in ask(bytes(message), "a.eml").findings) == [
        "eviction_loop",
        "policy_error",
    ]


def test_stale_ads_are_judged_beside_the_pasted_timers():
    report = engine.analyze(PASTED / "stale-ads.txt")
    assert sorted(f.subject["machine"][:4] for f in report.findings) == ["wn31", "wn38"]
    assert {"lifetime-too-short", "udp-updates"} <= set(seen(report))
    assert "a CollectorLog (lines 8-22) and 3 lines of configuration" in report.input.notes[0]
    assert not any(file.unrecognised for file in report.input.files)


def test_one_rejection_beside_an_idle_slot_is_no_finding_but_is_told():
    report = engine.analyze(PASTED / "rejected-beside-idle-slot.txt")
    rejection = seen(report)["unmatched_job"]
    assert not report.findings
    assert "slot2@gpu4.example.org was last seen idle" in rejection.summary
    assert "START = (SlotID == 1)" in rejection.advice


def test_a_restart_between_masked_addresses_is_on_no_known_machine():
    report = engine.analyze(PASTED / "restart.md")
    assert found(report) == [("job_restart", "unknown", 1)]
    assert "10.0" not in report.findings[0].summary


def test_retyped_lines_and_a_submit_file_do_no_harm():
    report = engine.analyze(PASTED / "rank-error.txt")
    assert found(report) == [("policy_error", "rank_not_a_number", 1)]
    assert {"rank-without-target", "misspelt-knob", "unmatched_job"} <= set(seen(report))
    assert [line.text[14:21] for line in seen(report)["other_errors"].evidence] == ["loadavg"]


def test_a_transcript_names_its_hosts_and_grep_loses_no_run():
    report = engine.analyze(PASTED / "transcript.txt")
    assert sorted(f.subject["machine"] for f in report.findings) == ["wn1", "wn2"]
    assert "vm1@lab.examp was last seen idle" in seen(report)["unmatched_job"].summary
    assert "The startd on wn2 died once" in seen(report)["crash_loop"].summary
    assert "grep" in seen(report)["job_restart"].summary


@pytest.mark.parametrize(
    ("first", "second", "machines"),
    [
        ("From one of them:", "And from the next:", {"unknown-host": 1, "unknown-host-2": 1}),
        ("From one of them:", "A bit later:", {"unknown-host": 2}),
        ("This is on wn1:", "Later, on another node than wn1:", {"wn1": 1, "unknown-host": 1}),
        ("This is on wn1:", "And wn2's StartLog has it too:", {"wn1": 1, "wn2": 1}),
        ("==> a1/StartLog <==", "==> a2/StartLog <==", {"a1": 1, "a2": 1}),
        ("me@a1:~$ tail StartLog", "me@a1:~$ ssh a2 tail StartLog", {"a1": 1, "a2": 1}),
    ],
)
def test_machines_are_one_only_where_the_text_says_so(ask, first, second, machines):
    report = ask(f"{first}\n\n{RANK_ERROR.format(1)}\n{second}\n\n{RANK_ERROR.format(2)}")
    assert {f.subject["machine"]: f.count for f in report.findings} == machines


def test_lines_without_stamps_are_quoted_as_they_stand(ask):
    line = '**** Removing stale ad: "<vm2@node03.example.org , 192.0.2.x>"'
    report = ask(f"The collector keeps saying this:\n\n{line}\n")
    assert [quote.text for quote in report.findings[0].evidence] == [line]
    assert any("borrowed" in note for note in report.input.notes)


def test_settings_alone_get_an_answer_and_prose_alone_does_not(ask):
    assert "udp-updates" in seen(ask("Is this all right?\n\nUPDATE_COLLECTOR_WITH_TCP = False\n"))
    with pytest.raises(UserError, match="no HTCondor log"):
        ask("Subject: help\n\nMy jobs do not run at all.\n")


def test_pasted_ads_are_read(ask):
    ad = 'ClusterId = 7\nProcId = 0\nJobStatus = 1\nOwner = "ada"\nRequirements = false\n'
    report = ask("Why does it wait?\n\n" + wrapped(ad, 72, "> "))
    assert [group.jobs for group in report.waiting] == [["7.0"]]


def test_secrets_stay_out_of_what_is_said_of_a_paste(ask):
    report = ask(
        f"Look at this one:\n\n{RANK_ERROR.format(1)}03/02/26 08:02:00 Failed: password=hunter2\n"
        "\nAnd at this from my program:\n\n03/02/26 08:03:00 token=hunter2\n"
    )
    assert "other_errors" in seen(report)
    assert "hunter2" not in repr(report)


@pytest.mark.parametrize("name", ["evict-rank-preemption", "dag-node-failed"])
def test_no_real_log_is_taken_for_a_paste_under_any_name(tmp_path, name):
    for number, log in enumerate(sorted(pools.recording(name).glob("*/*"))):
        content = log.read_bytes()
        for part in content, content[len(content) // 2 :]:
            (path := tmp_path / f"{number}.txt").write_bytes(part)
            with saved_logs([str(path)], engine.plugins().settings, ()) as logs:
                assert not logs.pastes, log.name


@pytest.mark.parametrize(
    ("sinful", "host"),
    [
        ("<192.0.2.44:9618?addrs=192.0.2.44-9618&alias=wn2", "192.0.2.44"),
        ("<192.0.2.44:9618?alias=wn2...>", "192.0.2.44"),
        ("<x.x.x.44:9618>", "x.x.x.44"),
        ("<192.0.2.4", ""),
        ("<192.0.x.x:9618>", ""),
        ("<...>", ""),
        ("<xyz:9618>", "xyz"),
    ],
)
def test_an_address_names_a_host_only_if_enough_is_left(sinful, host):
    assert host_of(sinful) == host


def test_check_config_keeps_line_numbers_and_mends_only_what_a_mail_wrapped():
    long = 'RANK = (TARGET.Department =?= "geology") * 10 + (TARGET.Owner =?='
    text = (
        f'Hi all,\n\n> {long}\n> "ada")\n> START = (true\n> || false)\nKILL = False is all we set\n'
    )
    assert pasted_settings(text.encode()) == [f'\n\n{long} "ada")\n\nSTART = (true\n']


def test_a_knob_that_is_set_again_is_of_another_host(tmp_path):
    (tmp_path / "mail").write_text(
        "Here is the one:\nSTART = True\n\nAnd the other:\nSTART = False\n"
    )
    assert len(load_hosts([str(tmp_path / "mail")])) == 2


def test_a_comment_without_its_mark_is_still_a_fault_of_a_file():
    assert pasted_settings(b"START = True\nthis is the rank of it\nRANK = 0\n") is None


def test_a_bare_excerpt_with_an_error_gets_no_all_clear(ask):
    report = ask(
        "03/02/26 08:00:00 Event: ULOG_JOB_HELD for HTCondor Node A (7.0.0) {}\n"
        "03/02/26 08:00:00   Hold reason: out of luck\n"
    )
    assert not report.all_clear
    assert "out of luck" in seen(report)["other_errors"].evidence[0].text


def test_the_wrapped_end_of_a_dagman_out_names_the_dag_and_its_node(ask):
    [log] = pools.recording("v25-dag-node-failed").glob("*/*.dagman.out")
    end = "".join(log.read_text().splitlines(keepends=True)[-45:])
    [finding] = ask("What went wrong here?\n\n" + wrapped(end, 72, "> ")).findings
    assert finding.summary.startswith("DAG pipeline.dag (job 101.0) failed. Node right (job 109.0)")


def test_a_rejection_is_no_news_once_the_job_has_started(ask):
    start = "001 (512.001.000) 2025-06-10 14:21:00 Job executing on host: <192.0.2.9:9618>\n"
    text = (PASTED / "rejected-beside-idle-slot.txt").read_text()
    assert "unmatched_job" not in seen(ask(f"{text}\n{start}"))
