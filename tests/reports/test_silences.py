"""Silences and retirements, through the commands and the routes."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from msgspec.structs import replace

from poolwatch.drivers.silence_file import SilenceFile
from poolwatch.model.errors import UserError
from poolwatch.reports.presence import Housekeeper
from poolwatch.reports.service import Service
from scripts.devtools import http_get
from tests.monitoring.scrapes import values
from tests.monitoring.trouble import crashes, stages_after
from tests.reports.service import get, plugins_with, served, source_of

ONE, TWO = "ep1.example.org", "ep2.example.org"
VALID = {"machine": "ep1", "for": "2d", "reason": "A new disk."}


def post(url, body, headers=None):
    headers = {"Content-Type": "application/json"} | (headers or {})
    try:
        with urlopen(Request(url, json.dumps(body).encode(), headers)) as reply:
            return reply.status, json.load(reply)
    except HTTPError as error:
        with error:
            return error.code, json.load(error)


def alerting(url):
    return set(values(http_get(f"{url}/metrics").encode(), "alert_findings", "machine"))


def crashing(folder, **settings):
    plugins = plugins_with(**settings)
    return Service(plugins, dict(stages_after(folder, plugins, crashes({ONE: 0, TWO: 0}))))


def test_a_silence_stops_one_machines_alert_until_it_is_removed(command, tmp_path):
    with served(crashing(tmp_path)) as url:
        add = "silence", "add", "--server", url, "--for", "2d", "--reason", "A new disk."
        said = command(*add, "--machine", "EP1")
        assert "It covers 1 open finding now." in said
        assert alerting(url) == {TWO}
        found = get(f"{url}/api/findings")["findings"]
        assert {f["subject"]["machine"]: f["silenced"] for f in found} == {ONE: True, TWO: False}
        assert found[1]["advice"].endswith("Silenced: A new disk.")
        [listed] = get(f"{url}/api/silences")["silences"]
        assert f"{listed['id']}  machine EP1  until " in command("silence", "list", "--server", url)
        command("silence", "remove", listed["id"], "--server", url)
        assert alerting(url) == {ONE, TWO}
        with pytest.raises(UserError, match="no silence has the id"):
            command("silence", "remove", listed["id"], "--server", url)


@pytest.mark.parametrize(
    ("job", "covered"), [("1", 119), ("1.0", 1), ("*@ap", 120), ("1.0@other", 0), ("2.*", 1)]
)
def test_job_patterns(crowd, job, covered):
    with served(source_of(crowd)) as url:
        _, added = post(f"{url}/api/silences", {"job": job, "for": "1h", "reason": "r"})
        assert get(f"{url}/api/findings?limit=0&silence={added['id']}")["total"] == covered


def test_a_silence_that_has_ended_holds_nothing_back_and_is_removed(tmp_path):
    with served(source := crashing(tmp_path)) as url:
        post(f"{url}/api/silences", VALID)
        [(key, silence)] = source.silences.entries.items()
        source.silences.take({key: replace(silence, until=silence.created)})
        assert alerting(url) == {ONE, TWO}
    asyncio.run(Housekeeper(source).tidy())
    assert source.silences.entries == {}


def test_bad_silences_are_refused_with_the_cause(tmp_path):
    with served(source := crashing(tmp_path)) as url:
        for change, cause in [
            ({"reason": " "}, "needs a reason"),
            ({"for": None}, "needs one end"),
            ({"until": "2030-01-01T00:00:00Z"}, "needs one end"),
            ({"for": "0s"}, "must end within a year"),
            ({"for": "400d"}, "must end within a year"),
            ({"for": "soon"}, "give a duration"),
            ({"machine": ""}, "say what to silence"),
            ({"job": "1.0"}, "a silence for each"),
            ({"detector": "stale_add"}, "did you mean stale_ad?"),
            ({"machin": "x"}, "did you mean machine?"),
            ({"reason": "x" * 501}, "length <= 500"),
        ]:
            status, answer = post(f"{url}/api/silences", VALID | change)
            assert (status, cause in answer["error"]) == (400, True), answer
        assert post(f"{url}/api/silences", [])[0] == 400
    assert source.silences.entries == {}


@pytest.mark.parametrize("route", ["silences", "retired"])
def test_who_may_change_things(tmp_path, route):
    body = VALID if route == "silences" else {"machine": "ep1"}
    bearer, network = {"Authorization": "Bearer sesame"}, {"listen": "0.0.0.0:9680"}
    for settings, headers, status in [
        ({}, {"Origin": "http://other.example"}, 403),
        ({}, {"Origin": "null"}, 403),
        ({}, {"Sec-Fetch-Site": "same-site"}, 403),
        ({}, {"Content-Type": "text/plain"}, 415),
        ({}, {"X-Forwarded-For": "192.0.2.9"}, 403),
        ({"api": {"allowed_hosts": ["proxy.example"]}}, {"Host": "proxy.example"}, 403),
        (network | {"api": {"allow_anonymous": True}}, {}, 403),
        (network | {"api": {"token": "sesame"}}, {}, 401),
        (network | {"api": {"token": "sesame"}}, bearer, 201),
        ({}, {}, 201),
    ]:
        with served(source := crashing(tmp_path, **settings)) as url:
            assert post(f"{url}/api/{route}", body, headers)[0] == status, (settings, headers)
        assert len(source.silences.entries) == (status == 201)


def test_the_file_of_run_outlives_it_and_a_failed_write_changes_nothing(tmp_path):
    source, file = crashing(tmp_path / "logs"), tmp_path / "p.silences.json"
    source.silences = SilenceFile(file)
    with served(source) as url:
        post(f"{url}/api/silences", VALID)
        file.with_suffix(".new").mkdir()
        status, answer = post(f"{url}/api/retired", {"machine": "ep2"})
        assert (status, answer["error"]) == (503, f"cannot write {file}: Is a directory")
        source.silences = SilenceFile(file)
        assert alerting(url) == {TWO}
    assert file.stat().st_mode & 0o077 == 0


def drops_out(*times):
    """The machine's ad expires at the first time, is back at the second, and so on."""

    def write(logs):
        logs.insert(0, f"slot1@{ONE}")
        for n, time in enumerate(times):
            logs.insert(time, f"slot1@{ONE}") if n % 2 else logs.sweep(time, [f"slot1@{ONE}"])

    return write


