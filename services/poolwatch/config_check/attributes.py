"""What slot ads and job ads hold, for reasoning about an expression without a pool."""

import re
from collections.abc import Sequence

from poolwatch.ads import syntax
from poolwatch.config_check.config import Config
from poolwatch.config_check.expressions import code, published_attributes

_JOB_NUMBERS = """
    clusterid procid qdate jobprio jobstatus jobuniverse imagesize diskusage executablesize
    requestcpus requestmemory requestdisk numjobstarts numrestarts numsystemholds numckpts
    enteredcurrentstatus remotewallclocktime minhosts maxhosts
"""
_SLOT_NUMBERS = """
    cpus memory disk totalcpus totalmemory totaldisk totalslots totalslotcpus totalslotmemory
    detectedcpus detectedmemory kflops mips slotid slottypeid loadavg condorloadavg totalloadavg
    keyboardidle consoleidle clockmin clockday currenttime enteredcurrentstate
    enteredcurrentactivity currentrank rank gpus totalgpus virtualmemory opsysmajorver
"""
_SLOT_STRINGS = "machine name arch opsys opsysandver uiddomain filesystemdomain slottype"

EVERY_JOB: dict[str, object] = {
    **dict.fromkeys(_JOB_NUMBERS.split(), 1),
    **dict.fromkeys(("owner", "user", "cmd", "iwd", "globaljobid"), "x"),
}
IDLE_SLOT: dict[str, object] = {
    **dict.fromkeys(_SLOT_NUMBERS.split(), 1),
    **dict.fromkeys(_SLOT_STRINGS.split(), "x"),
    "state": "Unclaimed",
    "activity": "Idle",
}
BUSY_SLOT = IDLE_SLOT | {
    **dict.fromkeys(("remoteowner", "remoteuser", "remotegroup", "clientmachine", "jobid"), "y"),
    **dict.fromkeys(("jobstart", "totaljobruntime", "totalclaimruntime"), 1),
    "state": "Claimed",
    "activity": "Busy",
}

_COPIED = """
    accountinggroup concurrencylimits globaljobid imagesize executablesize jobuniverse niceuser
    cpususage residentsetsize memoryusage diskusage
"""
_OPTIONAL_IN_JOBS = "acctgroup acctgroupuser projectname requestgpus department jobbatchname"

# HTCondor sets these in the course of a job's life, so a test that waits for one is meant to.
SET_BY_HTCONDOR = re.compile(
    r"^(job|num|hold|last|remote|exit|request|transfer|cumulative|committed|match|machineattr|orig"
    r"|recent|block|bytes|total|grid|globus|ec2|gce|x509|auth|dag|docker|container|vm|shadow|startd"
    r"|activation|current|entered|release|remove|vacate|periodic|onexit|want|should|stream|max|min"
    r"|resident|proportional|allowed|spool|stage|kill|first|public|nice|server|local|isnoop|cpus)"
    r"|(usage|provisioned|date|time|status|size|reason|code|_raw)$"
    r"|^(args|arguments|env|environment|err|in|out|rank|requirements|userlog|mytype)$",
    re.IGNORECASE,
)


def supplied_to_jobs(hosts: Sequence[Config]) -> str:
    """Text that names each attribute that a schedd may put into every job, or insist on."""
    stems = ("SUBMIT_", "JOB_TRANSFORM_", "JOB_ROUTER_")
    values = {d.value for host in hosts for d in host.live() if d.knob.startswith(stems)}
    return " ".join(values).lower()


def copied_from_job(config: Config) -> set[str]:
    """The attributes of its running job that a claimed slot's own ad carries too."""
    lists = (config.get(name, "STARTD") for name in ("STARTD_JOB_ATTRS", "STARTD_JOB_EXPRS"))
    return {*_COPIED.split(), *(item.lower() for value in lists for item in value.items)}


def job_references(text: str, config: Config) -> list[syntax.Reference]:
    """What an expression of the startd reads from the job."""
    own = {*BUSY_SLOT, *(item.lower() for item in published_attributes(config))}
    of_jobs = {*EVERY_JOB, *_OPTIONAL_IN_JOBS.split(), *copied_from_job(config)}
    # The parallel universe needs `RANK = Scheduler =?= ...`, which prefers a schedd and not a job.
    own.add("scheduler")
    # A startd's cron jobs can publish any name.
    cron = bool(config.get("STARTD_CRON_JOBLIST", "STARTD").text)

    def from_job(scope: str, name: str) -> bool:
        if scope or name in own:
            return scope == "target"
        return name in of_jobs or not (cron or name.startswith(("has", "total", "detected")))

    return [ref for ref in syntax.references(code(text)) if from_job(ref.scope, ref.name.lower())]
