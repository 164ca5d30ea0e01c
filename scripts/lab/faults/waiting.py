"""Jobs that wait beside free slots."""

from scripts.lab.faults._moves import settled
from scripts.lab.pool import AP, CM, EXECUTE, FAULTY, HEALTHY, OTHER_AP, PARTITIONABLE, Pool, on
from scripts.lab.trial import Fault, trial

_MANY_SLOTS = "NUM_CPUS = 16\nMEMORY = 32768\nNUM_SLOTS_TYPE_1 = 16"


@trial("unmatched_job:slot_ad_stale", polls=True)
def idle_slot_unseen(pool: Pool) -> Fault:
    """A job is rejected because the ad of the idle slot that it needs has expired."""
    settled(pool)
    pool.signal(FAULTY, "condor_startd", "STOP")
    pool.until(lambda: not pool.advertises(FAULTY), "its ads to expire")
    jobs = pool.submit("alice", 2, requirements=on(FAULTY))
    return Fault(work=lambda: jobs)


@trial(
    "unmatched_job:start_refuses", config={FAULTY: "START = TARGET.IsShort =?= True"}, polls=True
)
def start_refuses(pool: Pool) -> Fault:
    """A job is rejected beside an idle slot whose START asks for an attribute."""
    (job,) = pool.submit("alice", 2, requirements=on(FAULTY))
    edit = f"condor_qedit {job.id} IsShort True"
    return Fault(work=lambda: [job], person={"what the clause asks": lambda: pool.sh(AP, edit)})


@trial("unmatched_job:job_requirements", polls=True)
def asks_too_much(pool: Pool) -> Fault:
    """A job asks for more memory than any machine has."""
    (job,) = pool.submit("alice", 2, request_memory=65536)
    edit = f"condor_qedit {job.id} RequestMemory 1024"
    return Fault(work=lambda: [job], person={"what some machine has": lambda: pool.sh(AP, edit)})


@trial(
    "unmatched_job:fragmented",
    config={FAULTY: f"NUM_CPUS = 4\n{PARTITIONABLE}"},
    polls=True,
    limit=70,
)
def fragmented(pool: Pool) -> Fault:
    """Small jobs never leave a machine empty for a wide one. None of them may be evicted."""
    pool.sh(CM, "condor_userprio -setfactor bob@example.org 1000000")
    small = pool.submit("bob", 30, requirements=on(FAULTY))
    pool.until(lambda: small[0].events(EXECUTE), "a small job")
    pool.repeat(15, lambda: small.extend(pool.submit("bob", 30, requirements=on(FAULTY))))
    jobs = pool.submit("alice", 2, request_cpus=4)
    return Fault(work=lambda: jobs, is_over=lambda: not any(job.events("004") for job in small))


@trial("schedd_limit:max_jobs_running", config={OTHER_AP: "MAX_JOBS_RUNNING = 1"})
def too_few_shadows(pool: Pool) -> Fault:
    """MAX_JOBS_RUNNING keeps jobs from free slots."""
    (long,) = pool.submit("alice", 900, ap=OTHER_AP, requirements=on(FAULTY))
    pool.until(lambda: long.events(EXECUTE), "the long job")
    jobs = pool.submit("bob", 2, 2, OTHER_AP)
    return Fault(work=lambda: jobs)


@trial(
    "schedd_limit:transfer_queue",
    config={AP: "MAX_CONCURRENT_UPLOADS = 1", HEALTHY: _MANY_SLOTS},
    settings='transfer_waited = "20s"',
    limit=60,
)
def transfers_jammed(pool: Pool) -> Fault:
    """A transfer over a slow link takes the only place in the queue."""
    # A sandbox of 100 MB or less skips the queue.
    pool.sh(AP, "truncate -s 110M /srv/reference.db")
    pool.throttle(FAULTY, "500kbit")
    big = {"transfer_input_files": "/srv/reference.db", "request_disk": "200 MB"}
    (slow,) = pool.submit("bob", 1, 1, AP, requirements=on(FAULTY), **big)
    pool.until(lambda: "Started transferring" in slow.log.read_text(), "the slow transfer")
    jobs = pool.submit("alice", 1, 1, AP, requirements=on(HEALTHY), **big)
    # The schedd looks at its queue only when a transfer is added or ends.
    pool.repeat(20, lambda: pool.submit("alice", 1, 1, AP, requirements=on(HEALTHY), **big))
    return Fault(work=lambda: jobs)
