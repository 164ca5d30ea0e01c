"""What several trials do."""

import time
from collections.abc import Callable

from scripts.lab.pool import AP, EXECUTE, FAULTY, Job, Pool, on

LONG_BACKOFF = "MASTER_BACKOFF_CONSTANT = 1\nMASTER_BACKOFF_FACTOR = 5"
"""The master's delay grows to its hour in five deaths, and not in twelve."""
JOB_RANK_DECIDES = "NEGOTIATOR_PRE_JOB_RANK = 0\nNEGOTIATOR_POST_JOB_RANK = 0\nPREEMPTION_RANK = 0"
PREFERS_FAULTY = f"{on(FAULTY)} * 10 - SlotID"


def job_on(pool: Pool, host: str = FAULTY, ap: str = AP) -> Callable[[], list[Job]]:
    return lambda: pool.submit("alice", 2, ap=ap, requirements=on(host))


def settled(pool: Pool) -> None:
    """Waits until the collector has seen the machine report a few times."""
    pool.until(lambda: pool.advertises(FAULTY), "the machine to join")
    time.sleep(12)


def in_each_run(
    pool: Pool, job: Job, blow: Callable[[], object], after: float = 4
) -> Callable[[], None]:
    """Strikes once in each run of the job, until what is returned is called."""
    struck = 0

    def strike() -> None:
        nonlocal struck
        if (starts := job.events(EXECUTE)) > struck and not pool.over.wait(after):
            struck = starts
            blow()

    return pool.repeat(1, strike)
