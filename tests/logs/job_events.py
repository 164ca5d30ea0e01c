"""Events of job event logs in the shapes that versions 6.7 to 25 give them, and what they mean."""

import json
from xml.sax.saxutils import escape

from poolwatch.model import events as e
from tests.logs.daemon_lines import AP, EP, NEW, OLD, RUN, RUN_BY_ADDRESS, SLOT, a, disturbed, ended

USAGE = (
    "\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Remote Usage\n"
    "\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Local Usage\n"
)
RUN_BYTES = "\t0  -  Run Bytes Sent By Job\n\t62  -  Run Bytes Received By Job"
TOTALS = f"{USAGE}{USAGE.replace('Run', 'Total')}{RUN_BYTES}\n{RUN_BYTES.replace('Run', 'Total')}"
TABLE = (
    "\tPartitionable Resources :    Usage  Request Allocated\n"
    "\t   Cpus                 :                 1         1"
)


def vacated(code, reason="Because", subcode=0):
    return (
        f"Job was evicted. Code {code} Subcode {subcode}\n\t(0) CPU times\n{USAGE}{RUN_BYTES}\n"
        f"\tReason: {reason}\n{TABLE}"
    )


# The event's number, all that follows its time, and what it gives.
CASES = [
    (0, f"Job submitted from host: {AP}\n    DAG Node: A", a(e.JobSubmittedEvent,
        address="192.0.2.1")),
    (1, f"Job executing on host: {OLD}", RUN_BY_ADDRESS),
    (1, f"Job executing on host: {NEW}", a(e.RunStartedEvent, machine=EP, slot="")),
    (1, f"Job executing on host: {NEW}\n\tSlotName: {SLOT}\n\tCpus = 1", RUN),
    (1, "Job executing on host: MPI_job", a(e.RunStartedEvent, machine="")),
    (2, "(0) Job file not executable.", ended("exception")),
    (4, f"Job was evicted.\n\t(0) Job was not checkpointed.\n{USAGE}{RUN_BYTES}",
     ended("evicted", cause="", reason="", checkpointed=False)),
    (4, f"Job was evicted.\n\t(1) Job was checkpointed.\n{USAGE}{RUN_BYTES}",
     ended("evicted", checkpointed=True)),
    (4, f"Job was evicted.\n\t(0) CPU times\n{USAGE}{RUN_BYTES}\n{TABLE}",
     ended("evicted", cause="", reason="")),
    (4, f"Job was evicted.\n\t(0) Job terminated and was requeued\n{USAGE}{RUN_BYTES}\n"
        "\t(1) Normal termination (return value 3)\n\tOnExitRemove is false",
     ended("requeued", exit_code=3, reason="OnExitRemove is false")),
    (4, vacated(1018), ended("evicted", cause="machine_rank", reason="Because")),
    (4, vacated(1005), ended("evicted", cause="")),
    (4, vacated(1019), ended("evicted", cause="user_priority")),
    (4, vacated(1011), ended("evicted", cause="preempt_policy")),
    (4, vacated(1013), ended("evicted", cause="startd_shutdown")),
    (4, vacated(1014), ended("evicted", cause="drain")),
    (4, vacated(1010), ended("evicted", cause="vacate_command")),
    (4, vacated(1009), ended("evicted", cause="")),
    (4, vacated(1008), ended("lost")),
    (4, vacated(1023), ended("removed")),
    (4, vacated(1025), ended("requeued")),
    (4, vacated(1007, f"Error from {SLOT}: no room"), ended("exception", machine=EP)),
    (4, vacated(1027), disturbed("never_started")),
    (4, vacated(34, subcode=102), ended("held")),
    (4, vacated(13, subcode=-1000), ended("exception")),
    (4, vacated(1018, "Job terminated and was requeued (return value 1)"),
     ended("evicted", cause="machine_rank", exit_code=None)),
    (5, f"Job terminated.\n\t(1) Normal termination (return value 3)\n{TOTALS}\n{TABLE}",
     ended("completed", exit_code=3, signal=None)),
    (5, f"Job terminated.\n\t(0) Abnormal termination (signal 9)\n\t(0) No core file\n{TOTALS}",
     ended("completed", exit_code=None, signal=9)),
    (6, "Image size of job updated: 12\n\t1  -  MemoryUsage of job (MB)", a(e.JobOtherEvent)),
    (7, f"Shadow exception!\n\tError from {SLOT}: no room\n{RUN_BYTES}",
     ended("exception", machine=EP, slot="slot1", reason=f"Error from {SLOT}: no room")),
    (9, "Job was aborted by the user.\n\tvia condor_rm", a(e.JobRemovedEvent,
        reason="via condor_rm")),
    (9, "Job was aborted.", a(e.JobRemovedEvent, reason="")),
    (12, "Job was held.\n\tvia condor_hold", a(e.JobHeldEvent, reason="via condor_hold")),
    (12, "Job was held.\n\tReason unspecified\n\tCode 0 Subcode 0",
     a(e.JobHeldEvent, reason="", hold_code=0)),
    (12, "Job was held.\n\tDisk usage : too high\n\tCode 34 Subcode 104",
     a(e.JobHeldEvent, reason="Disk usage : too high", hold_code=34, hold_subcode=104)),
    (12, "Job was held.\n\t005 (009.000.000) 2026-03-02 08:00:00 Job terminated.\n"
         "\tCode 3 Subcode 0", a(e.JobHeldEvent, hold_code=3)),
    (13, "Job was released.\n\tvia condor_release", a(e.JobReleasedEvent,
        reason="via condor_release")),
    (14, f"Node 0 executing on host: {OLD}", a(e.JobOtherEvent)),
    (16, "POST Script terminated.\n\t(1) Normal termination (return value 1)\n    DAG Node: A",
     a(e.JobOtherEvent)),
    (21, f"Error from starter on {SLOT}:\n\tno room\n\tCode 13 Subcode 28",
     a(e.RunDisturbedEvent, what="starter_error", reason="no room", machine=EP)),
    (21, f"Warning from starter on {SLOT}:\n\tslow disk", a(e.JobOtherEvent)),
    (22, "Job disconnected, attempting to reconnect\n    Socket between submit and execute hosts "
         f"closed unexpectedly\n    Trying to reconnect to {SLOT} {OLD}",
     a(e.RunDisturbedEvent, what="disconnected", machine=EP)),
    (22, "Job disconnected, attempting to reconnect\n    Local schedd and job shadow died, schedd "
         f"now running again\n    Trying to reconnect to {SLOT} {OLD}",
     disturbed("schedd_restarted")),
    (23, f"Job reconnected to {SLOT}\n    startd address: {OLD}\n    starter address: {OLD}",
     disturbed("reconnected")),
    (24, "Job reconnection failed\n    Job disconnected too long: JobLeaseDuration (20 seconds) "
         f"expired\n    Can not reconnect to {SLOT}, rescheduling job",
     ended("lost", cause="lease_expired", machine=EP)),
    (28, 'Job ad information event triggered.\nOwner = "ada"\nProc = 0',
     a(e.JobDescribedEvent, owner="ada")),
    (10, "Job was suspended.\n\tNumber of processes actually suspended: 2",
     a(e.JobSuspendedEvent, resumed=False)),
    (11, "Job was unsuspended.", a(e.JobSuspendedEvent, resumed=True)),
    (40, "Started transferring input files", a(e.JobOtherEvent)),
]  # fmt: skip


def as_text(code, rest, stamp="2026-03-02 08:00:00"):
    return f"{code:03} (007.000.000) {stamp} {rest}\n...\n"


def as_json(attributes):
    return json.dumps(attributes, indent=4) + "\n"


def as_xml(attributes):
    def value(given):
        if isinstance(given, bool):
            return f'<b v="{"t" if given else "f"}"/>'
        return f"<i>{given}</i>" if isinstance(given, int) else f"<s>{escape(given)}</s>"

    lines = (f'    <a n="{name}">{value(given)}</a>\n' for name, given in attributes.items())
    return f"<c>\n{''.join(lines)}</c>\n"
