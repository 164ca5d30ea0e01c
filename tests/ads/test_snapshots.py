import gzip
import json
import random
import sys
from datetime import UTC, datetime

import classad2
import pytest

from poolwatch.ads import pool
from poolwatch.ads.formats import is_ads
from poolwatch.ads.snapshots import read_snapshots
from poolwatch.ads.syntax import clauses
from poolwatch.model.events import IdleAdReadEvent
from scripts.devtools import pools
from tests.ads.builders import NOW, expr, job, partitionable, printed, slot


@pytest.fixture
def snapshot(tmp_path):
    def snapshot(*contents):
        files = []
        for number, content in enumerate(contents):
            path = tmp_path / f"ads{number}.json"
            path.write_text(content if isinstance(content, str) else printed(content))
            files.append((path.name, path))
        return read_snapshots(files)

    return snapshot


@pytest.fixture
def read(snapshot):
    return lambda *ads: [e for e in snapshot(*ads).events if not isinstance(e, IdleAdReadEvent)]


@pytest.fixture
def judge(read):
    return lambda ad, *slots: read([ad], list(slots))[1]


def recorded(name):
    files = sorted((pools.recording(name) / "snapshots").glob("*.gz"))
    return [gzip.decompress(file.read_bytes()).decode() for file in files]


def test_recorded_job_that_asks_for_too_much(read):
    polled, *verdicts = read(*recorded("unmatched-requirements"))
    found = {v.job: v for v in verdicts if v.verdict == "job_requirements"}
    assert set(found) == {"101.0", "101.1", "101.2"}
    assert found["101.0"].schedd == "ap1.example.org"
    assert found["101.0"].text == found["101.0"].clause == "TARGET.Memory >= RequestMemory"
    assert f"fails on all {sum(polled.idle.values())} idle slots" in found["101.0"].explanation
    assert "RequestMemory is 65536 and Memory is at most 8192." in found["101.0"].explanation


def test_recorded_start_that_refuses(read):
    _, *verdicts = read(*recorded("unmatched-start-refuses"))
    refused = [v for v in verdicts if v.verdict == "start_refuses"]
    assert [v.job for v in refused] == [f"101.{proc}" for proc in range(1, 10)]
    assert refused[0].machines == ("ep2.example.org",)
    assert refused[0].explanation == (
        "The START clause SlotID != 1 || TARGET.IsShortJob is true fails on the only idle slot "
        "that meets the job's Requirements: the job's IsShortJob is undefined and the slot's "
        "SlotID is 1."
    )


def test_recorded_stale_slot_is_named_in_the_clause(read):
    verdicts = {v.job: v for v in read(*recorded("unmatched-stale-slot"))[1:]}
    assert verdicts["103.0"].clause == 'Machine == "ep2.example.org"'


@pytest.mark.parametrize("name", ["healthy-saturated", "healthy-full-pool"])
def test_a_full_pool_blames_nobody(read, name):
    polled, *verdicts = read(*recorded(name))
    assert polled.idle == {}
    assert {v.verdict for v in verdicts} == {"slots_busy"}


def test_sniffing():
    assert all(is_ads(text.encode()[:65536]) for text in recorded("unmatched-requirements"))
    assert is_ads(b"\xef\xbb\xbf" + json.dumps([slot()]).encode())
    assert not any(map(is_ads, [b"", b"[]", b'[{"name": "x"}]', b'{"MyType": "ExecuteEvent"}']))
    for host in pools.hosts("log-formats"):
        assert not any(is_ads(file.read_bytes()[:65536]) for file in host.iterdir())


def test_idle_slots(read):
    slots = [
        slot("EP1"),
        slot("EP1", 2, State="Backfill"),
        slot("EP1", 3, State="Claimed"),
        slot("drained", State="Drained"),
        slot("asleep", Offline=True),
        slot("dying", DynamicSlot=True),
        partitionable("roomy", Cpus=3),
        *(partitionable(f"no-{name}", **{name: 0}) for name in ("Cpus", "Memory", "Disk")),
    ]
    (polled,) = read(slots)
    assert polled.idle == {"ep1": 2, "roomy": 1}
    assert polled.time == datetime.fromtimestamp(NOW, UTC)


