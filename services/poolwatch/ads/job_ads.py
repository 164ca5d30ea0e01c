"""Turns a job's ad into the events that its log would have. An ad tells only of the last run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from poolwatch.ads import jobs
from poolwatch.ads.table import Row, clock, number, text
from poolwatch.logs.event_usage import usage_in_ad
from poolwatch.logs.names import split_slot
from poolwatch.logs.parser import TEXT_LIMIT
from poolwatch.model import events as e
from poolwatch.model.ids import group_of
from poolwatch.model.usage import Usage
from poolwatch.redaction import redact

_RESOURCES = ("Cpus", "GPUs", "Memory", "Disk")
_AMOUNTS = (
    "residentsetsize",
    *(
        form.format(name.lower())
        for name in _RESOURCES
        for form in ("request{}", "{}usage", "{}provisioned")
    ),
)
FACTS = frozenset(
    {"qdate", "enteredcurrentstatus", "completiondate", "lastjobstatus", "lastvacatetime"}
    | {"jobcurrentstartdate", "jobcurrentstartexecutingdate", "numjobstarts"}
    | {"owner", "accountinggroup", "acctgroup", "remotehost", "lastremotehost", "removereason"}
    | {"holdreason", "holdreasoncode", "holdreasonsubcode", "exitcode", "exitbysignal"}
    | {"exitsignal", *_AMOUNTS}
)
"""The attributes that this module reads."""
_ON_A_SLOT = (jobs.RUNNING, jobs.TRANSFERRING_OUTPUT, jobs.SUSPENDED)
_SAME_ENDING = timedelta(seconds=10)

_Head = tuple[datetime, str, str, str, int, str, str, e.JobLog]


def words(row: Row, name: str) -> str:
    """A text attribute as it may be kept."""
    return kept(text(row, name)) if name in row else ""


@lru_cache(maxsize=1024)
def kept(said: str) -> str:
    return redact(said[: 4 * TEXT_LIMIT])[:TEXT_LIMIT].strip()


@dataclass(slots=True)
class JobAd:
    job: str
    schedd: str
    row: Row
    file: str
    source: str
    read: datetime
    """When the ad was printed."""

    @property
    def changed(self) -> datetime:
        """When the job came into its present state."""
        row = self.row
        return clock(row, "enteredcurrentstatus") or clock(row, "completiondate") or self.read

    @property
    def submitted(self) -> datetime | None:
        return clock(self.row, "qdate")

    @property
    def group(self) -> str:
        return words(self.row, "acctgroup") or group_of(words(self.row, "accountinggroup"))

    @property
    def starts(self) -> int:
        return _whole(self.row, "numjobstarts") or 0

    def events(self, host: str, shift: timedelta, offsets: Iterator[int]) -> list[e.JobEvent]:
        """Its submission, its description, and the rest. `shift` is added to each time."""
        row, status, changed = self.row, number(self.row, "jobstatus"), self.changed

        def head(time: datetime, *shown: str) -> _Head:
            values = [_shown(name, raw) for name in shown if (raw := row.get(name.lower()))]
            line = f"Job {self.job}: {', '.join(values)}"
            at = (time + shift, host, self.file, self.source, next(offsets), line)
            return (*at, self.job, "events")

        submitted = min(self.submitted or changed, changed)
        usage = _usage(*map(row.get, _AMOUNTS))
        events: list[e.JobEvent] = [
            e.JobSubmittedEvent(*head(submitted, "QDate")),
            e.JobDescribedEvent(
                *head(submitted, "Owner"),
                owner=words(row, "owner"),
                accounting_group=self.group,
                requested=usage.requested,
            ),
        ]
        if started := self._last_start():
            where = "RemoteHost" if "remotehost" in row else "LastRemoteHost"
            slot, machine = split_slot(words(row, where.lower()))
            at = head(max(started, submitted), where, "NumJobStarts")
            events.append(e.RunStartedEvent(*at, machine=machine, slot=slot))
            if ended := self._earlier_ending(started):
                events.append(e.RunEndedEvent(*head(ended, "LastVacateTime", "LastJobStatus")))
        elif status == jobs.HELD and self.starts:  # What it used belongs to a run.
            at = head(changed, "NumJobStarts")
            events.append(e.RunEndedEvent(*at, outcome="held", usage=usage))
        if status == jobs.COMPLETED:
            by_signal = bool(number(row, "exitbysignal"))
            events.append(
                e.RunEndedEvent(
                    *head(changed, "JobStatus", "ExitSignal" if by_signal else "ExitCode"),
                    outcome="completed",
                    exit_code=None if by_signal else _whole(row, "exitcode"),
                    signal=_whole(row, "exitsignal") if by_signal else None,
                    usage=usage,
                )
            )
        elif status == jobs.HELD:
            events.append(
                e.JobHeldEvent(
                    *head(changed, "JobStatus", "HoldReason"),
                    reason=words(row, "holdreason"),
                    hold_code=_whole(row, "holdreasoncode"),
                    hold_subcode=_whole(row, "holdreasonsubcode") or 0,
                    usage=usage,
                )
            )
        elif status == jobs.REMOVED:
            at = head(changed, "JobStatus", "RemoveReason")
            events.append(e.JobRemovedEvent(*at, reason=words(row, "removereason"), usage=usage))
        return events

    def _last_start(self) -> datetime | None:
        row = self.row
        if number(row, "numjobstarts") == 0 and number(row, "jobstatus") not in _ON_A_SLOT:
            return None
        # The program's start is left over from the run before while input is transferred.
        times = [clock(row, "jobcurrentstartdate"), clock(row, "jobcurrentstartexecutingdate")]
        started = max(filter(None, times), default=None)
        if number(row, "jobstatus") in _ON_A_SLOT:
            return started or self.changed
        return started and min(started, self.changed)

    def _earlier_ending(self, started: datetime) -> datetime | None:
        """When the last run ended, unless the job's present state is what ended it."""
        status, vacated = number(self.row, "jobstatus"), clock(self.row, "lastvacatetime")
        if status in (*_ON_A_SLOT, jobs.COMPLETED):
            return None
        if vacated and started <= vacated < self.changed - _SAME_ENDING:
            return vacated
        before = number(self.row, "lastjobstatus")
        if status == jobs.IDLE and before != jobs.HELD:
            return self.changed
        is_untold = not (vacated and vacated >= started) and before in (jobs.IDLE, jobs.HELD)
        return started if status == jobs.IDLE or is_untold else None


@lru_cache(maxsize=1024)
def _usage(*amounts: bytes | None) -> Usage:
    """Only plain numbers count: an expression's value today is not what the run was given."""
    row = {name: raw for name, raw in zip(_AMOUNTS, amounts, strict=True) if raw}
    ad: dict[str, float | None] = {}
    for name in _RESOURCES:
        key = name.lower()
        ad[f"Request{name}"] = number(row, f"request{key}")
        ad[f"{name}Usage"] = number(row, f"{key}usage")
        ad[name] = number(row, f"{key}provisioned")
    # MemoryUsage is usually an expression that turns this from KB into MB.
    if ad["MemoryUsage"] is None and (resident := _whole(row, "residentsetsize")):
        ad["MemoryUsage"] = math.ceil(resident / 1024)
    return usage_in_ad(ad)


def _whole(row: Row, name: str) -> int | None:
    value = number(row, name)
    return int(value) if value is not None and abs(value) < 2**53 else None


@lru_cache(maxsize=1024)
def _shown(name: str, raw: bytes) -> str:
    said = words({name: raw}, name)
    return f'{name} = "{said}"' if said else f"{name} = {_whole({name: raw}, name) or 0}"
