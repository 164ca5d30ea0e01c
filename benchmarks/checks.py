"""A figure counts only if the same run found the pool's incidents, and nothing else."""

from collections.abc import Iterable
from typing import Any

from benchmarks.generator import Pool

# Whether so many loops waste too much of the pool's time is that detector's own judgement.
_MAY_FOLLOW = "lost_run_time"


class WrongFindings(Exception):
    pass


def check_findings(findings: Iterable[dict[str, Any]], pool: Pool, seconds: int) -> None:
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
    if missing:
        raise WrongFindings(f"{len(missing):,} loops were missed, such as {min(missing)}")
