"""A job in one schedd's queue: its logs, and the runs and totals that they add up to."""

from datetime import datetime, timedelta
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model.changes import Woken
from poolwatch.model.evidence import Evidence
from poolwatch.model.facts import StartdRun
from poolwatch.model.history import BEGINNING, FOREVER
from poolwatch.model.job import Hold, JobState, Removal, Run, Suspension, Trouble
from poolwatch.model.rotation import family_of
from poolwatch.model.usage import NO_RESOURCES, Resources
from poolwatch.state.detector_state import DetectorState
from poolwatch.state.jobs.align import TRUST, AlignedRun, align
from poolwatch.state.jobs.episodes import Trimmed
from poolwatch.state.jobs.final import FinalRun, decoded, encoded
from poolwatch.state.jobs.log import JobLog
from poolwatch.state.jobs.runs import merged_runs, slimmed
from poolwatch.state.jobs.standing import Standing
from poolwatch.state.jobs.tally import Tally
from poolwatch.state.notes import Filing

_OVER = ("completed", "removed")
_SLACK = timedelta(seconds=2)
_PAST = attrgetter("past")
_OF_A_RUN = (e.RunStartedEvent, e.RunEndedEvent, e.RunDisturbedEvent)


class Description(Struct, frozen=True, array_like=True, gc=False):
    """What the job's latest ad said."""

    time: datetime
    owner: str = ""
    accounting_group: str = ""
    requested: Resources = NO_RESOURCES


