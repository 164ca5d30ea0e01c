"""dagman.out: which nodes failed or are held, as notes on DAGMan's own job."""

import ntpath

from msgspec import Struct, field

from poolwatch.logs.daemon import JOB, DaemonParser, rule
from poolwatch.logs.dag_progress import UNKNOWN_JOB, Line, Progress, Trouble
from poolwatch.logs.service import fatal_text
from poolwatch.model.events import NotedEvent, Origin

_NODE = r"(\S{1,300}+)"
_ID = r"\((-?\d{1,10})\.(-?\d{1,10})(?:\.-?\d+)?\)"
_REQUEUED = 3
"""With this status DAGMan asks the schedd to start it again."""
_LONGEST_REASON = 1000


class _Memory(Struct):
    now: Progress = field(default_factory=Progress)
    before: Progress | None = None
    """Each run of a DAG, a rescue too, adds to the same file."""


class DagmanParser(DaemonParser):
    log = "dagman"
    memory: _Memory

    def _new_memory(self) -> _Memory:
        return _Memory()

    def _job_of(self, prefix: str) -> tuple[str, str]:
        return self.memory.now.job, self.host

    @rule(r"\*\* (?:condor_scheduniv_exec\.(\d{1,10}\.\d{1,10})|\S+) \(CONDOR_DAGMAN\) STARTING UP")
    def _started(self, at: Origin, _: str, job: str | None) -> None:
        now = Progress(job=job or UNKNOWN_JOB, is_own_job=bool(job), whole=True)
        self.memory = _Memory(now, self.memory.now)

    @rule(rf"Workflow batch-id: <{JOB}>")
    def _batch_named(self, at: Origin, _: str, job: str) -> None:
        if not self.memory.now.is_own_job:
            self.memory.now.job = job

    @rule(r"Warning: failed to get attribute DAGNodeName")
    def _is_no_node(self, at: Origin, _: str) -> None:
        self.memory.now.is_own_job = self.memory.now.job != UNKNOWN_JOB

    @rule(r"Running: \S*condor_rm.*?DAGManJobId\D{1,12}(\d{1,10})")
    def _removing_nodes(self, at: Origin, _: str, cluster: str) -> None:
        self._identify(at, f"{cluster}.0")

    @rule(r"DAG Input file is (.*)")
    def _dag_named(self, at: Origin, _: str, path: str) -> None:
        self.memory.now.dag = ntpath.basename(path.strip())

    @rule(r"Bootstrapping\.\.\.")
    def _under_way(self, at: Origin, _: str) -> None:
        now, before, self.memory.before = self.memory.now, self.memory.before, None
        if before and before.told and before.job != now.job:
            self._tell(at, before, {**before.told, "next_job": now.job})
        elif before:
            now.told = before.told

    @rule(r"Submitting (?:HT)?Condor (?:Node|Job) (\S{1,300}) ")
    def _submitting(self, at: Origin, _: str, node: str) -> None:
        self.memory.now.node = node

    @rule(rf"Event: ULOG_(\w++) for (?:HT)?Condor (?:Node|Job) {_NODE} {_ID}")
    def _event(self, at: Origin, _: str, event: str, node: str, cluster: str, proc: str) -> None:
        now, job = self.memory.now, f"{cluster}.{proc}"
        if event == "SUBMIT" and node not in now.procs:
            now.troubles.pop(node, None)
        now.job_event(event, node, job)
        if event == "JOB_ABORTED" and not now.stopped and not now.listed:
            self._failed(at, node, job, "its job was removed")

    @rule(r"Hold reason: (.*)")
    def _held(self, at: Origin, _: str, reason: str) -> None:
        if trouble := self.memory.now.troubles.get(self.memory.now.node):
            trouble.hold, trouble.lines = reason.strip()[:_LONGEST_REASON], [_line(at)]

    @rule(rf"Node {_NODE} job proc {_ID} (failed with \w+ -?\d+)")
    def _job_failed(self, at: Origin, _: str, node: str, cluster: str, proc: str, how: str) -> None:
        self._failed(at, node, f"{cluster}.{proc}", f"its job {how}")

    @rule(rf"(PRE|POST) Script of (?:[Nn]ode|[Jj]ob) {_NODE} ((?:failed|died) [^.\n]*)")
    def _script_failed(self, at: Origin, _: str, script: str, node: str, how: str) -> None:
        self._failed(at, node, "", f"its {script} script {how.strip()}")

    @rule(rf"Retrying node {_NODE}")
    @rule(rf"POST Script of (?:[Nn]ode|[Jj]ob) {_NODE} completed successfully")
    def _mended(self, at: Origin, _: str, node: str) -> None:
        self.memory.now.troubles.pop(node, None)

    @rule(r"could not open submit file : (.*)")
    @rule(r"(?:From submit: )?ERROR: (on Line .*|Can't open .*|Executable .*|Failed to connect .*)")
    @rule(r"From submit: ERROR:? (.*)")
    @rule(r"submit error: (.*)")
    @rule(r"Failed to submit job \S+ (.*)")
    def _submit_erred(self, at: Origin, _: str, error: str) -> None:
        now = self.memory.now
        if now.node:
            trouble = now.trouble(now.node)
            trouble.submit_error, trouble.lines = error.strip()[:_LONGEST_REASON], [_line(at)]

    @rule(r"(?:Job|Node) submit failed after")
    def _not_submitted(self, at: Origin, _: str) -> None:
        if node := self.memory.now.node:
            self._failed(at, node, "", "Job submit failed")

    @rule(r"(\d{1,9}) (\d{1,9}) (\d{1,9}) (\d{1,9}) \d+ -?\d+ (\d{1,9})")
    def _counted(self, at: Origin, _: str, *counts: str) -> None:
        now = self.memory.now
        _done, pre, now.queued, post, now.failed = map(int, counts)
        now.scripts = pre + post

    @rule(r"(\d{1,9}) job proc\(s\) currently held")
    def _took_stock(self, at: Origin, _: str, held: str) -> None:
        now = self.memory.now
        now.held_procs = int(held)
        if not now.held_procs:
            now.held = {}
        if not (now.stopped or now.listed):
            now.waiting_since = (now.waiting_since or at[0]) if now.has_only_held_nodes() else None
            self._report(at, "waiting" if now.waiting_since else "running")

    @rule(r"\d+ seconds since last log event")
    def _still_waiting(self, at: Origin, _: str) -> None:
        if (now := self.memory.now).waiting_since:
            self._tell(at, now, now.told)

    @rule(r"ERROR: the following (?:job|Node)\(s\) failed")
    def _listing(self, at: Origin, _: str) -> None:
        self.memory.now.listing = True

    @rule(rf"Node Name: {_NODE}")
    def _listed(self, at: Origin, _: str, node: str) -> None:
        now = self.memory.now
        now.node = node
        if now.listing:
            now.list_failed(node)

    @rule(r"Error: (.*)")
    def _explained(self, at: Origin, _: str, error: str) -> None:
        if trouble := self._being_listed():
            if "ULOG_JOB_ABORTED" not in error or not trouble.error:
                trouble.error = error.strip()[:_LONGEST_REASON]
            trouble.lines = trouble.lines or [_line(at)]

    @rule(r"Job Submit File: (.*)")
    def _submit_file(self, at: Origin, _: str, path: str) -> None:
        if trouble := self._being_listed():
            trouble.submit_file = path.strip()

    @rule(rf"(?:HT)?Condor Job ID: {_ID}")
    def _job_listed(self, at: Origin, _: str, cluster: str, proc: str) -> None:
        if trouble := self._being_listed():
            trouble.job = trouble.job or f"{cluster}.{proc}"

    @rule(r"-{20,}+\s*<END>")
    @rule(r"Aborting DAG\.\.\.")
    def _aborting(self, at: Origin, _: str) -> None:
        self.memory.now.listing = False
        if self.memory.now.listed and not self.memory.now.stopped:
            self._report(at, "failed")

    @rule(r"Writing Rescue DAG to (.*?)\.\.\.")
    def _rescued(self, at: Origin, _: str, path: str) -> None:
        self.memory.now.rescue = ntpath.basename(path)

    @rule(r"Received SIGUSR1")
    @rule(r"Exiting because DAG is halted")
    def _removed(self, at: Origin, _: str) -> None:
        self.memory.now.stopped = "removed"

    @rule(r"(Aborting because it looks like another instance of DAGMan[^;\n]*)")
    def _locked_out(self, at: Origin, _: str, error: str) -> None:
        self.memory.now.stopped, self.memory.now.error = "duplicate", error

    @rule(r'ERROR "(.*)')
    @rule(r"(?:\.\.\. )?ERROR: (a cycle exists.*|DAGMan lost track .*|aborting DAG because .*)")
    @rule(r"(?:ERROR: )?(\S+ \(line \d+\): .*|\S+:\d+ .*)")
    @rule(r"(Failed to parse .*|DAGMan exiting due to .*|Aborting DAG because we got .*)")
    def _erred(self, at: Origin, _: str, error: str) -> None:
        now = self.memory.now
        is_parsing = error.startswith("Failed to parse")
        error = fatal_text(error)[:_LONGEST_REASON]
        now.error = f"{error}: {now.error}" if is_parsing and now.error else error

    @rule(
        r"\*\*\*\* (?:condor_scheduniv_exec\.(\d{1,10}\.\d{1,10})|\S+) \(condor_DAGMAN\)"
        r" (?:pid \d+ )?EXITING WITH STATUS (-?\d{1,10})"
    )
    def _exited(self, at: Origin, _: str, job: str | None, status: str) -> None:
        now, before = self.memory.now, self.memory.before
        if now.stopped == "duplicate" and before and before.dag and not before.stopped:
            self.memory = _Memory(before)  # The first DAGMan goes on writing to this file.
            return
        if job:
            self._identify(at, job)
        now.waiting_since = None
        if now.stopped == "removed" or int(status) == _REQUEUED:
            self._report(at, "stopped")
        else:
            self._report(at, "failed" if int(status) else "succeeded", status)
        now.stopped, now.procs, now.held, now.troubles = "exited", {}, {}, {}

    def _being_listed(self) -> Trouble | None:
        now = self.memory.now
        return now.trouble(now.node) if now.listing and now.node in now.listed else None

    def _failed(self, at: Origin, node: str, job: str, error: str) -> None:
        trouble = self.memory.now.trouble(node)
        # Once one job of a node has failed, DAGMan removes the others.
        if not (trouble.error and job):
            trouble.error = f"{trouble.error}, and {error}" if trouble.error else error
            trouble.job, trouble.lines = job or trouble.job, [*trouble.lines[:1], _line(at)]

    def _identify(self, at: Origin, job: str) -> None:
        now = self.memory.now
        if now.is_own_job:
            return
        told = now.told
        if told and job != now.job:
            self._tell(at, now, {**told, "state": "renumbered"})
        now.job, now.is_own_job, now.told, now.quoted = job, True, {}, []

    def _report(self, at: Origin, state: str, status: str = "") -> None:
        now = self.memory.now
        if state == "failed":
            now.waiting_since = None
        names, count = now.blamed(has_ended=state == "failed")
        if not (count or now.told or state == "failed"):
            return
        trouble = now.troubles.get(names[0], Trouble()) if names else Trouble()
        fields = {
            "state": state,
            "dag": now.dag or self.file.rpartition(".dagman.out")[0],
            "shares_job": "" if now.is_own_job else "yes",
            "since": now.waiting_since.isoformat() if now.waiting_since else "",
            "nodes": " ".join(names),
            "count": str(count or ""),
            "node_job": trouble.job,
            "hold": trouble.hold,
            "error": trouble.error,
            "submit_error": trouble.submit_error,
            "submit_file": trouble.submit_file,
            "dag_error": now.error if state == "failed" else "",
            "rescue": now.rescue,
            "status": status,
        }
        fields = {name: value for name, value in fields.items() if value}
        if fields != now.told:
            for line in trouble.lines:
                if line.offset not in now.quoted:
                    about = {"dag": fields.get("dag", ""), "node": names[0]}
                    quoted = (line.time, *at[1:5], line.text)
                    self._note(quoted, "dagman_node", now.job, about).line_offset = line.offset
            now.quoted = [line.offset for line in trouble.lines]
            self._tell(at, now, fields)

    def _tell(self, at: Origin, progress: Progress, fields: dict[str, str]) -> None:
        progress.told = fields
        self._note(at, "dagman", progress.job, fields)

    def _note(self, at: Origin, name: str, job: str, fields: dict[str, str]) -> NotedEvent:
        note = NotedEvent(*at, name, "job", job, dict(fields), self.host.lower())
        if self._events and self._events[-1].offset == note.offset:
            note.index = self._events[-1].index + 1
        self._events.append(note)
        return note


def _line(at: Origin) -> Line:
    return Line(at[0], at[4], at[5])
