import json
import time
from contextlib import ExitStack

import pytest

from poolwatch.cli import list as list_command
from poolwatch.model.errors import UserError
from poolwatch.model.routing import partition_of
from poolwatch.reports.tables import JobQuery, MachineQuery, SlotQuery
from poolwatch.reports.unnamed import in_words
from poolwatch.web import tables as routes
from scripts.devtools import free_port, pools
from tests.reports.service import analysed, ask, get, served, source_of
from tests.reports.test_api import two_workers
from tests.support.logs import AP, CM, Logs, sinful

NODES = [f"node{n}.pool.test" for n in range(1, 13)]


def small_pool(folder):
    """node10 has lost both its slots and node2 one. Job 9.0 runs on node1."""
    logs = Logs(folder)
    logs.line(CM, "CollectorLog", 0, "** condor_collector (CONDOR_COLLECTOR) STARTING UP")
    for number, node in enumerate(NODES):
        for slot in 1, 2:
            logs.insert(1, f"slot{slot}@{node}")
        logs.event(f"10.{number}", number, 0, f"Job submitted from host: {sinful(AP)}")
        if number % 3:
            logs.run(f"10.{number}", 100 - number, 60, node, "exit")
    logs.run("9.0", 20, 30, NODES[3])
    logs.run("9.0", 70, 0, NODES[0], "none")
    for message in (
        "Changing state: Unclaimed -> Claimed",
        "Remote job ID is 9.0",
        "Changing activity: Idle -> Busy",
    ):
        logs.line(NODES[0], "StartLog", 70, f"slot1: {message}")
    logs.hold("10.3", 50, "via condor_hold (by user ada)", 1)
    logs.sweep(1800, [f"slot1@{NODES[9]}", f"slot2@{NODES[9]}", f"slot2@{NODES[1]}"])
    return logs.write()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return small_pool(tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="module")
def url(folder):
    with served(source_of(analysed(folder))) as url:
        yield url


def rows(url, table, query="", *fields):
    found = get(f"{url}/api/{table}?{query}")[table]
    return [" ".join(str(row[field]) for field in fields) for row in found]


def test_slots_have_their_state_and_job_and_come_in_natural_order(url):
    assert rows(url, "slots", "limit=4", "name", "state", "advertised", "job") == [
        "slot1@node1.pool.test Claimed True 9.0",
        "slot2@node1.pool.test Advertised True ",
        "slot1@node2.pool.test Advertised True ",
        "slot2@node2.pool.test Missing False ",
    ]
    missing = get(f"{url}/api/slots?state=missing&limit=2")
    assert [missing[key] for key in ("states", "omitted", "next_offset")] == [{"Missing": 3}, 1, 2]
    assert rows(url, "slots", "machine=node1", "machine") == [NODES[0]] * 2


def test_machines_in_trouble_come_first_by_state(url):
    assert rows(url, "machines", "order=state&limit=3", "name", "state", "advertised") == [
        "node10.pool.test missing 0",
        "node2.pool.test partly_missing 1",
        "node1.pool.test present 2",
    ]
    assert get(f"{url}/api/machines?search=NODE1&limit=0")["slots"] == {
        "Missing": 2,
        "Claimed": 1,
        "Advertised": 5,
    }


@pytest.mark.parametrize(
    ("query", "jobs"),
    [
        ("limit=4", "9.0 10.0 10.1 10.2"),
        ("order=-job&limit=3", "10.11 10.10 10.9"),
        ("state=idle,Held", "10.0 10.3 10.6 10.9"),
        ("order=-starts&limit=2", "9.0 10.1"),
        ("order=submitted&limit=2", "9.0 10.0"),
        ("machine=node1", "9.0"),
        ("cluster=9&owner=ada&schedd=submit", "9.0"),
        ("owner=bob", ""),
    ],
)
def test_jobs_are_filtered_and_ordered(url, query, jobs):
    assert rows(url, "jobs", query, "job") == jobs.split()


def test_jobs_that_may_be_the_owners_are_said_to_be_left_out(url):
    table = get(f"{url}/api/jobs?owner=ada")
    assert (table["total"], table["notes"]) == (9, ["Left out: 4 jobs whose owner no log names."])


@pytest.mark.parametrize(
    ("table", "kind"), [("slots", SlotQuery), ("machines", MachineQuery), ("jobs", JobQuery)]
)
def test_the_pages_of_two_workers_add_up_to_the_list_of_one(folder, url, table, kind):
    with ExitStack() as stack:
        first, worker = two_workers(stack, folder)
        for order in kind.orders():
            whole, paged, offset = get(f"{url}/api/{table}?order={order}"), [], 0
            while offset is not None:
                page = get(f"{worker}/api/{table}?order={order}&limit=7&offset={offset}")
                paged, offset = paged + page[table], page["next_offset"]
            assert paged == whole[table] and len(paged) == whole["total"] > 7
        first.others = [f"http://127.0.0.1:{free_port()}"]
        part, stage = get(f"{worker}/api/{table}"), table.replace("machines", "slots")
    assert part["missing_partitions"] == [f"{stage}/0", f"{stage}/2"]
    assert 0 < part["total"] < whole["total"]


