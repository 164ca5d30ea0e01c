"""Some detectors, apart from all others, and an engine that runs them alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import msgspec

from poolwatch.engine.detectors.runner import Check
from poolwatch.engine.pipeline import Pipeline
from poolwatch.model.errors import UserError
from poolwatch.model.events import Event
from poolwatch.model.routing import StagePartition
from poolwatch.registry.plugins import Plugins
from poolwatch.reports import public
from poolwatch.reports.policy import Policy
from poolwatch.reports.queries import FindingQuery
from poolwatch.reports.report import local_report
from poolwatch.reports.shortfalls import shortfalls
from poolwatch.sdk._detectors import Detector
from poolwatch.settings.schema import Settings
from poolwatch.storage.checkpoint import Checkpoint, SavedState

State = dict[StagePartition, bytes]


class DetectorFailed(AssertionError):
    """A detector raised, hung or yielded rubbish. `__cause__` has the traceback."""


@dataclass(frozen=True)
class Bench:
    classes: Sequence[type[Detector]]
    settings: Settings
    origin: str = "the test"

    def plugins(self) -> Plugins:
        """New instances of the detectors, switched on whatever the settings say."""
        tables = dict(self.settings.detectors)
        for name in (str(cls.name) for cls in self.classes):
            tables[name] = {**tables.get(name, {}), "enabled": True}
        plugins = Plugins(msgspec.structs.replace(self.settings, detectors=tables))
        for cls in self.classes:
            plugins.add(cls, self.origin)
        for problem in plugins.problems:
            raise UserError(f"the detector {problem.name} cannot be loaded: {problem.reason}")
        return plugins


class Engine:
    """The real engine, but it forgets nothing, and stops at a detector's first failure."""

    def __init__(self, bench: Bench, watch: Callable[[Check], None] | None = None) -> None:
        self._bench, self._watch = bench, watch
        self._failure: Check | None = None
        self.restart({})

    def feed(self, records: Iterable[Sequence[Event]]) -> None:
        for record in records:
            self._pipeline.feed(record, 0)
            # A key detector, or one that sends no notes, runs only at a checkpoint.
            if self._waits:
                self._pipeline.commit()
            else:
                self._pipeline.review()
            if failure := self._failure:
                self._failure, reason = None, self.plugins.detectors[failure.detector].health
                raise DetectorFailed(
                    f"{failure.detector} failed on {' '.join(failure.subject.values())}: "
                    f"{reason.last_error}"
                ) from failure.error

    def save(self) -> State:
        return {
            place: msgspec.msgpack.encode(saved.parts(1000, 1 << 20))
            for place, saved in self._saved().items()
        }

    def restart(self, state: State) -> None:
        """Go on from `state` as a new process would."""
        self.plugins = self._bench.plugins()
        self.rewind(state)

    def rewind(self, state: State) -> None:
        """Go back to `state` with the same detectors, as a worker does after a rebalance."""
        saved = {place: SavedState() for place in state}
        for place, packed in state.items():
            for part in msgspec.msgpack.decode(packed, type=list[Checkpoint]):
                saved[place].apply(part)
        context = self.plugins.context(keep_findings=True)
        context.runner.watcher, context.runner.logs_failures = self._checked, False
        kinds = context.runner.of_kind
        self._waits = bool(kinds["key"]) or not all(found.sends_notes for found in kinds["job"])
        self._pipeline = Pipeline(context, saved=saved)

    def report(self) -> public.Report:
        self._pipeline.commit()
        pool, stages = self.plugins.settings.pool, self._pipeline.stages
        return local_report(pool, stages, Policy(self.plugins), FindingQuery())

    def shortfalls(self) -> list[str]:
        self._pipeline.commit()
        return shortfalls(self.plugins, self._pipeline.stages)

    def metrics(self, counters: bool = True) -> dict[str, float]:
        """The detectors' own, by their series: `short_runs_lost{side="submit"}`."""
        values: dict[str, float] = {}
        for saved in self._saved().values():
            values |= saved.gauges | (saved.ledger.counters if counters else {})
        series = {}
        for found in self.plugins.detectors.values():
            for name, metric in found.metrics.items():
                for key, value in values.items():
                    head, *given = key.split("|")
                    if head == f"plugin_{found.name}_{name}":
                        pairs = zip(metric.labels, given, strict=True)
                        labels = ",".join(f'{label}="{text}"' for label, text in pairs)
                        series[f"{found.name}_{name}" + f"{{{labels}}}" * bool(labels)] = value
        return series

    def _saved(self) -> dict[StagePartition, SavedState]:
        self._pipeline.commit()
        return {place: stage.store.saved for place, stage in self._pipeline.stages.items()}

    def _checked(self, check: Check) -> None:
        if check.error and not self._failure:
            self._failure = check
        if self._watch:
            self._watch(check)
