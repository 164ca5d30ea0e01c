"""The contract: findings depend on the events alone, and a healthy pool gives none."""

import tarfile
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from poolwatch.authoring.arrivals import Arrivals, Records, read
from poolwatch.authoring.bench import Bench, DetectorFailed, Engine
from poolwatch.engine.detectors.runner import Check
from poolwatch.model.subjects import Subject
from poolwatch.registry.plugins import Plugins
from poolwatch.settings.schema import Settings

Outcome = dict[str, str]
"""What was said of each finding and gauge, in the words that a difference is shown in."""

_INTERRUPTIONS = 12
_DIFFERENCES_SHOWN = 3


@dataclass(frozen=True)
class Clause:
    name: str
    promise: str
    breaches: list[str]
    """Empty if it was kept."""
    remedy: str


def check_contract(bench: Bench, records: Records) -> list[Clause]:
    """`records` are the events that should make the detectors find something."""
    trial, clauses = _Trial(bench, records), []
    for name, promise, test, remedy in _CLAUSES:
        try:
            breaches = list(test(trial))
        except DetectorFailed as error:
            breaches, remedy = [str(error)], "Mend that failure."
        clauses.append(Clause(name, promise, breaches, remedy))
    return clauses


class _Trial:
    def __init__(self, bench: Bench, records: Records) -> None:
        self._bench, self._records, self._arrivals = bench, records, Arrivals(records)
        self._live = self._arrivals.live()

    def fires(self) -> Iterator[str]:
        engine = self._run(self._live)
        if not (_outcome(engine) or engine.metrics() or self._at_once):
            yield "Nothing was found, so the other clauses prove little."

    def reordering(self) -> Iterator[str]:
        orders = [("line by line", self._live), *self._arrivals.reordered()]
        for order, records in orders:
            outcome = self._steady if records is self._live else _outcome(self._run(records))
            if differences := _differences(self._at_once, "all at once", outcome, order):
                yield from differences
                return

    def duplicates(self) -> Iterator[str]:
        engine = Engine(self._bench)
        for stretch in self._stretches():
            state = engine.save()
            engine.feed(stretch)
            engine.rewind(state)
            engine.feed(record for record in stretch for _ in range(2))
        yield from _differences(self._steady, "once", _outcome(engine), "when repeated")

    def copies(self) -> Iterator[str]:
        if twice := self._arrivals.with_second_job_logs():
            outcome = _outcome(self._run(twice))
            yield from _differences(self._steady, "with these logs", outcome, "with a copy")

    def restart(self) -> Iterator[str]:
        engine = Engine(self._bench)
        for stretch in self._stretches():
            engine.restart(engine.save())
            engine.feed(stretch)
        yield from _differences(self._steady, "in one run", _outcome(engine), "with restarts")

    def silence(self) -> Iterator[str]:
        alarms: dict[str, str] = {}

        def watch(check: Check) -> None:
            for record in check.results.findings if check.results else ():
                if record.header.severity != "info":
                    alarms[record.header.id] = f"{check.detector} said: {record.summary}"

        # The site's zone, host and time format are not those of the recordings.
        reader = Plugins(Settings(timezone=["UTC"]), patterns=self._bench.plugins().patterns)
        for pool in _healthy_pools():
            Engine(self._bench, watch).feed(Arrivals(read([str(pool)], reader)).live())
        yield from _first_few(list(alarms.values()))

    @cached_property
    def _at_once(self) -> Outcome:
        return _outcome(self._run(self._records))

    @cached_property
    def _steady(self) -> Outcome:
        return _outcome(self._run(self._live))

    def _run(self, records: Records) -> Engine:
        engine = Engine(self._bench)
        engine.feed(records)
        return engine

    def _stretches(self) -> list[Records]:
        size = len(self._live) // _INTERRUPTIONS + 1
        return [self._live[n : n + size] for n in range(0, len(self._live), size)]


_KEEP_NOTHING = "Keep nothing on `self` or in globals: use the subject's history, or `memory`."
_CLAUSES: tuple[tuple[str, str, Callable[[_Trial], Iterator[str]], str], ...] = (
    (
        "fires",
        "It finds something in these logs.",
        _Trial.fires,
        "Give logs that show the fault. Check the thresholds, `patterns`, `wakes_on`, and that "
        "`notes` is read by the pattern's name.",
    ),
    (
        "reordering",
        "It finds the same in whatever order the files arrive.",
        _Trial.reordering,
        "Count from the subject's history, not by calls of `check`. Name in `wakes_on` every "
        "change that matters, and yield a WakeAt for each time that does.",
    ),
    ("duplicates", "It finds the same when events come again.", _Trial.duplicates, _KEEP_NOTHING),
    (
        "copies",
        "It finds the same when two of a job's logs have one event.",
        _Trial.copies,
        "Count runs, holds or notes, and not the lines of their `evidence`.",
    ),
    ("restart", "It finds the same across restarts.", _Trial.restart, _KEEP_NOTHING),
    (
        "silence",
        "It raises no alarm on three healthy pools.",
        _Trial.silence,
        "Narrow the pattern or raise the threshold. If that is only worth knowing, give it "
        'severity="info".',
    ),
)


def _outcome(engine: Engine) -> Outcome:
    gauges = engine.metrics(counters=False)
    return {
        f"{f.detector} on {Subject.of(f.subject)}": f"{f.state} ({f.cause}, count {f.count:,})"
        for f in engine.report().findings
    } | {name: f"{value:g}" for name, value in gauges.items() if round(value, 9)}


def _differences(one: Outcome, how: str, other: Outcome, how_else: str) -> list[str]:
    return _first_few(
        [
            f"{key}: {one.get(key, 'nothing')} {how}, but {other.get(key, 'nothing')} {how_else}."
            for key in sorted(one.keys() | other.keys())
            if one.get(key) != other.get(key)
        ]
    )


def _first_few(lines: list[str]) -> list[str]:
    more = len(lines) - _DIFFERENCES_SHOWN
    return lines[:_DIFFERENCES_SHOWN] + [f"And {more:,} more."] * (more > 0)


def _healthy_pools() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="poolwatch-") as scratch:
        packed = files("poolwatch.authoring") / "healthy-pools.tar.xz"
        with packed.open("rb") as stream, tarfile.open(fileobj=stream) as archive:
            for member in archive:
                file = Path(scratch, member.name)
                file.parent.mkdir(parents=True, exist_ok=True)
                if content := archive.extractfile(member):
                    file.write_bytes(content.read())
        yield from sorted(Path(scratch).iterdir())