def test_only_idle_jobs_that_want_a_slot_are_judged(read):
    queue = [job(proc=0), job(proc=1, JobStatus=2), job(proc=2, JobUniverse=7), job(proc=3)]
    events = read(queue, [slot()])
    assert [(e.job, e.schedd, e.verdict) for e in events[1:]] == [
        ("7.0", "ap1.example.org", "would_match"),
        ("7.3", "ap1.example.org", "would_match"),
    ]
    assert [e.offset for e in events] == [0, 1, 2]
    assert events[1].time == datetime.fromtimestamp(NOW + 5, UTC)


def test_the_newer_of_two_snapshots_counts(read):
    old = [slot(), slot(number=2)], [job(proc=0), job(proc=1)]
    new = [slot(MyCurrentTime=NOW + 60)], [job(proc=1, JobStatus=2, ServerTime=NOW + 60)]
    for files in ((*old, *new), (*new, *old)):
        polled, verdict = read(*files)
        assert (polled.idle, verdict.job) == ({"ep1": 1}, "7.0")


@pytest.mark.parametrize(
    ("request_", "verdict", "words"),
    [
        ({"RequestMemory": 1000}, "would_match", "an idle slot on big"),
        ({"RequestMemory": 16000}, "slots_busy", "leave at most 1024 free on it"),
        ({"RequestMemory": 64000}, "job_requirements", "Memory is 32768"),
        ({"RequestCpus": 4}, "slots_busy", "asks for 4 cores"),
        ({"RequestCpus": 16}, "job_requirements", "RequestCpus is 16 and the slot's Cpus is 8"),
    ],
)
def test_a_partitionable_slot_is_judged_by_its_totals(judge, request_, verdict, words):
    found = judge(job(**request_), partitionable(Cpus=2, Memory=1024))
    assert found.verdict == verdict
    assert words in found.explanation


def test_gpus_in_use_are_busy_not_missing(judge):
    wants = job(
        "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= 1",
        RequireGPUs=expr("Capability >= 8.0"),
    )
    card = {"GPUs_a": {"Capability": 8.6}, "TotalSlotGPUs": 1}
    free = partitionable(GPUs=1, AvailableGPUs=[expr("GPUs_a")], **card)
    assert judge(wants, free).verdict == "would_match"
    assert judge(wants, partitionable(GPUs=0, AvailableGPUs=[], **card)).verdict == "slots_busy"
    assert judge(wants, free | {"GPUs_a": {"Capability": 6.0}}).verdict == "job_requirements"


def test_an_attribute_that_no_slot_has(judge):
    found = judge(job("TARGET.HasDocker && TARGET.Memory > 1"), slot(), slot("ep2"))
    assert found.explanation == (
        "The job's Requirements clause TARGET.HasDocker fails on both idle slots: "
        "the slot's HasDocker is undefined."
    )


def test_every_clause_that_fails_everywhere_is_given(judge):
    found = judge(job('TARGET.Memory > 9999 && Machine == "gone"'), slot())
    assert found.clause == '(TARGET.Memory > 9999) && (Machine == "gone")'


def test_clauses_that_fail_only_together(judge):
    wants = job("TARGET.Cpus > 0 && TARGET.HasDocker && TARGET.Memory > 4000")
    found = judge(wants, slot(HasDocker=True), slot("ep2", Memory=8192), slot("ep3", Memory=8192))
    assert found.verdict == "job_requirements"
    assert found.clause == "(TARGET.HasDocker) && (TARGET.Memory > 4000)"
    assert "HasDocker holds on 1 and TARGET.Memory > 4000 holds on 2" in found.explanation


