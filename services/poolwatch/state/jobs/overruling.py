"""Sets aside what an event log says of a job, where the daemons' own logs show it to be untrue.

Any user can write a job log, and even get whole events into the EventLog. The shadow writes most
events, and logs the same ending in the ShadowLog, so a log that it did not write gives itself away.
Each rule allows for all that honest logs differ in, and needs the daemons' logs to cover the time.
"""

from datetime import datetime, timedelta

from poolwatch.model.evidence import Evidence
from poolwatch.model.history import BEGINNING, EPISODE_GAP, FOREVER
from poolwatch.model.ids import is_address, may_be_one_host
from poolwatch.model.watermarks import HostWatermark
from poolwatch.state.jobs.log import JobLog, LoggedRun
from poolwatch.state.jobs.queued import QueuedJob

AHEAD = timedelta(minutes=1)
"""No line is written this long before its time."""
# It is less than the time in which a job settles, so that each ending is judged then.
_MARGIN = timedelta(seconds=10)
_SLACK = timedelta(seconds=2)
_LONG_TRANSFER = timedelta(hours=1)
_BY_SHADOW = ("completed", "requeued", "evicted")
"""It logs these endings before it writes their events."""


def overrule(queued: QueuedJob, mark: HostWatermark) -> bool:
    """Whether some log was set aside. The host's logs must have been read up to `mark`."""
    shadow = queued.logs.get("shadow")
    agreed = {(run.until, run.outcome, run.exit_code) for run in shadow.runs} if shadow else set()
    untrue = {}
    for name, log in queued.logs.items():
        if log.kind != "events":
            break
        is_plain = log.changed <= mark.time and not log.removal
        for run in log.runs:
            is_plain &= run.until is None or (run.until, run.outcome, run.exit_code) in agreed
        if not is_plain and (line := _Daemons(queued, mark).first_untrue(log)):
            untrue[name] = line
    for name, line in untrue.items():
        queued.set_aside(name, line)
    return bool(untrue)


class _Daemons:
    """What the ShadowLog and the SchedLog say of one job."""

    def __init__(self, queued: QueuedJob, mark: HostWatermark) -> None:
        self._queued, self._mark = queued, mark
        self._logs = [log for log in queued.logs.values() if log.kind != "events"]
        self._runs = [run for log in self._logs for run in log.runs]

    def first_untrue(self, log: JobLog) -> Evidence | None:
        for run in log.runs:
            if run.until and run.lines and self._belie(run, run.until):
                return run.lines[-1]
        if (removal := log.removal) and (
            self._started_after(removal.time) or self._went_on(removal.time, by_shadow=False)
        ):
            return removal.line
        if self._is_ahead(log):
            lines = [line for run in log.runs for line in run.lines] + log.other_lines
            lines += [each.line for each in log.holds] + [each.line for each in log.suspensions]
            return max(lines, key=lambda line: line.time, default=None)
        return None

    def _belie(self, run: LoggedRun, ended: datetime) -> bool:
        if run.outcome == "completed" and self._started_after(ended):
            return True
        if run.start <= (self._queued.horizon or BEGINNING):  # Theirs may have been trimmed.
            return False
        overlapping = [
            own
            for own in self._runs
            if own.start <= ended + _MARGIN and (own.until or FOREVER) >= run.start - _MARGIN
        ]
        if not overlapping and self._would_have_logged(run, ended):
            return True
        if run.outcome == "completed" and self._runs:
            covered = self._cover("shadow", ended - _SLACK, ended + _SLACK)
            return covered and not self._saw_it_complete(run, ended)
        # The schedd logs a hold before the shadow hears of it.
        is_stated = not run.silent and run.outcome != "held"
        return is_stated and self._went_on(ended, by_shadow=run.outcome in _BY_SHADOW)

    def _would_have_logged(self, run: LoggedRun, ended: datetime) -> bool:
        since, until = run.start, ended + _SLACK
        if run.outcome not in _BY_SHADOW:  # They may have only its start, before the transfer.
            since = max(min(self._queued.submitted or BEGINNING, since), since - _LONG_TRANSFER)
        covered = self._cover("shadow", since, until) or self._cover("schedd", since, until)
        return covered and run.began and self._had_a_shadow(run)

    def _had_a_shadow(self, run: LoggedRun) -> bool:
        """Grid jobs name no machine. Local and scheduler jobs name the submit host."""
        if not run.machine:
            return False
        if is_address(run.machine):
            return bool(run.slot) or self._queued.address not in ("", run.machine)
        names = {each.own_name for each in self._mark.covered} - {""}
        own = (name for name in (*names, self._queued.schedd) if not is_address(name))
        return bool(names or run.slot) and not any(may_be_one_host(run.machine, n) for n in own)

    def _saw_it_complete(self, run: LoggedRun, ended: datetime) -> bool:
        seen = [
            own.exit_code
            for own in self._runs
            if own.outcome == "completed" and own.until and abs(own.until - ended) <= _MARGIN
        ]
        return bool(seen) and (run.exit_code is None or set(seen) <= {None, run.exit_code})

    def _went_on(self, time: datetime, by_shadow: bool) -> bool:
        """Whether each of their logs has the job running undisturbed, before and after."""
        # Only the schedd can tell of a shadow that died.
        needed, after = (["shadow"], _SLACK) if by_shadow else (["shadow", "schedd"], _MARGIN)
        if not all(self._cover(log, time - _SLACK, time + after) for log in needed):
            return False
        going = [
            any(
                own.start < time
                and not (own.hint or own.silent)
                and (own.until or FOREVER) > time + _MARGIN
                for own in log.runs
            )
            for log in self._logs
        ]
        return "shadow" in self._queued.logs and all(going)

    def _started_after(self, over: datetime) -> bool:
        # Much later, it may be another job of that number, whose own log is not read.
        latest = min(over + EPISODE_GAP, self._mark.time)
        return any(own.began and over + _MARGIN < own.start <= latest for own in self._runs)

    def _is_ahead(self, log: JobLog) -> bool:
        """Of the host's clock, as the daemons' lines are not."""
        latest = self._mark.time + AHEAD
        in_time = bool(self._logs) and all(own.changed <= latest for own in self._logs)
        return self._mark.basis == "clock" and log.changed > latest and in_time

    def _cover(self, log: str, since: datetime, until: datetime) -> bool:
        return any(
            each.log == log and each.since <= since and until <= each.until
            for each in self._mark.covered
        )
