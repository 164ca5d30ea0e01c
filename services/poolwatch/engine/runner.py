"""Runs detectors so that a faulty one harms nothing but its own findings."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from poolwatch.engine.guard import Guard, TookTooLong
from poolwatch.engine.installed import Installed
from poolwatch.engine.results import BadResult, Results, collect
from poolwatch.model.events import SubjectKind

log = logging.getLogger(__name__)

FAILURES_TO_SWITCH_OFF = 5
MEMORY_LIMIT = 4096
# A hang stalls everything else, so it counts for more than an exception does.
_WEIGHT_OF_HANG = 3
# A pool detector looks at every subject in one call.
_POOL_TIME_FACTOR = 5


@dataclass(frozen=True)
class Check:
    """One call of a detector, for whoever watches them."""

    detector: str
    subject: Mapping[str, str]
    woken: int
    results: Results | None


class Runner:
    def __init__(self, pool: str, detectors: Iterable[Installed], time_limit: float) -> None:
        self.pool = pool
        self.detectors = [found for found in detectors if found.enabled]
        self.of_kind: dict[SubjectKind, list[Installed]] = {"job": [], "machine": [], "pool": []}
        for found in self.detectors:
            self.of_kind[found.kind].append(found)
        self.guard = Guard(time_limit)
        self.watcher: Callable[[Check], None] | None = None

    def check(
        self, by: Installed, view: Any, subject: Mapping[str, str], memory: bytes, woken: int
    ) -> tuple[Results, bytes] | None:
        """What the detector says and its new memory, or None if it failed."""
        health, answer = by.health, None
        began = self.guard.begin(_POOL_TIME_FACTOR if by.kind == "pool" else 1)
        try:
            try:
                answer = self._call(by, view, subject, memory)
            finally:
                health.seconds += self.guard.end(began)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A plugin may also call sys.exit().
            self.guard.end(began)
            self._failed(by, subject, error)
        else:
            health.errors_in_a_row = 0
        health.checks += 1
        if self.watcher:
            self.watcher(Check(by.name, subject, woken, answer[0] if answer else None))
        return answer

    def _call(
        self, by: Installed, view: Any, subject: Mapping[str, str], memory: bytes
    ) -> tuple[Results, bytes]:
        detector = by.detector
        detector.memory = orjson.loads(memory) if memory else {}
        yielded = detector.check(view)
        if isinstance(yielded, str | dict) or not isinstance(yielded, Iterable | None):
            raise BadResult(f"check() returned a {type(yielded).__name__}: yield findings instead")
        results = collect(yielded or (), by, self.pool, subject, getattr(view, "owner", ""))
        if not isinstance(detector.memory, dict):
            raise BadResult("`memory` must stay a dict")
        memory = orjson.dumps(detector.memory) if detector.memory else b""
        if len(memory) > MEMORY_LIMIT:
            raise BadResult(
                f"`memory` grew to {len(memory):,} bytes; the limit is {MEMORY_LIMIT:,}"
            )
        return results, memory

    def _failed(self, by: Installed, subject: Mapping[str, str], error: BaseException) -> None:
        health, hung = by.health, isinstance(error, TookTooLong)
        health.errors += 1
        health.errors_in_a_row += _WEIGHT_OF_HANG if hung else 1
        if hung:
            health.last_error = "it did not return within plugin_timeout"
        elif isinstance(error, BadResult):
            health.last_error = str(error)
        else:
            health.last_error = f"{type(error).__name__}: {error}"[:300]
        if health.errors == 1:
            log.error(
                "detector %s (%s) failed on %s: %s. Further failures are only counted.",
                by.name, by.origin, " ".join(subject.values()), health.last_error, exc_info=error,
            )  # fmt: skip
        if health.errors_in_a_row >= FAILURES_TO_SWITCH_OFF:
            health.switched_off = True
            log.error(
                "detector %s keeps failing, and is off until the next start. "
                "Its findings stay as they are.",
                by.name,
            )
