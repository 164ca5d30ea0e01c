"""Runs that are evicted or lost."""

from scripts.lab.faults._moves import JOB_RANK_DECIDES, PREFERS_FAULTY, in_each_run
from scripts.lab.pool import AP, CM, EVICTED, EXECUTE, FAULTY, HEALTHY, Pool, fqdn, on
from scripts.lab.trial import Fault, trial

_SHORT_LEASES = {"*": "ALIVE_INTERVAL = 5\nTCP_KEEPALIVE_INTERVAL = 5\nCLASSAD_LIFETIME = 300"}


@trial(
    "eviction_loop:machine_rank",
    config={
        CM: JOB_RANK_DECIDES,
        FAULTY: 'RANK = TARGET.AcctGroup =?= "cms"\nWANT_VACATE = False',
        HEALTHY: 'START = TARGET.Owner == "carol"',
    },
    limit=95,
)
def rank_beside_free_slots(pool: Pool) -> Fault:
    """RANK evicts a job while a slot stands free. In a full pool it must still evict."""
    (job,) = pool.submit("alice", 25, rank=PREFERS_FAULTY)

    def rival() -> None:
        slot = pool.sh(AP, f"condor_q {job.id} -af RemoteHost").strip()
        pool.submit("bob", 2, accounting_group="cms", rank=f'Name == "{slot}"')

    stop = in_each_run(pool, job, rival, after=3)

    def still_evicts_when_full() -> bool:
        stop()
        both = pool.submit("alice", 40, 2, requirements=on(FAULTY))
        pool.until(lambda: all(each.events(EXECUTE) for each in both), "the machine to fill")
        (favoured,) = pool.submit("bob", 1, accounting_group="cms", requirements=on(FAULTY))
        pool.until(lambda: favoured.succeeded, "the favoured job")
        return any(each.events(EVICTED) for each in both)

    return Fault(work=lambda: [job], is_over=still_evicts_when_full)


@trial(
    "eviction_loop:user_priority",
    config={CM: "PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 10"},
    limit=70,
)
def priority_preemption(pool: Pool) -> Fault:
    """A user of better priority takes the job's slot again and again."""
    pool.sh(CM, "condor_userprio -setfactor alice@example.org 1000000")
    only = f"{on(FAULTY)} && SlotID == 1"
    (job,) = pool.submit("alice", 25, requirements=only)
    in_each_run(pool, job, lambda: pool.submit("bob", 1, requirements=only), after=2)
    return Fault(work=lambda: [job])


@trial(
    "eviction_loop:preempt_policy",
    config={CM: JOB_RANK_DECIDES, FAULTY: "PREEMPT = (time() - JobStart) > 5"},
    limit=60,
)
def time_limit_evicts(pool: Pool) -> Fault:
    """The job prefers a machine whose PREEMPT ends every long run."""
    pool.until(lambda: pool.advertises(FAULTY), "the machine to join")
    (job,) = pool.submit("alice", 20, rank=PREFERS_FAULTY)
    return Fault(work=lambda: [job])


@trial("eviction_loop:drain", limit=60)
def drained(pool: Pool) -> Fault:
    """The machine is drained gracefully again and again, and gives jobs no time."""
    (job,) = pool.submit("alice", 20, requirements=on(FAULTY))
    drain = f"condor_drain -graceful -resume-on-completion {fqdn(FAULTY)}"
    in_each_run(pool, job, lambda: pool.sh(CM, drain))
    return Fault(work=lambda: [job])


@trial("eviction_loop:startd_shutdown", limit=70)
def startd_restarted(pool: Pool) -> Fault:
    """A tool restarts the startd again and again."""
    (job,) = pool.submit("alice", 20, requirements=on(FAULTY))
    command = ["condor_restart -daemon startd"]
    in_each_run(pool, job, lambda: pool.sh(FAULTY, command[-1]))
    return Fault(
        work=lambda: [job],
        person={"-peaceful": lambda: command.append("condor_restart -peaceful -daemon startd")},
    )


@trial("eviction_loop:vacate_command", limit=60)
def vacated(pool: Pool) -> Fault:
    """A script vacates the job again and again."""
    (job,) = pool.submit("alice", 20, requirements=on(FAULTY))
    stop = in_each_run(pool, job, lambda: pool.sh(AP, f"condor_vacate_job {job.id}"))
    return Fault(work=lambda: [job], person={"stop the script": stop})


@trial("job_restart:lease_expired", config=_SHORT_LEASES, limit=110)
def lease_expires(pool: Pool) -> Fault:
    """With no preemption, the machine is cut off in every run for longer than the job's lease."""
    (job,) = pool.submit("alice", 30, requirements=on(FAULTY), job_lease_duration=20)

    def cut_off() -> None:
        pool.cable(FAULTY, False)
        pool.over.wait(35)
        pool.cable(FAULTY, True)

    mend = in_each_run(pool, job, cut_off)
    return Fault(work=lambda: [job], person={"reach each other's port": mend})


@trial("job_restart:schedd_down", config=_SHORT_LEASES | {"ap2": ""}, limit=130)
def submit_host_down(pool: Pool) -> Fault:
    """The submit host is down in every run for longer than the job's lease."""
    (job,) = pool.submit("alice", 40, ap="ap2", requirements=on(FAULTY), job_lease_duration=20)

    def outage() -> None:
        pool.power_off("ap2")
        pool.over.wait(28)
        pool.power_on("ap2")

    in_each_run(pool, job, outage, after=12)
    return Fault(work=lambda: [job], is_up=lambda: pool.ask("ap2", "condor_q -totals"))


@trial("job_restart:shadow_died", config=_SHORT_LEASES, limit=75)
def shadow_killed(pool: Pool) -> Fault:
    """Something kills the job's shadow in every run."""
    (job,) = pool.submit("alice", 20, requirements=on(FAULTY), job_lease_duration=20)
    stop = in_each_run(pool, job, lambda: pool.signal(AP, "condor_shadow", "KILL", job.id))
    return Fault(work=lambda: [job], person={"End what kills shadows": stop})


@trial("job_restart:starter_died", config=_SHORT_LEASES | {CM: JOB_RANK_DECIDES}, limit=75)
def starter_killed(pool: Pool) -> Fault:
    """Something kills every starter on the machine that the job prefers."""
    pool.until(lambda: pool.advertises(FAULTY), "the machine to join")
    (job,) = pool.submit("alice", 20, rank=PREFERS_FAULTY, job_lease_duration=20)
    in_each_run(pool, job, lambda: pool.signal(FAULTY, "condor_starter", "KILL"))
    return Fault(work=lambda: [job])


@trial("shadow_exception_loop:connection_lost", versions=("23",))
def no_lease(pool: Pool) -> Fault:
    """The job's lease is zero, so every claim ends before it starts."""
    jobs = pool.submit("alice", 10, requirements=on(FAULTY), job_lease_duration=0)
    return Fault(work=lambda: jobs)