class QueuedJob(Struct, array_like=True, gc=False):
    schedd: str
    changed: datetime
    logs: dict[str, JobLog] = {}
    """In order of trust."""
    owner: str = ""
    address: str = ""
    submitted: datetime | None = None
    final: list[FinalRun] = []
    """They come before all the runs that `logs` still hold."""
    final_until: datetime | None = None
    past_final: Tally | None = None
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
    replaced: datetime | None = None
    """When another job was submitted under its number, as after the queue was wiped."""
    trimmed: dict[Trouble, Trimmed] = {}
    detector_states: dict[str, DetectorState] = {}
    description: Description | None = None
    first_day: int | None = None
    """When it was first heard of, in days since 1970. Its cluster's sum is filed under that."""
    standing: Standing | None = None
    """What the pool was last told of it."""
    filings: dict[str, list[Filing]] = {}
    """By key detector, the notes that it makes of the job's present history."""
    woken_without_owner: int = 0
    """The changes that detectors must see again once some log names the owner."""
    wait_counted: bool = False
    schedd_since: datetime | None = None
    overruled: dict[str, Evidence] | None = None
    """The event logs that are no longer believed, each with a line that was untrue."""

    @property
    def since(self) -> datetime:
        """From when its number was its own. Two logs may stamp one submit a moment apart."""
        if self.submitted is None:
            return BEGINNING
        return min(self.submitted - _SLACK, self.schedd_since or FOREVER)

    @property
    def until(self) -> datetime:
        return self.replaced - _SLACK if self.replaced else FOREVER

    def apply(self, event: e.JobEvent) -> Woken:
        time = event.time
        if type(event) is e.JobDescribedEvent:
            if self.description is None or time >= self.description.time:
                self.description = Description(
                    time, event.owner, event.accounting_group, event.requested
                )
            return changes.Change
        if self.final_until and time <= self.final_until and isinstance(event, _OF_A_RUN):
            return changes.Change
        name = event.log if event.log != "events" else "events/" + family_of(event.file)
        log = self.logs.get(name)
        if log is None:
            if self.overruled and name in self.overruled:
                return changes.Change
            log = self.logs[name] = JobLog(event.log, time)
            self.logs = dict(sorted(self.logs.items(), key=_trust))
        if type(event) is e.RunStartedEvent:
            self.owner = event.owner or self.owner
        elif type(event) is e.JobSubmittedEvent:
            if self.submitted is None or time < self.submitted - _SLACK:
                self.submitted = time
            self.address, self.schedd_since = event.address, self.schedd_since or event.schedd_since
        if time > self.changed:
            self.changed = time
        return log.apply(event)

    def set_aside(self, name: str, untrue: Evidence) -> None:
        """Forget all that one event log has said, and take no more from it."""
        self.overruled = {**(self.overruled or {}), name: untrue}
        del self.logs[name]
        self.changed = max((log.changed for log in self.logs.values()), default=self.changed)
        self.calm_from = None
        if not self.logs:
            self.final, self.past_final, self.horizon = [], None, None
            self.past_causes, self.trimmed = {}, {}

    def is_other_than(self, submit: e.JobSubmittedEvent) -> bool:
        """A running schedd gives out a number once, so a job log cannot put an end to this job."""
        if not self.began_before(submit.time):
            return False
        since = submit.schedd_since
        if since is None:
            return True
        daemons = (log for log in self.logs.values() if log.kind != "events")
        starts = (run.start for log in daemons for run in log.runs)
        return self.began_before(since) and not any(since <= t < submit.time for t in starts)

    def began_before(self, submitted: datetime) -> bool:
        """Whether a job that was submitted at that time is another."""
        if self.submitted:
            return submitted - self.submitted > _SLACK
        times = [run.started for run in decoded(self.final[:1])]
        for log in self.logs.values():
            times += [logged_run.start for logged_run in log.runs[:1]]
            times += [item.time for item in log.holds[:1]]
            times += [line.time for line in log.other_lines[:1]]
            times += log.past.first.values() if log.past else ()
        return any(submitted - time > _SLACK for time in times)

    def split(self, submitted: datetime) -> "QueuedJob":
        """The job that was submitted then, with all that was taken for this one's since."""
        later = QueuedJob(self.schedd, max(self.changed, submitted), submitted=submitted)
        later.replaced, self.replaced, time = self.replaced, submitted, later.since
        if self.description and self.description.time >= time:
            later.description, self.description = self.description, None
        if self.changed < time:
            return later
        # What was trimmed cannot be sorted any more, so it goes with the job of its latest part.
        with_past = self.horizon is not None and self.horizon >= time
        later.logs = {
            name: log.split(time, with_past)
            for name, log in self.logs.items()
            if log.changed >= time
        }
        own_runs = [run for run in decoded(self.final) if run.started < time]
        self.final, later.final = self.final[: len(own_runs)], self.final[len(own_runs) :]
        if self.final_until and self.final_until >= time:
            later.final_until = self.final_until
            self.final_until = own_runs[-1].time + _SLACK if own_runs else None
        later.owner, later.succeeded, self.changed = self.owner, self.succeeded, time
        later.settle_at = later.changed
        if with_past:
            later.horizon, later.past_final = self.horizon, self.past_final
            later.past_causes, later.trimmed = self.past_causes, self.trimmed
            self.horizon, self.past_final, self.past_causes, self.trimmed = time, None, {}, {}
        for name, detector_state in self.detector_states.items():
            if own := [
                found for found in detector_state.findings if found.header.first_seen >= time
            ]:
                later.detector_states[name] = DetectorState(
                    own,
                    notes_sent=detector_state.notes_sent,
                    gauges=detector_state.gauges,
                    counted=detector_state.counted,
                )
                detector_state.findings = [
                    found for found in detector_state.findings if found not in own
                ]
        return later

    @property
    def state(self) -> JobState:
        """By the log that spoke last. Of equals, one that says more than idle, then the trusted."""
        state: JobState = "idle"
        latest = None
        for log in self.logs.values():
            if log.state in _OVER and log.kind == "events":
                return log.state
            if (
                latest is None
                or log.changed > latest
                or (log.changed == latest and state == "idle")
            ):
                state, latest = log.state, log.changed
        return "removed" if self.replaced and state != "completed" else state

    def is_running(self) -> bool:
        """By every log."""
        for log in self.logs.values():  # noqa: SIM110 (a generator costs more than the test)
            if log.state != "running":
                return False
        return True

    def has_started_again(self) -> bool:
        """Whether every log has gone on to a new run, and some log still holds an earlier one."""
        return self.is_running() and any(len(log.runs) > 1 for log in self.logs.values())

    def starts(self) -> int:
        most = 0
        for log in self.logs.values():
            # The schedd logs a start before the slot accepts it, so its last one may not count.
            starts = log.starts - (log.kind == "schedd" and log.state == "running")
            most = starts if starts > most else most
        return most

    def first_wait(self) -> float | None:
        """The seconds from its submit, or its release before that run, to its first run."""
        for log in self.logs.values():
            if log.kind == "events" and log.runs and self.submitted and not self.horizon:
                start = decoded(self.final[:1])[0].started if self.final else log.runs[0].start
                ready = self.submitted
                for line in log.other_lines:
                    ready = line.time if ready < line.time <= start else ready
                return max((start - ready).total_seconds(), 0) if log.runs[0].began else None
        return None

    def runs(self, startd_runs: list[StartdRun], doubtful: set[int]) -> list[Run]:
        aligned = align(self.logs.values())
        if self.horizon and (main := self._main_log_with_past()):
            del aligned[: _first_kept(aligned, main)]
        runs = decoded(self.final) + merged_runs(aligned, startd_runs, doubtful)
        if self.replaced and runs and runs[-1].ended is None:
            runs[-1] = replace(runs[-1], outcome="unknown", ended=runs[-1].started)
        return runs

    def holds(self) -> tuple[list[Hold], int]:
        """The latest holds and the total that nobody asked for, by the log that has the most."""
        best: tuple[list[Hold], int] = [], 0
        most = 0
        for log in self.logs.values():
            # Only event logs give every reason, so another log wins only if it saw two more holds.
            seen = log.past_holds + len(log.holds)
            if seen and seen > most + (most > 0 and log.kind != "events"):
                most = seen
                best = log.holds, log.past_holds + sum(not hold.deliberate for hold in log.holds)
        return best

    def suspensions(self) -> tuple[Suspension, ...]:
        """By the log that has the latest, and of those the one that has seen the most."""
        best: list[Suspension] = []
        for log in self.logs.values():
            own = log.suspensions
            if own and (
                not best or (own[-1].time, own[-1].number) > (best[-1].time, best[-1].number)
            ):
                best = own
        return tuple(best)

    def removal(self) -> Removal | None:
        for log in self.logs.values():
            if log.removal:
                return log.removal
        return None

    def tally(self, runs: list[Run]) -> Tally:
        tally = Tally()
        if self.horizon:
            main = self._main_log_with_past()
            for past in filter(None, (self.past_final, main.past if main else None)):
                tally.include(past)
        tally.add_runs(runs)
        return tally

    def finalise(self, runs: tuple[Run, ...], startd_runs: list[StartdRun]) -> None:
        """Put merged runs in the place of the logged ones, once nothing can change them.

        That is so for an eviction whose cause is confirmed, when every log has gone on to the next
        run. It keeps the cost of one more eviction from growing with the length of the loop.
        """
        logs = self.logs.values()
        for run, following in zip(
            runs[len(self.final) :], runs[len(self.final) + 1 :], strict=False
        ):
            if not (run.outcome == "evicted" and run.confidence == "confirmed" and run.executed):
                return
            until = run.time + _SLACK
            if following.started <= until + _SLACK or not all(
                log.has_gone_past(until) for log in logs
            ):
                return
            if self.horizon and self._main_log_with_past():
                self.past_final = self.tally([])
            for log in logs:
                log.runs = [logged_run for logged_run in log.runs if logged_run.start > until]
                log.past = None
            startd_runs[:] = [
                startd_run for startd_run in startd_runs if startd_run.line not in run.evidence
            ]
            self.final.append(encoded(slimmed(run)))
            self.final_until = until

    def longest(self) -> int:
        most = 0
        for log in self.logs.values():
            runs = len(self.final) + len(log.runs)
            if runs > most or log.holds or len(log.other_lines) > 1:
                most = max(most, runs, len(log.holds), len(log.other_lines) - 1)
        return most

    def trim(self, keep: int) -> None:
        runs = max(len(log.runs) for log in self.logs.values())
        old = decoded(self.final[: max(len(self.final) + runs - keep, 0)])
        dropped = [run.time for run in old]
        if old:
            self.past_final = self.past_final or Tally()
            self.past_final.add_runs(old)
            del self.final[: len(old)]
        for log in self.logs.values():
            dropped += [logged_run.until or logged_run.start for logged_run in log.runs[:-keep]]
            dropped += [hold.time for hold in log.holds[:-keep]]
            log.trim(keep)
        if dropped:
            self.horizon = max(*dropped, self.horizon or dropped[0])

    def _main_log_with_past(self) -> JobLog | None:
        """The most trusted log that has about all of the runs. Its tally stands for the past."""
        logs = self.logs.values()
        if not any(map(_PAST, logs)):
            return None
        most = max(log.total() for log in logs)
        main = next(log for log in logs if log.total() >= most * 0.9)
        return main if main.past else None


def _first_kept(aligned: list[AlignedRun], main: JobLog) -> int:
    """Where the runs begin that are not in the main log's tally already."""
    if not main.runs:
        return 0
    first = main.runs[0]
    for number, seen in enumerate(aligned):
        if seen.by_log.get(main.kind) is first:
            return number
    return sum(next(iter(seen.by_log.values())).start < first.start for seen in aligned)


def _trust(named: tuple[str, JobLog]) -> tuple[int, str]:
    return TRUST[named[1].kind], named[0]