def test_start_is_followed_into_other_attributes(judge):
    policy = {
        "Start": expr("Healthy && (IsFriend)"),
        "Healthy": True,
        "IsFriend": expr("Cpus > 0 && stringListMember(TARGET.Owner, Friends)"),
        "Friends": "bob,carol",
    }
    found = judge(job(), slot(**policy))
    assert found.clause == "stringListMember(TARGET.Owner, Friends)"
    assert """job's Owner is "alice" and the slot's Friends is "bob,carol".""" in found.explanation


def test_different_starts_name_the_commonest(judge):
    picky = expr('TARGET.Owner == "bob"')
    found = judge(job(), slot("a", Start=False), slot("b", Start=picky), slot("c", Start=picky))
    assert found.machines == ("b", "c")
    assert "fails on 2 of the 3 idle slots" in found.explanation


def test_slot_requirements_beyond_start(judge):
    found = judge(job(), slot(Requirements=expr("Healthy && START"), Healthy=False))
    assert (found.verdict, found.clause) == ("start_refuses", "Healthy")
    assert "slot Requirements clause" in found.explanation


def test_slots_kept_by_their_owner(judge):
    kept = slot(State="Owner", Start=False)
    assert "START expression is false" in judge(job(), kept).explanation
    assert judge(job(), kept, slot("ep2", State="Claimed")).verdict == "slots_busy"


def test_a_slot_saved_without_its_policy_is_not_blamed(judge):
    bare = {k: v for k, v in slot("ep2").items() if k not in ("Start", "Requirements")}
    assert judge(job(), slot(Start=False), bare).machines == ("ep2",)
    assert judge(job(), slot(Start=expr("TARGET.Nope")), bare).machines == ("ep2",)


@pytest.mark.parametrize("clock", ["time()", "CurrentTime"])
def test_the_clock_is_the_snapshots(judge, clock):
    retiring = slot(Start=expr(f"{clock} < RetireAt"), RetireAt=NOW + 600)
    assert judge(job(f"{clock} < {NOW + 600}"), retiring).verdict == "would_match"


def test_names_built_by_eval(judge):
    start = expr('eval(strcat("Slot", SlotID, "_Open"))')
    slots = slot("a", Start=start, Slot1_Open=False), slot("b", Start=start, Slot1_Open=True)
    assert judge(job(), *slots).machines == ("b",)


def test_attributes_that_refer_to_each_other(judge):
    found = judge(job(), slot(Start=expr("A"), A=expr("B"), B=expr("A")))
    assert found.verdict == "start_refuses"


@pytest.mark.parametrize(
    "start",
    [
        'TARGET.Args == "x"',
        "TARGET.Copy == 1",
        'TARGET.Environment == "hunter2"',
        'TARGET.Input == "x"',
        'TARGET.Owner == "https://bob:hunter2@example.org/?sig=hunter2"',
    ],
)
def test_no_secret_is_shown(judge, start):
    secrets = {
        "Args": "--pin hunter2",
        "Copy": expr("Args"),
        "Environment": "PIN=hunter2 X=1",
        "Input": "https://bob:hunter2@example.org/f?sig=hunter2",
    }
    found = judge(job(**secrets), slot(Start=expr(start)))
    assert found.verdict == "start_refuses"
    assert "hunter2" not in repr(found)


def test_json_that_another_tool_rewrote(read):
    queue, slots = [job('TARGET.Site == "Zürich"')], [slot(Site="Zürich")]
    assert read(json.dumps(queue), printed(slots))[1].verdict == "would_match"


def test_lists_of_several_schedds_in_one_file(read):
    queues = printed([job()]) + "\n" + printed([job(GlobalJobId="ap2#7.0#1")])
    assert [e.schedd for e in read(queues, [slot()])[1:]] == ["ap1.example.org", "ap2"]


def test_empty_files(read):
    assert read() == read("", "[\n]\n") == []
    assert len(read("", [slot()])) == 1
    assert read([job()], "") == []


