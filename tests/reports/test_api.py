from contextlib import ExitStack

import pytest

from poolwatch.drivers.analysis import analyse
from poolwatch.engine.pipeline import Pipeline
from poolwatch.reports.service import Service
from poolwatch.web import selector
from scripts.devtools import free_port, pools
from tests.reports.service import ask, get, plugins_with, recorded, served, source_of


@pytest.fixture(scope="module")
def url(crowd):
    with served(source_of(crowd)) as address:
        yield address


def jobs(report):
    return [finding["subject"]["job"] for finding in report["findings"]]


def test_open_findings_come_by_default_and_worst_first(url):
    report = get(f"{url}/api/findings")
    assert (report["total"], report["omitted"], report["next_offset"]) == (120, 0, None)
    assert jobs(report)[:2] == ["1.0", "2.0"]
    assert report["missing_partitions"] == []
    assert report["read_to"] == "2025-03-01T12:09:09Z"


def test_pages_hold_each_finding_once_and_say_what_they_leave_out(url):
    seen, offset = [], 0
    while offset is not None:
        page = get(f"{url}/api/findings?state=all&limit=50&offset={offset}")
        assert page["omitted"] == 121 - len(page["findings"])
        assert [incident["findings"] for incident in page["incidents"]] == [120, 1]
        seen += jobs(page)
        offset = page["next_offset"]
    assert seen == jobs(get(f"{url}/api/findings?state=all"))
    assert len(set(seen)) == 121


@pytest.mark.parametrize("query", ["limit=0", "offset=500"])
def test_an_empty_page_does_not_lead_a_client_round_in_circles(url, query):
    page = get(f"{url}/api/findings?{query}")
    assert (page["findings"], page["next_offset"], page["omitted"]) == ([], None, 120)


def test_incidents_are_limited_to_the_worst(url):
    report = get(f"{url}/api/findings?incidents=1")
    assert [incident["detector"] for incident in report["incidents"]] == ["eviction_loop"]
    assert report["omitted_incidents"] == 1


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("state=resolved", ["1.1"]),
        ("detector=shadow_exception_loop", ["2.0"]),
        ("detector=shadow_exception_loop&cause=disk", []),
        ("cause=starter_error&severity=&state=", ["2.0"]),
        ("search=EP333", ["2.0"]),
        ("search=1.119@ap", ["1.119"]),
        ("search=starter+error", ["2.0"]),
        ("id=nothing", []),
    ],
)
def test_filters(url, query, expected):
    report = get(f"{url}/api/findings?{query}")
    assert jobs(report) == expected
    assert sum(incident["findings"] for incident in report["incidents"]) == len(expected)


def test_an_incident_is_taken_by_its_own_severity(url):
    report = get(f"{url}/api/findings?severity=critical")
    assert jobs(report) == []
    assert [(i["severity"], i["findings"]) for i in report["incidents"]] == [("critical", 119)]


def test_a_finding_and_an_incident_are_found_by_their_ids(url):
    finding = get(f"{url}/api/findings")["findings"][1]
    assert get(f"{url}/api/findings?id={finding['id']}")["findings"] == [finding]
    assert get(f"{url}/api/findings?incident={finding['incident']}")["findings"] == [finding]


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("findings?state=closed", 400, "choose from all, open, resolved"),
        ("findings?severity=high", 400, "severity"),
        ("findings?detecter=x", 400, "unknown parameter detecter: did you mean detector?"),
        ("findings?limit=many", 400, "bad parameter limit"),
        ("findings?limit=5001", 400, "0 to 5000"),
        ("findings?limit=null", 400, "0 to 5000"),
        ("findings?offset=-1", 400, "bad parameter offset"),
        ("findings?offset=" + "9" * 30, 400, "bad parameter offset"),
        ("findings?incidents=-1", 400, "bad parameter incidents"),
        ("findings?state=open&state=all", 400, "state is given twice"),
        ("jobs/one", 400, "is not a job id"),
        ("jobs/7.0", 404, "nothing is known of job 7.0"),
        ("jobs/1.0@elsewhere", 404, "nothing is known of job 1.0"),
        ("machines/slot1@", 400, "names no machine"),
        ("machines/%ff%00", 404, "nothing is known of machine"),
        ("nothing", 404, "/api/findings"),
        ("internal/select", 405, "only POST"),
    ],
)
def test_a_bad_request_gets_a_reason(url, path, status, words):
    assert words in get(f"{url}/api/{path}", status)["error"]


