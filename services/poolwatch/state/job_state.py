"""All that is known under one job number. Several schedds may each have a job of that number."""

from bisect import insort
from collections import Counter
from datetime import datetime, timedelta

from msgspec import Struct

from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model.facts import Visit
from poolwatch.model.history import History, Note
from poolwatch.model.job import Hold, JobState, Run
from poolwatch.model.rotation import family_of
from poolwatch.state.align import TRUST, align
from poolwatch.state.job_log import JobLog, Tally, Woken
from poolwatch.state.pairing import pair
from poolwatch.state.runs import merged_run, run_of_visit, span_of
from poolwatch.state.subject import Verdict

STARTER_FAILED = "starter_failed"
_LOSSES = ("lease_expired", "starter_died", STARTER_FAILED)
_FINAL = ("completed", "removed")
_SLACK = timedelta(seconds=2)
_BAD_ENDINGS = ("evicted", "lost", "exception", "held")


class QueuedJob(Struct, array_like=True, gc=False):
    """The job in one schedd's queue."""

    changed: datetime
    logs: dict[str, JobLog] = {}
    owner: str = ""
    address: str = ""
    reborn: datetime | None = None
    """When the number was given to a new job, after the queue was wiped."""
    notes: dict[str, History[Note]] = {}
    horizon: datetime | None = None
    """Runs and holds up to this time are no longer kept."""
    past_causes: dict[str, float] = {}
    counted: dict[str, float] = {}
    settle_at: datetime | None = None
    calm_from: datetime | None = None
    reported: int = 0
    succeeded: bool = False
    counted_before: bool = False
    """It may be a job that was dropped already, come back in a log that was shipped late."""

    def apply(self, event: e.JobEvent) -> Woken:
        if self.reborn and event.time < self.reborn - _SLACK:
            return changes.Change
        name = event.log if event.log != "events" else "events/" + family_of(event.file)
        log = self.logs.get(name)
        if isinstance(event, e.RunStarted):
            self.owner = event.owner or self.owner
        elif isinstance(event, e.JobSubmitted):
            self.address = event.address
            if log and log.state in _FINAL and event.time > log.changed + _SLACK:
                self._begin_anew(event.time)
        if log is None:
            log = self.logs[name] = JobLog(event.log, event.time)
        if event.time > self.changed:
            self.changed = event.time
        return log.apply(event)

    @property
    def state(self) -> JobState:
        state: JobState = "idle"
        latest = None
        for log in self.logs.values():
            if log.kind == "events" and log.state in _FINAL:
                return log.state
            rank = log.changed, log.state != "idle", -TRUST[log.kind]
            if latest is None or rank > latest:
                state, latest = log.state, rank
        return state

    def starts(self) -> int:
        # The schedd also starts shadows that the slot then refuses, so its last start may not be.
        return max(
            (
                log.starts - (log.kind == "schedd" and log.state == "running")
                for log in self.logs.values()
            ),
            default=0,
        )

    def main_log(self) -> JobLog | None:
        """The most trusted log that has about all of the runs. Its tally stands for the past."""
        logs = self._by_trust()
        most = max((log.total() for log in logs), default=0)
        return next((log for log in logs if log.total() >= most * 0.9), None)

    def runs(self, visits: list[Visit], doubtful: set[int]) -> list[Run]:
        logs = self._by_trust()
        sightings = align(logs)
        if any(log.past for log in logs) and (main := self.main_log()) and main.past:
            first = main.reports[0] if main.reports else None
            begin = next(
                (n for n, seen in enumerate(sightings) if seen.get(main.kind) is first), None
            )
            if begin is None and first:
                begin = sum(next(iter(seen.values())).start < first.start for seen in sightings)
            del sightings[:begin]
        paired: dict[int, Visit] = {}
        failed: dict[int, Visit] = {}
        if visits:
            bad = [
                number
                for number, seen in enumerate(sightings)
                if any(report.outcome in _BAD_ENDINGS for report in seen.values())
            ]
            spans = [span_of(sightings[number]) for number in bad]
            for found, from_starter in (paired, False), (failed, True):
                chosen = [
                    (n, visit)
                    for n, visit in enumerate(visits)
                    if (visit.cause == STARTER_FAILED) == from_starter
                ]
                if chosen:
                    strict = {at for at, (n, _) in enumerate(chosen) if n in doubtful}
                    tried = (
                        [span._replace(exact=False, end=None) for span in spans]
                        if from_starter
                        else spans
                    )
                    for at, visit in pair(tried, [visit for _, visit in chosen], strict).items():
                        found[bad[at]] = visit
        starts = [next(iter(seen.values())).start for seen in sightings[1:]]
        return [
            merged_run(seen, paired.get(n), failed.get(n), starts[n] if n < len(starts) else None)
            for n, seen in enumerate(sightings)
        ]

    def holds(self) -> tuple[list[Hold], int]:
        """The latest holds and the total that nobody asked for, by the log that has the most."""
        best: tuple[list[Hold], int] = [], 0
        most = 0
        for log in self._by_trust():
            # A log that does not give reasons must have seen more to count for more.
            if log.past_holds + len(log.holds) > most + (most > 0 and log.kind != "events"):
                most = log.past_holds + len(log.holds)
                best = log.holds, log.past_holds + sum(not hold.deliberate for hold in log.holds)
        return best

    def tally(self, runs: list[Run]) -> Tally:
        main = self.main_log() if self.horizon else None
        tally = main.past.copy() if main and main.past else Tally()
        for run in runs:
            if run.ended:
                tally.add(run.outcome, run.started, run.ended, run.checkpointed)
                if run.exception:
                    tally.add_exception(run.reason, run.machine)
        return tally

    def longest(self) -> int:
        return max(
            (
                max(len(log.reports), len(log.holds), len(log.other_lines) - 1)
                for log in self.logs.values()
            ),
            default=0,
        )

    def trim(self, keep: int) -> None:
        for log in self.logs.values():
            dropped = [report.until or report.start for report in log.reports[:-keep]]
            dropped += [hold.time for hold in log.holds[:-keep]]
            if dropped:
                self.horizon = max(*dropped, self.horizon or dropped[0])
            log.trim(keep)

    def _by_trust(self) -> list[JobLog]:
        return [self.logs[name] for name in sorted(self.logs, key=_trust)]

    def _begin_anew(self, time: datetime) -> None:
        if self.reborn and time - self.reborn <= _SLACK:
            return
        self.reborn = self.horizon = time
        for log in self.logs.values():
            log.forget_before(time)
        self.past_causes, self.counted, self.succeeded = {}, {}, False


class JobNumber(Struct, array_like=True, gc=False):
    queues: dict[str, QueuedJob] = {}
    visits: list[Visit] = []
    past_visits: dict[str, Tally] = {}
    """By the submit host's address. It matters only where that host's logs are not read."""
    verdicts: dict[str, dict[str, Verdict]] = {}
    """By schedd and detector."""
    notes: dict[str, History[Note]] = {}
    """Those that name no schedd."""

    def add_visit(self, visit: Visit) -> Woken:
        insort(self.visits, visit, key=lambda known: (known.start, known.machine, known.cause))
        return changes.RunLost if visit.cause in _LOSSES else changes.RunEvicted

    def may_have_lost_a_run(self) -> bool:
        return any(visit.cause in _LOSSES for visit in self.visits)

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
            past.add(run_of_visit(visit).outcome, visit.start, visit.end, False)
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


def _trust(name: str) -> tuple[int, str]:
    return TRUST[name.partition("/")[0]], name
