"""What a job's ad says of it without any evaluation."""

from poolwatch.ads.table import Row, clock, number, text
from poolwatch.model.words import when

FACTS = frozenset(
    {"globaljobid", "clusterid", "procid", "jobstatus", "jobuniverse", "requirements", "servertime"}
)
"""The attributes that `identity` and `wants_slot` read."""
WAIT_FACTS = frozenset(
    {"lastrejmatchreason", "lastrejmatchtime", "autoclusterid", "deferraltime", "deferralpreptime"}
    | {"scheddinterval"}
)

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING_OUTPUT, SUSPENDED = range(1, 8)
_STARTED_BY_SCHEDD = {
    7: "It is a scheduler universe job, which the schedd starts by itself. Look at "
    "START_SCHEDULER_UNIVERSE and MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER on the submit host.",
    9: "It is a grid universe job, so it waits in another system's queue, or for the gridmanager. "
    "Its GridJobStatus and the GridmanagerLog say which.",
    12: "It is a local universe job, which the schedd starts by itself. Look at "
    "START_LOCAL_UNIVERSE on the submit host.",
}
# A deferred job may match this much before it is due, by default.
_LEADS = {"deferralpreptime": 300, "scheddinterval": 300}


def identity(job: Row) -> tuple[str, str] | None:
    """The schedd, if the ad names it, and the job's id."""
    cluster, proc = number(job, "clusterid"), number(job, "procid")
    if cluster is None or proc is None or not (0 <= cluster < 1e10 and 0 <= proc < 1e10):
        return None
    return text(job, "globaljobid").partition("#")[0].lower(), f"{cluster:.0f}.{proc:.0f}"


def is_idle(job: Row) -> bool:
    return number(job, "jobstatus") == IDLE


def wants_slot(job: Row) -> bool:
    universe = number(job, "jobuniverse")
    return is_idle(job) and universe not in _STARTED_BY_SCHEDD and "requirements" in job


def obstacle(job: Row, now: float) -> str:
    """Why an idle job is not waiting for a slot at all."""
    if due := clock(job, "deferraltime"):
        lead = sum(number(job, name) or default for name, default in _LEADS.items())
        if due.timestamp() - lead > now:
            return f"It is not due before {when(due)}, by its deferral_time or cron schedule."
    return _STARTED_BY_SCHEDD.get(int(number(job, "jobuniverse") or 0), "")
