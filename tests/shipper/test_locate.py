"""With no PATH, the logs are where condor_config_val says."""

import pytest

from poolwatch.files.locate import own_logs
from poolwatch.model.errors import UserError
from tests.shipper.following import Follower, append, event, line


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def install(**knobs):
        cases = "".join(f"{name}) echo '{value}';;\n" for name, value in knobs.items())
        program = tmp_path / "condor_config_val"
        program.write_text(
            f'#!/bin/sh\ncase $1 in\n{cases}*) echo "Not defined: $1" >&2; exit 1;;\nesac\n'
        )
        program.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return install


def test_logs_outside_the_log_folder_are_followed_too(configure, folder, tmp_path):
    events = tmp_path / "events"
    configure(LOG=folder, SCHEDD_LOG=folder / "SchedLog", EVENT_LOG=events, STARTD_LOG="SYSLOG")
    append(folder / "SchedLog", line(1))
    append(events, event(2))
    assert own_logs() == [str(folder), str(events)]
    assert Follower(own_logs(), tmp_path / "positions.json").poll() == [1, 2]


def test_every_starters_log_is_followed_but_not_what_lies_beside_it(configure, folder, tmp_path):
    (other := tmp_path / "other").mkdir()
    configure(LOG=folder, STARTER_LOG=other / "StarterLog", SHARED_PORT_LOG=other / "SharedPortLog")
    follower = Follower([], tmp_path / "positions.json")
    names = ["SharedPortLog", "StarterLog", "StarterLog.slot1_12", "StarterLog.slot2.old"]
    for number, name in enumerate([*names, "SchedLog"]):
        append(other / name, line(number))
    follower.poll()
    files = follower.logs.catalogue.files
    assert sorted(file.at.name for file in files.values()) == names
    (other / names[2]).unlink()
    follower.poll()
    assert [file.at.name for file in files.values() if file.at.gone] == [names[2]]


def test_a_log_that_is_still_to_be_written_is_waited_for(configure, folder, tmp_path):
    configure(LOG=folder, EVENT_LOG=tmp_path / "events")
    follower = Follower([], tmp_path / "positions.json")
    assert follower.poll() == []
    append(tmp_path / "events", event(1))
    assert follower.poll() == [1]


def test_without_htcondor(configure):
    with pytest.raises(UserError, match="condor_config_val is not on PATH; name the logs"):
        own_logs()


def test_without_a_log_folder(configure, tmp_path):
    configure()
    with pytest.raises(UserError, match="it does not define LOG; give a PATH"):
        own_logs()
    configure(LOG=tmp_path / "absent")
    with pytest.raises(UserError, match="absent does not exist; give a PATH"):
        own_logs()
