"""What a job prints does not pass for a daemon's log."""

import pytest

from poolwatch.drivers.analysis import analyse
from poolwatch.files import impostors
from tests.logs.reading import stamped
from tests.shipper.following import Follower
from tests.support import engine

HOST = "ap1.example.org"


def at(minute, message):
    return stamped(message, f"03/02/26 08:{minute:02}:00")


BANNER = "** condor_master (CONDOR_MASTER) STARTING UP"
HEALTHY = at(0, BANNER) + at(50, "Preen pid is 7")
CRASHES = at(5, BANNER) + "".join(
    at(minute, f"The SCHEDD (pid {minute}) died due to signal 11") for minute in (10, 11, 12)
)


def written(folder, files):
    for name, text in files.items():
        (folder / HOST / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / HOST / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        ("job.out", CRASHES, "is named as a job's output is"),
        ("job.err.7.0", HEALTHY + CRASHES, "is named as a job's output is"),
        ("_condor_stdout", f"Starting the run:\n\n> {CRASHES}", "is named as a job's output is"),
        ("results.txt", CRASHES, "MasterLog covers that time and tells otherwise"),
        ("results.txt", at(0, BANNER) + CRASHES, "MasterLog covers that time"),
        ("results.txt", at(0, BANNER) + CRASHES + at(50, "Preen pid is 7"), "MasterLog covers"),
        ("home/erin/MasterLog", CRASHES, "lies in a user's folder"),
    ],
    ids=lambda value: value[:12],
)
def test_a_users_file_beside_the_daemons_own(name, text, why, tmp_path):
    report = engine.analyze(written(tmp_path, {"MasterLog": HEALTHY, name: text}))
    assert report.findings == []
    assert any(name.rpartition("/")[2] in note and why in note for note in report.input.notes)


def test_a_quiet_master_covers_the_time_in_which_its_daemons_log(tmp_path):
    busy = "".join(at(minute, "slot1: Changing activity: Idle -> Busy") for minute in (1, 50))
    files = {"MasterLog": at(0, BANNER), "StartLog": busy, "results.txt": CRASHES}
    report = engine.analyze(written(tmp_path, files))
    assert report.findings == []
    assert any("results.txt was not read" in note for note in report.input.notes)


def test_a_jobs_output_does_not_replace_the_hosts_configuration(tmp_path):
    dump = "# Configuration from machine: ap1.example.org\n\nSTART = True\nPREEMPT = {}\n"
    files = {"MasterLog": HEALTHY, "config.dump": dump.format(1), "job.out": dump.format(2)}
    analysis = analyse([str(written(tmp_path, files))], engine.plugins())
    assert analysis.knobs[HOST]["PREEMPT"] == "1"
    assert any("job.out was not read" in note for note in analysis.input.notes)
    (tmp_path / HOST / "config.dump").unlink()
    assert analyse([str(tmp_path)], engine.plugins()).knobs[HOST]["PREEMPT"] == "2"


def test_of_two_by_one_name_the_one_that_condor_owns(tmp_path, monkeypatch):
    monkeypatch.setattr(impostors, "_condor_uid", lambda: 64)
    monkeypatch.setattr(impostors, "_owner", lambda file: 1000 if "work" in file.at.folder else 64)
    report = engine.analyze(written(tmp_path, {"MasterLog": HEALTHY, "work/MasterLog": CRASHES}))
    assert report.findings == []


@pytest.mark.parametrize(
    "files",
    [
        {"job.out": CRASHES},
        {"home/erin/MasterLog": CRASHES},
        {"MasterLog.out": CRASHES, "StartLog": at(0, "slot1: Changing activity: Idle -> Busy")},
        {"MasterLog": HEALTHY, "yesterday.txt": CRASHES.replace("03/02", "03/01")},
        {
            "MasterLog": at(0, BANNER) + at(1, "**** condor_master pid 7 EXITING WITH STATUS 0"),
            "StartLog": at(50, "slot1: Changing activity: Idle -> Busy"),
            "master.log": CRASHES,
        },
        {"MasterLog": HEALTHY, "Master2Log": CRASHES, "excerpt.txt": CRASHES.partition("\n")[2]},
        {"MasterLog": CRASHES, "excerpt.txt": CRASHES.partition("\n")[2]},
    ],
)
def test_what_nothing_contradicts_is_believed(files, tmp_path):
    report = engine.analyze(written(tmp_path, files))
    assert [(finding.detector, finding.count) for finding in report.findings] == [("crash_loop", 3)]
    assert report.blind_spots == []


def test_a_shipper_sends_nothing_of_it_even_if_it_comes_first(tmp_path):
    logs = written(tmp_path / "logs", {"job.out": CRASHES})
    follower = Follower([logs], tmp_path / "positions")
    follower.poll()
    written(logs, {"MasterLog": HEALTHY, "results.txt": CRASHES})
    follower.poll()
    assert {event.file for event in follower.sent} == {"MasterLog"}
