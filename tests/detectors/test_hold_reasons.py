import pytest

from poolwatch.model.events import JobHeldEvent
from poolwatch.state.jobs.hold_reasons import classify
from tests.support.logs import START

OLD_OUTPUT = (
    "Error from slot1@n1.test: STARTER at 192.0.2.5 failed to send file(s) to <192.0.2.1:9618>: "
    "error reading from /scratch/dir_12/out.csv: (errno 2) No such file or directory; SHADOW failed"
)
OLD_FULL_DISK = (
    "Error from slot1@n1.test: STARTER at 192.0.2.5 failed to send file(s) to <192.0.2.1:9618>; "
    "SHADOW at 192.0.2.1 failed to write to file /home/ada/out.csv: (errno 122) Disk quota exceeded"
)
NEW_INPUT = (
    "Transfer input files failure at access point ap while sending files to execution point "
    "slot1@n1.test. Details: reading from file /home/ada/in.dat: (errno 2) No such file"
)
POLICY = "The system macro SYSTEM_PERIODIC_HOLD expression '{}' evaluated to TRUE"


@pytest.mark.parametrize(
    ("reason", "code", "subcode", "told"),
    [
        (NEW_INPUT, 13, 2, ("input_transfer", "/home/ada/in.dat", "submit", "n1.test")),
        (OLD_OUTPUT, 13, 2, ("output_transfer", "/scratch/dir_12/out.csv", "execute", "n1.test")),
        (OLD_FULL_DISK, 12, 122, ("output_transfer", "/home/ada/out.csv", "submit", "n1.test")),
        ("Error from slot1_2@n1.test: over its limit", 21, 102, ("memory", "", "", "n1.test")),
        ("Job has gone over its limit", 34, 104, ("disk", "", "", "")),
        ("Job has gone over cgroup memory limit of 128 megabytes", 34, 0, ("memory", "", "", "")),
        (POLICY.format("DiskUsage > 1000"), 26, 0, ("disk", "", "", "")),
        (POLICY.format("DiskUsage > 9 || MemoryUsage > 9"), 26, 0, ("policy", "", "", "")),
        (POLICY.format("NumJobStarts > 5"), 26, 0, ("policy", "", "", "")),
        ("The job exceeded allowed execute duration of 60", 47, 0, ("run_time", "", "", "")),
        (
            "Failed to execute '/x/run.sh': (errno=8: 'Exec format",
            6,
            8,
            ("executable", "/x/run.sh", "", ""),
        ),
        ("Spooling input data files", 16, 0, ("routine", "", "", "")),
        ("my memory is going", 1, 0, ("requested", "", "", "")),
        ("via condor_hold (by user ada)", None, 0, ("requested", "", "", "")),
        ("", None, 0, ("unknown", "", "", "")),
        ("Something new", 77, 0, ("other", "", "", "")),
    ],
)
def test_cause_file_side_and_machine(reason, code, subcode, told):
    hold = classify(
        JobHeldEvent(START, "ap", "log", "s", 0, "", "7.0", "events", 12, reason, code, subcode)
    )
    assert (hold.cause, hold.file, hold.side, hold.machine) == told


FULL = "/x/dir_3/a: (errno 28) No space left on device"
UPLOAD = "Transfer output files failure at execution point n1 using protocol https. Details: {}"


@pytest.mark.parametrize(
    ("reason", "code", "told"),
    [
        (f"STARTER at 192.0.2.5 failed to write to file {FULL}", 12, "input execute no_space"),
        (f"STARTER at 192.0.2.5 - |Error: writing to file {FULL}", 12, "input execute no_space"),
        (f"SHADOW at 192.0.2.1 failed to write to file {FULL}", 12, "output submit no_space"),
        (OLD_FULL_DISK, 12, "output submit quota"),
        (
            "SHADOW at 192.0.2.1 failed to send file(s) to <192.0.2.5:9618>; STARTER at 192.0.2.5 "
            "failed to write to file /x/a: (errno 122) Disk quota exceeded",
            12,
            "input execute quota",
        ),
        (NEW_INPUT, 13, "input submit missing"),
        (UPLOAD.format("returned error: 404 ( URL file = https://s.test/a )|"), 12, "output url"),
        (UPLOAD.format("server says: No space left on device"), 12, "output url"),
        ("sending file /a: max total upload bytes exceeded", 32, "input too_large"),
    ],
)
def test_which_side_is_at_fault_and_how(reason, code, told):
    hold = classify(JobHeldEvent(START, "ap", "log", "s", 0, "", "7.0", "events", 12, reason, code))
    assert [hold.cause.partition("_")[0], *filter(None, [hold.side]), hold.fault] == told.split()
