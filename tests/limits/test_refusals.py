"""An input past a limit is named, the others are still analysed, and there is no all-clear."""

import gzip
import json

import pytest

from poolwatch.ads import snapshots
from poolwatch.files import listing, unpack
from poolwatch.model.errors import UserError
from poolwatch.settings.load import load_settings
from tests.logs.reading import stamped
from tests.support import engine

HEALTHY = stamped("slot1: Changing activity: Idle -> Busy")
JOB = {"ClusterId": 7, "ProcId": 0, "JobStatus": 1, "Requirements": True}
SLOTS = json.dumps([{"Name": "slot1@ep", "Machine": "ep", "State": "Unclaimed", "Cpus": 1}])


def expression(text):
    return f"/Expr({text})/"


def jobs(**attributes):
    return json.dumps([JOB | attributes])


def xml(value):
    known = "".join(f'<a n="{name}"><i>1</i></a>' for name in ("ClusterId", "ProcId", "JobStatus"))
    return f'<classads><c>{known}<a n="Deep">{value}</a></c></classads>'


def mail(depth):
    part = 'Content-Type: multipart/mixed; boundary="b{0}x"\n\n--b{0}x\n'
    return "From: a@example.org\n" + "".join(map(part.format, range(depth))) + "\n" + HEALTHY


def long_form(value):
    return f"ClusterId = 7\nProcId = 0\nJobStatus = 1\nDeep = {value}\n"


