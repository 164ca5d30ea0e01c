"""Machines whose policy fails, that fail their jobs, or that have no space."""

import re

from poolwatch.sdk import Case, Remedy, Step, plain
from poolwatch_detectors.remedies import _common as common
from poolwatch_detectors.remedies._common import Steps, see_ads

_STRING = r'"(?:[^"\\]|\\.)*"'
# A claimed slot has these too, where they describe the job that is running.
_GROUP = r"(?:TARGET\.)?(?P<group>AccountingGroup|AcctGroup|AcctGroupUser)"
_COMPARED = r'TARGET\.(?P<compared>\w+)(?=\s*[=!]=\s*")'
_TESTED = r"\s*(?:\?:|=[?!]=|is\b|isnt\b)"
_JOB_TEXT = re.compile(
    rf"{_STRING}|isUndefined\([^()]*\)|(?<![\w.])(?:{_GROUP}|{_COMPARED})\b(?!{_TESTED})",
    re.IGNORECASE,
)
_POLICIES = ("START", "PREEMPT", "SUSPEND", "CONTINUE", "KILL", "WANT_SUSPEND", "WANT_VACATE")


def _with_default(found: re.Match[str]) -> str:
    name = found["group"] or found["compared"]
    return f'(TARGET.{name} ?: "")' if name else found[0]


def _see_no_errors(case: Case) -> Step:
    command = 'grep -E "Error evaluating|EvalBool|Can.t evaluate" "$(condor_config_val STARTD_LOG)"'
    why = "It worked if jobs that start from now on add no line here."
    return Step.run(case.machine, f"{command} | tail -n 3", why=why)


def _mend_rank(case: Case) -> Steps:
    host = case.machine
    rank = common.value_of(case, host, "STARTD", "RANK")
    if rank and (mended := _JOB_TEXT.sub(_with_default, rank)) != rank:
        why = "This is the same RANK, but it reads the new job, and allows for one that lacks it."
        yield from common.set_knob(case, host, "STARTD", "RANK", mended, why)
    else:
        yield Step.run(host, "condor_config_val -v RANK", why="See where RANK is set.")
        yield Step.by_hand(
            host,
            'Write each attribute of the job in it as (TARGET.NAME ?: "") or (TARGET.NAME ?: 0), '
            "and run `condor_reconfig`.",
        )
    yield _see_no_errors(case)


def _mend_policy(case: Case) -> Steps:
    host, knob = case.machine, case.details.get("knob", "")
    present = common.value_of(case, host, "STARTD", knob)
    if knob in _POLICIES and not (present or "").endswith(", True, False) =?= True"):
        why = f"{knob} then acts as before, and is plainly false where it cannot be evaluated."
        value = f"ifThenElse($({knob}), True, False) =?= True"
        yield from common.set_knob(case, host, "STARTD", knob, value, why)
    yield Step.by_hand(
        host,
        f"If {knob or 'it'} should act on these jobs too, give each attribute that they lack a "
        "default in it, as in (TARGET.NAME ?: 0).",
    )
    yield _see_no_errors(case)


def _take_out_and_mend(what: str) -> Remedy:
    def steps(case: Case) -> Steps:
        why = "It takes no more jobs, and those that run there finish."
        yield Step.run(case.machine, "condor_off -peaceful -daemon startd", why=why)
        yield Step.by_hand(case.machine, f"{what} Wait for the startd to exit.")
        yield Step.run(case.machine, "condor_on -daemon startd", why="Only once it is mended.")
        yield Step.by_hand("the submit host", "Submit again the jobs that left the queue failed.")
        yield _see_jobs_there(case)

    return steps


def _see_jobs_there(case: Case) -> Step:
    why = "It worked if the latest jobs here have exit code 0."
    return Step.run(case.machine, "condor_history -startd -limit 5 -af:jh ExitCode", why=why)


def _mend_start(case: Case) -> Steps:
    host = case.machine
    yield Step.run(host, "condor_config_val -v START", why="See where START is set.")
    yield Step.by_hand(
        host,
        "Have START read nothing that differs between a partitionable slot and the slot cut from "
        "it. Memory and Cpus do, while TotalMemory and TARGET.RequestMemory do not.",
    )
    yield Step.run(host, "condor_reconfig")
    yield _see_claims(case)


def _see_claims(case: Case) -> Step:
    why = "It worked if, within a few cycles, some of its slots are Claimed."
    return Step.run(case.collector, see_ads(case, case.machine).command, why=why)


def _open_to_schedds(case: Case) -> Steps:
    yield common.open_port(case.machine, case.details.get("schedds") or "the submit host")
    yield _see_claims(case)


def _trust_schedds(case: Case) -> Steps:
    host = case.machine
    command = 'grep "PERMISSION DENIED" "$(condor_config_val STARTD_LOG)" | tail -n 3'
    yield Step.run(host, command, why="See whom it refuses.")
    yield Step.by_hand(
        host,
        "If that is your schedd, under a name of its own that is not unmapped or anonymous, add "
        "the name to those that ALLOW_DAEMON has. The auth_failure finding has the lines.",
    )
    yield Step.run(host, "condor_reconfig")
    yield _see_claims(case)


def _free(knob: str, warning: str) -> Remedy:
    def steps(case: Case) -> Steps:
        host, folder = case.machine, f'"$(condor_config_val {plain(knob)})"'
        yield Step.run(host, f"du -xak {folder} | sort -n | tail", why="See what is largest.")
        yield Step.by_hand(host, f"Free some space on that volume, or enlarge it. {warning}")
        if knob != "EXECUTE":
            # Unlike condor_restart, this needs no daemon but the master, and stops none.
            why = "This starts the daemons that exited. If the master did too, start the service."
            yield Step.run(host, "condor_on", why=why)
        else:
            yield Step.by_hand("the submit host", "Release the jobs that were held for it.")
        why = "It worked if there is room, and it stays."
        yield Step.run(host, f"df -h {folder} && df -i {folder}", why=why)

    return steps


POLICY_ERROR: dict[str, Remedy] = {"rank_not_a_number": _mend_rank, "not_a_boolean": _mend_policy}
BLACK_HOLE: dict[str, Remedy] = {
    "jobs_exit_at_once": _take_out_and_mend(
        "Restore the program, library or mount that a failed job's error output names."
    ),
    "starter_fails": _take_out_and_mend(
        "Mend what the StarterLog names: USER_JOB_WRAPPER, EXECUTE or the jobs' account."
    ),
}
CLAIM_FAILURE: dict[str, Remedy] = {
    "refused": _mend_start,
    "unreachable": _open_to_schedds,
    "not_authorized": _trust_schedds,
}
DISK_FULL: dict[str, Remedy] = {
    "execute": _free("EXECUTE", "The dir_ folders belong to running jobs."),
    "log": _free("LOG", "Core files and rotated logs can go."),
    "spool": _free("SPOOL", "Keep job_queue.log and the numbered folders: they are the queue."),
}
