"""Lets workers know a file that is shipped again under its host's other name, short or full."""

import time
from collections.abc import Iterable, Mapping

from msgspec.structs import astuple

from poolwatch.files.log_file import LogFile
from poolwatch.model.events import Event, FileReadEvent
from poolwatch.model.routing import StagePartition, route

# Workers pay by the record, and these go to a partition that the host does not otherwise write to.
_TELL_EVERY = 120


class Aliases:
    def __init__(self, files: Mapping[str, LogFile], partitions: int) -> None:
        self._files, self._partitions = files, partitions
        self._told: dict[str, int] = {}
        self._next = 0.0

    def route(self, events: Iterable[Event]) -> dict[StagePartition, list[Event]]:
        """The events for each partition. The first of each file there has its alias."""
        routed = route(events, self._partitions)
        for record in routed.values():
            for source, first in {event.source: event for event in reversed(record)}.items():
                if file := self._files.get(source):
                    first.alias, first.checksum = file.at.alias, file.at.checksum
        return routed

    def progress(self, now: bool = False) -> dict[StagePartition, list[Event]]:
        """How far files have been sent, for the partition that would get them under the other name.

        It goes by the positions that were last saved, as all before them has been acknowledged.
        """
        if not now and time.monotonic() < self._next:
            return {}
        self._next = time.monotonic() + _TELL_EVERY
        routed: dict[StagePartition, list[Event]] = {}
        told, self._told = self._told, {}
        for source, file in self._files.items():
            at = file.at
            if file.saved.offset != at.offset:
                continue
            self._told[source] = at.offset
            if at.offset == told.get(source, 0) or ("." in at.host and not at.alias_host):
                continue
            report = FileReadEvent(
                file.reached, at.alias_host or at.host, file.parser.file, source, at.offset, "",
                at.kind, 0, 0, 0, astuple(file.parser.counts),
                elsewhere=True, alias=at.alias, checksum=at.checksum,
            )  # fmt: skip
            # A full name that nothing gives could belong to any partition.
            everywhere: list[StagePartition] = [
                ("slots", number) for number in range(self._partitions)
            ]
            for place in route([report], self._partitions) if at.alias_host else everywhere:
                routed.setdefault(place, []).append(report)
        return routed
