"""Keeps the events of a short input, and says what they show beyond the findings."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from poolwatch.drivers.excerpts import lines, pasted, thresholds
from poolwatch.drivers.excerpts.worries import entries_of, worries
from poolwatch.files.saved import SavedLogs
from poolwatch.model import events as e
from poolwatch.model.errors import UserError
from poolwatch.registry.plugins import Plugins
from poolwatch.reports import public
from poolwatch.reports.knobs import Knobs

# Logs this small are excerpts, whatever their files are called.
_SHORT = 16 << 10
_MOST_OBSERVATIONS = 20
_LONGEST_VACATE = timedelta(minutes=10)


class ExcerptReader:
    def __init__(self, logs: SavedLogs) -> None:
        self._pastes = logs.pastes
        files = [file for files in logs.by_host.values() for file in files if file.found]
        self._files = [f for f in files if logs.size <= _SHORT or (f.found and f.found.pasted)]
        self._sources = {file.at.source for file in self._files}
        self._entries = entries_of(self._files, self._pastes)
        self._events: list[e.Event] = []

    @property
    def is_pasted(self) -> bool:
        return bool(self._pastes)

    def with_pasted(self, knobs: Knobs) -> Knobs:
        """Pasted settings are of no known host. One that is given with two values is left out."""
        if not (paths := [path for paste in self._pastes for path in paste.setting_files]):
            return knobs
        from poolwatch.config_check.reader import read_knobs

        values: dict[str, set[str]] = {}
        for path in paths:
            with suppress(UserError):
                for knob, value in read_knobs(path).items():
                    values.setdefault(knob, set()).add(value)
        agreed = {knob: given.pop() for knob, given in values.items() if len(given) == 1}
        return {**knobs, "": {**agreed, **knobs.get("", {})}}

    def passing(self, batches: Iterable[list[e.Event]]) -> Iterator[list[e.Event]]:
        """The same batches, and then the endings that the excerpts stop short of."""
        if not self._files:
            yield from batches
            return
        grepped, marks = pasted.grepped_starts(self._pastes), dict[str, e.Event]()
        for events in batches:
            events = list(_with_unseen_endings(events, grepped)) if grepped else events
            marks |= {event.host: event for event in events if type(event) is e.Watermark}
            self._events += [x for x in events if x.source.partition(".")[0] in self._sources]
            yield events
        last = [*_vacated(self._events), *marks.values()]
        self._events += last
        yield last

    def add_to(self, report: public.Report, plugins: Plugins, knobs: Knobs) -> None:
        if not (self._files or self._pastes):
            return
        seen = thresholds.below_thresholds(self._events, plugins, knobs, report.findings)
        quotes = [line for found in report.findings for line in found.evidence]
        quotes += [line for observation in seen for line in observation.evidence]
        told = {(line.file, line.offset) for line in quotes}
        seen += lines.rejections(self._events, report.findings, self._pastes, knobs)
        seen += lines.lone_lines(self._events, told, report.findings)
        seen += pasted.settings(self._pastes)
        told |= {(event.file, event.offset) for event in self._events}
        topics = {found.detector for found in report.findings} | {x.topic for x in seen}
        seen += worries(self._entries, told, topics)
        report.observations += seen[:_MOST_OBSERVATIONS]
        if report.input:
            notes = pasted.notes(self._pastes, self._files, report)
            if len(seen) > _MOST_OBSERVATIONS:
                notes.append(f"{len(seen) - _MOST_OBSERVATIONS:,} more observations are left out.")
            report.input = replace(
                report.input, notes=[*notes, *report.input.notes], pasted=pasted.names(self._pastes)
            )


def _vacated(events: list[e.Event]) -> Iterator[e.Event]:
    """An excerpt often stops once the startd begins to evict, before the starter has gone."""
    changes = {(x.host, x.slot): x for x in events if isinstance(x, e.SlotChangedEvent)}
    endings = sorted(event.time for event in events if isinstance(event, e.RunEndedEvent))
    for number, last in enumerate(changes.values()):
        if last.state == "Preempting" or last.activity == "Killing":
            later = (time for time in endings if timedelta() <= time - last.time <= _LONGEST_VACATE)
            yield e.SlotSignalledEvent(
                next(later, last.time), last.host, last.file, f"{last.source}.end{number}",
                last.offset, last.text, last.slot, "starter_exited",
            )  # fmt: skip


def _with_unseen_endings(events: list[e.Event], grepped: set[tuple[str, int]]) -> Iterator[e.Event]:
    """Where grep kept only the starts, a run that has no ending was not lost."""
    for event in events:
        if isinstance(event, e.RunStartedEvent) and (event.file, event.offset) in grepped:
            at = (event.time, event.host, event.file, f"{event.source}.grep", event.offset)
            yield e.RunEndedEvent(*at, event.text, event.job, "events")
        yield event