@pytest.mark.parametrize("is_even", [True, False])
def test_deep_pages_are_right_however_the_jobs_are_spread(tmp_path, is_even):
    """If not evenly, the first 400 are all with one worker. Two schedds share one number."""
    logs, every = Logs(tmp_path), [f"1.{n}" for n in range(1000)]
    jobs = [j for n, j in enumerate(every) if is_even or n > 800 or partition_of(j, 4) % 2]
    for host, job in [("other.test", "1.999"), *((AP, job) for job in jobs)]:
        logs.event(job, 0, 0, f"Job submitted from host: {sinful(host)}", host=host)
    with ExitStack() as stack:
        _, worker = two_workers(stack, logs.write())
        while get(f"{worker}/api/jobs?limit=0")["notes"]:
            time.sleep(0.01)
        for offset in 0, 390, 550, 590, 990, 1001, 5000:
            page = rows(worker, "jobs", f"offset={offset}&limit=20", "job")
            assert page == [*jobs, "1.999"][offset : offset + 20]


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("slots?state=misisng", "did you mean missing?"),
        ("jobs?state=gone", "unknown state gone"),
        ("jobs?order=size", "choose from"),
        ("jobs?cluster=-1", "from 0 to"),
        ("machines?limit=5001", "from 0 to 5000"),
        ("machines?owner=ada", "unknown parameter owner"),
        ("slots?machine=@", "names no machine"),
    ],
)
def test_a_bad_parameter_is_named(url, query, error):
    assert error in get(f"{url}/api/{query}", 400)["error"]


def test_a_retired_machine_is_missed_no_more(folder):
    with served(source_of(analysed(folder))) as url:
        body = json.dumps({"machine": "node10"}).encode()
        assert ask(f"{url}/api/retired", {"Content-Type": "application/json"}, body)[0] < 300
        assert rows(url, "machines", "machine=node10", "state", "slots") == [
            "retired {'Retired': 2}"
        ]
        assert rows(url, "slots", "state=Missing", "name") == ["slot2@node2.pool.test"]
        assert b'poolwatch_slots_missing{pool="default"} 1.0' in ask(f"{url}/metrics")[2]


def test_subjects_with_no_listing_are_said_to_be_left_out_until_they_are_read(folder, monkeypatch):
    monkeypatch.setattr(routes, "_SLICE", -1)
    with served(source_of(analysed(folder))) as url:
        assert "13 stored subjects still to be read" in get(f"{url}/api/jobs")["notes"][0]
        monkeypatch.undo()
        while (table := get(f"{url}/api/jobs"))["notes"]:
            time.sleep(0.01)
        assert table["total"] == 13


@pytest.mark.parametrize("table", ["slots", "machines", "jobs", "findings"])
def test_the_command_prints_the_same_from_logs_and_from_a_server(
    command, folder, url, table, monkeypatch
):
    monkeypatch.setattr(list_command, "_SERVERS_PAGE", 5)
    for flags in (), ("--offset", 1, "--limit", 6):
        saved = command("list", table, folder, *flags)
        assert saved.startswith(command("list", table, "--server", url, *flags).split("\n\n")[0])


def test_the_text_has_one_row_for_each_and_says_what_is_left(command, folder):
    assert command("list", "slots", folder, "--state", "missing", "--limit", 1).splitlines() == [
        "SLOT                   STATE    ACTIVITY  SINCE                 JOB  OWNER",
        "slot2@node2.pool.test  Missing  -         2026-03-02T08:30:00Z  -    -",
        "",
        "3 slots: 3 Missing. Logs read to 2026-03-02 08:30:00 UTC.",
        "Shown: 1. The next are at --offset 1.",
    ]
    with pytest.raises(UserError, match="either the logs"):
        command("list", "jobs")


def test_each_startd_of_a_machine_has_its_own_slots(command):
    logs = pools.recording("v25-one-of-four-startds")
    slots = json.loads(command("list", "slots", logs, "--format", "json"))["slots"]
    assert {slot["name"] for slot in slots if slot["state"] != "Unclaimed"} == {
        "slot1@s3@ep2.example.org",
        "slot2@s3@ep2.example.org",
    }
    assert len(slots) == 10


def test_advice_calls_a_nameless_host_by_its_role(command, tmp_path):
    logs = Logs(tmp_path)
    for start in 0, 2000:
        logs.run("1.0", start, 0, "a.test", "none", daemons=False)
    mail = (logs.write() / AP / "jobs.log").rename(tmp_path / "job.log")
    (tmp_path / AP).rmdir()
    text = " ".join(command("analyze", mail).split())
    assert "ShadowLog of the submit host and" in text and "unknown-host" not in text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("unknown-host was refused by unknown-host-2.",
         "The host of these logs was refused by unnamed host 2."),
        ("Run `condor_on unknown-host` for 1.0@unknown-host.", "Run `condor_on HOST` for 1.0."),
        ("It ran on unknown-host.example.org.", "It ran on unknown-host.example.org."),
    ],
)  # fmt: skip
def test_the_stand_in_for_a_name_is_put_into_words(text, words):
    assert in_words(text) == words
