"""The installed command, as a newcomer meets it."""

import json
import subprocess
import sys
import zipfile

import pytest

from scripts.devtools import pools

COMMON = ["--pool=p", "--host=h", "--timezone=UTC", "--state-dir=unused", "--listen=127.0.0.1:1"]


def poolwatch(*arguments, cwd=None, env=None):
    command = [sys.executable, "-m", "poolwatch", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env)


@pytest.mark.parametrize("command", ["analyze", "worker", "ship", "demo", "check-config"])
def test_every_command_takes_the_common_flags(command):
    assert poolwatch(command, *COMMON, "--help").returncode == 0
    assert poolwatch(command, "--no-such-flag", "--help").returncode == 2


@pytest.mark.parametrize(("severity", "status"), [("warning", 3), ("critical", 0)])
def test_analyze_fails_only_when_asked_to(severity, status):
    done = poolwatch("analyze", pools.recording("v6-rank-error"), "--fail-on", severity)
    assert (done.returncode, "rank_not_a_number" in done.stdout) == (status, True)


def test_a_machines_story_from_saved_logs_goes_back_to_its_start():
    recording = pools.recording("stale-udp-flapping")
    done = poolwatch("explain", "machine", "ep2", recording, "--format=json", "--timezone=UTC")
    (story,) = json.loads(done.stdout)["stories"]
    assert "STARTING UP" in story["timeline"][0]["text"]


def test_the_wheel_holds_all_that_the_demo_needs(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", tmp_path]
    subprocess.run([*build, pools.ROOT], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert "poolwatch/py.typed" in wheel.namelist()
    done = poolwatch("demo", "--no-serve", cwd=tmp_path / "site")
    assert "Job 100.0 was evicted 4 times" in done.stdout
