"""What slot ads and job ads hold, for reasoning about an expression without a pool."""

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
    **dict.fromkeys(("remoteowner", "remoteuser", "clientmachine", "jobid"), "y"),
    **dict.fromkeys(("jobstart", "totaljobruntime", "totalclaimruntime"), 1),
    "state": "Claimed",
    "activity": "Busy",
}

_COPIED = """
    accountinggroup concurrencylimits globaljobid imagesize executablesize jobuniverse niceuser
    cpususage residentsetsize memoryusage diskusage
"""
_OPTIONAL_IN_JOBS = "acctgroup acctgroupuser projectname requestgpus department jobbatchname"


def copied_from_job(config: Config) -> set[str]:
    """The attributes of its running job that a claimed slot's own ad carries too."""
    lists = (config.get(name, "STARTD") for name in ("STARTD_JOB_ATTRS", "STARTD_JOB_EXPRS"))
    return {*_COPIED.split(), *(item.lower() for value in lists for item in value.items)}


def job_references(text: str, config: Config) -> list[syntax.Reference]:
    """What an expression of the startd reads from the job."""
    own = {*BUSY_SLOT, *(item.lower() for item in published_attributes(config))}
    of_jobs = {*EVERY_JOB, *_OPTIONAL_IN_JOBS.split(), *copied_from_job(config)}
    # A startd's cron jobs can publish any name.
    cron = bool(config.get("STARTD_CRON_JOBLIST", "STARTD").text)

    def from_job(scope: str, name: str) -> bool:
        if scope or name in own:
            return scope == "target"
        return name in of_jobs or not (cron or name.startswith(("has", "total", "detected")))

    return [ref for ref in syntax.references(code(text)) if from_job(ref.scope, ref.name.lower())]
