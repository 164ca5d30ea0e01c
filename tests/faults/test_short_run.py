"""The fault run, with each kind of fault at least once."""

import pytest

from scripts.faults.replicated import Replicated
from scripts.faults.systems import Cluster, Run
from scripts.faults.trial import trial

RECORDINGS = ["evict-rank-preemption", "stale-startd-frozen", "black-hole"]


@pytest.mark.parametrize(
    ("system", "faults", "kinds"), [(Cluster, 7, 7), (Replicated, 10, 9), (Run, 4, 3)]
)
def test_findings_and_counters_equal_those_of_analyze(tmp_path, system, faults, kinds):
    result = trial(system, RECORDINGS, faults, seed=1, folder=tmp_path)
    assert result.problems == []
    assert len(result.faults) == kinds
    assert len(result.rotations) == 3
    detectors = {name.split()[0] for name in result.findings}
    assert detectors >= {"eviction_loop", "stale_ad", "black_hole"}
    assert result.watch.counters
    assert bool(result.aged) == (system is Replicated)
    assert system is Run or any(result.deleted_up_to)
