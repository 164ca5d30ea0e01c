"""Passes what plugins want of a job on to its keys, its machine or the pool.

Logs and owners arrive in any order, so a job remembers what it has filed, and takes back whatever
no longer holds. Keys then add up to what all the logs say together.
"""

from collections.abc import Iterable
from datetime import datetime

import msgspec
from msgspec.structs import replace

from poolwatch.engine.detectors.installed import Installed
from poolwatch.engine.handler import Workspace
from poolwatch.model import facts as f
from poolwatch.model.events import JobLineEvent, NotedEvent
from poolwatch.model.history import BEGINNING, Note
from poolwatch.model.job import Job
from poolwatch.model.keys import FiledNote, row_of
from poolwatch.state.jobs.number import JobNumber
from poolwatch.state.jobs.queued import QueuedJob
from poolwatch.state.jobs.view import job_view
from poolwatch.state.notes import Filing, add_to_job, is_same_host

_MOST_WAITING = 1000


class JobNotes:
    def __init__(self, work: Workspace[JobNumber]) -> None:
        self._store, self._checks, self._runner = work.store, work.checks, work.context.runner
        self.detectors = {found.name: found for found in self._runner.of_kind["key"]}
        self._readers = [found for found in self.detectors.values() if found.reads_jobs]

    def fold(self, number: JobNumber, event: JobLineEvent) -> None:
        """A line is passed on once, however many of the job's logs have it."""
        line, schedd = event.quote(), event.schedd.lower()
        is_new = add_to_job(number.notes, event.name, schedd, Note(line, event.fields))
        if not is_new or (event.log == "events" and self._was_counted(number, schedd, event.time)):
            return
        if event.kind != "key":
            at = line.time, line.host, line.file, "", line.offset, line.text
            note = NotedEvent(*at, event.name, event.kind, event.machine, event.fields)
            self._checks.notes.append(note)
            return
        fields = {"job": event.job, "schedd": schedd, "machine": event.machine}
        filed = FiledNote(line, fields | _known(event.fields, but=("job", "schedd")), event.name)
        number.filings += [
            Filing(name, "", filed)
            for name, found in self.detectors.items()
            if event.name in found.detector.patterns
        ]

    def file(self, key: str, number: JobNumber, woken: int) -> None:
        """Call it before the job's history is trimmed."""
        for queued in number.jobs():
            due = [
                found
                for found in self._readers
                if (found.wakes & woken or found.name in queued.filings)
                and not (found.health.switched_off or queued.counted_before)
            ]
            if due:
                view = job_view(key, number, queued, self._store.watermarks)
                for found in due:
                    self._read(found, view, number, queued, woken)
        if number.filings:
            jobs = {id(q): job_view(key, number, q, self._store.watermarks) for q in number.jobs()}
            waiting = []
            for filing in number.filings:
                owning = _job_of(number, filing.note.fields["schedd"], filing.note.time)
                waiting.append(self._completed(filing, key, jobs.get(id(owning))))
            number.filings = [filing for filing in waiting if not filing.is_final]
            for filing in number.filings[:-_MOST_WAITING]:
                self._store.count(f"notes_without_key|{filing.detector}", not filing.row)
            del number.filings[:-_MOST_WAITING]

    def _read(
        self, found: Installed, job: Job, number: JobNumber, queued: QueuedJob, woken: int
    ) -> None:
        notes = self._runner.notes_of(found, job, woken)
        if notes is None:
            return
        old = _by_content(queued.filings.pop(found.name, ()))
        new = _by_content(self._filing(found, _with_job(n, job.id, job)) for n in notes)
        horizon = queued.horizon or BEGINNING
        # Another log's line for a run that has been trimmed would count that run twice.
        kept = {c: filing for c, filing in new.items() if c in old or filing.note.time > horizon}
        for filing in (filing for content, filing in old.items() if content not in new):
            if filing.note.time > horizon:
                self._send(filing, taken_back=True)
            elif not filing.is_final:
                number.filings.append(filing)
        for filing in (filing for content, filing in kept.items() if content not in old):
            self._send(filing)
        if kept:
            queued.filings[found.name] = list(kept.values())

    def _completed(self, filing: Filing, key: str, job: Job | None) -> Filing:
        """The filing with all that is known of its job by now."""
        found, note = self.detectors.get(filing.detector), filing.note
        if found is None:
            return filing
        new = self._filing(found, _with_job(note, key, job))
        if new != filing:
            self._send(filing, taken_back=True)
            self._send(new)
        return new

    def _filing(self, found: Installed, note: FiledNote) -> Filing:
        return Filing(found.name, row_of(found.name, found.group_by, note.fields), note)

    def _send(self, filing: Filing, taken_back: bool = False) -> None:
        if filing.row:
            origin = f.origin(filing.note.time)
            self._checks.notes.append(f.KeyNoted(*origin, filing.row, filing.note, taken_back))

    def _was_counted(self, number: JobNumber, schedd: str, time: datetime) -> bool:
        if queued := _job_of(number, schedd, time):
            return queued.counted_before
        return time <= self._store.ledger.forgotten.get(schedd, BEGINNING)


def without_key(number: JobNumber) -> tuple[tuple[str, float], ...]:
    """Gauges of the notes that wait for a value of `group_by`, such as the job's owner."""
    own = (filing for job in number.jobs() for some in job.filings.values() for filing in some)
    waiting: dict[str, float] = {}
    for filing in (*own, *number.filings):
        if not filing.row:
            gauge = f"notes_without_key|{filing.detector}"
            waiting[gauge] = waiting.get(gauge, 0) + 1
    return tuple(waiting.items())


def _job_of(number: JobNumber, schedd: str, time: datetime) -> QueuedJob | None:
    jobs = [job for job in number.jobs() if not schedd or is_same_host(job.schedd, schedd)]
    if len({job.schedd for job in jobs}) > 1:
        jobs = [job for job in jobs if job.schedd == schedd]
    # An execute host's clock may put a line before its job's submit.
    return next((job for job in jobs if time < job.until), None)


def _with_job(note: FiledNote, key: str, job: Job | None) -> FiledNote:
    fields = {
        "job": key,
        "cluster": key.partition(".")[0],
        "schedd": job.schedd if job else note.fields["schedd"],
        "owner": job.owner if job else "",
        "group": job.accounting_group if job else "",
        "machine": "",
    }
    return replace(note, fields=note.fields | fields | _known(note.fields, but=("schedd",)))


def _known(fields: dict[str, str], but: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in fields.items() if value and name not in but}


def _by_content(filings: Iterable[Filing]) -> dict[bytes, Filing]:
    return {msgspec.msgpack.encode(filing, order="deterministic"): filing for filing in filings}
