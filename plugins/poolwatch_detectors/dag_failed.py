"""A DAG that ends in failure, or that has nothing left but held nodes."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from shlex import quote
from typing import Annotated, NamedTuple

from poolwatch.sdk import (
    Finding,
    Job,
    JobDetector,
    Note,
    Noted,
    Result,
    WakeAt,
    duration,
    hold_from,
    listed,
)
from poolwatch_detectors._holds import what_happened
from poolwatch_detectors.remedies.jobs import DAG_FAILED

_UNKNOWN_JOB = "0.0"
_SUB_DAG = ".condor.sub"
_ENDED = ("failed", "succeeded", "stopped")
_LAST_WORDS = timedelta(minutes=1)


class _Blame(NamedTuple):
    cause: str
    what: str
    advice: str
    deliberate: bool = False


class DagFailed(JobDetector):
    """A DAG ends in failure, or waits on held nodes alone. A retry that succeeds is no failure."""

    unit = "node"
    alert_summary = "DAGs have failed, or wait on held nodes."
    remedies = DAG_FAILED
    wakes_on = {Noted}
    sends_notes = False

    held_for: Annotated[timedelta, "How long a DAG may have only held nodes."] = timedelta(
        minutes=10
    )
    quiet: Annotated[timedelta, "How long after a failure it resolves."] = timedelta(hours=1)

    def check(self, job: Job) -> Iterator[Result]:
        by_dag: dict[str, list[Note]] = {}
        for note in job.notes["dagman"]:
            # Sub-DAGs may be known only by the job of the DAG at the top.
            dag = note.fields.get("dag", "") if "shares_job" in note.fields else ""
            by_dag.setdefault(dag, []).append(note)
        for dag, notes in by_dag.items():
            for result in self._judge(job, notes):
                if isinstance(result, Finding) and dag:
                    result.subject = {"dag": dag}
                yield result

    def _judge(self, job: Job, notes: list[Note]) -> Iterator[Result]:
        last = notes[-1]
        state, next_job = last.fields.get("state"), last.fields.get("next_job")
        if state == "renumbered":
            return
        is_over = state in _ENDED or bool(next_job) or _left_the_queue(job, last)
        waits = [
            (note, note.time if is_over and note is last else later.time if later else job.now)
            for note, later in zip(notes, [*notes[1:], None], strict=True)
            if "since" in note.fields and not _blame(note).deliberate
        ]
        long_waits = [(n, end) for n, end in waits if end - _since(n) >= self.held_for]
        began = _since(long_waits[0][0]) if long_waits else None
        if "since" in last.fields and not is_over:
            yield WakeAt(_since(last) + self.held_for)
        if state == "failed":
            failure = [note for note in notes if "next_job" not in note.fields][-1:] or [last]
            yield WakeAt(failure[0].time + self.quiet)
            found = _finding(job, failure[0], "failed", began)
            found.ongoing = not next_job and job.now < failure[0].time + self.quiet
        elif long_waits:
            note, end = long_waits[-1]
            goes_on = note is last and not is_over
            # A summary that grew with the clock would depend on when the job was last looked at.
            span = duration(max((note.time if goes_on else end) - _since(note), self.held_for))
            verb = "has had" if goes_on else "had"
            found = _finding(job, note, f"{verb} nothing but held nodes for {span}", began)
            found.ongoing = goes_on
        elif "count" in last.fields and not is_over:
            found = _finding(job, last, "has not ended, but cannot finish as it stands", None)
            found.severity = "info"
        else:
            return
        if next_job:
            again = f" as job {next_job}" * (next_job != _UNKNOWN_JOB)
            found.summary += f" It has since been submitted again{again}."
        yield found


def _left_the_queue(job: Job, last: Note) -> bool:
    """A job that ended before DAGMan last wrote was an earlier one of the same number."""
    ended = job.runs[-1].ended if job.runs else None
    return job.finished and not (ended and ended + _LAST_WORDS < last.time)


def _since(note: Note) -> datetime:
    return datetime.fromisoformat(note.fields["since"])


def _file(note: Note) -> str:
    return note.fields.get("dag") or note.fields.get("rescue", "").rpartition(".rescue")[0]


def _finding(job: Job, note: Note, what: str, began: datetime | None) -> Finding:
    fields, blame = note.fields, _blame(note)
    dag, nodes = fields.get("dag", ""), fields.get("nodes", "").split()
    count = int(fields.get("count", 1))
    whose = "" if "shares_job" in fields else f" (job {job.id})"
    name = f"DAG {_file(note)}" if _file(note) else "A DAG"
    others = ""
    if count > 1 and nodes:
        more = [f"{count - len(nodes):,} more"] * (count > len(nodes))
        state = "failed" if "error" in fields else "held"
        others = f" Also {state}: {listed([*nodes[1:], *more], 5)}."
    lines = [
        line
        for line in job.notes["dagman_node"]
        if (line.fields.get("dag"), [line.fields.get("node")]) == (dag, nodes[:1])
        and line.time <= note.time
    ]
    is_held = blame.cause == "node_held" and not (blame.deliberate or "error" in fields)
    return Finding(
        summary=f"{name}{whose} {what}. {blame.what[0].upper()}{blame.what[1:]}.{others}",
        advice=f"{blame.advice} {_way_on(note)}".strip(),
        cause=blame.cause,
        confidence="unknown" if blame.cause == "unknown" else "confirmed",
        count=count,
        evidence=[*lines[-2:], note],
        first_seen=began,
        details={"held_job": fields.get("node_job", "")} if is_held else {},
        last_seen=note.time,
    )


def _blame(note: Note) -> _Blame:
    fields = note.fields
    node = f"node {fields['nodes'].split()[0]}" if "nodes" in fields else "a node"
    job, error = fields.get("node_job", ""), fields.get("error", "")
    submit_file = fields.get("submit_file", "its submit file")
    if "submit failed" in error.lower():
        why = f" ({fields['submit_error']})" if "submit_error" in fields else ""
        return _Blame(
            "submit_failed",
            f"{node} could not be submitted{why}",
            f"Run `condor_submit -dry-run - {quote(fields.get('submit_file', 'FILE'))}` in its "
            "folder, with its VARS. If that works, check that the schedd was up and within its "
            "limits.",
        )
    node += f" (job {job})" if job else ""
    if "hold" in fields:
        hold = hold_from(note.line, fields["hold"])
        fate = "was held and then removed" if error else "is held"
        if hold.deliberate:
            cause = "node_failed" if error else "node_held"
            advice = "Ask whoever held it whether it may run now."
            return _Blame(cause, f"{node} {fate} ({hold.reason})", advice, deliberate=True)
        return _Blame("node_held", f"{node} {fate}: {what_happened(hold)}", hold.advice)
    if error:
        if submit_file.endswith(_SUB_DAG):
            inner = submit_file.removesuffix(_SUB_DAG)
            advice = f"The node is a DAG of its own, so {inner}.dagman.out says why it failed."
        elif error.startswith(("its PRE", "PRE", "its POST", "POST")):
            advice = "Run the node's script by hand, as the DAG file gives it, and read its output."
        elif "removed" in error or "ABORTED" in error:
            advice = f"The DAG's node log says who or what removed job {job or 'of the node'}."
        else:
            advice = f"Read the node's error output, which {submit_file} names, and mend the job."
        return _Blame("node_failed", f"{node} failed: {error}", advice)
    if problem := fields.get("dag_error", "").rstrip("."):
        if problem.startswith(("Failed to parse", "a cycle")):
            return _Blame("bad_dag_file", problem, "Correct the DAG file.")
        return _Blame("unknown", problem, "The last lines of its dagman.out say more.")
    if fields.get("state") != "failed" and "since" in fields:
        return _Blame("node_held", f"{node} is held", "`condor_q -hold` gives the reason.")
    if "count" in fields:
        return _Blame(
            "node_failed", f"{node} failed or is held", "`condor_q -dag` and its node log say more."
        )
    return _Blame(
        "unknown",
        f"DAGMan exited with status {fields.get('status', 'other than 0')}",
        "The lines above the last in its dagman.out say why.",
    )


def _way_on(note: Note) -> str:
    fields = note.fields
    if fields.get("state") == "failed":
        again, rescue = (
            f"Then run `condor_submit_dag {quote(_file(note) or 'FILE')}` again",
            fields.get("rescue"),
        )
        return f"{again}: it finds {rescue}, and skips what is done." if rescue else f"{again}."
    if "error" in fields:
        return "The DAG will fail once its other nodes are done, and can then be submitted again."
    return f"Then `condor_release {fields.get('node_job', 'JOB')}`, and the DAG goes on."
