"""What becomes of a recording's findings while hosts go on, or fall silent, for days."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from poolwatch.engine.timers import Timers
from poolwatch.model.events import Watermark
from tests.support import engine

HOUR = 3600
LOOP = "evict-preempt-expression"


class Aftermath:
    def __init__(self, name, detector, hosts="", partitions=1):
        self._name, self._marks = name, []
        self._replay = engine.Replay(partitions, engine.plugins_for(name))
        self._end, self._detector = max(e.time for e in engine.events_of(name)), detector
        self._replay.arrived = self._end.timestamp()
        self.read(hosts)

    def read(self, hosts):
        events = [event for event in engine.events_of(self._name) if event.host.startswith(hosts)]
        self._marks += [event for event in events if type(event) is Watermark]
        self._replay.feed([event for event in events if type(event) is not Watermark])

    def at(self, seconds, hosts="", basis="clock", **changes):
        """The detector's findings, once those hosts have been heard from."""
        time = self._end + timedelta(seconds=seconds)
        self._replay.arrived = time.timestamp()
        for mark in self._marks:
            if mark.host.startswith(hosts):
                self._replay.feed([replace(mark, time=time, basis=basis, **changes)])
        findings = self._replay.report().findings
        return [(f.cause, f.count, f.state) for f in findings if f.detector == self._detector]


@pytest.mark.parametrize(("hosts", "partitions"), [("ep", 1), (("ep", "cm"), 4)])
@pytest.mark.parametrize(
    ("name", "detector"),
    [
        (LOOP, "eviction_loop"),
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


@pytest.mark.parametrize("partitions", [1, 4])
def test_a_submit_host_may_be_read_a_day_after_the_others(partitions):
    later = Aftermath(LOOP, "eviction_loop", ("ep", "cm"), partitions)
    for hours in 0, 13, 26, 27:
        later.at(hours * HOUR)
    later.read("ap")
    assert later.at(28 * HOUR) == [("preempt_policy", 4, "resolved")]


@pytest.mark.parametrize("left", [(), ("startd",)])
def test_a_loop_stays_open_while_its_submit_hosts_logs_are_out_of_reach(left):
    later = Aftermath(LOOP, "eviction_loop")
    assert later.at(0) == later.at(6 * HOUR, logs=left) == [("preempt_policy", 4, "open")]


def test_a_manager_stands_in_once_it_has_caught_up(monkeypatch):
    monkeypatch.setattr(Timers, "tidy", lambda self: None)  # It would bring lost timers back.
    later = Aftermath(LOOP, "eviction_loop", ("ep", "cm"), 4)
    later.at(0)
    assert later.at(5 * HOUR, "cm", "log") == [("preempt_policy", 4, "open")]
    assert later.at(6 * HOUR) == [("preempt_policy", 4, "resolved")]