@pytest.mark.parametrize(
    "damaged",
    [printed([job()])[:-30], "[1]", printed([job("1 +")]), printed([job("A", A=expr("("))])],
)
def test_damage_names_the_file(snapshot, damaged):
    found = snapshot([slot()], damaged)
    (note,) = found.notes
    assert "ads1.json" in note
    assert found.events[0].idle == {"ep1": 1}


def test_without_the_extra(read, snapshot, monkeypatch):
    monkeypatch.setitem(sys.modules, "classad2", None)
    assert read([slot()])[0].idle == {"ep1": 1}
    found = snapshot([slot()], [job()])
    assert "pip install htcondor" in found.notes[0]
    assert [ad.job for ad in found.jobs] == ["7.0"]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("((a) && (b && c))", ("a", "b", "c")),
        ("a && b || c", ("a && b || c",)),
        ("a && b ? c : d", ("a && b ? c : d",)),
        ('a =?= "x && (" && f(b && c)', ('a =?= "x && ("', "f(b && c)")),
        ("(a) + (b)", ("(a) + (b)",)),
        ("!(a && b)", ("!(a && b)",)),
    ],
)
def test_clauses(text, parts):
    assert clauses(text) == parts


def test_alike_ads_are_evaluated_once(read, monkeypatch):
    calls = []
    evaluate = classad2.ExprTree.eval
    monkeypatch.setattr(classad2.ExprTree, "eval", lambda *a: calls.append(1) or evaluate(*a))
    slots = [slot(f"ep{n}", Disk=n) for n in range(1000)]
    events = read(slots, [job(proc=n, RequestMemory=9999, QDate=n) for n in range(1000)])
    assert [e.verdict for e in events[1:]] == ["job_requirements"] * 1000
    assert len(calls) < 10


@pytest.mark.parametrize("few", [0, 64])
@pytest.mark.parametrize("seed", range(10))
def test_grouping_agrees_with_trying_every_pair(read, monkeypatch, seed, few):
    monkeypatch.setattr(pool, "_FEW_GROUPS", few)
    pick = random.Random(seed).choice
    starts = [True, False, expr("Owner == Friend"), expr("TARGET.Size < Memory && Cpus > 0")]
    slots = [
        slot(
            f"ep{n}",
            State=pick(["Unclaimed", "Claimed"]),
            Start=pick(starts),
            Friend=pick(["alice", "bob"]),
            **{pick(["Memory", "Fast"]): pick([1000, 4000])},
        )
        for n in range(5)
    ]
    wants = ["Memory >= Size", "Fast && Memory > 1500", 'Machine == "ep1" || fast > Size', "true"]
    queue = [
        job(pick(wants), n, Owner=pick(["alice", "bob"]), Size=pick([1, 3000, expr("Cpus * 5000")]))
        for n in range(40)
    ]

    def parsed(ad):
        return next(classad2.parseAds(printed(ad), classad2.ParserType.JSON))

    for ad, found in zip(map(parsed, queue), read(slots, queue)[1:], strict=True):
        meeting = [s for s in map(parsed, slots) if s.matches(ad)]
        idle = [s for s in meeting if s["State"] == "Unclaimed"]
        if idle:
            expected = "would_match" if any(ad.matches(s) for s in idle) else "start_refuses"
        else:
            expected = "slots_busy" if meeting else "job_requirements"
        assert found.verdict == expected


def test_a_start_of_its_own_on_each_machine(judge):
    slots = [slot(f"ep{n}", Start=expr(f'Cpus > 0 && Owner == "user{n}"')) for n in range(150)]
    assert judge(job(Owner="user77"), *slots).machines == ("ep77",)
    found = judge(job(), *slots)
    assert (found.verdict, found.clause) == ("start_refuses", 'Owner == "user0"')
    assert "1 of the 150 idle slots" in found.explanation
