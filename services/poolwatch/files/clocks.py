"""Puts the logs of one host on one clock, by the runs that two of them tell of.

Two logs that give one run different times would make two runs of it.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from poolwatch.files.log_file import LogFile
from poolwatch.files.moments import Moments

_TRUST = {"shadow": 0, "schedd": 1, "events": 2}


class Clocks:
    def __init__(self) -> None:
        self.notes: dict[str, None] = {}
        self._moments: dict[LogFile, Moments] = {}

    def line_up(self, files: Iterable[LogFile]) -> None:
        """Call it before reading. A job log is looked at again until another log has its jobs."""
        by_host: dict[str, list[LogFile]] = defaultdict(list)
        for file in files:
            by_host[file.at.host].append(file)
        everything = [file for of_host in by_host.values() for file in of_host]
        for of_host in by_host.values():
            if any(map(_is_open, of_host)):
                self._line_up_host(of_host)
        if not any(file.started for file in everything):
            self._follow_stated_zones(by_host)
        for file in everything:
            if file.at.shift and not file.started:
                self._tell_of(file, by_host[file.at.host])
        self._moments = {
            file: moments
            for file, moments in self._moments.items()
            if file.found and (not file.is_job_log or not file.at.shift_zone)
        }

    def _line_up_host(self, files: list[LogFile]) -> None:
        # What has been sent cannot be moved any more, so such files set the clock.
        ranked = sorted(
            files,
            key=lambda f: (
                not (f.started and (f.at.shift_zone or f.at.kind != "events")),
                f.is_job_log,
                _TRUST.get(f.at.kind, len(_TRUST)),
                not f.started,
                -f.at.first.timestamp(),
            ),
        )
        daemons_started = any(f.started and f.at.kind != "events" for f in files)
        references: list[LogFile] = []
        by_first_job: dict[str, LogFile] = {}
        usual: dict[tuple[str, bool], int] = {}
        for file in ranked:
            at, stated = file.at, file.at.states_zone
            if _is_open(file):
                shift = None
                with suppress(OSError):
                    if at.kind == "events" or (at.kind in _TRUST and not daemons_started):
                        others = [f for f in references if f.at.kind != at.kind or file.is_job_log]
                        if file.is_job_log:
                            job = self._of(file).first_job()
                            twin = by_first_job.setdefault(job, file)
                            others += [twin] * (twin is not file)
                        shift = self._shift_to(file, others)
                guess = usual.get((_group(file), stated), usual.get(("", stated), 0))
                before = at.shift
                file.set_shift(guess if shift is None else shift)
                if shift is not None or at.kind != "events":
                    at.shift_zone = str(file.parser.clock.zone)
                if file.started and at.shift not in (0, before):
                    self._tell_of(file, files)
            if not file.is_job_log or stated:
                usual.setdefault((_group(file), stated), at.shift)
                usual.setdefault(("", stated), at.shift)
            is_reference = not file.is_job_log or (file.started and not daemons_started)
            if at.kind in _TRUST and file.found and is_reference and len(references) < 64:
                references.append(file)

    def _shift_to(self, file: LogFile, references: list[LogFile]) -> int | None:
        own = self._of(file)
        for reference in references:
            if own.begins_like(self._of(reference)):
                return reference.at.shift
            if match := own.match(self._of(reference)):
                return reference.at.shift + match.shift
        return None

    def _follow_stated_zones(self, by_host: dict[str, list[LogFile]]) -> None:
        """A log that states its zone is right, so it is the others that are moved."""
        errors: dict[str, int] = {}
        by_zone: dict[str, set[int]] = defaultdict(set)
        for host, files in by_host.items():
            shifts = {f.at.shift for f in files if f.at.states_zone and f.at.shift_zone}
            if len(shifts) == 1 and not all(f.at.states_zone for f in files):
                errors[host] = shifts.pop()
                by_zone[str(files[0].parser.clock.zone)].add(errors[host])
        for host, files in by_host.items():
            # Hosts that were taken to be in one zone stay together, so that their logs still join.
            shared = by_zone[str(files[0].parser.clock.zone)]
            if error := errors.get(host, next(iter(shared)) if len(shared) == 1 else 0):
                for file in files:
                    file.set_shift(0 if file.at.states_zone else file.at.shift - error)

    def _tell_of(self, file: LogFile, of_host: list[LogFile]) -> None:
        at, zone = file.at, file.parser.clock.zone
        amount = f"{abs(at.shift) / 3600:g} h {'later' if at.shift > 0 else 'earlier'}"
        if not at.states_zone and all(f.at.shift or f.at.states_zone for f in of_host):
            note = (
                f"A log that states its zone shows that the others are not in {zone}, so their "
                f"times were taken to be {amount}. Give their zone with --timezone."
            )
        elif at.states_zone:
            note = (
                f"The logs of {at.host} are not in {zone}, so those that state their zone were "
                f"taken to be {amount} to fit. Give the zone with --timezone {at.host}=ZONE."
            )
        else:
            note = (
                f"{file.parser.file} and other logs of {at.host} have the same runs in different "
                f"time zones, so its times were taken to be {amount}. Nothing says which is right: "
                f"if the others are not in {zone}, give --timezone {at.host}=ZONE."
            )
        self.notes[note] = None

    def _of(self, file: LogFile) -> Moments:
        if file not in self._moments:
            self._moments[file] = Moments(file)
        return self._moments[file]


def _is_open(file: LogFile) -> bool:
    return not file.at.shift_zone and file.has_more


def _group(file: LogFile) -> str:
    return "job log" if file.is_job_log else file.at.kind
