"""Which nodes of a DAG failed or are held, by its node log alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from poolwatch.files.saved import SavedLogs
from poolwatch.model import events as e
from poolwatch.model.words import listed, plural
from poolwatch.reports import public

_MOST_NODES = 5
_SMALL = 1 << 20
"""In so little, any job log is looked at, as a node log may have been renamed."""
_POST_SCRIPT = 16


@dataclass(slots=True)
class _Node:
    name: str
    cluster: str
    tries: int
    trouble: str = ""
    line: e.JobEvent | None = None


class DagNodes:
    """A retry is a new cluster under the same node's name, so the last try decides."""

    def __init__(self, logs: SavedLogs) -> None:
        # The EventLog would mix the nodes of all DAGs.
        self._sources = {
            file.at.source
            for files in logs.by_host.values()
            for file in files
            if file.is_job_log and not file.at.name.startswith("EventLog")
            if ".nodes.log" in file.at.name or logs.size <= _SMALL
        }
        self._by_name: dict[tuple[str, str], _Node] = {}
        self._by_cluster: dict[tuple[str, str], _Node] = {}

    def observe(self, events: list[e.Event]) -> None:
        logs = self._sources
        for event in events if logs else ():
            if isinstance(event, e.JobEvent) and (log := event.source.partition(".")[0]) in logs:
                cluster = event.job.partition(".")[0]
                if isinstance(event, e.JobSubmittedEvent):
                    self._submitted(log, cluster, event.node)
                elif node := self._by_cluster.get((log, cluster)):
                    _fold(node, event)

    def _submitted(self, log: str, cluster: str, name: str) -> None:
        if name and (log, cluster) not in self._by_cluster:
            if earlier := self._by_name.get((log, name)):
                del self._by_cluster[log, earlier.cluster]
            node = _Node(name, cluster, earlier.tries + 1 if earlier else 1)
            self._by_name[log, name] = self._by_cluster[log, cluster] = node

    def observations(self, findings: Sequence[public.Finding]) -> list[public.Observation]:
        told = " ".join(found.summary for found in findings if found.detector == "dag_failed")
        words = set(told.replace(",", " ").replace(". ", " ").rstrip(".").split())
        nodes = [node for node in self._by_name.values() if node.line and node.name not in words]
        if not nodes:
            return []
        said = [
            f"DAG node {node.name} (job {node.line.job}{f', try {node.tries}' * (node.tries > 1)}) "
            f"{node.trouble}."
            for node in nodes[:_MOST_NODES]
            if node.line
        ]
        if rest := [node.name for node in nodes[_MOST_NODES:]]:
            said.append(f"{plural(len(rest), 'more node')} failed or wait on hold: {listed(rest)}.")
        return [
            public.Observation(
                topic="dag_failed",
                summary=" ".join(said),
                advice="" if told else "The DAG's dagman.out says whether that ended the DAG.",
                evidence=[public.Quote.of(node.line.quote()) for node in nodes[:3] if node.line],
            )
        ]


def _fold(node: _Node, event: e.JobEvent) -> None:
    is_held = node.trouble.startswith("is held")
    match event:
        case e.JobHeldEvent():
            node.trouble, node.line = f"is held: {event.reason.rstrip('.')}", event
        case e.JobReleasedEvent() if is_held and node.line and node.line.job == event.job:
            node.trouble, node.line = "", None
        case e.JobRemovedEvent() if is_held:
            node.trouble = node.trouble.replace("is held", "was held and then removed", 1)
        case e.RunEndedEvent(outcome="completed") if event.signal or event.exit_code:
            how = f"signal {event.signal}" if event.signal else f"exit code {event.exit_code}"
            node.trouble, node.line = f"failed with {how}", event
        case e.JobOtherEvent() if event.code == _POST_SCRIPT:
            # Where a node has a POST script, that alone decides.
            if event.exit_code == 0:
                node.trouble, node.line = "", None
            elif not node.line:
                node.trouble, node.line = "failed in its POST script", event
