"""A DAG's fate, by its dagman.out alone."""

import json

import pytest

from poolwatch.logs.parser import Ending
from scripts.devtools import pools
from tests.logs.reading import new_parser
from tests.support import engine
from tests.support.logs import AP, logs, sinful  # noqa: F401

MISSING = (
    "Transfer input files failure at access point ap while sending files to execution point "
    "slot1@ep. Details: reading from file /data/in.dat: (errno 2) No such file or directory"
)


class Dag:
    def __init__(self, written, name="a.dag"):
        self.logs, self.name = written, name

    def say(self, time, *messages):
        for message in messages:
            self.logs.line(AP, f"{self.name}.dagman.out", time, message)

    def start(self, time, job="10.0", batch=""):
        self.program = "condor_dagman" if batch else f"condor_scheduniv_exec.{job}"
        self.say(time, f"** {self.program} (CONDOR_DAGMAN) STARTING UP")
        self.say(time, f"Workflow batch-id: <{batch or job}>", f"DAG Input file is {self.name}")
        self.say(time, "Bootstrapping...")
        return self

    def event(self, time, what, node="A", job="11.0"):
        self.say(time, f"Event: ULOG_{what} for HTCondor Node {node} ({job}.0) {{}}")

    def status(self, time, queued=0, failed=0, held=0):
        self.say(
            time, f"  0  0  {queued}  0  0  0  {failed}  0", f"{held} job proc(s) currently held"
        )

    def hold(self, time, reason=MISSING, queued=1):
        self.event(time, "SUBMIT")
        self.event(time, "JOB_HELD")
        self.say(time, f"  Hold reason: {reason}")
        self.status(time, queued, held=1)

    def wait(self, time):
        self.say(time, "601 seconds since last log event")

    def fail_once(self, time):
        self.event(time, "SUBMIT")
        self.event(time, "JOB_TERMINATED")
        self.say(time, "Node A job proc (11.0.0) failed with status 2.")

    def fail(self, time, submit_file="a.sub", cluster=10):
        self.fail_once(time)
        self.status(time, failed=1)
        self.say(time, "ERROR: the following job(s) failed:", "  Node Name: A")
        self.say(time, f"Job Submit File: {submit_file}", "Aborting DAG...")
        self.say(time, f"Writing Rescue DAG to {self.name}.rescue001...")
        self.say(time, f"Running: /usr/bin/condor_rm -const DAGManJobId=={cluster} -reason x")
        self.exit(time, 1)

    def exit(self, time, status):
        self.say(time, f"**** {self.program} (condor_DAGMAN) pid 7 EXITING WITH STATUS {status}")


@pytest.fixture
def dag(logs):  # noqa: F811
    return Dag(logs).start(0)


def found(dag):
    findings = dag.logs.report().findings
    return sorted((f.subject["job"], f.cause, f.severity, f.state) for f in findings)


def test_a_failure_names_its_node_and_the_rescue_file(dag):
    dag.fail(60)
    [finding] = dag.logs.report().findings
    assert "Node A (job 11.0) failed: its job failed with status 2" in finding.summary
    assert "a.dag.rescue001" in finding.advice


def test_a_retry_that_succeeds_is_nothing(dag):
    dag.fail_once(60)
    dag.say(60, "Retrying node A (retry #1 of 2)...")
    dag.status(60, queued=1)
    assert found(dag) == []
    dag.exit(900, 0)
    assert found(dag) == []


@pytest.mark.parametrize("later", [300, 3 * 86400])
def test_a_rescue_resolves_the_failure(dag, later):
    dag.fail(60)
    dag.start(later, "20.0").exit(later + 60, 0)
    assert found(dag) == [("10.0", "node_failed", "warning", "resolved")]


@pytest.mark.parametrize(("later", "state"), [(3000, "open"), (4000, "resolved")])
def test_a_failure_resolves_by_its_hosts_clock_though_no_log_has_its_job(dag, later, state):
    dag.fail(60)
    dag.logs.line(AP, "SchedLog", later, "Sent ad to central manager for ada@pool.test")
    assert found(dag) == [("10.0", "node_failed", "warning", state)]


def test_held_nodes_alert_only_after_ten_minutes_alone(dag):
    dag.hold(60)
    assert found(dag) == [("10.0", "node_held", "info", "open")]
    dag.wait(661)
    assert found(dag) == [("10.0", "node_held", "warning", "open")]
    assert "/data/in.dat" in dag.logs.report().findings[0].advice
    dag.event(700, "JOB_RELEASED")
    dag.status(700, queued=1)
    assert found(dag) == [("10.0", "node_held", "warning", "resolved")]


