"""Says what was read, and what limits the diagnosis."""

import os
from datetime import datetime

from poolwatch.drivers.zones import ZoneCheck
from poolwatch.files.impostors import IMPOSTOR
from poolwatch.files.log_file import printable
from poolwatch.files.saved import SavedLogs
from poolwatch.logs.parser import ENTRY_LIMIT
from poolwatch.model import events as e
from poolwatch.model.ids import NO_JOB, is_address
from poolwatch.model.words import listed, plural, times
from poolwatch.registry.plugins import Plugins
from poolwatch.reports import public

_NEEDED = (
    (("events", "shadow"), "job event log", "evictions and holds"),
    (("schedd",), "SchedLog", "why runs were lost"),
    (("startd",), "StartLog", "why jobs were evicted"),
    (("collector",), "CollectorLog", "stale ads"),
    (("negotiator", "match"), "NegotiatorLog", "unmatched jobs"),
    (("master",), "MasterLog", "hung daemons"),
)
_MOST_GAPS = 5
_MOST_NOTES = 10


class Coverage:
    def __init__(self) -> None:
        self.zones = ZoneCheck()
        self.without_job = 0
        """Events that would have changed a job, but name none."""
        self._gaps: list[str] = []
        self._machines: set[str] = set()

    def observe(self, events: list[e.Event]) -> None:
        for event in events:
            if type(event) is e.RunStartedEvent:
                self.zones.observe(event, event.machine)
                self._machines.add(event.machine)
            elif type(event) is e.SlotActivatedEvent:
                self.zones.observe(event, event.host.lower())
            elif type(event) is e.MatchedEvent:
                self.zones.observe(event, event.machine)
            elif type(event) is e.JobOtherEvent:
                self.without_job += event.job == NO_JOB
            elif type(event) is e.LogGapEvent:
                self._gaps.append(f"There is a gap in the logs of {event.host}: {event.text}.")

    def describe(self, logs: SavedLogs, plugins: Plugins, notes: list[str]) -> public.Input:
        catalogue = logs.catalogue
        files = [file for files in logs.by_host.values() for file in files]
        read = [
            public.FileRead(
                _shown(file.found.shown),
                file.at.host,
                file.at.kind,
                file.parser.counts.lines,
                file.parser.counts.unrecognised,
                file.parser.counts.dropped,
                file.parser.example,
            )
            for file in files
            if file.found
        ]
        read.sort(key=lambda file: file.path)
        skipped = {
            _shown(skip.found.shown): _shown(skip.reason) for skip in catalogue.skipped.values()
        }
        notes = [
            *(f"{_shown(path)}: {_shown(why)}." for path, why in catalogue.unreadable.items()),
            *catalogue.notes[:_MOST_NOTES],
            *self.zones.notes(),
            *(
                f"--timezone names {host}, but no log is from there."
                for host in catalogue.zones.unused(logs.by_host)
            ),
            *self._gaps[:_MOST_GAPS],
            *([f"The logs have {len(self._gaps)} gaps in all."] * (len(self._gaps) > _MOST_GAPS)),
            *logs.mixtures(),
            *(note for file in read if (note := _damage(file))),
            *notes,
            *_plugin_notes(plugins),
            *self._missing(read),
        ]
        ends: list[datetime] = [
            time
            for f in files
            if f.parser.logged
            for time in (f.at.first, f.parser.logged, *(f.parser.span or ()))
        ]
        return public.Input(read, skipped, min(ends, default=None), max(ends, default=None), notes)

    def _missing(self, read: list[public.FileRead]) -> list[str]:
        kinds = {file.log for file in read}
        absent = [(name, use) for needed, name, use in _NEEDED if kinds.isdisjoint(needed)]
        notes = []
        if absent and read:
            names = listed((name for name, _ in absent), 9).replace(" and ", " or ")
            notes.append(
                f"With no {names}, this cannot show "
                f"{listed((use for _, use in absent), 9).replace(' and ', ' or ')}."
            )
        with_log = {file.host.lower().partition(".")[0] for file in read if file.log == "startd"}
        without = sorted(
            name
            for name in self._machines
            if name and not is_address(name) and name.partition(".")[0] not in with_log
        )
        if with_log and without:
            notes.append(
                f"Jobs also ran on {listed(without)}, whose StartLog would say why any were "
                "evicted."
            )
        return notes


def unread(logs: SavedLogs, plugins: Plugins) -> list[str]:
    """What was refused or passed over, and so stands against an all-clear."""
    refused = len(logs.catalogue.unreadable)
    reasons = [skip.reason for skip in logs.catalogue.skipped.values()]
    refused += sum("--time-format" in why or why.startswith(IMPOSTOR) for why in reasons)
    counts = [file.parser.counts for files in logs.by_host.values() for file in files]
    dropped = sum(count.dropped for count in counts)
    garbled = sum(2 * count.unrecognised > count.lines for count in counts)
    spots = {
        f"{plural(refused, 'file')} could not be read.": refused,
        f"{plural(dropped, 'line')} went unread for being too long.": dropped,
        f"Most lines of {plural(garbled, 'file')} were not understood.": garbled,
        "A file with several logs in it was read only in part.": logs.mixtures(),
        "A pattern gave up on some lines.": any(p.search.gave_up for p in plugins.patterns),
    }
    return [spot for spot, applies in spots.items() if applies]


def _damage(file: public.FileRead) -> str:
    name = os.path.basename(file.path)
    if file.dropped:
        lines = plural(file.dropped, "line")
        return f"{name} has {lines} over the limit of {ENTRY_LIMIT >> 20} MiB, which went unread."
    if file.unrecognised > 5 and file.unrecognised * 10 > file.lines and file.log != "events":
        return f"Much of {name} was not understood. Give any DEBUG_TIME_FORMAT with --time-format."
    return ""


def _plugin_notes(plugins: Plugins) -> list[str]:
    notes = [
        f"The plugin {problem.name} did not run: {problem.reason}." for problem in plugins.problems
    ]
    notes += [pattern.search.complaint for pattern in plugins.patterns if pattern.search.gave_up]
    for found in plugins.detectors.values():
        if (health := found.health).errors:
            off = ", and was switched off" if health.switched_off else ""
            notes.append(
                f"The detector {found.name} failed {times(health.errors)}{off}: "
                f"{health.last_error}."
            )
    return notes


def _shown(path: str) -> str:
    here = os.getcwd().rstrip("/") + "/"
    return printable(path.replace(here, "") if here != "/" else path)
