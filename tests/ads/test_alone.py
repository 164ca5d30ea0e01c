"""Ads as people bring them: in any form, alone or beside logs."""

import json
import sys
from datetime import timedelta
from xml.sax.saxutils import escape

import pytest

from poolwatch.ads.formats import is_ads
from poolwatch.drivers.explanation import explain
from poolwatch.model.errors import UserError
from poolwatch.model.subjects import Subject
from tests.ads.builders import NOW, job, printed, slot
from tests.support import engine
from tests.support.logs import AP, START, Logs, sinful

HELD = {
    "JobStatus": 5,
    "HoldReason": "Job has gone over cgroup memory limit of 128 megabytes.",
    "HoldReasonCode": 34,
    "HoldReasonSubCode": 102,
}


def expression_in(value):
    return value[6:-2] if str(value).startswith("/Expr(") else None


def long(ads):
    return "\n".join(
        "".join(f"{name} = {expression_in(v) or json.dumps(v)}\n" for name, v in ad.items())
        for ad in ads
    )


def xml(ads):
    def element(value):
        if isinstance(value, bool):
            return f'<b v="{"ft"[value]}"/>'
        tag = "e" if expression_in(value) else "s" if isinstance(value, str) else "i"
        return f"<{tag}>{escape(expression_in(value) or str(value))}</{tag}>"

    body = ("".join(f'<a n="{n}">{element(v)}</a>\n' for n, v in ad.items()) for ad in ads)
    return f'<?xml version="1.0"?>\n<classads>\n<c>\n{"</c><c>".join(body)}</c>\n</classads>\n'


FORMS = {
    "json": printed,
    "jsonl": lambda ads: "\n".join(map(json.dumps, ads)),
    "long": long,
    "xml": xml,
    "with a banner": lambda ads: f"\n\n-- Schedd: ap1 : <192.0.2.1:9618?...\n{long(ads)}",
    "from a Windows terminal": lambda ads: f"C:> condor_q -l\n{long(ads)}".replace("\n", "\r\n"),
    "from a web page": lambda ads: f"```\n{long(ads)}```\n".replace(" ", "\u00a0"),
    "a history file": lambda ads: "".join(f"{long([ad])}*** Offset = 0\n" for ad in ads),
}


@pytest.fixture
def analyze(tmp_path):
    def analyze(**files):
        for name, content in files.items():
            (tmp_path / name).write_text(content if isinstance(content, str) else printed(content))
        return engine.analyze(tmp_path)

    return analyze


def stories(folder, job_id):
    return explain(Subject("job", job_id), [str(folder)], engine.plugins(), lambda *_: None).stories


@pytest.mark.parametrize("form", FORMS)
def test_every_form_names_the_clause(analyze, form):
    queue = [job(proc=n, RequestMemory=9999, EnteredCurrentStatus=NOW - 595) for n in range(7)]
    (group,) = analyze(q=FORMS[form](queue), s=FORMS[form]([slot(), slot("ep2")])).waiting
    assert (group.count, group.cause, group.stuck) == (7, "job_requirements", True)
    assert (group.jobs[-1], group.longest_seconds) == ("7.4", 600)
    assert "RequestMemory is 9999 and Memory is 2048" in group.summary


@pytest.mark.parametrize(
    ("attributes", "cause", "words"),
    [
        ({"LastRejMatchReason": "no match found "}, "no_match", "condor_status"),
        ({"LastRejMatchReason": "concurrency limit db reached"}, "concurrency_limit", "db"),
        ({"LastRejMatchReason": "insufficient priority"}, "priority", "condor_userprio"),
        ({"LastRejMatchReason": "submitter limit exceeded"}, "share", "condor_userprio"),
        ({"JobUniverse": 7}, "needs_no_slot", "scheduler universe"),
        ({"DeferralTime": NOW + 7200}, "needs_no_slot", "deferral_time"),
        ({}, "unknown", "condor_status"),
    ],
)
def test_an_idle_job_without_slot_ads(analyze, attributes, cause, words):
    (group,) = analyze(q=[job(**attributes)]).waiting
    assert group.cause == cause
    assert words in group.summary + group.advice


def test_a_rejection_holds_for_like_jobs_only(analyze):
    rejected = job(AutoClusterId=1, LastRejMatchReason="concurrency limit db reached")
    queue = [rejected, job(proc=1, AutoClusterId=1), job(proc=2, AutoClusterId=2)]
    found = {group.cause: group.jobs for group in analyze(q=queue).waiting}
    assert found == {"concurrency_limit": ["7.0", "7.1"], "unknown": ["7.2"]}


def test_a_rejection_from_before_its_last_run_is_stale(analyze):
    old = {"LastRejMatchReason": "no match found", "LastRejMatchTime": NOW - 900}
    assert analyze(q=[job(EnteredCurrentStatus=NOW, **old)]).waiting[0].cause == "unknown"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (long([job()]).replace("RequestCpus = 1", "RequestCpus = (1 +"), "line 8"),
        (long([job()]) + 'Cmd = "/bin/sl', "line 12"),
        (xml([job()])[:-20], "middle of an ad"),
        (printed([job()])[:-20], "whole JSON list"),
        (printed([job(JobStatus="1")]), "need numbers"),
    ],
)
def test_damage_is_refused_with_its_place(analyze, content, words):
    with pytest.raises(UserError, match=words):
        analyze(q=content)