def test_a_garbled_question_from_a_peer_is_refused(url):
    assert "bad query" in get(f"{url}/api/internal/select", 400, data=b"\xc1")["error"]


@pytest.mark.parametrize("name", ["1", "1.0", "1.0@ap", "1.0?schedd=ap.example.org"])
def test_a_job_is_found_as_people_type_it(url, name):
    (story,) = get(f"{url}/api/jobs/{name}")["stories"]
    assert story["subject"] == {"job": "1.0", "schedd": "ap.example.org"}
    assert [finding["count"] for finding in story["findings"]] == [9]


def test_the_token_guards_data_but_not_probes_or_the_empty_page(crowd):
    with served(source_of(crowd, api={"token": "sesame"})) as url:
        for path in "api/findings", "api/jobs/1.0", "api/internal/select", "metrics":
            for wrong in "", "Bearer ", "Bearer sesam", "Basic sesame", "sesame", "Bearer é":
                status, headers, _ = ask(f"{url}/{path}", {"Authorization": wrong})
                assert (status, headers["WWW-Authenticate"]) == (401, "Bearer")
        for right in "Bearer sesame", "bearer sesame":
            assert ask(f"{url}/api/findings", {"Authorization": right})[0] == 200
        assert [ask(f"{url}/{path}")[0] for path in ("healthz", "readyz", "")] == [200] * 3
        assert b"example.org" not in ask(url)[2]


def test_many_findings_are_selected_once_for_all_who_ask(crowd, url, monkeypatch):
    expected, calls, select = get(f"{url}/api/findings"), [], selector.select
    monkeypatch.setattr(selector, "MANY_FINDINGS", 100)
    monkeypatch.setattr(selector, "select", lambda *given: calls.append(1) or select(*given))
    monkeypatch.setattr(selector, "_REUSE_FACTOR", 10**9)
    with served(source_of(crowd)) as busy:
        assert [get(f"{busy}/api/findings") for _ in range(3)] == [expected] * 3
        assert len(calls) == 1
        monkeypatch.setattr(selector, "_REUSE_FACTOR", 0)
        assert [get(f"{busy}/api/findings?state=all")["total"] for _ in range(2)] == [121] * 2
        assert len(calls) == 3


class Worker(Service):
    others = ()

    def peers(self):
        return self.others


def two_workers(stack, path, **settings):
    """One has the odd partitions and the other the rest. Gives the first, and its URL."""
    plugins = plugins_with(**settings)
    pipeline = Pipeline(plugins.context(keep_findings=True), 4)
    stages = analyse([str(path)], plugins, pipeline=pipeline).pipeline.stages
    first, second = (
        Worker(plugins, {place: s for place, s in stages.items() if place[1] % 2 == odd}, 4)
        for odd in (1, 0)
    )
    first.others = [stack.enter_context(served(second))]
    return first, stack.enter_context(served(first))


def test_any_worker_answers_as_one_process_would(crowd_logs, url):
    with ExitStack() as stack:
        _, worker = two_workers(stack, crowd_logs, api={"token": "sesame"})
        query = "/api/findings?state=all&limit=30&offset=100"
        shared, alone = (
            get(worker + query, headers={"Authorization": "Bearer sesame"}),
            get(url + query),
        )
    for field in "findings", "incidents", "total", "missing_partitions":
        assert shared[field] == alone[field]


def test_a_cause_on_another_worker_is_found():
    (expected,) = [f for f in recorded("restart-ep-cut-off").report().findings if f.caused_by]
    with ExitStack() as stack:
        _, url = two_workers(stack, pools.recording("restart-ep-cut-off"))
        (story,) = get(f"{url}/api/jobs/{expected.subject['job']}")["stories"]
    assert [finding["caused_by"] for finding in story["findings"]] == [expected.caused_by]


def test_a_worker_that_does_not_answer_shows_as_missing_partitions(crowd_logs):
    with ExitStack() as stack:
        first, url = two_workers(stack, crowd_logs)
        everything = jobs(get(f"{url}/api/findings"))
        first.others = [f"http://127.0.0.1:{free_port()}"]
        report = get(f"{url}/api/findings")
        assert report["missing_partitions"] == ["slots/0", "slots/2", "jobs/0", "jobs/2", "pool/0"]
        elsewhere = sorted(set(everything) - set(jobs(report)))
        assert 0 < len(elsewhere) < 120
        assert "try again" in get(f"{url}/api/jobs/{elsewhere[0]}", 503)["error"]
