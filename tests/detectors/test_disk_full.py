"""Whose disk is full."""

import pytest

from tests.support.logs import AP

NODE = "n1.pool.test"
FULL = "(errno 28) No space left on device"
TO_AP = f"Error from slot1@{NODE}: SHADOW at 192.0.2.1 failed to write to file"


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        (
            f"Error from slot1@{NODE}: STARTER failed to write to file /s/dir_1/a: {FULL}",
            [(NODE, "execute")],
        ),
        (f"{TO_AP} /home/ada/out: {FULL}", [(AP, "user_files")]),
        (f"{TO_AP} /var/lib/condor/spool/7/0/out: {FULL}", [(AP, "spool")]),
        (f"{TO_AP} /home/ada/out: (errno 122) Disk quota exceeded", []),
        ("Job has gone over its request_disk: it used too much disk space", []),
    ],
)
def test_a_hold_names_the_host_that_could_not_write(logs, reason, expected):
    logs.hold("7.0", 0, reason, 12)
    assert [(f.subject["machine"], f.cause) for f in logs.report().findings] == expected


def test_status_44_takes_two_exits_and_is_only_likely(logs):
    logs.line(NODE, "MasterLog", 0, "The STARTD (pid 7) exited with status 44")
    assert logs.found() == []
    logs.line(NODE, "MasterLog", 10, "The STARTD (pid 8) exited with status 44")
    (finding,) = logs.report().findings
    assert (finding.cause, finding.confidence, finding.severity) == ("log", "likely", "warning")


def test_a_schedd_that_it_keeps_down_gives_one_critical_finding(logs):
    for time in 0, 20, 50:
        logs.line(
            AP, "SchedLog", time, 'ERROR "flush to /q/job_queue.log failed, errno = 28" at line 1'
        )
    disk, loop = logs.report().findings
    assert (disk.detector, disk.cause, disk.severity) == ("disk_full", "spool", "critical")
    assert (loop.severity, loop.caused_by) == ("warning", [disk.id])


def test_it_resolves_by_the_submit_hosts_clock(logs):
    logs.hold(
        "7.0", 0, f"Error from slot1@{NODE}: STARTER failed to write to file /s/a: {FULL}", 12
    )
    logs.run("9.0", 9000, 30, "n2.pool.test", "exit")
    assert logs.found() == [("disk_full", "execute", 1, "resolved")]
