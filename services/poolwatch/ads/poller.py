"""Asks a live pool which slots are idle, and why the jobs that keep being rejected are."""

import logging
import shutil
import threading
import uuid
from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import count

from poolwatch.ads import jobs, library, slots
from poolwatch.ads.analysis import Analyser, attributes_needed
from poolwatch.ads.pool import Pool, UnreadableAd
from poolwatch.ads.queries import Queries
from poolwatch.ads.rejections import Rejections
from poolwatch.ads.table import AdTable, Reach
from poolwatch.model.errors import UserError
from poolwatch.model.events import Event, IdleAdReadEvent, RejectedEvent, SlotsPolledEvent
from poolwatch.settings.schema import PollSettings

log = logging.getLogger(__name__)

_MOST_UNCOLLECTED = 1000
_MOST_PROJECTED = 1500
_PROJECTION_ROUNDS = 4


class Poller:
    """Polls in a thread of its own, from construction until `close`."""

    def __init__(self, settings: PollSettings, host: str) -> None:
        if not shutil.which("condor_status"):
            raise UserError(
                "cannot poll the pool: condor_status is not on PATH; "
                "run on a host with HTCondor's tools, or turn polling off"
            )
        self._settings, self._host = settings, host
        # Where nobody asked for polling, its failure is no news.
        self._level = logging.WARNING if settings.enabled else logging.INFO
        self._jobs = settings.jobs
        if self._jobs and not (library.available() and shutil.which("condor_q")):
            self._jobs = 0
            log.log(
                self._level,
                "polling for idle slots only: to say why jobs do not match, %s",
                "put condor_q on PATH" if library.available() else "run `pip install htcondor`",
            )
        self._queries = Queries(settings.collector)
        self._rejections = Rejections()
        self._projection: frozenset[str] = frozenset()
        # A new source for each process, so that offsets can start again from 0.
        self._source, self._offsets = f"poll-{uuid.uuid4().hex[:16]}", count()
        self._ready: deque[Event] = deque(maxlen=_MOST_UNCOLLECTED + 2 * settings.jobs)
        self._failing: set[str] = set()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="poolwatch-poll", daemon=True)
        self._thread.start()

    def observe(self, events: Iterable[Event]) -> None:
        if self._jobs:
            for event in events:
                if isinstance(event, RejectedEvent):
                    self._rejections.add(event)

    def collect(self) -> list[Event]:
        """The events of the polls that have finished since the last call."""
        return [self._ready.popleft() for _ in range(len(self._ready))]

    def close(self) -> None:
        self._closed.set()
        self._queries.cancel()
        self._thread.join(timeout=5)

    def _run(self) -> None:
        while True:
            for what, step in (("idle slots", self._poll_slots), ("matches", self._poll_jobs)):
                try:
                    if step():
                        self._worked(what)
                except Exception as error:  # The thread must outlive whatever one poll meets.
                    self._failed(what, error)
            # Counted from the end of a poll, so that a slow collector is asked less often.
            if self._closed.wait(self._settings.interval.total_seconds()):
                return

    def _poll_slots(self) -> bool:
        idle = slots.idle_by_machine(self._queries.unclaimed_slots().rows(slots.FACTS))
        summary = f"idle slots: {sum(idle.values()):,}"
        self._ready.append(SlotsPolledEvent(*self._origin("condor_status"), summary, idle))
        return True

    def _poll_jobs(self) -> bool:
        """Whether there was anything to analyse."""
        queues = self._fetch_jobs()
        if not any(jobs.wants_slot(row) for _, queue in queues for row in queue.rows(jobs.FACTS)):
            return False
        table, reach = self._fetch_slots([queue for _, queue in queues])
        names = attributes_needed(reach)
        rows = list(table.rows(names))
        if not rows:  # A collector that has just started knows of no slot yet.
            return False
        analyser = Analyser(Pool(rows, reach, int(datetime.now(UTC).timestamp())))
        for schedd, queue in queues:
            for row in queue.rows(names | jobs.WAIT_FACTS):
                if (key := jobs.identity(row)) and jobs.wants_slot(row):
                    # The schedd goes by the name that the negotiator's log gave it.
                    event = analyser.verdict(row).event(self._origin("condor_q"), key[1], schedd)
                    self._ready.append(event)
                    obstacle = jobs.obstacle(row, event.time.timestamp())
                    origin = (*self._origin("condor_q"), f"Job {key[1]}: JobStatus = 1")
                    self._ready.append(IdleAdReadEvent(*origin, key[1], schedd, obstacle=obstacle))
        return True

    def _fetch_jobs(self) -> list[tuple[str, AdTable]]:
        due = self._rejections.take(self._jobs)
        known = self._queries.schedds() if due else {}
        queues = []
        for schedd, ids in due.items():
            what = f"jobs of {schedd}"
            try:
                if len(names := known.get(schedd.lower(), set())) != 1:
                    raise UserError(f"the collector lists {len(names)} schedds there, not one")
                queues.append((schedd, self._queries.jobs(min(names), ids)))
                self._worked(what)
            except UserError as error:
                self._failed(what, error)
        return queues

    def _fetch_slots(self, queues: list[AdTable]) -> tuple[AdTable, Reach]:
        """Slot ads with every attribute that these jobs, or the slots' own policy, can read."""
        names = attributes_needed(Reach(queues)) | self._projection
        for _ in range(_PROJECTION_ROUNDS):
            if len(names) > _MOST_PROJECTED:
                break
            table = self._queries.slots(names)
            reach = Reach([table, *queues])
            needed = attributes_needed(reach)
            if reach.computed:
                break
            if needed <= names:
                self._projection = needed
                return table, reach
            names |= needed
        table = self._queries.slots(None)
        return table, Reach([table, *queues])

    def _origin(self, command: str) -> tuple[datetime, str, str, str, int]:
        return datetime.now(UTC), self._host, command, self._source, next(self._offsets)

    def _worked(self, what: str) -> None:
        if what in self._failing:
            self._failing.remove(what)
            log.info("polling for %s works again", what)

    def _failed(self, what: str, error: Exception) -> None:
        if what not in self._failing and not self._closed.is_set():
            self._failing.add(what)
            unforeseen = not isinstance(error, UserError | UnreadableAd)
            message = "cannot poll for %s, will retry: %s"
            log.log(self._level, message, what, error, exc_info=unforeseen)
