"""Messages of a dagman.out and of a host's own log. Each text of DAGMAN is one passage."""

_BEGINS = (
    "** condor_scheduniv_exec.10.0 (CONDOR_DAGMAN) STARTING UP\n"
    "Workflow batch-id: <10.0>\nDAG Input file is a.dag\nBootstrapping..."
)
_SUBMITS = (
    "Submitting HTCondor Node A job(s)...\nEvent: ULOG_SUBMIT for HTCondor Node A (11.0.0) {}"
)
_EXITS = "**** condor_scheduniv_exec.10.0 (condor_DAGMAN) pid 7 EXITING WITH STATUS"

DAGMAN = [
    f"{_BEGINS}\n{_SUBMITS}\nEvent: ULOG_JOB_HELD for HTCondor Node A (11.0.0) {{}}\n"
    "  Hold reason: Transfer input files failure\n"
    "  0  0  1  0  0  0  0  0\n1 job proc(s) currently held\n601 seconds since last log event",
    f"{_SUBMITS}\nEvent: ULOG_JOB_TERMINATED for HTCondor Node A (11.0.0) {{}}\n"
    "Node A job proc (11.0.0) failed with status 2.\n"
    "  0  0  0  0  0  0  1  0\n0 job proc(s) currently held",
    "ERROR: the following job(s) failed:\n  Node Name: A\n  Error: Job proc failed with status 2\n"
    "Job Submit File: a.sub\nHTCondor Job ID: (11.0.0)\nAborting DAG...\n"
    "Writing Rescue DAG to a.dag.rescue001...\n"
    f"Running: /usr/bin/condor_rm -const DAGManJobId==10 -reason x\n{_EXITS} 1",
    "PRE Script of node B failed with status 1\nRetrying node B (retry #1 of 2)...",
    "POST Script of node B completed successfully.",
    "Submitting HTCondor Node C job(s)...\nERROR: Can't open file c.sub\n"
    "Job submit failed after 6 tries.",
    f"{_BEGINS}\nERROR: a cycle exists in the DAG\n{_EXITS} 1",
    f"Received SIGUSR1\n{_EXITS} 2",
    f"{_BEGINS}\nAborting because it looks like another instance of DAGMan is running\n{_EXITS} 1",
    f"Warning: failed to get attribute DAGNodeName\n{_EXITS} 0",
]

SYSTEM = [
    "ep kernel: Out of memory: Killed process 4242 (fit) total-vm:8123456kB, anon-rss:4012345kB",
    "ep kernel: [81234.567890] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.",
    "ep kernel: nfs: server files.example.org not responding, still trying",
    "ep systemd[1]: condor.service: Main process exited, code=killed, status=9/KILL",
]
SYSTEM_STAMPS = (
    "Mar  2 08:00:01",
    "Oct 25 02:30:01",
    "Dec 31 23:59:51",
    "2026-03-02T08:00:01.123456+01:00",
)
