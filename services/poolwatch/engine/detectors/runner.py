"""Runs detectors so that a faulty one harms nothing but its own findings."""

import logging
import traceback
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from types import GeneratorType
from typing import Any

import orjson
from msgspec.structs import replace

from poolwatch.engine.detectors.guard import Guard, TookTooLong
from poolwatch.engine.detectors.installed import Installed
from poolwatch.engine.detectors.results import BadResult, Results, collect
from poolwatch.model.events import SubjectKind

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
        self.of_kind: dict[SubjectKind, list[Installed]] = {"job": [], "machine": [], "pool": []}
        for found in self.detectors:
            self.of_kind[found.kind].append(found)
        self.guard = Guard(time_limit)
        self.watcher: Callable[[Check], None] | None = None
        self.logs_failures = True

    def is_removed(self, name: str) -> bool:
        return self._complete and not any(found.name == name for found in self.detectors)

    def check(
        self, by: Installed, view: Any, subject: Mapping[str, str], memory: bytes, woken: int
    ) -> tuple[Results, bytes] | None:
        """What the detector says and its new memory, or None if it failed."""
        health, answer, failure = by.health, None, None
        if by.kind == "pool":
            # IdleSlots has caches, so a detector gets its own copy and cannot spoil another's.
            view = replace(view, idle=view.idle.copy())
        began = self.guard.begin(_POOL_TIME_FACTOR if by.kind == "pool" else 1)
        try:
            try:
                said = self._call(by, view, subject, memory)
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
        if self.watcher:
            results = answer[0] if answer else None
            self.watcher(Check(by.name, subject, woken, view.now, results, failure))
        return answer

    def _call(
        self, by: Installed, view: Any, subject: Mapping[str, str], memory: bytes
    ) -> tuple[Results, bytes]:
        detector = by.detector
        detector.memory = orjson.loads(memory) if memory else {}
        yielded = detector.check(view)
        owner = getattr(view, "owner", "")
        if type(yielded) is GeneratorType:
            draining = _drain(yielded)
            try:
                results = collect(draining, by, self.pool, subject, owner)
            except Exception as error:
                # Raised where it yielded, the traceback shows the detector's line at fault.
                with suppress(StopIteration):
                    draining.throw(error)
                raise
        elif isinstance(yielded, str | bytes | dict) or not isinstance(yielded, Iterable | None):
            raise _returned(yielded)
        else:
            results = collect(yielded or (), by, self.pool, subject, owner)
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


def _drain(results: Generator[object, None, object]) -> Generator[object, None, None]:
    """A generator's return value would otherwise be lost without a word."""
    if returned := (yield from results):
        raise _returned(returned)


def _returned(value: object) -> BadResult:
    return BadResult(f"check() returned a {type(value).__name__}: yield findings instead")
