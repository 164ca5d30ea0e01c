"""What becomes of a recording's findings while hosts go on, or fall silent, for days."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from poolwatch.model.events import Watermark
from tests.support import engine

HOUR, DAY = 3600, 86400


class Aftermath:
    def __init__(self, name, detector, hosts="", partitions=1):
        events = [event for event in engine.events_of(name) if event.host.startswith(hosts)]
        self._marks = [event for event in events if type(event) is Watermark]
        self._end, self._detector = max(mark.time for mark in self._marks), detector
        self._replay = engine.Replay(partitions, engine.plugins_for(name))
        self._replay.arrived = self._end.timestamp()
        self._replay.feed([event for event in events if type(event) is not Watermark])

    def at(self, seconds, hosts=""):
        """The detector's findings, once those hosts have been heard from."""
        time = self._end + timedelta(seconds=seconds)
        self._replay.arrived = time.timestamp()
        for mark in self._marks:
            if mark.host.startswith(hosts):
                self._replay.feed([replace(mark, time=time, basis="clock")])
        findings = self._replay.report().findings
        return [(f.cause, f.count, f.state) for f in findings if f.detector == self._detector]


@pytest.mark.parametrize(("hosts", "partitions"), [("ep", 1), (("ep", "cm"), 4)])
@pytest.mark.parametrize(
    ("name", "detector"),
    [
        ("evict-preempt-expression", "eviction_loop"),
        ("restart-starter-killed", "job_restart"),
        ("claim-not-authorized", "auth_failure"),
    ],
)
def test_findings_resolve_though_no_submit_host_is_read(name, detector, hosts, partitions):
    later = Aftermath(name, detector, hosts, partitions)
    assert "open" in {state for *_, state in later.at(0)}
    assert {state for *_, state in later.at(6 * HOUR)} == {"resolved"}


def test_one_collector_stays_one_when_its_machine_has_long_told_nothing():
    later = Aftermath("collector-off", "collector_down")
    later.at(0)
    assert later.at(3 * HOUR) == later.at(25 * HOUR) == later.at(26 * HOUR) != []


def test_a_stall_is_not_withdrawn_when_its_manager_has_been_silent_for_a_day():
    later = Aftermath("negotiator-off", "negotiator_stalled")
    later.at(0)
    [(cause, count, _)] = later.at(3 * HOUR)
    later.at(12 * HOUR, ("ap", "ep"))
    assert [found[:2] for found in later.at(28 * HOUR, ("ap", "ep"))] == [(cause, count)]
