"""How far each source has been applied, so that what is sent twice takes effect once."""

from datetime import timedelta
from heapq import nsmallest

from msgspec.structs import replace

from poolwatch.model.events import Event, FileReadEvent
from poolwatch.storage.checkpoint import SourceOffset
from poolwatch.storage.store import TrackedDict

_INDEX_BITS = 20
_ALWAYS_KEPT = timedelta(days=7).total_seconds()
_UNSEEN = SourceOffset(-1, 0)
MOST_SOURCES = 50_000
"""Beyond this many, a partition forgets the sources that have been quiet the longest."""


class Duplicates:
    """Ask `is_new` of each event of a record, then call `end_record`.

    A file that is sent under its host's short name and under its full name is two sources, each
    the alias of the other.
    """

    def __init__(self, sources: TrackedDict[SourceOffset]) -> None:
        self._sources = sources
        self._positions: dict[str, int] = {}
        self._index_aliases()

    def is_new(self, event: Event) -> bool:
        source, position = event.source, event.offset << _INDEX_BITS | event.index
        last = self._positions.get(source)
        if last is None:
            last = self._positions[source] = self._known(event).position
        if position <= last:
            return False
        self._positions[source] = position
        return True

    def end_record(self, arrived: float) -> None:
        if self._positions:
            for source, position in self._positions.items():
                known = self._sources.get(source) or _UNSEEN
                if position > known.position or arrived != known.arrived:
                    position = position if position > known.position else known.position
                    self._sources.put(source, replace(known, position=position, arrived=arrived))
            self._positions = {}

    def new_lines(self, event: FileReadEvent, arrived: float) -> tuple[int, int, int]:
        """The lines read, unrecognised and dropped that no earlier report has counted."""
        known = self._known(event)
        position, before = known.position, known.read or event.earlier
        if (applied := self._positions.get(event.source, position)) > position:
            position = applied
        if event.elsewhere:
            position = max(position, (event.offset << _INDEX_BITS) - 1)
            now = before = max(before, event.earlier)
        elif (now := (event.lines, event.unrecognised, event.dropped))[0] < before[0]:
            now = before
        self._sources.put(
            event.source, SourceOffset(position, arrived, now, known.alias, known.checksum)
        )
        return (
            now[0] - before[0],
            now[1] - before[1] if now[1] > before[1] else 0,
            now[2] - before[2] if now[2] > before[2] else 0,
        )

    def expire(self, arrived: float) -> None:
        sources = self._sources
        if len(sources) <= MOST_SOURCES:
            return
        quiet = [(s.arrived, n) for n, s in sources.items() if arrived - s.arrived > _ALWAYS_KEPT]
        # A tenth more than needed, so that most sweeps have nothing to do.
        for _, source in nsmallest(len(sources) - MOST_SOURCES * 9 // 10, quiet):
            sources.drop(source)
        if quiet:
            self._index_aliases()

    def _known(self, event: Event) -> SourceOffset:
        """The entry of the event's source, brought up to what its alias has reached."""
        source, sources = event.source, self._sources
        known = sources.get(source) or _UNSEEN
        is_short = "." not in event.host
        alias = event.alias or known.alias or (self._by_alias.get(source, "") if is_short else "")
        if event.checksum and not known.checksum:
            known = replace(known, checksum=event.checksum)
        elif alias == known.alias and alias not in sources:
            return known  # The usual case: nothing is new, and the host has had only one name.
        twin = sources.get(alias)
        if twin and twin.checksum and known.checksum and twin.checksum != known.checksum:
            twin = None
        # Many hosts may have one short name, so its file is the twin of one of theirs only.
        if twin and (is_short or twin.alias in ("", source)):
            known = replace(
                known, position=max(known.position, twin.position), read=max(known.read, twin.read)
            )
            if not twin.alias:
                self._put_with_alias(alias, twin, source)
        if alias and not known.alias:
            return self._put_with_alias(source, known, alias)
        sources.put(source, known)
        return known

    def _put_with_alias(self, source: str, known: SourceOffset, alias: str) -> SourceOffset:
        known = replace(known, alias=alias)
        self._sources.put(source, known)
        self._by_alias[alias] = "" if alias in self._by_alias else source
        return known

    def _index_aliases(self) -> None:
        self._by_alias: dict[str, str] = {}
        """Empty for an alias that several sources have."""
        for source, known in self._sources.items():
            if known.alias:
                self._by_alias[known.alias] = "" if known.alias in self._by_alias else source
