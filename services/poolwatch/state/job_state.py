"""All that is known under one job number. Several schedds may each have a job of that number."""

from bisect import insort
from collections import Counter
from operator import attrgetter

from msgspec import Struct

from poolwatch.model import changes
from poolwatch.model.evidence import Evidence
from poolwatch.model.facts import Visit
from poolwatch.model.job import Run
from poolwatch.state.job_log import Woken
from poolwatch.state.notes import Notes
from poolwatch.state.pairing import OUT_OF_REACH
from poolwatch.state.queued_job import QueuedJob
from poolwatch.state.runs import STARTER_FAILED, run_of_visit
from poolwatch.state.subject import Verdict
from poolwatch.state.tally import Tally

_LOSSES = frozenset({"lease_expired", "starter_died", STARTER_FAILED})
_CAUSE = attrgetter("cause")


class JobNumber(Struct, array_like=True, gc=False):
    queues: dict[str, QueuedJob] = {}
    visits: list[Visit] = []
    past_visits: dict[str, Tally] = {}
    """By the submit host's address. It matters only where that host's logs are not read."""
    verdicts: dict[str, dict[str, Verdict]] = {}
    """By schedd and detector."""
    notes: Notes = {}

    def add_visit(self, visit: Visit) -> Woken:
        insort(self.visits, visit, key=lambda known: (known.start, known.machine, known.cause))
        return changes.RunLost if visit.cause in _LOSSES else changes.RunEvicted

    def may_have_lost_a_run(self) -> bool:
        return not _LOSSES.isdisjoint(map(_CAUSE, self.visits))

    def is_longer_than(self, most: int) -> bool:
        for queued in self.queues.values():  # noqa: SIM110 (a generator costs more than the test)
            if queued.longest() > most:
                return True
        return False

    def last_line_from_elsewhere(self) -> Evidence:
        """Of its visits and notes, which are all there is of a job that is in no known queue."""
        lines = [visit.line for visit in self.visits] + [h[-1].line for h in self.notes.values()]
        return max(lines, key=lambda line: line.time)

    def finalise(self, schedd: str, runs: tuple[Run, ...]) -> None:
        """Visits that came after their runs were trimmed would only slow the pairing of others."""
        queued = self.queues[schedd]
        queued.finalise(runs, self.visits)
        if self.visits and queued.final_until:
            too_old = queued.final_until - OUT_OF_REACH
            self.visits = [
                visit
                for visit in self.visits
                if visit.end >= too_old or self._queue_named_by(visit) != schedd
            ]

    def trim_visits(self, keep: int) -> None:
        """Keep the latest of each submit host, so that one's loop does not push out another's."""
        left = Counter(visit.submitter_address for visit in self.visits)
        kept = []
        for visit in self.visits:
            address = visit.submitter_address
            if left[address] <= keep:
                kept.append(visit)
                continue
            left[address] -= 1
            past = self.past_visits.setdefault(address, Tally())
            past.add_runs([run_of_visit(visit)])
        self.visits = kept

    def visits_of(self, schedd: str) -> tuple[list[Visit], set[int]]:
        """The visits that may be this schedd's, and the indexes of those in doubt.

        An address that differs proves little, as hosts have several and NAT hides them.
        """
        visits, doubtful = list[Visit](), set[int]()
        own = self.queues[schedd].address
        for visit in self.visits:
            named = self._queue_named_by(visit)
            if named in (schedd, None):
                if named is None and (visit.submitter_name or (own and visit.submitter_address)):
                    doubtful.add(len(visits))
                visits.append(visit)
        return visits, doubtful

    def _queue_named_by(self, visit: Visit) -> str | None:
        for schedd, queued in self.queues.items():
            if schedd.lower() == visit.submitter_name:
                return schedd
            if queued.address and queued.address == visit.submitter_address:
                return schedd
        return None
