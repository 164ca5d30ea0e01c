"""How far each source has been applied, so that what is sent twice takes effect once."""

from collections import defaultdict
from heapq import nsmallest
from zlib import crc32

from msgspec.structs import replace

from poolwatch.engine.context import DAY, WEEK
from poolwatch.model.events import Event, FileReadEvent
from poolwatch.model.routing import MANAGER_LOGS, SUBMIT_LOGS
from poolwatch.storage.checkpoint import SourceOffset
from poolwatch.storage.store import TrackedDict

_INDEX_BITS = 20
_ALWAYS_KEPT, _HOUR = WEEK, 3600
_CENTRAL_LOGS = SUBMIT_LOGS | MANAGER_LOGS
_GONE = "gone/"
# Each is one process's own, so no other sends it again.
_OF_A_PROCESS = ("config-", "poll-")
_UNSEEN = SourceOffset(-1, 0)
MOST_SOURCES = 50_000
"""Beyond this many, a partition forgets the sources that have been quiet the longest. It keeps
as many hosts that have gone."""


class Duplicates:
    """Ask `is_new` of each event of a record, then call `end_record`.

    A file that is sent under its host's short name and under its full name is two sources, each
    the alias of the other.

    Machines may come and go daily, each with a file for every slot. So of an execute host that has
    gone, one small entry says which files it had, and until when they were read.
    """

    def __init__(self, sources: TrackedDict[SourceOffset]) -> None:
        self._sources = sources
        self._positions: dict[str, int] = {}
        self._index_aliases()

    def is_new(self, event: Event) -> bool:
        source, position = event.source, event.offset << _INDEX_BITS | event.index
        last = self._positions.get(source)
        if last is None:
            known = self._known(event)
            if self._was_read_before_it_went(event, known):
                return False
            last = self._positions[source] = known.position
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
        elif self._was_read_before_it_went(event, known):
            before = now
        host, files = known.host, known.files
        if not host and event.log not in _CENTRAL_LOGS:
            host, files = _short_name(event), _fingerprint(event, known.alias)
        reached = max(int(event.time.timestamp()), known.reached) if host else 0
        self._sources.put(
            event.source,
            SourceOffset(position, arrived, now, known.alias, known.checksum, host, reached, files),
        )
        return (
            now[0] - before[0],
            now[1] - before[1] if now[1] > before[1] else 0,
            now[2] - before[2] if now[2] > before[2] else 0,
        )

    def expire(self, arrived: float, swept: float) -> None:
        """`swept` is when it was last called. It looks at every source, so only once an hour."""
        if arrived // _HOUR == swept // _HOUR:
            return
        sources = self._sources
        for name in [name for name in sources if name.startswith(_OF_A_PROCESS)]:
            if arrived - sources[name].arrived > _ALWAYS_KEPT:
                sources.drop(name)
        self._fold_gone_hosts(arrived)
        for is_host in True, False:
            alike = [(s.arrived, n) for n, s in sources.items() if n.startswith(_GONE) == is_host]
            if len(alike) > MOST_SOURCES:
                # A tenth more than needed, so that most sweeps have nothing to do.
                for then, name in nsmallest(len(alike) - MOST_SOURCES * 9 // 10, alike):
                    if arrived - then > _ALWAYS_KEPT:
                        sources.drop(name)
        self._index_aliases()

    def _fold_gone_hosts(self, arrived: float) -> None:
        sources = self._sources
        by_host: dict[str, dict[str, SourceOffset]] = defaultdict(dict)
        for name, known in sources.items():
            if known.host:
                by_host[known.host][name] = known
        for host, files in by_host.items():
            heard = max(known.arrived for known in files.values())
            reached = max(known.reached for known in files.values())
            # Saved logs may each end at a time of their own, so only their positions will do.
            if arrived - heard > _ALWAYS_KEPT and abs(heard - reached) < DAY:
                all_known = [*files.values(), sources.get(_GONE + host, _UNSEEN)]
                for name in files:
                    sources.drop(name)
                gone = SourceOffset(
                    position=_UNSEEN.position,
                    arrived=heard,
                    reached=max(known.reached for known in all_known),
                    files=b"".join(sorted({p for known in all_known for p in _pairs(known.files)})),
                )
                sources.put(_GONE + host, gone)

    def _was_read_before_it_went(self, event: Event, known: SourceOffset) -> bool:
        # A file that has a position again goes by that.
        gone = known.position < 0 and self._sources.get(_GONE + _short_name(event))
        return bool(
            gone
            and int(event.time.timestamp()) <= gone.reached
            and _fingerprint(event, known.alias) in _pairs(gone.files)
        )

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


def _short_name(event: Event) -> str:
    return event.host.lower().partition(".")[0]


def _fingerprint(event: Event, alias: str) -> bytes:
    """Two bytes of the file's source under its host's short name, whichever it was sent under."""
    names_the_other = type(event) is FileReadEvent and event.elsewhere
    source = alias if alias and ("." in event.host) != names_the_other else event.source
    return crc32(source.encode()).to_bytes(4)[:2]


def _pairs(files: bytes) -> list[bytes]:
    return [files[start : start + 2] for start in range(0, len(files), 2)]
