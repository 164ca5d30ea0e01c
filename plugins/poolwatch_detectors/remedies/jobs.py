"""Jobs and DAGs that fail, or that their own policy or the site's keeps from finishing."""

from poolwatch.sdk import Case, Remedy, Step
from poolwatch_detectors.remedies._common import Steps, keep_away, see_job


def _cap_retries(case: Case) -> Steps:
    host, job = case.schedd, case.job
    yield Step.by_hand(host, "Have its owner read the job's error output, and mend what it names.")
    yield Step.run(
        host,
        'condor_qedit {} OnExitRemove "($(condor_q {} -af:r OnExitRemove)) || NumJobCompletions > '
        "$(condor_q {} -af '(NumJobCompletions ?: 0) + 3')\"",
        *(job, job, job),
        why="It is still retried, but leaves the queue after a few more tries.",
    )
    yield see_job(case)


def _move_job(case: Case) -> Steps:
    yield from keep_away(case)
    yield Step.by_hand(case.schedd, "If it is nearly done or has nowhere to go, stop here.")
    why = "It starts over elsewhere. condor_vacate_job would pass over a job that is suspended."
    yield Step.run(case.schedd, "condor_hold {} && condor_release {}", case.job, case.job, why=why)
    yield see_job(case)


def _mend_cluster(case: Case) -> Steps:
    host, cluster = case.schedd, case.subject.get("cluster", "0")
    why = "See where a failed job's error output is."
    yield Step.run(host, "condor_history {} -limit 3 -af:jh Iwd Err", cluster, why=why)
    yield Step.by_hand(
        host,
        "Have its owner hold the jobs that still wait, mend what that output names, and submit "
        "the failed ones again.",
    )
    why = "It worked if the owner's new jobs end with exit code 0."
    yield Step.run(host, "condor_history -limit 10 -af:jh Owner ExitCode", why=why)


def _stop_removals(case: Case) -> Steps:
    host = case.schedd
    yield Step.run(host, "condor_config_val -dump SYSTEM_PERIODIC_REMOVE", why="See the policy.")
    yield Step.by_hand(
        host,
        "If it or the jobs' periodic_remove is right, have the owners fit their jobs to it. If "
        "not, change it and run `condor_reconfig`. Then submit the jobs again.",
    )
    why = "It worked if no new job is listed."
    yield Step.run(host, "condor_history -limit 5 -constraint 'JobStatus == 3'", why=why)


def _go_on_with_dag(case: Case) -> Steps:
    host = case.schedd
    yield Step.by_hand(host, "Have the DAG's owner mend the node, as the advice says.")
    if node_job := case.details.get("held_job"):
        yield Step.run(host, "condor_release {}", node_job)
    else:
        yield Step.by_hand(host, "Once the DAG has ended, have its owner submit it again.")
    why = "It worked if the DAG's nodes run, and none is held."
    yield Step.run(host, "condor_q -allusers -dag -nobatch", why=why)


RETRY_LOOP: dict[str, Remedy] = {"on_exit_remove": _cap_retries}
SUSPENSION_LOOP: dict[str, Remedy] = {"suspend_policy": _move_job}
FAILING_JOBS: dict[str, Remedy] = dict.fromkeys(
    ("exit_code", "signal", "cannot_start"), _mend_cluster
)
REMOVAL_SURGE: dict[str, Remedy] = {"policy": _stop_removals}
DAG_FAILED: dict[str, Remedy] = dict.fromkeys(
    ("node_failed", "node_held", "submit_failed"), _go_on_with_dag
)
