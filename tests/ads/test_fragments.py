import pytest

from poolwatch.ads.snapshots import read_snapshots
from tests.ads.builders import expr, job, partitionable, printed


@pytest.fixture
def read(tmp_path):
    def read(*ads):
        (tmp_path / "ads").write_text(printed(list(ads)))
        return read_snapshots([("ads", tmp_path / "ads")]).events

    return read


@pytest.mark.parametrize(
    ("asks", "machine", "fragmented"),
    [
        ({"RequestCpus": 8}, {"Cpus": 5, "NumDynamicSlots": 3}, True),
        ({"RequestCpus": 8}, {"Cpus": 7, "NumDynamicSlots": 1}, True),
        ({"RequestMemory": expr("10 * 3000")}, {"Memory": 9000, "NumDynamicSlots": 4}, True),
        ({"RequestCpus": 6}, {"Cpus": 2, "NumDynamicSlots": 1}, False),  # Behind one as large.
        ({"RequestCpus": 8}, {"Cpus": 0, "NumDynamicSlots": 8}, False),  # A full machine.
        ({"RequestGPUs": 1}, {"Cpus": 7, "GPUs": 0, "TotalSlotGPUs": 1}, False),
        ({"RequestGPUs": 2}, {"Cpus": 7, "GPUs": 1, "TotalSlotGPUs": 2}, True),
        ({"RequestCpus": 8}, {"Cpus": 5, "Start": False}, False),  # Draining would not help.
    ],
)
def test_only_smaller_jobs_fragment_a_machine(read, asks, machine, fragmented):
    wants = job("TARGET.Memory >= RequestMemory && (RequestGPUs ?: 0) <= (GPUs ?: 0)", **asks)
    verdict = read(wants, partitionable(**machine))[1]
    assert (verdict.verdict, verdict.fragmented) == ("slots_busy", fragmented)


@pytest.mark.parametrize(("memory", "idle"), [(300, {}), (9000, {"big": 1})])
def test_scraps_are_no_idle_slot(read, memory, idle):
    assert read(partitionable(Cpus=4, Memory=memory, NumDynamicSlots=4))[0].idle == idle