@pytest.fixture
def beside_a_log(tmp_path):
    (tmp_path / "StartLog").write_text(HEALTHY)

    def analyze(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        report = engine.analyze(tmp_path)
        assert any(file.path.endswith("/StartLog") for file in report.input.files)
        return report

    return analyze


PAST_A_LIMIT = {
    "nested list": (jobs(Deep="@").replace('"@"', "[" * 5000 + "]" * 5000), "over 100 deep"),
    "less nested list": (jobs(Deep="@").replace('"@"', "[" * 101 + "]" * 101), "over 100 deep"),
    "brackets": (jobs(Rank=expression("(" * 5000 + "1" + ")" * 5000)), "over 100 deep"),
    "long sum": (jobs(Requirements=expression("1+" * 200_000 + "1")), "over 50,000 characters"),
    "long form": (long_form("{" * 5000 + "}" * 5000), "in the ad at line 1"),
    "xml list": (xml("<l>" * 200_000 + "</l>" * 200_000), "over 100 deep"),
    "xml sum": (xml(f"<e>{'1+' * 200_000}1</e>"), "over 50,000 characters"),
    "bomb": (gzip.compress(bytes(4 << 20)), "over 500 times its size"),
    "long line": (stamped("Preen pid is 7") + "x" * (3 << 20) + "\n", "over the limit of 1 MiB"),
    "long mail": ("From: a@example.org\n" + "\n" * 1_000_001, "1,000,000 lines"),
    "long page": (f"<html><pre>{HEALTHY}" + "<br>" * (3 << 20), "over 8 MiB"),
    "nested mail": (mail(2000), "over 200 groups"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_file_past_a_limit(case, beside_a_log, monkeypatch):
    monkeypatch.setattr(unpack, "FREE_BYTES", 1 << 20)
    content, why = PAST_A_LIMIT[case]
    report = beside_a_log({"brought": content, "slots": SLOTS})
    assert [note for note in report.input.notes if "brought" in note and why in note]
    assert report.blind_spots
    assert not report.all_clear


def test_one_job_past_a_limit_costs_no_other_its_answer(beside_a_log):
    deep = JOB | {"Requirements": expression("(" * 500 + "true" + ")" * 500)}
    large = JOB | {"ClusterId": 8, "Requirements": expression("TARGET.Cpus > 8")}
    report = beside_a_log({"q": json.dumps([deep, deep | {"ProcId": 1}, large]), "slots": SLOTS})
    assert [(group.cause, group.count) for group in report.waiting] == [("job_requirements", 1)]
    assert any("q has 2 ads that went unused" in note for note in report.input.notes)


@pytest.mark.parametrize(
    "attributes",
    [
        {"A0": expression("(" * 100 + "TARGET.Cpus > 8" + ")" * 100)},
        {"A0": expression("1+" * 24_000 + "1 < TARGET.Cpus")},
        {"A0": expression(f'TARGET.Machine == "{"(" * 100_000}"')},
        {f"A{n}": expression(f"A{n + 1}") for n in range(2000)},
        {f"A{n}": expression(f"A{n + 1} && A{n + 1}") for n in range(60)} | {"A60": False},
    ],
    ids=["deep", "long", "string", "chain", "doubling"],
)
def test_an_ad_within_the_limits_is_analysed(attributes, beside_a_log):
    report = beside_a_log({"q": jobs(Requirements=expression("A0"), **attributes), "slots": SLOTS})
    assert [group.cause for group in report.waiting] == ["job_requirements"]


def test_too_many_ads(beside_a_log, monkeypatch):
    monkeypatch.setattr(snapshots, "MOST_BYTES", len(SLOTS) + 10)
    report = beside_a_log({"a": SLOTS, "b": jobs()})
    assert any("b goes past the limit" in note for note in report.input.notes)
    assert not report.all_clear


@pytest.mark.parametrize(("depth", "is_read"), [(9, True), (64, True), (65, False)])
def test_a_log_far_down_is_read_or_named(depth, is_read, beside_a_log):
    report = beside_a_log({"d/" * depth + "MasterLog": stamped("Preen pid is 7")})
    assert (len(report.input.files), report.all_clear) == (1 + is_read, is_read)
    assert any("over 64 folders down" in note for note in report.input.notes) != is_read


def test_too_many_files(beside_a_log, monkeypatch):
    monkeypatch.setattr(listing, "MOST_FILES", 5)
    report = beside_a_log({f"many/{number}": "" for number in range(9)})
    assert any("many: it was read only up to the limit" in note for note in report.input.notes)
    assert not report.all_clear


@pytest.mark.parametrize(
    "text", ["#" * (5 << 20), "a = " + "[" * 5000, "a = " + "9" * 5000], ids=len
)
def test_settings_past_a_limit(text, tmp_path):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(UserError, match=r"site\.toml .*(limit|too long or nested too deep)"):
        load_settings(tmp_path / "site.toml")


def test_a_negative_number_in_a_partitionable_slot(beside_a_log):
    slot = json.loads(SLOTS)[0] | {"PartitionableSlot": True, "ConsoleIdle": -1}
    queue = jobs(Requirements=expression("TARGET.ConsoleIdle > 0"))
    report = beside_a_log({"q": queue, "slots": json.dumps([slot])})
    assert [group.cause for group in report.waiting] == ["job_requirements"]


@pytest.mark.parametrize("name", ["log", "logs", "condor_log", "job_log.txt", "userlog"])
def test_a_broken_link_to_a_log_or_its_folder_is_a_blind_spot(beside_a_log, tmp_path, name):
    (tmp_path / name).symlink_to(tmp_path / "unmounted")
    assert beside_a_log({}).blind_spots == ["1 file could not be read."]


def test_no_log_is_passed_over_in_silence(beside_a_log, tmp_path):
    (tmp_path / "bob.log").symlink_to(tmp_path / "unmounted/bob.log")
    for name in "catalog.db", ".#bob.log":
        (tmp_path / name).symlink_to("nowhere")
    submit = "000 (007.000.000) 03/02 08:00:00 Job submitted from host: <192.0.2.11:9618>\n...\n"
    report = beside_a_log({"work/.condor.log": submit, ".snakemake/1.log": submit})
    assert report.blind_spots == ["1 file could not be read."]
    assert len(report.input.files) == 2
    assert "bob.log: it is a link to something that is not there" in report.input.notes[0]
    assert "passed over: .snakemake." in report.input.notes[1]
