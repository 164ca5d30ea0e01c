"""Machines whose policy fails, that fail their jobs, or that have no space."""

from collections.abc import Callable

from scripts.lab.faults._moves import LONG_BACKOFF, job_on
from scripts.lab.pool import (
    AP,
    EXECUTE,
    FAULTY,
    OTHER_AP,
    PARTITIONABLE,
    SOLVER,
    SOLVER_TEXT,
    Job,
    Pool,
    on,
)
from scripts.lab.trial import Fault, trial


def _errors(pool: Pool, text: str, seconds: int) -> Callable[[], int]:
    pool.repeat(10, lambda: pool.submit("alice", seconds, requirements=on(FAULTY)))
    return lambda: pool.lines(FAULTY, "StartLog", text)


@trial(
    "policy_error:rank_not_a_number",
    config={FAULTY: 'RANK = (AccountingGroup == "cms.bob") * 20'},
    calm=25,
)
def rank_undefined(pool: Pool) -> Fault:
    """RANK compares an AccountingGroup that most jobs lack. It must still favour that group."""

    def favours_the_group() -> bool:
        (job,) = pool.submit("bob", 20, accounting_group="cms", requirements=on(FAULTY))
        pool.until(lambda: job.events(EXECUTE), "the group's job")
        ranks = f"condor_status -direct {pool.machines[FAULTY].fqdn} -af CurrentRank"
        return "20.0" in pool.ask(FAULTY, ranks).split()

    symptoms = _errors(pool, "Error evaluating", 2)
    return Fault(work=job_on(pool), symptoms=symptoms, is_over=favours_the_group)


@trial(
    "policy_error:not_a_boolean",
    config={FAULTY: "PREEMPT = (time() - JobStart) > TARGET.MaxRuntime"},
    calm=25,
)
def preempt_undefined(pool: Pool) -> Fault:
    """PREEMPT reads an attribute that the jobs lack."""
    return Fault(work=job_on(pool), symptoms=_errors(pool, "PREEMPT", 5))


def _black_hole(pool: Pool, words: str, mend: Callable[[], object]) -> Fault:
    def mend_once_stopped() -> None:
        mend()
        pool.until(lambda: not pool.machines[FAULTY].pids("condor_startd"), "the startd to exit")

    pool.until(lambda: pool.advertises(FAULTY), "the machine to join")
    pool.submit("bob", 8, 14)
    return Fault(work=job_on(pool), person={words: mend_once_stopped})


@trial("black_hole:jobs_exit_at_once", prepare=lambda pool: pool.sh(FAULTY, f"rm {SOLVER}"))
def program_missing(pool: Pool) -> Fault:
    """A program that jobs need is missing on one machine."""
    machine = pool.machines[FAULTY]
    return _black_hole(pool, "Restore", lambda: machine.write(SOLVER, SOLVER_TEXT, "755"))


@trial(
    "black_hole:starter_fails",
    prepare=lambda pool: pool.configure(FAULTY, "USER_JOB_WRAPPER = /opt/site/bin/wrapper"),
)
def wrapper_missing(pool: Pool) -> Fault:
    """USER_JOB_WRAPPER names a missing file on one machine."""
    return _black_hole(pool, "USER_JOB_WRAPPER", lambda: pool.configure(FAULTY, ""))


@trial(
    "claim_failure:refused",
    config={FAULTY: PARTITIONABLE},
    prepare=lambda pool: pool.configure(FAULTY, "START = Memory >= 1024"),
)
def claim_refused(pool: Pool) -> Fault:
    """START is true of a partitionable slot, and false of the slot that is cut from it."""
    jobs = job_on(pool)()
    mended = "START = TotalMemory >= 1024"
    return Fault(work=lambda: jobs, person={"Have START": lambda: pool.configure(FAULTY, mended)})


@trial("claim_failure:unreachable", config={FAULTY: "MATCH_TIMEOUT = 10"})
def startd_firewalled(pool: Pool) -> Fault:
    """A firewall on the machine rejects the schedd's connections."""
    pool.block(FAULTY, AP, "tcp dport 9618 reject")
    job_on(pool)()
    return Fault(work=job_on(pool), person={"firewall": lambda: pool.unblock(FAULTY)})


def _small_volume(host: str, folder: str) -> Callable[[Pool], object]:
    mount = f"mount -t tmpfs -o size=32m,mode=755 tmpfs {folder}; chown condor:condor {folder}"
    return lambda pool: pool.sh(host, mount)


def _fill(pool: Pool, host: str, folder: str) -> dict[str, Callable[[], object]]:
    """The bound keeps a missing mount from filling the real disk."""
    pool.sh(host, f"head -c 64M /dev/zero > {folder}/backup.tar || true")
    return {"Free some space": lambda: pool.sh(host, f"rm {folder}/backup.tar")}


@trial(
    "disk_full:spool",
    config={OTHER_AP: LONG_BACKOFF},
    prepare=_small_volume(OTHER_AP, "/var/spool/condor"),
)
def spool_full(pool: Pool) -> Fault:
    """The spool volume fills, and the schedd exits at every start."""
    jobs = pool.submit("alice", 10, 4, OTHER_AP, requirements=on(FAULTY), job_lease_duration=20)
    person = _fill(pool, OTHER_AP, "/var/spool/condor")
    pool.repeat(3, lambda: pool.submit("bob", 1, ap=OTHER_AP, hold=True))
    return Fault(work=lambda: jobs[:1], person=person)


@trial("disk_full:execute", prepare=_small_volume(FAULTY, "/var/lib/condor/execute"))
def execute_full(pool: Pool) -> Fault:
    """The execute volume fills, so that jobs' input cannot be written."""
    pool.until(lambda: pool.advertises(FAULTY), "the machine to join")
    pool.sh(AP, "head -c 2M /dev/zero > reference.db", "alice")
    person = _fill(pool, FAULTY, "/var/lib/condor/execute")
    pool.sh(FAULTY, "truncate -s -1M /var/lib/condor/execute/backup.tar")

    def work() -> list[Job]:
        wishes = {"transfer_input_files": "reference.db", "request_disk": 3000}
        return pool.submit("alice", 2, 1, AP, requirements=on(FAULTY), **wishes)

    work()
    return Fault(work=work, person=person)
