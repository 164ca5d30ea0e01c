"""What one log says of one job. A log's lines come in order, so this is a plain fold."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model.causes import CAUSES
from poolwatch.model.changes import Woken
from poolwatch.model.evidence import Evidence
from poolwatch.model.history import EPISODE_GAP
from poolwatch.model.job import Hold, JobState, Removal, Suspension, committed
from poolwatch.model.usage import Usage, combined
from poolwatch.state.jobs.hold_reasons import classify
from poolwatch.state.jobs.tally import Tally

# The shadow logs the end of a run, and the schedd then logs the hold or removal behind it.
_SAME_ENDING = timedelta(seconds=10)
_MOST_LINES = 5
_MOST_SUSPENSIONS = 32
_WOKEN: dict[str, Woken] = {
    "evicted": changes.RunEvicted,
    "lost": changes.RunLost,
    "exception": changes.RunFailed,
    "requeued": changes.RunRequeued,
}
_CAUSE_OF_SILENCE = {"schedd_restarted": "schedd_down", "match_deleted": "lease_expired"}
_STATE_AFTER: dict[str, JobState] = {"completed": "completed", "removed": "removed", "held": "held"}


class LoggedRun(Struct, array_like=True, gc=False):
    """One run, as one log tells it."""

    start: datetime
    began: bool
    """Whether the log shows its start. If not, `start` is the time of its ending."""
    machine: str
    slot: str
    lines: list[Evidence]
    outcome: e.Outcome | Literal["running"] = "running"
    end: datetime | None = None
    until: datetime | None = None
    """When the log was done with it, which for a lost run is later than its `end`."""
    silent: bool = False
    """Only the next start shows that it ended."""
    cause: str = ""
    reason: str = ""
    exit_code: int | None = None
    signal: int | None = None
    checkpointed: bool = False
    exception: bool = False
    hint: str = ""
    """What disturbed it, which explains its ending if it ends."""
    hint_offset: int = -1
    usage: Usage | None = None
    failed_start: bool = False

    @property
    def hint_line(self) -> Evidence | None:
        return next((line for line in self.lines if line.offset == self.hint_offset), None)

    def lose(self, next_attempt: datetime) -> None:
        self.outcome, self.silent = "lost", True
        self.end, self.until = self.end or next_attempt, next_attempt
        self.cause = _CAUSE_OF_SILENCE.get(self.hint, "")

    def forget_from(self, time: datetime) -> None:
        self.lines = [line for line in self.lines if line.time < time]
        if self.until and self.until >= time:
            self.outcome, self.silent, self.cause = "running", False, ""
            self.end = self.until = self.exit_code = self.signal = None


class JobLog(Struct, array_like=True, gc=False):
    kind: e.JobLog
    changed: datetime
    state: JobState = "idle"
    runs: list[LoggedRun] = []
    holds: list[Hold] = []
    other_lines: list[Evidence] = []
    starts: int = 0
    past: Tally | None = None
    past_holds: int = 0
    awaited: str = ""
    """An ending that is still to come, and that belongs to no run of its own."""
    removal: Removal | None = None
    suspensions: list[Suspension] = []

    def apply(self, event: e.JobEvent) -> Woken:
        self.changed = event.time
        last = self.runs[-1] if self.runs else None
        running = last if last and last.outcome == "running" else None
        if type(event) is e.RunStartedEvent:
            return self._start(event, running)
        if type(event) is e.RunEndedEvent:
            return self._end(event, running)
        if isinstance(event, e.RunDisturbedEvent):
            self._disturb(event, running)
        elif isinstance(event, e.JobSuspendedEvent):
            self._suspend(event, running)
            return changes.JobSuspended
        elif isinstance(event, e.JobHeldEvent):
            self.holds.append(classify(event))
            self._take_over(event, "held", last)
            return changes.JobHeld
        else:
            self.other_lines.append(event.quote())
            if isinstance(event, e.JobRemovedEvent):
                self.removal = Removal(event.quote(), event.reason)
                self._take_over(event, "removed", last)
                return changes.RunEnded if last else changes.Change
            if isinstance(event, e.JobReleasedEvent):
                self.state = "idle"
        return changes.Change

    def has_gone_past(self, time: datetime) -> bool:
        return bool(self.runs) and self.runs[-1].start > time

    def total(self) -> int:
        return len(self.runs) + (sum(self.past.runs.values()) if self.past else 0)

    def trim(self, keep: int) -> None:
        for logged_run in self.runs[:-keep]:
            self.past = self.past or Tally()
            start, end = logged_run.start, logged_run.end or logged_run.start
            saved = committed(end - start, logged_run.checkpointed, logged_run.usage)
            self.past.add(logged_run.outcome, start, end, saved)
            if logged_run.exception or logged_run.outcome == "exception":
                self.past.add_exception(logged_run.reason, logged_run.machine)
        self.past_holds += sum(not hold.deliberate for hold in self.holds[:-keep])
        del self.runs[:-keep], self.holds[:-keep], self.other_lines[1:-keep]

    def split(self, time: datetime, with_past: bool) -> "JobLog":
        """Take out what it says from `time` on, which is about another job of the same number."""
        later = JobLog(self.kind, self.changed, self.state, awaited=self.awaited)
        later.runs = [logged_run for logged_run in self.runs if logged_run.start >= time]
        later.holds = [hold for hold in self.holds if hold.time >= time]
        later.other_lines = [line for line in self.other_lines if line.time >= time]
        own = [each for each in self.suspensions if each.time >= time]
        later.suspensions = [
            replace(each, number=number, first=own[0].time) for number, each in enumerate(own, 1)
        ]
        self.suspensions = [each for each in self.suspensions if each.time < time]
        if self.removal and self.removal.time >= time:
            later.removal, self.removal = self.removal, None
        later.starts = sum(logged_run.began for logged_run in later.runs)
        self.runs = [logged_run for logged_run in self.runs if logged_run.start < time]
        self.holds = [hold for hold in self.holds if hold.time < time]
        self.other_lines = [line for line in self.other_lines if line.time < time]
        if with_past and not (self.runs or self.holds):
            later.past, later.past_holds, later.starts = self.past, self.past_holds, self.starts
            self.past, self.past_holds = None, 0
        self.starts -= later.starts
        self.changed, self.state = time, "idle"
        if self.runs:
            self.runs[-1].forget_from(time)
            self.state = _STATE_AFTER.get(self.runs[-1].outcome, "idle")
        return later

    def _start(self, event: e.RunStartedEvent, running: LoggedRun | None) -> Woken:
        woken: Woken = changes.RunStarted
        if running and not running.began:  # The starter had complained before the job began.
            self.runs.pop()
        elif running:
            # Grid jobs may repeat this event, and a log that is named twice doubles it.
            repeated = running.machine == event.machine and not running.hint
            if repeated and (running.start == event.time or (event.code and _is_off_pool(event))):
                return changes.Change
            running.lose(event.time)
            running.usage = event.earlier_usage
            woken = changes.RunLost
        elif self.runs and self.runs[-1].outcome in ("lost", "exception"):
            woken = changes.RunLost  # Only now has the job started over.
        self.runs.append(LoggedRun(event.time, True, event.machine, event.slot, [event.quote()]))
        self.state, self.awaited = "running", ""
        self.starts += 1
        return woken

    def _end(self, event: e.RunEndedEvent, logged_run: LoggedRun | None) -> Woken:
        if logged_run is None:
            if not self._is_a_run(event):
                return self._add_to_last(event)
            logged_run = self._run_without_start(event.time, "")
        # A cause becomes a counter, so another producer must not be able to invent them.
        cause = event.cause if event.cause in CAUSES.get(event.outcome, ()) else ""
        outcome, hint = event.outcome, logged_run.hint
        if outcome == "evicted" and not cause:
            if hint == "starter_error":
                outcome = "exception"
            elif hint == "removing":
                outcome = "removed"
            elif hint == "transfer_failed":
                outcome = "unknown"
        elif outcome == "lost" and hint == "schedd_restarted" and cause != "shadow_died":
            cause = "schedd_down"
        logged_run.outcome, logged_run.cause, logged_run.until = outcome, cause, event.time
        logged_run.end = (outcome == "lost" and logged_run.end) or event.time
        logged_run.exception = (
            event.outcome == "exception" and event.code != 4 and bool(event.reason)
        )
        logged_run.reason = event.reason or logged_run.reason
        logged_run.exit_code, logged_run.signal = event.exit_code, event.signal
        logged_run.checkpointed, logged_run.usage = event.checkpointed, event.usage
        logged_run.machine, logged_run.slot = (
            event.machine or logged_run.machine,
            event.slot or logged_run.slot,
        )
        logged_run.lines.append(event.quote())
        if outcome == "exception" and self.state == "held" and not logged_run.began:
            logged_run.outcome = "held"  # The hold was logged first.
        else:
            # The shadow is told to remove a job that is only being held, too.
            self.state = "idle" if hint == "removing" else _STATE_AFTER.get(outcome, "idle")
        self.awaited = "eviction" if outcome == "lost" and event.code == 24 else ""
        return _WOKEN.get(outcome, changes.RunEnded)

    def _suspend(self, event: e.JobSuspendedEvent, running: LoggedRun | None) -> None:
        last = self.suspensions[-1] if self.suspensions else None
        if not self.runs:
            self.state = "running"
        if event.resumed:
            if last and last.until is None:
                self.suspensions[-1] = replace(last, until=event.time)
        elif not (last and last.time == event.time):  # A log that is named twice doubles it.
            same = last is not None and event.time - last.time <= EPISODE_GAP
            number, first = (last.number + 1, last.first) if last and same else (1, event.time)
            machine = running.machine if running else ""
            self.suspensions.append(Suspension(event.quote(), machine, number, first))
            del self.suspensions[:-_MOST_SUSPENSIONS]

    def _run_without_start(self, time: datetime, machine: str) -> LoggedRun:
        # In a log that begins in mid-run, the start is only missing.
        whole = self.kind == "events" and bool(self.runs or self.other_lines or self.holds)
        self.runs.append(LoggedRun(time, False, machine, "", [], failed_start=whole))
        return self.runs[-1]

    def _add_to_last(self, event: e.RunEndedEvent) -> Woken:
        last = self.runs[-1] if self.runs else None
        if last and last.until and event.time - last.until <= _SAME_ENDING:
            last.usage = combined(last.usage, event.usage)
            if last.outcome == "held" and event.outcome == "exception" and not last.reason:
                last.reason = event.reason
                return changes.JobHeld
        return changes.Change

    def _is_a_run(self, event: e.RunEndedEvent) -> bool:
        """Whether an ending that follows no start is a run, or one more line about the last."""
        awaited, self.awaited = self.awaited, ""
        if awaited and (event.code == 4 or event.outcome == "evicted"):
            return False
        if not self.runs:
            return True
        if self.kind == "events":
            return self.state not in ("completed", "removed", "held")
        return self.kind == "shadow" and event.outcome == "exception" and self.state == "idle"

    def _disturb(self, event: e.RunDisturbedEvent, running: LoggedRun | None) -> None:
        if event.what == "never_started":
            if self.kind == "shadow":
                self.awaited, self.state = "eviction", "idle"
                if running:
                    running.lose(event.time)
            elif running and (self.kind == "schedd" or not running.began):
                self.runs.pop()
                self.starts -= running.began
                self.state = "idle"
            return
        if running is None:
            if event.what != "starter_error" or self.state not in ("idle", "running"):
                return
            running = self._run_without_start(event.time, event.machine)
        if event.what == "reconnected":
            running.hint, running.end = "", None
        elif running.hint in ("", "disconnected") or event.what == "removing":
            running.hint, running.hint_offset = event.what, event.offset
            running.reason = event.reason if event.what == "starter_error" else running.reason
            if event.what in ("disconnected", "schedd_restarted", "match_deleted"):
                running.end = running.end or event.time
        running.machine = event.machine or running.machine
        running.lines.append(event.quote())
        del running.lines[1:-_MOST_LINES]

    def _take_over(
        self,
        event: e.JobHeldEvent | e.JobRemovedEvent,
        outcome: Literal["held", "removed"],
        last: LoggedRun | None,
    ) -> None:
        """A hold or removal ends the run, or turns out to be why it just ended."""
        if last and last.outcome == "running":
            last.outcome, last.end, last.until = outcome, event.time, event.time
            last.reason, last.usage = event.reason or last.reason, event.usage
            last.lines.append(event.quote())
            self.awaited = "eviction"
        elif last and last.until and self.state == "idle":
            explained = ("evicted", "unknown", "exception" if outcome == "held" else "")
            if last.outcome in explained and event.time - last.until <= _SAME_ENDING:
                last.outcome = last.outcome if last.cause else outcome
                last.reason = last.reason or event.reason
        self.state = outcome


def _is_off_pool(event: e.RunStartedEvent) -> bool:
    """A grid job's host is free text. An address that was cut short or left out is a machine's."""
    where = event.text.partition("on host:")
    return not event.machine and not (where[1] and where[2].strip()[:1] in ("", "<"))
