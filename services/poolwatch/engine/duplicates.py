"""How far each source has been applied, so that what is sent twice takes effect once."""

from datetime import timedelta

from poolwatch.engine.store import Source, Table
from poolwatch.model.events import Event, FileRead

_INDEX_BITS = 20
_KEEP = timedelta(days=7).total_seconds()


class Duplicates:
    """Ask `is_new` of each event of a record, then call `end_record`."""

    def __init__(self, sources: Table[Source]) -> None:
        self._sources = sources
        self._positions: dict[str, int] = {}

    def is_new(self, event: Event) -> bool:
        source, position = event.source, event.offset << _INDEX_BITS | event.index
        last = self._positions.get(source)
        if last is None:
            known = self._sources.get(source)
            last = known.position if known else -1
        if position <= last:
            return False
        self._positions[source] = position
        return True

    def end_record(self, arrived: float) -> None:
        for source, position in self._positions.items():
            known = self._sources.get(source)
            self._sources.put(source, Source(position, arrived, known.read if known else ()))
        self._positions.clear()

    def new_lines(self, event: FileRead, arrived: float) -> tuple[int, ...]:
        """The lines read, unrecognised and dropped that no earlier report has counted."""
        known = self._sources.get(event.source)
        now = event.lines, event.unrecognised, event.dropped
        before = known.read if known and known.read else event.earlier
        if now[0] < before[0]:
            return 0, 0, 0
        self._sources.put(event.source, Source(known.position if known else -1, arrived, now))
        return tuple(max(new - old, 0) for new, old in zip(now, before, strict=True))

    def expire(self, arrived: float) -> None:
        sources = self._sources
        for source in [name for name, known in sources.items() if arrived - known.arrived > _KEEP]:
            sources.drop(source)
