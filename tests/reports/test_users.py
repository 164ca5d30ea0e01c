"""Who was hurt: `explain user`, time lost by owner, and the jobs that ran on a machine."""

import json

import pytest

from poolwatch.metrics.collector import Metrics
from poolwatch.model.errors import UserError
from scripts.devtools import pools
from tests.monitoring.scrapes import values
from tests.reports.service import analysed, get, recorded, served, source_of
from tests.support.logs import AP, Logs, sinful

NODE = "node.pool.test"


def evict(logs, owner, job, runs, seconds, day=0):
    machine = f"node{job[:-2]}.pool.test"
    for n in range(runs):
        start = day * 86400 + n * (seconds + 10)
        logs.run(job, start, seconds, machine, daemons=False, why="PREEMPT is TRUE")
        where = f"slot1@{machine} {sinful(machine)} for {owner}, (shadow pid = {n + 1})"
        logs.line(AP, "SchedLog", start, f"Started shadow for job {job} on {where}")


def story(command, name, *more):
    return json.loads(command("explain", "user", name, "--format", "json", *more))["stories"][0]


def test_an_owner_is_told_what_is_theirs_to_mend_and_what_the_sites(command, tmp_path):
    logs = Logs(tmp_path)
    evict(logs, "ada", "1.0", 3, 600)
    evict(logs, "adam", "2.0", 4, 100)
    logs.run("3.0", 0, 300, NODE, "exit", code=2)
    logs.run("4.0", 0, 300, NODE, "exit")
    folder = logs.write()
    ada = story(command, "ada", folder)
    assert ada["summary"][:3] == [
        "ada has 3 jobs: 1 completed, 1 failed, 1 waiting.",
        "30 minutes of run time went to waste: 30 minutes in runs evicted because the machine's "
        "PREEMPT was true.",
        "ada must act, and so must the site.",
    ]
    assert [(s["who"], s["summary"][:17]) for s in ada["setbacks"]] == [
        ("owner", "1 job failed with"),
        ("site", "Job 1.0 was evict"),
    ]
    assert "2.0" not in json.dumps(ada["summary"] + ada["setbacks"])
    adam = story(command, "adam@pool.test", folder)
    assert adam["lost_seconds"] == 400
    assert "The site must act. The jobs need no change." in adam["summary"]
    with served(source_of(analysed(folder))) as url:
        assert story(command, "ada", "--server", url) == ada
        assert "nothing is known of user eve" in get(f"{url}/api/users/eve", 404)["error"]
    assert "For ada to mend" in command("explain", "user", "ada", folder)
    with pytest.raises(UserError, match="no job of eve"):
        command("explain", "user", "eve", folder)


def test_jobs_that_a_black_hole_ate_are_not_their_owners_fault(command):
    name = "black-hole"
    [hole] = [f for f in recorded(name).report().findings if f.detector == "black_hole"]
    told = story(command, hole.owner, pools.recording(name))
    assert {setback["who"] for setback in told["setbacks"]} == {"site"}


def test_a_surge_is_told_once_with_the_owners_own_count(command):
    [surge] = [f for f in recorded("hold-surge").report().findings if f.detector == "hold_surge"]
    [setback] = story(command, surge.owner, pools.recording("hold-surge"))["setbacks"]
    assert (setback["who"], setback["summary"].split()[0]) == ("owner", str(surge.count))


def test_time_lost_is_capped_by_owner_and_group_and_adds_up(tmp_path):
    logs = Logs(tmp_path)
    for n in range(1, 26):
        evict(logs, f"group_{'ab'[n % 2]}.u{n}", f"{n}.0", 1, 10 * n, day=3)
    evict(logs, "ada", "90.0", 1, 5000)
    scrape = Metrics(source_of(analysed(logs.write()))).render()
    owners = values(scrape, "owner_lost_seconds", "days", "owner")
    assert sum(days == "7" for days, _ in owners) == 21
    assert (owners["1", "other"], owners["7", "ada"], ("1", "ada") in owners) == (150, 5000, False)
    groups = values(scrape, "group_lost_seconds", "days", "group")
    assert [groups["7", name] for name in ("group_a", "group_b", "none")] == [1560, 1690, 5000]
    assert values(scrape, "run_lost_seconds_total") == {(): 8250}


def test_a_machine_that_only_the_submit_host_names_has_its_jobs(command, tmp_path):
    logs = Logs(tmp_path)
    logs.run("1.0", 0, 60, NODE)
    logs.run("1.0", 100, 60, "node2.pool.test", "exit")
    logs.run("2.0", 86400, 60, NODE, "exit", code=1)
    said = command("explain", "machine", "node", logs.write())
    assert "2 runs, by 2 jobs of ada: 1 evicted, 1 failed." in " ".join(said.split())
    assert "1.0@submit" in said and "node2" not in said