def test_the_missing_extra_is_named(analyze, monkeypatch):
    monkeypatch.setitem(sys.modules, "classad2", None)
    with pytest.raises(UserError, match=r"`ads` extra.*pip install htcondor"):
        analyze(q=long([job()]))


def test_prose_and_configuration_are_no_ads():
    assert not is_ads(b"Hello,\nmy job has\nJobStatus = 1\nClusterId = 7\nWhy?\n")
    assert not is_ads(b"START = true\nMEMORY = 1024\n")


def test_held_jobs_are_classified_as_in_a_log(analyze):
    report = analyze(q=[job(proc=n, EnteredCurrentStatus=NOW - n, **HELD) for n in range(25)])
    assert [(f.detector, f.cause, f.count) for f in report.findings] == [
        ("hold_surge", "memory", 25)
    ]


def test_ads_feed_the_tally(analyze):
    used = {"NumJobStarts": 1, "ResidentSetSize": 200 * 1024}
    ended = {"JobStatus": 4, "JobCurrentStartDate": NOW - 900, "EnteredCurrentStatus": NOW}
    queue = [job(**HELD, **used), job(proc=1), job(proc=2, JobStatus=2), job(proc=3, JobStatus=3)]
    jobs = analyze(q=queue, h=[job(proc=4 + n, ExitCode=n, **ended) for n in (0, 1)]).jobs
    assert jobs.summary == "6 jobs: 1 completed, 1 failed, 1 held, 1 removed, 1 waiting, 1 running."
    assert (jobs.groups[0].need.used, jobs.groups[0].need.requested) == (200, 128)


@pytest.mark.parametrize(
    ("files", "headline"),
    [
        ({"q": [job("false"), job(proc=1, JobStatus=2)], "s": [slot()]}, "1 idle job cannot start"),
        ({"q": [job(), job(proc=1, JobStatus=2)]}, "do not show why"),
        ({"q": [job(JobStatus=2)], "s": printed([slot()])[:-9]}, "could not be read"),
        ({"s": [slot()]}, "slot ads alone"),
    ],
)
def test_no_false_all_clear(analyze, files, headline):
    report = analyze(**files)
    assert headline in report.headline
    assert not report.all_clear


def test_no_secret_of_an_ad_is_kept(analyze, tmp_path):
    reason = "Transfer of https://bob:hunter2@example.org/f?sig=hunter2 failed"
    report = analyze(q=[job(**HELD | {"HoldReason": reason})])
    (story,) = stories(tmp_path, "7.0")
    assert "Transfer of https" in repr(story)
    assert "hunter2" not in repr((report, story))


def test_a_history_ad_outranks_an_older_queue_ad(analyze, tmp_path):
    times = {"QDate": NOW - 99, "JobCurrentStartDate": NOW + 10, "EnteredCurrentStatus": NOW + 70}
    done = job(JobStatus=4, ExitBySignal=True, ExitSignal=9, NumJobStarts=3, **times)
    del done["ServerTime"]
    assert analyze(q=[job(QDate=NOW - 99)], history=[done]).waiting == []
    (story,) = stories(tmp_path, "7.0")
    assert [(run.outcome, run.signal, run.seconds) for run in story.runs] == [("completed", 9, 60)]
    assert "3 starts" in " ".join(story.summary)


@pytest.mark.parametrize("hours_off", [0, -7, 5.5])
@pytest.mark.parametrize("log_has_the_hold", [False, True])
def test_a_job_in_a_log_and_an_ad_counts_once(tmp_path, hours_off, log_has_the_hold):
    logs = Logs(tmp_path)
    logs.event("7.0", 0, 0, f"Job submitted from host: {sinful(AP)}")
    logs.event("7.0", 60, 1, f"Job executing on host: {sinful('ep1')}")
    if log_has_the_hold:
        logs.hold("7.0", 600, HELD["HoldReason"], 34, 102)
    zero = int((START + timedelta(hours=hours_off)).timestamp())
    times = {"QDate": zero, "JobCurrentStartDate": zero + 59, "EnteredCurrentStatus": zero + 600}
    times["JobCurrentStartExecutingDate"] = zero + 60
    ad = job(GlobalJobId=f"main@{AP}#7.0#{zero}", ServerTime=zero + 900, **times, **HELD)
    (logs.write() / "q").write_text(printed([ad]))
    (story,) = stories(tmp_path, "7.0")
    assert (story.state, story.owner) == ("held", "alice")
    assert [(run.outcome, run.seconds) for run in story.runs] == [("held", 540)]
    report = engine.analyze(tmp_path)
    assert (report.counters["holds"], report.jobs.summary) == ({"memory": 1}, "1 job: 1 held.")


def test_an_idle_ad_is_overtaken_by_the_log(tmp_path):
    logs, zero = Logs(tmp_path), int(START.timestamp())
    logs.event("7.0", 0, 0, f"Job submitted from host: {sinful(AP)}")
    logs.run("7.0", 600, 60, "ep1", "exit", daemons=False)
    times = {"QDate": zero, "EnteredCurrentStatus": zero, "ServerTime": zero + 300}
    (logs.write() / "q").write_text(printed([job(GlobalJobId=f"{AP}#7.0#1", **times)]))
    assert engine.analyze(tmp_path).waiting == []
    assert [story.state for story in stories(tmp_path, "7.0")] == ["completed"]