@pytest.mark.parametrize(("ended", "state"), [(100, "open"), (3700, "resolved")])
def test_only_its_own_jobs_end_ends_a_wait(logs, ended, state):  # noqa: F811
    logs.run("10.0", 0, ended, "ep1.pool.test", "exit")
    dag = Dag(logs).start(3000)
    dag.hold(3060)
    dag.wait(3661)
    replay = engine.Replay().feed(logs.events())
    assert [f.state for f in replay.report().findings] == [state]


def test_a_wait_of_days_is_one_finding(dag):
    dag.hold(60)
    for time in range(661, 3 * 86400, 601):
        dag.wait(time)
    assert found(dag) == [("10.0", "node_held", "warning", "open")]


@pytest.mark.parametrize("why", ["another node", "another job of the node", "condor_hold"])
def test_a_hold_is_no_alert_while_work_goes_on_or_if_it_was_asked_for(dag, why):
    if why == "another job of the node":
        dag.event(50, "SUBMIT", job="11.1")
    reason = "via condor_hold (by user ada)" if why == "condor_hold" else MISSING
    dag.hold(60, reason, queued=1 + (why == "another node"))
    dag.wait(2000)
    assert found(dag) == [("10.0", "node_held", "info", "open")]


def test_a_dag_that_its_owner_removed_has_not_failed(dag):
    dag.hold(60)
    dag.say(90, "Received SIGUSR1", "Aborting DAG...")
    dag.exit(90, 2)
    assert found(dag) == []


def test_a_restart_with_the_schedd_is_no_failure(dag):
    dag.exit(60, 3)
    dag.start(120).exit(180, 0)
    assert found(dag) == []


def test_a_second_dagman_that_backs_off_leaves_the_first_alone(dag):
    second = Dag(dag.logs)
    second.program = "condor_scheduniv_exec.20.0"
    second.say(30, f"** {second.program} (CONDOR_DAGMAN) STARTING UP")
    second.say(30, "Aborting because it looks like another instance of DAGMan is running; if not")
    second.exit(30, 1)
    dag.fail(60)
    assert found(dag) == [("10.0", "node_failed", "warning", "open")]


def test_a_sub_dag_is_a_finding_under_its_own_job(dag):
    Dag(dag.logs, "inner.dag").start(5, batch="10.0").fail(50, cluster=11)
    dag.fail(60, "inner.dag.condor.sub")
    advice = {f.subject["job"]: f.advice for f in dag.logs.report().findings}
    assert set(advice) == {"10.0", "11.0"}
    assert "inner.dag.dagman.out" in advice["10.0"]


def test_a_node_that_cannot_be_submitted(dag):
    dag.say(9, "Submitting HTCondor Node A job(s)...", "ERROR: on Line 3 of submit file: no queue")
    dag.say(9, "Job submit failed after 6 tries.", "ERROR: the following job(s) failed:")
    dag.say(9, "Node Name: A", "Error: Job submit failed", "Aborting DAG...")
    dag.exit(9, 1)
    [finding] = dag.logs.report().findings
    assert (finding.cause, "no queue" in finding.summary) == ("submit_failed", True)


def test_a_dag_file_that_does_not_parse(dag):
    dag.say(1, "ERROR: a.dag (line 4): Unknown Job B", "Failed to parse a.dag")
    dag.exit(1, 1)
    [finding] = dag.logs.report().findings
    assert (finding.cause, "line 4" in finding.summary) == ("bad_dag_file", True)


def test_a_node_log_alone_names_the_nodes_whose_last_try_failed(logs, tmp_path):  # noqa: F811
    tries = [("retried", 1), ("retried", 0), ("forgiven", 1), ("broken", 1), ("broken", 3)]
    for cluster, (node, code) in enumerate(tries, 1):
        job, time = f"{cluster}.0", cluster * 100
        logs.event(job, time, 0, f"Job submitted from host: {sinful(AP)}", f"DAG Node: {node}")
        logs.run(job, time + 1, 50, "ep.pool.test", "exit", code=code, daemons=False)
    logs.event("3.0", 360, 16, "POST Script terminated.", "(1) Normal termination (return value 0)")
    [seen] = engine.analyze(logs.write()).observations
    assert seen.summary == "DAG node broken (job 5.0, try 2) failed with exit code 3."


@pytest.mark.parametrize("name", ["dag-node-held", "v25-dag-node-failed"])
def test_a_restart_after_any_line_changes_no_note(name):
    [log] = pools.recording(name).glob("*/*.dagman.out")
    whole, _ = new_parser("dagman").feed(log.read_bytes(), 0, Ending.END)
    events, offset, saved = [], 0, new_parser("dagman").save()
    for line in log.read_bytes().splitlines(keepends=True):
        parser = new_parser("dagman")
        parser.restore(json.loads(json.dumps(saved)))
        events += parser.feed(line, offset, Ending.PAUSE)[0]
        offset, saved = offset + len(line), parser.save()
    assert events == whole != []
