"""Says for which times a submit host's daemons have logged all that they did.

The engine sets job logs against those times, in `state/jobs/overruling.py`.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from poolwatch.files.log_file import LogFile
from poolwatch.logs.schedd import ScheddParser
from poolwatch.model.events import Covered, Event, JobSubmittedEvent
from poolwatch.model.history import FOREVER

_FILES_OF_A_LOG = 4
# A daemon touches its log every minute, even with nothing to say.
_IN_USE = timedelta(minutes=5)


def covered_by(files: list[LogFile], reached: datetime, following: bool) -> tuple[Covered, ...]:
    """`files` are one host's, and have been read up to `reached`."""
    whole = sorted(filter(_is_witness, files), key=lambda file: file.at.first)
    whole = [file for file in whole if file.at.first <= reached]
    if not whole:
        return ()
    # The ShadowLog is silent while jobs run, so the SchedLog shows that it was still in use.
    last = max(file.reached for file in whole)
    changed = max(file.found.modified for file in whole if file.found)
    if following and reached.timestamp() - changed < _IN_USE.total_seconds():
        last = reached
    own_name = max((file.at.own_name for file in files if not file.is_job_log), default="")
    covered = []
    for kind in "shadow", "schedd":
        own = [file for file in whole if file.at.kind == kind][-_FILES_OF_A_LOG:]
        is_newest = own and not any(
            f.at.kind == kind and f.at.first > own[-1].at.first for f in files
        )
        for file in own:
            goes_on = file is own[-1] and is_newest and not file.parser.sealed
            # A schedd that has died says nothing until it is back, while its shadows go on.
            until = last if goes_on and kind == "shadow" else file.reached
            covered.append(Covered(kind, _since(file), min(until, reached), own_name))
    return tuple(covered)


def schedd_logs(files: Iterable[LogFile]) -> dict[str, list[LogFile]]:
    by_host: dict[str, list[LogFile]] = {}
    for file in files:
        if file.at.kind == "schedd":
            by_host.setdefault(file.at.host, []).append(file)
    return by_host


def note_schedd_life(events: list[Event], schedds: list[LogFile], following: bool) -> None:
    """Give the submits in a job's own log the time since which their schedd has been running."""
    newest = max(schedds, key=lambda file: file.at.first)
    for file in filter(_is_witness, schedds):
        is_current = following and file is newest and not (file.has_more or file.parser.sealed)
        since, until = _since(file), FOREVER if is_current else file.reached
        for event in events:
            if type(event) is JobSubmittedEvent and since <= event.time <= until:
                event.schedd_since = since


def _is_witness(file: LogFile) -> bool:
    is_read = file.found is not None and file.started and not file.error
    return file.at.kind in ("shadow", "schedd") and file.at.whole and is_read


def _since(file: LogFile) -> datetime:
    started = file.parser.memory.started if isinstance(file.parser, ScheddParser) else None
    return max(file.at.first, started or file.at.first)
