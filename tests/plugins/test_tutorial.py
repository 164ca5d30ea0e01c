"""Follows docs/tutorial.md as written, in a folder outside the checkout."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.devtools import Process, free_port, http_get
from tests.plugins.support import code_blocks

pytestmark = pytest.mark.xdist_group("tutorial")
BLOCKS = code_blocks("tutorial.md")
COMMANDS = [code.strip() for _, language, code in BLOCKS if language == "sh"]


class Reader:
    def __init__(self, home):
        self.folder, packages = home / "work", str(home / "packages")
        self.folder.mkdir()
        self.printed = ""
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": packages,
            "POOLWATCH_STATE_DIR": str(home / "state"),
            # pip installs beside the environment, and can fetch nothing. It reads "0" as "on".
            "PIP_TARGET": packages,
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",
        }

    def start(self, line, **env):
        return Process("sh", "-c", f"exec {line}", env=self.env | env, cwd=self.folder)

    def run(self, line, **env):
        with self.start(line, **env) as process:
            assert process.wait() == 0
            self.printed += process.output()
            return process.output()


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    reader = Reader(tmp_path_factory.mktemp("tutorial"))
    for before, language, code in BLOCKS:
        if language in ("python", "text"):
            file = reader.folder / re.findall(r"`([^`]+)`:\s*$", before)[0]
            assert file.exists()
            file.write_text(code)
        elif language == "sh" and "--brokers" not in code:
            reader.run(code)
    return reader


def test_it_takes_25_lines_and_3_commands():
    python = "".join(code for _, language, code in BLOCKS if language == "python")
    assert len(python.splitlines()) <= 25
    assert not any(re.search("[\n;|&]", line) for line in COMMANDS)
    assert COMMANDS[2].startswith("pip install") and COMMANDS[3].startswith("poolwatch analyze")


def test_the_commands_print_what_the_page_shows(reader):
    shown = [code for _, language, code in BLOCKS if language == "console"]
    assert len(shown) == 2
    for output in shown:
        assert output in reader.printed


def test_the_installed_detector_fires_in_analyze(reader):
    [finding] = json.loads(reader.run(f"{COMMANDS[3]} --format json"))["findings"]
    assert (finding["detector"], finding["count"], finding["state"]) == ("dead_mount", 3, "open")


def test_the_packages_own_tests_still_pass(reader):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "dead_mount"],
        cwd=reader.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "2 passed" in done.stdout, done.stdout


def test_it_fires_through_kafka(reader, kafka):
    address = f"127.0.0.1:{free_port()}"
    env = {"BROKERS": kafka.brokers, "POOLWATCH_POOL": "tutorial", "POOLWATCH_LISTEN": address}
    work, ship = COMMANDS[4:]

    def findings():
        return json.loads(http_get(f"http://{address}/api/findings"))["findings"]

    with reader.start(work, **env) as worker:
        worker.wait_until(lambda: http_get(f"http://{address}/readyz"), "the worker is ready", 240)
        reader.run(ship, **env)
        [finding] = worker.wait_until(findings, "the finding appears")
        metrics = http_get(f"http://{address}/metrics")
    assert finding["summary"] == "/cvmfs/sw.example.org is dead on ep1.example.org."
    assert (finding["count"], finding["state"]) == (3, "open")
    assert re.search(r'^poolwatch_findings\{.*detector="dead_mount".*\} 1\.0$', metrics, re.M)
