"""Hosts with several startds, and machines that only other hosts tell of."""

import pytest

from tests.support import engine
from tests.support.logs import CM

NODE = "node1.pool.test"


def test_two_startds_of_one_host_each_have_their_own_slot1(logs):
    for run in range(3):
        logs.run("7.0", 100 + run * 60, 30, NODE, why="PREEMPT is TRUE")
    logs.line(NODE, "StartLog.gpu", 0, "** condor_startd (CONDOR_STARTD) STARTING UP")
    for run in range(3):
        logs.line(NODE, "StartLog.gpu", 110 + run * 60, "slot1: Changing activity: Busy -> Idle")
    in_order = sorted(logs.events(), key=lambda event: event.time)
    (finding,) = engine.Replay().feed(in_order).report().findings
    assert (finding.cause, finding.count) == ("preempt_policy", 3)


@pytest.mark.parametrize("partitions", [1, 4, 7, 8])
def test_an_address_that_an_execute_host_refused_resolves_in_any_partition(logs, partitions):
    denied = "PERMISSION DENIED to x@y from host 198.51.100.9 for command 442 (REQUEST_CLAIM)"
    for time in range(6):
        logs.line(NODE, "StartLog", time, denied)
    logs.line(NODE, "StartLog", 9000, "slot1: Changing state: Owner -> Unclaimed")
    logs.line(CM, "CollectorLog", 9000, "Got QUERY_STARTD_PVT_ADS")
    (finding,) = engine.Replay(partitions).feed(logs.events()).report().findings
    assert (finding.detector, finding.state) == ("auth_failure", "resolved")
