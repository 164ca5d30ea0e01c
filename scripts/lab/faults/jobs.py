"""Jobs that a policy keeps from finishing."""

from scripts.lab.faults._moves import JOB_RANK_DECIDES, PREFERS_FAULTY
from scripts.lab.pool import CM, FAULTY, TERMINATED, Pool
from scripts.lab.trial import Fault, trial


@trial("retry_loop:on_exit_remove", limit=60)
def retried_for_ever(pool: Pool) -> Fault:
    """A job always fails, and on_exit_remove waits for success. It must leave the queue."""
    program = pool.program("fit", "#!/bin/sh\nsleep 1\nexit 3\n")
    (job,) = pool.submit("alice", 0, executable=program, on_exit_remove="ExitCode =?= 0")
    return Fault(work=list, is_over=lambda: job.events(TERMINATED))


@trial(
    "suspension_loop:suspend_policy",
    config={
        CM: JOB_RANK_DECIDES,
        FAULTY: "WANT_SUSPEND = True\nSUSPEND = True\nCONTINUE = $(ActivityTimer) > 8",
    },
    limit=60,
)
def suspended(pool: Pool) -> Fault:
    """The machine that a job prefers suspends it for most of the time."""
    pool.until(lambda: pool.advertises(FAULTY), "the machine to join")
    program = pool.program("count", "#!/bin/sh\nfor i in $(seq 250); do sleep 0.1; done\n")
    jobs = pool.submit("alice", 0, executable=program, rank=PREFERS_FAULTY)
    return Fault(work=lambda: jobs)
