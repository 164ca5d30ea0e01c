"""Runs that are evicted, lost or fail."""

from poolwatch.sdk import Case, Remedy, Step
from poolwatch_detectors.remedies import _common as common
from poolwatch_detectors.remedies._common import DAY, Steps, edit_jobs, keep_away, see_job

# It must outweigh the default's 10,000,000 for each point of the machine's RANK.
_FREE_FIRST = "1e12 * (RemoteOwner =?= UNDEFINED)"
_HOUR, _DEFAULT_LEASE = 3600, 2400


def _free_slots_first(case: Case) -> Steps:
    host, knob = case.negotiator, "NEGOTIATOR_PRE_JOB_RANK"
    if _FREE_FIRST not in (common.value_of(case, host, "NEGOTIATOR", knob) or ""):
        why = "Free slots then go first, and a job is evicted only when none of them suits."
        value = f"{_FREE_FIRST} + (($({knob}:0)) ?: 0)"
        yield from common.set_knob(case, host, "NEGOTIATOR", knob, value, why)


def _by_rank(case: Case) -> Steps:
    yield from _free_slots_first(case)
    if case.setting(case.negotiator, "GROUP_NAMES") != "":
        yield Step.by_hand(
            case.negotiator,
            "If the pool has group quotas, see in `condor_userprio -quotas` whether the favoured "
            "group is over its own. It is then offered no free slots, so raise that quota or let "
            "it accept surplus.",
        )
    yield Step.by_hand(
        case.machine,
        "In a full pool, RANK still evicts, as it is meant to. If the favoured jobs can wait, "
        "MAXJOBRETIREMENTTIME gives the others that many seconds to finish.",
    )
    yield see_job(case)


def _by_priority(case: Case) -> Steps:
    host, knob = case.negotiator, "PREEMPTION_REQUIREMENTS"
    hours = 2 * int(case.details.get("longest_run", 0)) // _HOUR + 1
    test = f"time() - (JobStart ?: 0) > {hours * _HOUR}"
    if test not in (common.value_of(case, host, "NEGOTIATOR", knob) or ""):
        why = f"Priority still preempts, but only a job that has had {hours} h to finish."
        value = f"($({knob}:False)) && {test}"
        yield from common.set_knob(case, host, "NEGOTIATOR", knob, value, why)
    yield see_job(case)


def _by_policy(case: Case) -> Steps:
    yield from keep_away(case)
    yield Step.by_hand(
        case.machine,
        "If it can run only here, loosen PREEMPT (`condor_config_val -v PREEMPT`), or have the "
        "job checkpoint.",
    )
    yield see_job(case)


def _by_drain(case: Case) -> Steps:
    why = "A drain then waits for a job that is under a day old. So do RANK and PREEMPT."
    yield from common.on_machines(
        case, lambda host: common.raise_knob(case, host, "STARTD", "MAXJOBRETIREMENTTIME", DAY, why)
    )
    yield Step.by_hand(
        case.collector, "Wherever condor_drain is run, leave out -quick and -fast: they never wait."
    )
    yield see_job(case)


def _by_shutdown(case: Case) -> Steps:
    yield Step.by_hand(
        case.machine,
        "Find what restarts the startd, such as a configuration tool. Have it run "
        "`condor_reconfig`, or `condor_restart -peaceful`, which waits for the jobs.",
    )
    yield see_job(case)


def _by_command(case: Case) -> Steps:
    why = "See whether a policy vacates it."
    yield Step.run(case.schedd, "condor_config_val -dump SYSTEM_PERIODIC_VACATE", why=why)
    yield Step.run(case.schedd, "condor_q {} -af:r PeriodicVacate", case.job)
    yield Step.by_hand(
        case.schedd, "Narrow that policy, or stop the script or person that vacates the job."
    )
    yield see_job(case)


def _longer_lease(case: Case) -> Steps:
    formula = f"max({{2 * (JobLeaseDuration ?: 0), {_DEFAULT_LEASE}}})"
    why = "From its next run on, it outlasts a longer break."
    yield edit_jobs(case.schedd, case.job, "JobLeaseDuration", formula, why)
    knob = "JOB_DEFAULT_LEASE_DURATION"
    if common.number_of(case, case.schedd, "SUBMIT", knob) is not None:
        why = "New jobs then get HTCondor's default lease."
        yield from common.raise_knob(case, case.schedd, "SUBMIT", knob, _DEFAULT_LEASE, why)
    yield see_job(case)


def _lost_touch(case: Case) -> Steps:
    yield Step.by_hand(
        case.machine,
        f"See that this host does not sleep or reboot, and that it and {case.schedd} can reach "
        "each other's port (9618 by default) for as long as a job runs.",
    )
    yield from _longer_lease(case)


def _schedd_down(case: Case) -> Steps:
    yield Step.by_hand(case.schedd, "Find in the MasterLog why it was down, and keep that short.")
    yield from _longer_lease(case)


def _shadow_died(case: Case) -> Steps:
    yield Step.by_hand(
        case.schedd,
        "End what kills shadows. `dmesg` shows whether memory ran out: if so, add some, or lower "
        "MAX_JOBS_RUNNING.",
    )
    yield see_job(case)


def _starter_fails(case: Case) -> Steps:
    # What fails on several machines would fail on the next, and leave the job nowhere to run.
    if case.details.get("fault") == "job" or len(case.machines) > 1:
        yield Step.by_hand(
            case.schedd,
            "Check the job's executable, container image and files, and correct its submit file "
            "if one is wrong.",
        )
    else:
        yield from keep_away(case)
    yield Step.by_hand(
        case.machine, "Mend what the end of the job's StarterLog names, or else what `dmesg` does."
    )
    yield see_job(case)


def _make_room(what: str) -> Remedy:
    return lambda case: [Step.by_hand("the host that the message names", what), see_job(case)]


EVICTION_LOOP: dict[str, Remedy] = {
    "machine_rank": _by_rank,
    "user_priority": _by_priority,
    "preempt_policy": _by_policy,
    "drain": _by_drain,
    "startd_shutdown": _by_shutdown,
    "vacate_command": _by_command,
}
JOB_RESTART: dict[str, Remedy] = {
    "lease_expired": _lost_touch,
    "schedd_down": _schedd_down,
    "shadow_died": _shadow_died,
    "starter_died": _starter_fails,
}
SHADOW_EXCEPTION_LOOP: dict[str, Remedy] = {
    "connection_lost": _lost_touch,
    "starter_error": _starter_fails,
    "disk": _make_room("Free some space, or raise the user's quota."),
    "memory": _make_room("Free some memory, or raise the job's request_memory."),
}
