"""Where one run of DAGMan stands, by the lines of its log so far."""

from datetime import datetime

from msgspec import Struct

UNKNOWN_JOB = "0.0"
"""For an excerpt that does not give DAGMan's own job. No real job is in cluster 0."""
_MOST_NODES, _MOST_TROUBLES, _MOST_NAMED = 100_000, 64, 5


class Line(Struct, array_like=True):
    time: datetime
    offset: int
    text: str


class Trouble(Struct):
    """What went wrong with a node's latest try."""

    job: str = ""
    hold: str = ""
    """The reason, kept also if the job was removed while it was held."""
    error: str = ""
    submit_error: str = ""
    submit_file: str = ""
    lines: list[Line] = []


class Progress(Struct):
    job: str = UNKNOWN_JOB
    is_own_job: bool = False
    """From 24 on a sub-DAG gives only the job of the DAG at the top, until it fails."""
    whole: bool = False
    """Its banner was read, so no node's events are missing."""
    dag: str = ""
    node: str = ""
    """The node that the last line spoke of."""
    procs: dict[str, int] = {}
    held: dict[str, list[str]] = {}
    troubles: dict[str, Trouble] = {}
    listed: list[str] = []
    """The nodes that it gave as failed in the end."""
    listing: bool = False
    scripts: int = 0
    queued: int = 0
    failed: int = 0
    held_procs: int = 0
    error: str = ""
    rescue: str = ""
    stopped: str = ""
    """Why it is ending, if that is no failure: `removed`, or `duplicate`."""
    waiting_since: datetime | None = None
    told: dict[str, str] = {}
    """Its last note."""
    quoted: list[int] = []

    def trouble(self, node: str) -> Trouble:
        if node not in self.troubles and len(self.troubles) >= _MOST_TROUBLES:
            # The first to go wrong say the most, so the latest makes room.
            self.troubles.pop(next(n for n in reversed(self.troubles) if n not in self.listed))
        return self.troubles.setdefault(node, Trouble())

    def list_failed(self, node: str) -> None:
        if node not in self.listed and len(self.listed) < _MOST_NAMED:
            self.listed.append(node)

    def job_event(self, event: str, node: str, job: str) -> None:
        self.node, held = node, self.held.get(node, [])
        if event == "SUBMIT" and len(self.procs) < _MOST_NODES:
            self.procs[node] = self.procs.get(node, 0) + 1
        elif event == "JOB_HELD":
            self.trouble(node).job = job
            if job not in held and len(self.held) < _MOST_NODES:
                self.held[node] = [*held, job][-_MOST_NODES:]
        elif event in ("JOB_TERMINATED", "JOB_ABORTED", "JOB_RELEASED", "EXECUTE"):
            if event in ("JOB_TERMINATED", "JOB_ABORTED") and node in self.procs:
                self.procs[node] -= 1
                if not self.procs[node]:
                    del self.procs[node]
            if job in held:
                held.remove(job)
                if not held:
                    del self.held[node]
                    if event != "JOB_ABORTED":
                        self.troubles.pop(node, None)

    def has_only_held_nodes(self) -> bool:
        if self.scripts or not (self.queued and self.held_procs):
            return False
        # A node may have many jobs, of which some still run.
        stuck = sum(len(jobs) >= self.procs.get(node, 0) for node, jobs in self.held.items())
        unseen = 0 if self.whole else self.held_procs - sum(map(len, self.held.values()))
        return stuck + max(unseen, 0) >= self.queued

    def blamed(self, has_ended: bool) -> tuple[list[str], int]:
        """The first nodes that are to blame, and how many there are."""
        if self.waiting_since or not (self.failed or has_ended):
            names = [name for name, _ in zip(self.held, range(_MOST_NAMED), strict=False)]
            names.sort(key=lambda name: name not in self.troubles)
            return names, len(self.held) or min(self.held_procs, self.queued)
        erred = (n for n, t in self.troubles.items() if t.error and n not in self.procs)
        names = self.listed or list(erred)[: min(self.failed or 1, _MOST_NAMED)]
        return names, max(self.failed, len(names))
