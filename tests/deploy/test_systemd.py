import json
import re
import sys
import uuid
from pathlib import Path

import pytest

from scripts.devtools import ROOT, Process, free_port, http_get, pools, tool
from scripts.devtools.cache import run

SHIP = ROOT / "deploy/systemd/poolwatch-ship.service"
RUN = ROOT / "deploy/systemd/poolwatch-run.service"
UNITS = [SHIP, RUN]


def installed(unit):
    """The unit's text, with this environment in place of /opt/poolwatch."""
    return unit.read_text().replace("/opt/poolwatch/bin", str(Path(sys.executable).parent))


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem)
def test_systemd_has_no_complaint(unit, tmp_path):
    copy = tmp_path / unit.name
    copy.write_text(installed(unit))
    # An unknown key is only a warning, so the exit status is not enough.
    assert unit.name not in run(tool("systemd-analyze"), "verify", copy)


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem)
def test_exposure_is_low(unit):
    report = run(tool("systemd-analyze"), "security", "--offline=true", unit)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 2


@pytest.fixture
def host(tmp_path):
    """Makes a process of a unit's command, with a submit host's logs as LOG_PATHS."""
    logs = pools.copy_logs("evict-preempt-expression", tmp_path / "logs")
    [submit] = (file.parent for file in logs.glob("*/SchedLog"))

    def process(unit, settings):
        config = tmp_path / "poolwatch.toml"
        config.write_text(f'timezone = ["UTC"]\n{settings}')
        line = re.search(r"^ExecStart=(.*)", installed(unit), re.MULTILINE)[1]
        line = line.replace("/etc/poolwatch", str(tmp_path)).replace("%S", str(tmp_path))
        return Process(*line.replace("$LOG_PATHS", str(submit)).split())

    return process


def has_eviction_loop(address):
    findings = json.loads(http_get(f"http://{address}/api/findings?state=all"))["findings"]
    return "eviction_loop" in {finding["detector"] for finding in findings}


def assert_stopped_cleanly(process, unit, root):
    """A status other than 0 would leave the unit failed, and it may write only to one folder."""
    assert process.returncode == 0
    state = re.search(r"^StateDirectory=(.*)", unit.read_text(), re.MULTILINE)[1]
    assert list((root / state).iterdir())


def test_the_command_of_the_run_unit_serves_findings(host, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with host(RUN, f'listen = "{address}"') as service:
        service.wait_until(lambda: has_eviction_loop(address), "the eviction loop")
    assert_stopped_cleanly(service, RUN, tmp_path)


def test_the_command_of_the_ship_unit_feeds_a_worker(host, kafka, tmp_path):
    address, pool = f"127.0.0.1:{free_port()}", f"unit-{uuid.uuid4().hex[:8]}"
    flags = ("--brokers", kafka.brokers, "--pool", pool, "--state-dir", tmp_path / "worker")
    with Process.poolwatch("worker", "--listen", address, *flags) as worker:
        worker.wait_until(lambda: http_get(f"http://{address}/readyz") is not None, "it was ready")
        with host(SHIP, f'brokers = "{kafka.brokers}"\npool = "{pool}"') as service:
            service.wait_until(lambda: has_eviction_loop(address), "the eviction loop")
    assert_stopped_cleanly(service, SHIP, tmp_path)
