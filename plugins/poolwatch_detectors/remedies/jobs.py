"""Jobs and DAGs that fail, or that their own policy or the site's keeps from finishing."""

from poolwatch.sdk import Case, Remedy, Step
from poolwatch_detectors.remedies._common import Steps


def _go_on_with_dag(case: Case) -> Steps:
    host = case.schedd
    yield Step.by_hand(host, "Have the DAG's owner mend the node, as the advice says.")
    if node_job := case.details.get("held_job"):
        yield Step.run(host, "condor_release {}", node_job)
    else:
        yield Step.by_hand(host, "Once the DAG has ended, have its owner submit it again.")
    why = "It worked if the DAG's nodes run, and none is held."
    yield Step.run(host, "condor_q -allusers -dag -nobatch", why=why)


DAG_FAILED: dict[str, Remedy] = dict.fromkeys(
    ("node_failed", "node_held", "submit_failed"), _go_on_with_dag
)
