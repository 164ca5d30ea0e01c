"""Runs detectors so that a faulty one harms nothing but its own findings."""

import logging
import traceback
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from types import GeneratorType
from typing import Any, TypeVar, get_args

import orjson
from msgspec.structs import replace

from poolwatch.engine.detectors.guard import Guard, TookTooLong
from poolwatch.engine.detectors.installed import Installed
from poolwatch.engine.detectors.results import BadResult, Results, collect, collect_notes
from poolwatch.model.events import DetectorKind
from poolwatch.model.job import Job
from poolwatch.model.keys import FiledNote

log = logging.getLogger(__name__)

FAILURES_TO_SWITCH_OFF = 5
MEMORY_LIMIT = 4096
# A hang stalls everything else, so a few good checks in between do not make up for one.
HANGS_TO_SWITCH_OFF = 3
_CHECKS_TO_FORGIVE_HANGS = 10_000
# A pool detector looks at every subject in one call.
_POOL_TIME_FACTOR = 5
_MOST_AHEAD = timedelta(days=1)
# These would be written as JSON, and come back as something else.
_ONLY_JSON = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS
_T = TypeVar("_T")


@dataclass(frozen=True)
class Check:
    """One call of a detector, for whoever watches them."""

    detector: str
    subject: Mapping[str, str]
    woken: int
    now: datetime
    results: Results | None
    error: BaseException | None


