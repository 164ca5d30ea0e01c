"""Lines up what a submit host's logs say of the same runs."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct

from poolwatch.model.history import FOREVER
from poolwatch.model.ids import is_address
from poolwatch.state.jobs.log import JobLog, LoggedRun

_ByLog = dict[str, LoggedRun]
"""One run, by the kind of log. The most trusted comes first."""

TRUST = {"events": 0, "shadow": 1, "schedd": 2}
_SLACK = timedelta(seconds=2)
# Logs say "evicted" of a hold, a removal, a retry and a lost connection too, so the log that
# says anything more particular is right.
_ENDINGS = ("unknown", "evicted", "exception", "completed", "lost", "requeued", "removed", "held")
_RANK = {"running": 0} | {outcome: rank for rank, outcome in enumerate(_ENDINGS, 2)}
_SILENT_RANK, _STATED_RANK = 1, 20


class AlignedRun(Struct, gc=False):
    """A run by the submit host's logs alone."""

    by_log: _ByLog
    ending: LoggedRun
    """The one that says best how it ended."""
    start: datetime
    machine: str
    slot: str


def align(logs: Iterable[JobLog]) -> list[AlignedRun]:
    """`logs` must come in order of trust, which is also the order of how late each logs a start."""
    runs: list[_ByLog] = []
    leading: list[LoggedRun] = []
    for log in logs:
        if not runs:
            runs, leading = [{log.kind: other} for other in log.runs], log.runs
        elif len(runs) == len(leading) and _agree(leading, log.runs):
            for run, other in zip(runs, log.runs, strict=True):
                _add(run, log.kind, other)
        else:
            runs = _merge(runs, log)
    return list(map(_aligned, runs))


def _aligned(by_log: _ByLog) -> AlignedRun:
    best, start, machine, slot = -1, None, "", ""
    for run in by_log.values():
        if run.silent:
            rank = _SILENT_RANK
        elif run.cause and run.outcome == "evicted":
            rank = _STATED_RANK
        else:
            rank = _RANK[run.outcome]
        if rank > best:
            best, ending = rank, run
        if start is None and run.began:
            start = run.start
        if not machine or (run.slot and run.machine != machine and is_address(machine)):
            machine = run.machine or machine
        slot = slot or run.slot
    return AlignedRun(by_log, ending, start or ending.start, machine, slot)


def _agree(known: list[LoggedRun], theirs: list[LoggedRun]) -> bool:
    """The usual case, which needs no search: as many runs, and each ends at the same time."""
    if len(known) != len(theirs):
        return False
    for one, other in zip(known, theirs, strict=True):
        if one.until != other.until or not (one.until or abs(one.start - other.start) <= _SLACK):
            return False
    return True


def _add(run: _ByLog, kind: str, other: LoggedRun) -> None:
    # Of two event logs, the one that knows how the run ended counts.
    known = run.setdefault(kind, other)
    if known is not other and _knows(other) > _knows(known):
        run[kind] = other


def _merge(runs: list[_ByLog], log: JobLog) -> list[_ByLog]:
    merged, theirs, kind = list[_ByLog](), log.runs, log.kind
    firsts = [next(iter(run.values())) for run in runs]
    i = j = 0
    while i < len(runs) and j < len(theirs):
        known, other = firsts[i], theirs[j]
        misfit = _misfit(known, other)
        if misfit is None:
            run_first = known.start <= other.start
        elif misfit and i + 1 < len(runs) and _better(firsts[i + 1], other, misfit):
            run_first = True
        elif misfit and j + 1 < len(theirs) and _better(known, theirs[j + 1], misfit):
            run_first = False
        else:
            _add(runs[i], kind, other)
            merged.append(runs[i])
            i, j = i + 1, j + 1
            continue
        if run_first:
            merged.append(runs[i])
            i += 1
        else:
            _add_alone(merged, kind, other)
            j += 1
    merged += runs[i:]
    for other in theirs[j:]:
        _add_alone(merged, kind, other)
    return merged


def _add_alone(merged: list[_ByLog], kind: str, other: LoggedRun) -> None:
    """A run that only this log has, unless a more trusted log shows the last run going on."""
    if merged:
        known_kind, known = next(iter(merged[-1].items()))
        going_on = known.until and not known.silent and other.start + _SLACK < known.until
        if going_on and known_kind != kind:
            if kind in merged[-1] and merged[-1][kind].silent:
                merged[-1][kind] = other
            return
    merged.append({kind: other})


def _misfit(known: LoggedRun, other: LoggedRun) -> float | None:
    """None if they cannot be the same run, else how many seconds they disagree by."""
    if known.start > (other.until or FOREVER) + _SLACK:
        return None
    if other.start > (known.until or FOREVER) + _SLACK:
        return None
    if known.began and other.began and known.start < other.start - _SLACK:
        return None
    if known.until and other.until and not (known.silent or other.silent):
        return abs((known.until - other.until).total_seconds())
    return abs((known.start - other.start).total_seconds())


def _better(known: LoggedRun, other: LoggedRun, than: float) -> bool:
    misfit = _misfit(known, other)
    return misfit is not None and misfit < than and than > _SLACK.total_seconds()


def _knows(other: LoggedRun) -> tuple[bool, ...]:
    ended = other.outcome != "running" and not other.silent
    # A DAG's node log leaves out the transfers.
    timed = other.usage is not None and other.usage.input_seconds is not None
    return ended, other.outcome in ("held", "removed"), other.began, bool(other.hint), timed
