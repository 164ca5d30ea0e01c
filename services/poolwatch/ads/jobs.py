"""What a job's ad says of it without any evaluation."""

from poolwatch.ads.table import Row, number, text

FACTS = frozenset(
    {"globaljobid", "clusterid", "procid", "jobstatus", "jobuniverse", "requirements", "servertime"}
)
"""The attributes that this module reads."""

_IDLE = 1
_UNIVERSES_WITHOUT_SLOTS = (7, 9, 12)  # Scheduler, grid and local.


def identity(job: Row) -> tuple[str, str] | None:
    """The schedd, if the ad names it, and the job's id."""
    cluster, proc = number(job, "clusterid"), number(job, "procid")
    if cluster is None or proc is None or proc < 0:
        return None
    return text(job, "globaljobid").partition("#")[0].lower(), f"{cluster:.0f}.{proc:.0f}"


def wants_slot(job: Row) -> bool:
    return (
        number(job, "jobstatus") == _IDLE
        and number(job, "jobuniverse") not in _UNIVERSES_WITHOUT_SLOTS
        and "requirements" in job
    )