def test_a_retired_machine_is_not_missed_until_it_has_been_back(command, tmp_path):
    plugins = plugins_with()
    stages = dict(stages_after(tmp_path, plugins, drops_out(1000)))
    source = Service(plugins, stages)

    def go_on(*times):
        stages.update(stages_after(tmp_path, plugins, drops_out(*times)))
        asyncio.run(Housekeeper(source).tidy())

    with served(source) as url:
        assert alerting(url) == {ONE}
        assert command("retire", "ep1", "--server", url).startswith(f"{ONE} is retired.")
        go_on(1000)
        assert alerting(url) == set()
        assert [f["state"] for f in get(f"{url}/api/findings?state=all")["findings"]] == [
            "resolved"
        ]
        assert get(f"{url}/api/machines/ep1")["stories"][0]["state"] == "retired"
        go_on(1000, 5000)
        assert (alerting(url), get(f"{url}/api/silences")["retired"]) == (set(), [])
        go_on(1000, 5000, 9000)
        assert alerting(url) == {ONE}
        command("retire", "ep1", "--server", url)
        assert alerting(url) == set()
        command("retire", "ep1", "--undo", "--server", url)
        assert alerting(url) == {ONE}
        with pytest.raises(UserError, match="nothing is known of machine ep9"):
            command("retire", "ep9", "--server", url)


@pytest.mark.parametrize(("hours", "is_back"), [(0.5, False), (2, True)])
def test_a_machine_that_works_on_for_long_after_its_retirement_is_watched(tmp_path, hours, is_back):
    plugins = plugins_with()
    stages = stages_after(tmp_path, plugins, lambda logs: logs.run("1.0", 0, 9, ONE, why="x"))
    with served(source := Service(plugins, stages)) as url:
        post(f"{url}/api/retired", {"machine": ONE})
    [(key, retirement)] = source.silences.entries.items()
    created = datetime(2026, 3, 2, 8, tzinfo=UTC) - timedelta(hours=hours)
    source.silences.take({key: replace(retirement, created=created)})
    asyncio.run(Housekeeper(source).tidy())
    assert source.policy().retired == (set() if is_back else {ONE})
