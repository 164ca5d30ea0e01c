import json

import pytest

from poolwatch.model.errors import UserError
from scripts.devtools import free_port, pools
from tests.reports import logs
from tests.reports.service import recorded, served, source_of

REJECTED = "03/01/25 12:00:00     Rejected 7.0 bob@example.org <192.0.2.1:9618>: {}\n"


@pytest.fixture
def explain(command):
    """The text, as one line."""
    return lambda *words, **options: " ".join(command("explain", *words, **options).split())


@pytest.fixture
def pasted(tmp_path):
    def paste(text):
        (tmp_path / "pasted.txt").write_text(text)
        return tmp_path / "pasted.txt"

    return paste


@pytest.fixture
def stories(command):
    return lambda *words: json.loads(command("explain", *words, "--format", "json"))["stories"]


def test_why_a_job_moved(explain):
    told = explain("job", "101.0", pools.recording("evict-rank-preemption"))
    assert (
        "moved from ep2.example.org to ep1.example.org, because its run there was evicted for a "
        "job that the machine's RANK prefers"
    ) in told
    assert "ep2 StartLog slot1: State change: preempting claim based on machine rank" in told


def test_a_story_has_each_run_and_each_line_once(stories):
    (story,) = stories("job", "101.0", pools.recording("evict-rank-preemption"))
    assert [run["outcome"] for run in story["runs"]] == ["evicted"] * 4 + ["completed"]
    times = [line["time"] for line in story["timeline"]]
    assert times == sorted(times)
    assert sum("Job was evicted" in line["text"] for line in story["timeline"]) == 4
    assert {line["host"][:2] for line in story["timeline"]} == {"ap", "cm", "ep"}


def test_one_eviction_is_explained_though_it_is_no_finding(explain, tmp_path):
    logs.write(tmp_path, [*logs.evictions("1.0", 1), logs.started("1.0", 90, "ep22.example.org")])
    told = explain("job", "1", tmp_path)
    assert "moved from ep1.example.org to ep22.example.org" in told
    assert "the machine's StartLog says why" in told
    assert "WARNING" not in told


def test_a_long_loop_is_cut_unless_verbose(explain, tmp_path):
    logs.write(tmp_path, logs.evictions("1.0", 70))
    assert "Runs (the last 20)" in explain("job", "1.0", tmp_path)
    assert explain("job", "1.0", tmp_path, "-v").count("Job was evicted.") == 70


def test_an_idle_job_gets_the_negotiators_words_and_the_failing_clause_once(explain):
    told = explain("job", "101.0", pools.recording("unmatched-requirements"))
    assert '"no match found". It has been idle for' in told
    assert "6 or more slots stood idle" in told
    assert told.count("TARGET.Memory >= RequestMemory") == 1
    assert "17 more like it" in told


def test_one_pasted_rejection(explain, pasted):
    told = explain("job", "7.0", pasted(REJECTED.format("no match found")))
    assert 'rejected it once at 2025-03-01 12:00:00 UTC: "no match found"' in told
    assert "condor_q -json" in told


def test_a_limit_is_not_taken_for_a_failing_clause(explain, pasted):
    told = explain("job", "7.0", pasted(REJECTED.format("concurrency limit reached")))
    assert "concurrency limit" in told
    assert "clause" not in told


def test_a_job_that_the_negotiator_does_not_name_points_to_its_sibling(explain, pasted):
    assert "like 7.0" in explain("job", "7.3", pasted(REJECTED.format("no match found")))


def test_a_pasted_stale_ad(explain, pasted):
    line = '03/01/25 12:00:00 \t\t**** Removing stale ad: "< slot2@ep2.example.org , 192.0.2.9 >"\n'
    told = explain("machine", "slot2@EP2", pasted(line))
    assert "dropped out of the pool once, and is still missing" in told


def test_a_machine_with_absences_and_one_without(explain):
    folder = pools.recording("stale-udp-flapping")
    assert explain("machine", "ep2", folder).count("11 seconds 4 (STARTD, MASTER)") == 3
    well = explain("machine", "ep1", folder)
    assert "ep1.example.org last had" in well
    assert "Absences" not in well


def test_jobs_of_one_number_are_told_apart_by_schedd(stories):
    folder = pools.recording("two-schedds-same-id")
    found = {s["subject"]["schedd"]: len(s["findings"]) for s in stories("job", "500.0", folder)}
    assert found == {"ap1.example.org": 0, "ap2.example.org": 1}
    (story,) = stories("job", "500.0@ap2", folder)
    assert story["subject"]["schedd"] == "ap2.example.org"


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (("job", "9.0"), "do not tell of job 9.0"),
        (("job", "first"), "not a job id"),
        (("machine", "gpu"), "they are from ap.example.org"),
        (("job", "1.0", "--server", "URL"), "either the logs to read, or --server"),
    ],
)
def test_mistakes_are_named(explain, tmp_path, words, error):
    with pytest.raises(UserError, match=error):
        explain(*words, logs.write(tmp_path, logs.evictions("1.0", 1)))


def test_a_server_tells_what_the_saved_logs_do(stories):
    with served(source_of(recorded("evict-rank-preemption")), under="/pw") as url:
        (asked,) = stories("job", "101.0@ap1", "--server", url)
    (saved,) = stories("job", "101.0", pools.recording("evict-rank-preemption"))
    assert (asked["runs"], asked["findings"]) == (saved["runs"], saved["findings"])


def test_a_servers_refusals_are_passed_on(explain, crowd):
    token = {"POOLWATCH_API_TOKEN": "sesame"}
    with served(source_of(crowd, api={"token": "sesame"})) as url:
        assert "evicted 9 times" in explain("job", "1.0", "--server", url, env=token)
        with pytest.raises(UserError, match="set POOLWATCH_API_TOKEN"):
            explain("job", "1.0", "--server", url)
        with pytest.raises(UserError, match="nothing is known of machine gpu"):
            explain("machine", "gpu", "--server", url, env=token)
    with pytest.raises(UserError, match="cannot reach"):
        explain("job", "1.0", "--server", f"127.0.0.1:{free_port()}")