class Runner:
    def __init__(
        self, pool: str, detectors: Iterable[Installed], time_limit: float, complete: bool
    ) -> None:
        """Unless it is `complete`, some plugin failed to load, and may be back once mended."""
        self.pool, self._complete = pool, complete
        self.detectors = [found for found in detectors if found.enabled]
        self.of_kind: dict[DetectorKind, list[Installed]] = {k: [] for k in get_args(DetectorKind)}
        self.wakes_of_kind = dict.fromkeys(self.of_kind, 0)
        for found in self.detectors:
            self.of_kind[found.kind].append(found)
            self.wakes_of_kind[found.kind] |= found.wakes
        self.guard = Guard(time_limit)
        self.watcher: Callable[[Check], None] | None = None
        self.logs_failures = True

    def is_removed(self, name: str) -> bool:
        return self._complete and not any(found.name == name for found in self.detectors)

    def check(
        self, by: Installed, view: Any, subject: Mapping[str, str], memory: bytes, woken: int
    ) -> tuple[Results, bytes] | None:
        """What the detector says and its new memory, or None if it failed."""
        if by.kind == "pool":
            # IdleSlots has caches, so a detector gets its own copy and cannot spoil another's.
            view = replace(view, idle=view.idle.copy())
        answer, failure = self._guarded(by, subject, partial(self._call, by, view, subject, memory))
        if self.watcher:
            results = answer[0] if answer else None
            self.watcher(Check(by.name, subject, woken, view.now, results, failure))
        return answer

    def notes_of(self, by: Installed, job: Job, woken: int) -> list[FiledNote] | None:
        """The notes that a key detector makes of the job, or None if it failed."""

        def call() -> list[FiledNote]:
            by.detector.memory = {}
            notes = _collected("notes_of", by.detector.notes_of(job), partial(collect_notes, by=by))
            if any(note.time - job.now > _MOST_AHEAD for note in notes):
                raise BadResult("`KeyNote.about` is dated in the future; take it from the job")
            return notes

        subject = {"job": job.id, "schedd": job.schedd}
        notes, failure = self._guarded(by, subject, call)
        if self.watcher and failure:
            self.watcher(Check(by.name, subject, woken, job.now, None, failure))
        return notes

    def _guarded(
        self, by: Installed, subject: Mapping[str, str], call: Callable[[], _T]
    ) -> tuple[_T | None, BaseException | None]:
        health, answer, failure = by.health, None, None
        began = self.guard.begin(_POOL_TIME_FACTOR if by.kind == "pool" else 1)
        try:
            try:
                said = call()
            finally:
                health.seconds += self.guard.end(began)
            if self.guard.expired:  # It caught the time-out, so it may have said only half.
                raise TookTooLong
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A plugin may also call sys.exit().
            self.guard.end(began)
            self._failed(by, subject, failure := error)
        else:
            answer, health.errors_in_a_row = said, 0
        health.checks += 1
        return answer, failure

    def _call(
        self, by: Installed, view: Any, subject: Mapping[str, str], memory: bytes
    ) -> tuple[Results, bytes]:
        detector = by.detector
        detector.memory = orjson.loads(memory) if memory else {}
        owner = getattr(view, "owner", "") or subject.get("owner", "")
        results = _collected(
            "check", detector.check(view), lambda got: collect(got, by, self.pool, subject, owner)
        )
        for note in results.notes.values():
            # A note from the future would move its subject's clock, and resolve other findings.
            if note.time - view.now > _MOST_AHEAD:
                raise BadResult("`Tell.line` is dated in the future; give a line from the history")
        if not isinstance(detector.memory, dict):
            raise BadResult("`memory` must stay a dict")
        try:
            memory = orjson.dumps(detector.memory, option=_ONLY_JSON) if detector.memory else b""
        except TypeError as error:
            raise BadResult(f"`memory` may hold only JSON values: {error}") from None
        if len(memory) > MEMORY_LIMIT:
            raise BadResult(
                f"`memory` grew to {len(memory):,} bytes; the limit is {MEMORY_LIMIT:,}"
            )
        return results, memory

    def _failed(self, by: Installed, subject: Mapping[str, str], error: BaseException) -> None:
        health = by.health
        health.errors += 1
        health.errors_in_a_row += 1
        if self.guard.expired:
            forgiven = health.checks - health.last_hang > _CHECKS_TO_FORGIVE_HANGS
            health.hangs, health.last_hang = 1 if forgiven else health.hangs + 1, health.checks
            health.last_error = "it did not return within plugin_timeout"
        elif isinstance(error, BadResult):
            health.last_error = str(error)
        else:
            health.last_error = error_in_words(error)
        if health.errors == 1 and self.logs_failures:
            log.error(
                "detector %s (%s) failed on %s: %s. Further failures are only counted.",
                by.name, by.origin, " ".join(subject.values()), health.last_error, exc_info=error,
            )  # fmt: skip
        if health.errors_in_a_row >= FAILURES_TO_SWITCH_OFF or health.hangs >= HANGS_TO_SWITCH_OFF:
            health.switched_off = True
            if self.logs_failures:
                log.error(
                    "detector %s keeps failing, and is off until the next start. "
                    "Its findings stay as they are.",
                    by.name,
                )


def error_in_words(error: BaseException) -> str:
    """One printable line, even for an exception whose `__str__` fails."""
    text = str(traceback.TracebackException(type(error), error, None, compact=True))
    words = f"{type(error).__name__}: {' '.join(text.split())}".removesuffix(": ")
    return words[:300].encode(errors="replace").decode()


def _collected(method: str, yielded: object, take: Callable[[Iterable[object]], _T]) -> _T:
    if type(yielded) is GeneratorType:
        draining = _drain(method, yielded)
        try:
            return take(draining)
        except Exception as error:
            # Raised where it yielded, the traceback shows the detector's line at fault.
            with suppress(StopIteration):
                draining.throw(error)
            raise
    if isinstance(yielded, str | bytes | dict) or not isinstance(yielded, Iterable | None):
        raise _returned(method, yielded)
    return take(yielded or ())


def _drain(method: str, results: Generator[object, None, object]) -> Generator[object, None, None]:
    """A generator's return value would otherwise be lost without a word."""
    if returned := (yield from results):
        raise _returned(method, returned)


def _returned(method: str, value: object) -> BadResult:
    wanted = "findings" if method == "check" else "notes"
    return BadResult(f"{method}() returned a {type(value).__name__}: yield {wanted} instead")
