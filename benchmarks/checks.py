"""A figure counts only if the same run found the pool's incidents, and nothing else."""

from collections.abc import Iterable
from typing import Any

from benchmarks.generator import Pool

# Whether so many loops waste too much of the pool's time is that detector's own judgement.
_MAY_FOLLOW = "lost_run_time"


class WrongFindings(Exception):
    pass


def check_findings(
    findings: Iterable[dict[str, Any]], pool: Pool, seconds: int, all_of_them: bool = True
) -> None:
    """`findings` are as in the JSON report."""
    missing = pool.incidents(seconds)
    for finding in findings:
        subject, detector = finding["subject"], finding["detector"]
        if detector == _MAY_FOLLOW and pool.looping:
            continue
        count = missing.pop((subject.get("schedd"), subject.get("job")), None)
        found = detector, finding["cause"], finding["count"]
        if found != ("eviction_loop", "preempt_policy", count):
            raise WrongFindings(f"{subject} has {found}; its true evictions: {count or 'under 3'}")
    if missing and all_of_them:
        raise WrongFindings(f"{len(missing):,} loops were missed, such as {min(missing)}")


def check_incidents(incidents: Iterable[dict[str, Any]], pool: Pool, seconds: int) -> None:
    """The totals, which also cover the findings that are not on the first page."""
    loops = pool.incidents(seconds)
    wanted = [("eviction_loop", "preempt_policy", len(loops), sum(loops.values()))] if loops else []
    found = [
        (incident["detector"], incident["cause"], incident["findings"], incident["count"])
        for incident in incidents
        if not (incident["detector"] == _MAY_FOLLOW and pool.looping)
    ]
    if found != wanted:
        raise WrongFindings(f"the incidents are {found}, and should be {wanted}")
