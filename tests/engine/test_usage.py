"""What a run asked for and used reaches the views of detectors."""

import json
from datetime import timedelta

import pytest

from poolwatch.logs.event_usage import read_table
from poolwatch.sdk import Resources, Usage
from poolwatch.state.jobs.view import job_views
from tests.support import engine
from tests.support.logs import AP, sinful

TABLE = [
    "Partitionable Resources :    Usage  Request Allocated Assigned",
    "   Cpus                 :     3.52        4         4",
    "   Disk (KB)            :  7100     1000000   1048576",
    '   Gpus (Average)       :                 1         1 "GPU-1"',
    "   Memory (MB)          :  1900        2048      2048",
    "   TimeExecute (s)      :   600",
]
FIGURES = [
    "\tUsr 0 00:30:00, Sys 0 00:01:05  -  Run Remote Usage",
    "\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Local Usage",
    "\tUsr 1 00:30:00, Sys 0 00:01:05  -  Total Remote Usage",
    "\tUsr 0 00:00:00, Sys 0 00:00:00  -  Total Local Usage",
    "700  -  Run Bytes Sent By Job",
    "9000  -  Run Bytes Received By Job",
    "1400  -  Total Bytes Sent By Job",
    "18000  -  Total Bytes Received By Job",
]
STATED = Usage(
    requested=Resources(4, 1, 2048, 1000000),
    allocated=Resources(4, 1, 2048, 1048576),
    used=Resources(3.52, None, 1900, 7100),
    cpu_seconds=1865,
    bytes_sent=700,
    bytes_received=9000,
    input_seconds=8,
    output_seconds=3,
)


def job_of(logs):
    stages = engine.Replay().feed(logs.events()).pipeline.stages
    stores = [stage.store for (name, _), stage in stages.items() if name == "jobs"]
    (number,) = filter(None, (store.get("7.0") for store in stores))
    return job_views("7.0", number, {})[0]


def transfer(logs, way, start, end):
    logs.event("7.0", start, 40, f"Started transferring {way} files")
    logs.event("7.0", end, 40, f"Finished transferring {way} files")


def start(logs, time):
    logs.event("7.0", time, 1, f"Job executing on host: {sinful('n1.test')}")


@pytest.mark.parametrize(
    "how", ["(1) Normal termination (return value 0)", "(0) Abnormal termination (signal 9)"]
)
def test_of_a_run_that_ends(logs, how):
    transfer(logs, "input", 0, 8)
    start(logs, 9)
    transfer(logs, "output", 600, 603)
    logs.event("7.0", 603, 5, "Job terminated.", how, *FIGURES, *TABLE)
    job = job_of(logs)
    assert (job.runs[0].usage, job.requested) == (STATED, STATED.requested)


def test_in_a_json_log(logs):
    ending = {
        "RequestCpus": 4,
        "RequestGPUs": 1,
        "RequestMemory": 2048,
        "RequestDisk": 1000000,
        "Cpus": 4,
        "GPUs": 1,
        "Memory": 2048,
        "Disk": 1048576,
        "CpusUsage": 3.52,
        "MemoryUsage": 1900,
        "DiskUsage": 7100,
        "ReturnValue": 0,
        "SentBytes": 700.0,
        "ReceivedBytes": 9000.0,
        "RunRemoteUsage": "Usr 0 00:30:00, Sys 0 00:01:05",
    }
    steps = [(0, 40, {"Type": 2}), (8, 40, {"Type": 3}), (9, 1, {})]
    steps += [(50, 40, {"Type": 5}), (53, 40, {"Type": 6}), (53, 5, ending)]
    ads = [
        {"MyType": "AnEvent", "EventTypeNumber": code, "Cluster": 7, "Proc": 0, **more}
        | {"EventTime": f"2026-03-02T08:00:{second:02}"}
        for second, code, more in steps
    ]
    (logs.folder / AP).mkdir(parents=True)
    (logs.folder / AP / "EventLog").write_text("".join(json.dumps(a, indent=1) + "\n" for a in ads))
    assert job_of(logs).runs[0].usage == STATED


def test_a_held_run_has_the_most_memory_that_was_measured(logs):
    start(logs, 0)
    for time, memory in (10, 900), (20, 2031), (25, 12):
        logs.event(
            "7.0", time, 6, "Image size of job updated: 1", f"{memory}  -  MemoryUsage of job"
        )
    logs.hold("7.0", 30, "over its limit", 34, 102)
    assert job_of(logs).runs[0].usage.used == Resources(memory=2031)


def test_a_blank_cell_is_no_guess_once_the_spaces_are_gone():
    squeezed = "\n".join(" ".join(line.split()) for line in TABLE)
    assert read_table(squeezed)[0] == Resources(4, None, 2048, 1000000)


@pytest.mark.parametrize(
    ("outputs", "ended", "lost"),
    [
        ([300, 600], True, 100),
        ([300, 600], False, 100),
        ([300, 700], True, 0),
        ([700], True, 700),
        ([], True, 700),
    ],
)
def test_work_up_to_the_last_checkpoint_is_not_lost(logs, outputs, ended, lost):
    start(logs, 0)
    for time in outputs:
        transfer(logs, "output", time - 1, time)
    if ended:
        logs.event("7.0", 700, 4, "Job was evicted.", "(0) CPU times")
    start(logs, 700)
    job = job_of(logs)
    assert job.runs[0].lost == sum(job.totals.lost.values(), timedelta()) == timedelta(0, lost)


def test_the_attributes_that_a_site_logs(logs):
    logs.event("7.0", 0, 0, f"Job submitted from host: {sinful(AP)}")
    attributes = 'Owner = "ada"\nAccountingGroup = "physics.cms.ada"\nRequestMemory = 512'
    logs.event("7.0", 0, 28, f"Job ad information event triggered.\n{attributes}")
    job = job_of(logs)
    assert (job.owner, job.accounting_group, job.requested.memory) == ("ada", "physics.cms", 512)
