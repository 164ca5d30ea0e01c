"""Causes of a stale ad that silence alone would get wrong."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from poolwatch.model.events import Watermark
from tests.support import engine
from tests.support.logs import CM, START

NODE = "n1.pool.test"
SLOT = f"slot1@{NODE}"


def idle_node(logs):
    logs.line(NODE, "StartLog", 0, "slot1: Changing state: Owner -> Unclaimed")
    logs.insert(5, SLOT)
    logs.insert(5, NODE, "MasterAd")
    logs.sweep(900)


def test_a_renamed_machine_is_not_waited_for(logs):
    idle_node(logs)
    for time, name in (0, NODE), (1000, "gpu7.pool.test"):
        logs.line(
            NODE, "MasterLog", time, f"DaemonCore: command socket at <192.0.2.9:1?alias={name}>"
        )
    logs.sweep(1800, [SLOT], [NODE])
    (finding,) = logs.report().findings
    assert (finding.cause, finding.state) == ("renamed", "resolved")
    assert "gpu7.pool.test" in finding.summary


def test_an_idle_host_that_comes_back_with_no_restart_was_not_down(logs):
    idle_node(logs)
    logs.sweep(1800, [SLOT], [NODE])
    assert logs.found() == [("stale_ad", "host_unreachable", 1, "open")]
    logs.insert(2000, SLOT)
    logs.insert(2000, NODE, "MasterAd")
    assert logs.found() == [("stale_ad", "unknown", 1, "resolved")]


def test_a_host_whose_shipper_is_heard_is_not_unreachable(logs):
    idle_node(logs)
    logs.sweep(1800, [SLOT], [NODE])
    events = [e for e in logs.events() if not (type(e) is Watermark and e.host == NODE)]
    now = START + timedelta(seconds=1900)
    events.append(Watermark(now, NODE, "", "", 0, "", "clock", START, ("startd",)))
    assert [f.cause for f in engine.Replay().feed(events).report().findings] == ["unknown"]


def test_a_startd_that_never_updated_in_time_is_not_unresponsive(logs):
    idle_node(logs)
    for time in range(305, 3000, 300):
        logs.line(CM, "CollectorLog", time, f'MasterAd     : Updating ... "< {NODE} >"')
    logs.sweep(1800, [SLOT])
    assert logs.found() == [("stale_ad", "unknown", 1, "open")]


def test_one_of_several_startds_that_keeps_dying_is_one_finding(logs):
    for time in 0, 20, 50:
        logs.line(NODE, "MasterLog", time, "The STARTD3 (pid 7) exited with status 4")
        logs.line(NODE, "StartLog.s3", time, 'ERROR "bad slot type" at line 1 in file a.cpp')
    assert [f.subject["daemon"] for f in logs.report().findings] == ["STARTD3"]


def test_a_shipper_that_is_back_after_days_changes_no_old_cause(logs):
    def beat(seconds, host, *kinds):
        replay.arrived = 1e9 + seconds
        time = START + timedelta(seconds=seconds)
        replay.feed([Watermark(time, host, "", "", 0, "", "clock", None, kinds)])
        return [(f.cause, f.state) for f in replay.report().findings]

    idle_node(logs)
    logs.sweep(1800, [SLOT])
    logs.sweep(2700)
    logs.sweep(3600)
    logs.line(NODE, "StartLog", 3700, "** condor_startd (CONDOR_STARTD) STARTING UP")
    logs.insert(3710, SLOT)
    replay = engine.Replay().feed([e for e in logs.events() if type(e) is not Watermark])
    beat(9000, CM, "collector")
    assert beat(9000, NODE, "startd") == [("startd_unresponsive", "resolved")]
    beat(3 * 86400, CM, "collector")
    assert beat(3 * 86400, NODE, "master") == [("startd_unresponsive", "resolved")]


def test_a_slot_that_went_while_the_collector_was_down_does_not_stay_for_a_dead_host(logs):
    logs.insert(0, f"slot2@{NODE}")
    logs.line(CM, "CollectorLog", 2, "** condor_collector (CONDOR_COLLECTOR) STARTING UP")
    idle_node(logs)
    logs.sweep(1800, [SLOT], [NODE])
    assert logs.found() == [("stale_ad", "host_unreachable", 1, "open")]


@pytest.mark.parametrize("masters", [[], [NODE]])
def test_ads_that_were_kept_as_absent_are_back_with_their_next_update(logs, masters):
    idle_node(logs)
    logs.insert(5, f"slot2@{NODE}")
    logs.sweep(1800, [SLOT], masters)
    logs.line(CM, "CollectorLog", 1900, f'MachineSlotAd: Updating ... "< slot2@{NODE} >"')
    logs.line(CM, "CollectorLog", 1900, f'StartDaemonAd: Updating ... "< {NODE} >"')
    assert [found.state for found in logs.report().findings] == ["open"]
    logs.line(CM, "CollectorLog", 2000, f'MachineSlotAd: Updating ... "< {SLOT} >"')
    logs.line(CM, "CollectorLog", 2000, f'MasterAd     : Updating ... "< {NODE} >"')
    (finding,) = logs.report().findings
    assert (finding.state, finding.count) == ("resolved", 1)
    assert finding.last_seen == START + timedelta(seconds=2000)


def test_an_update_from_before_the_expiry_brings_nothing_back(logs):
    idle_node(logs)
    logs.line(CM, "CollectorLog", 1000, f'MasterAd     : Updating ... "< {NODE} >"')
    logs.line(CM, "CollectorLog", 1000, f'MachineSlotAd: Updating ... "< {SLOT} >"')
    logs.sweep(1800, [SLOT], [NODE])
    events = logs.events()
    late = [replace(event, source="old") for event in events if "Updating" in event.text]
    assert [f.state for f in engine.Replay().feed(events + late).report().findings] == ["open"]
