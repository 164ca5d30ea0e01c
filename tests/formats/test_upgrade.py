"""A real earlier release is stopped in the middle of many incidents, and this one goes on."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from scripts.devtools import http_get, wait_until
from scripts.devtools.release import RELEASES, release_root
from scripts.faults.history import overlay
from scripts.faults.systems import Cluster, Run
from scripts.faults.trial import analyze, differences_that_last, unpublished
from scripts.faults.writer import Writer

RECORDINGS = (
    "evict-rank-preemption", "restart-shadow-killed", "hold-input-missing", "hold-surge",
    "shadow-exception-loop", "black-hole", "stale-udp-flapping", "stale-updates-denied",
    "crash-loop-segfault", "rank-error",
)  # fmt: skip


@pytest.mark.parametrize("version", RELEASES)
@pytest.mark.parametrize("kind", [Run, Cluster])
def test_findings_and_counters_equal_those_of_an_unbroken_run(tmp_path, kind, version):
    history = overlay(RECORDINGS, datetime.now(UTC).replace(microsecond=0) - timedelta(days=2))
    writer = Writer(history, tmp_path / "logs", tmp_path / "clock", Random(1))
    with ExitStack() as stack:
        system = kind(stack, tmp_path, Random(1))
        system.code = release_root(version)
        system.start(writer.folders)
        system.wait_until_whole()
        url = next(iter(system.servers))

        def report():
            return json.loads(http_get(f"{url}/api/findings?state=all"))

        def has_read_the_start():
            begun = {"hold_surge", "hold_loop", "black_hole", "auth_failure", "crash_loop"}
            return begun <= {finding["detector"] for finding in report()["findings"]}

        writer.write(len(history) * 2 // 3)
        wait_until(has_read_the_start, "the release to find the incidents", 120)
        before = {finding["id"]: finding["count"] for finding in report()["findings"]}
        for process in [*system.servers.values(), *system.shippers]:
            system.upgrade(process)
            writer.write(len(history) // 30)
            # As in a rolling upgrade, the next waits until this one is ready and the pool served.
            system.wait_until_whole(by=any)
        writer.finish()
        expected = analyze(writer.folders)
        system.wait_until_whole()
        # The release makes no event of these lines. After it, slots' updates begin a roll call.
        newer = ("$CondorVersion", "MachineSlotAd")
        leeway = sum(any(word in entry.text for word in newer) for entry in history)
        assert differences_that_last(system, expected, leeway) == []
        assert unpublished(system) == []
        assert system.complaints == []
    after = {finding["id"]: finding["count"] for finding in expected["findings"]}
    assert sum(count < after.get(name, 0) for name, count in before.items()) >= 3
    assert not list(tmp_path.glob("*/*.damaged"))
