"""Jobs that wait beside free slots."""

from poolwatch.sdk import Case, Remedy, Step
from poolwatch_detectors.remedies import _common as common
from poolwatch_detectors.remedies._common import Steps, see_job

_TRANSFER_LIMITS = ("MAX_CONCURRENT_UPLOADS", "MAX_CONCURRENT_DOWNLOADS")


def _analyse_then(what: str) -> Remedy:
    def steps(case: Case) -> Steps:
        why = "See which clause fails."
        yield Step.run(case.schedd, "condor_q -better-analyze {}", case.job, why=why)
        yield Step.by_hand(case.schedd, what)
        yield Step.run(case.schedd, "condor_reschedule")
        yield see_job(case)

    return steps


def _bring_back(case: Case) -> Steps:
    def resend(host: str) -> Steps:
        yield common.signal(host, "STARTD", "CONT", "If the startd was stopped, it goes on.")
        yield Step.run(host, "condor_reconfig", why="It then sends its ads at once.")

    yield from common.on_machines(case, resend)
    yield Step.by_hand(case.machine, "If it stays away, follow the steps of its stale_ad finding.")
    yield see_job(case)


def _make_room(case: Case) -> Steps:
    host = case.machine
    why = "The drain then lets jobs that are under a day old finish. So do RANK and PREEMPT."
    yield from common.raise_knob(case, host, "STARTD", "MAXJOBRETIREMENTTIME", common.DAY, why)
    if case.ongoing and common.is_named(host):
        why = "One machine takes no job until it is empty. If this recurs, set up condor_defrag."
        drain = "condor_drain -graceful -resume-on-completion {}"
        yield Step.run(case.collector, drain, host, why=why)
    yield see_job(case)


def _double(case: Case, knob: str, why: str) -> Steps:
    present = common.number_of(case, case.machine, "SCHEDD", knob)
    value = str(2 * present) if present else f"2 * ($({knob}))"
    yield from common.set_knob(case, case.machine, "SCHEDD", knob, value, why)


def _more_jobs(case: Case) -> Steps:
    host = case.machine
    if common.number_of(case, host, "SCHEDD", "MAX_JOBS_RUNNING") == 0:
        yield Step.by_hand(host, "MAX_JOBS_RUNNING is 0, which stops all jobs. Remove that line.")
    else:
        yield Step.by_hand(host, "Check with `free -m` that it has 1 MB or more for each new job.")
        yield from _double(case, "MAX_JOBS_RUNNING", "Twice as many jobs may then run.")
    yield Step.run(host, "condor_q -allusers -totals", why="It worked if more jobs are running.")


def _more_transfers(case: Case) -> Steps:
    host, knob = case.machine, case.details.get("knob", "")
    yield Step.run(host, "condor_q -allusers -io", why="See whose transfers fill the queue.")
    yield Step.by_hand(
        host, "If this host's disk or network is busy, have them move their files by URL, and stop."
    )
    if knob in _TRANSFER_LIMITS:
        why = "Slow transfers then leave room for others, from when the next is queued or ends."
        yield from _double(case, knob, why)
    why = "It worked if the numbers that wait fall to 0."
    waiting = "TransferQueueNumWaitingToUpload TransferQueueNumWaitingToDownload"
    yield Step.run(host, f"condor_status -schedd -af:h Name {waiting}", why=why)


UNMATCHED_JOB: dict[str, Remedy] = {
    "slot_ad_stale": _bring_back,
    "fragmented": _make_room,
    "start_refuses": _analyse_then(
        "If the job is of the kind that START is for, give it what the clause asks for, with "
        "condor_qedit. Only if START itself is wrong, change that and run `condor_reconfig` there.",
    ),
    "job_requirements": _analyse_then(
        "Have the job ask for what some machine has, with condor_qedit."
    ),
    "no_slot_accepts": _analyse_then(
        "Change that clause: the job's with condor_qedit, or else the machines' START."
    ),
}
SCHEDD_LIMIT: dict[str, Remedy] = {
    "max_jobs_running": _more_jobs,
    "transfer_queue": _more_transfers,
}
