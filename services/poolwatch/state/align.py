"""Lines up the reports that a submit host's logs give of the same runs."""

from collections.abc import Iterable
from datetime import timedelta

from poolwatch.model.history import FOREVER
from poolwatch.state.job_log import JobLog, Report

Sighting = dict[str, Report]
"""One run, as each kind of log reports it. The most trusted report comes first."""

TRUST = {"events": 0, "shadow": 1, "schedd": 2}
_SLACK = timedelta(seconds=2)


def align(logs: Iterable[JobLog]) -> list[Sighting]:
    """`logs` must come in order of trust, which is also the order of how late each logs a start."""
    runs: list[Sighting] = []
    leading: list[Report] = []
    for log in logs:
        if not runs:
            runs, leading = [{log.kind: report} for report in log.reports], log.reports
        elif len(runs) == len(leading) and _agree(leading, log.reports):
            for run, report in zip(runs, log.reports, strict=True):
                _add(run, log.kind, report)
        else:
            runs = _merge(runs, log)
    return runs


def _agree(known: list[Report], reports: list[Report]) -> bool:
    """The usual case, which needs no search: as many runs, and each ends at the same time."""
    if len(known) != len(reports):
        return False
    for one, other in zip(known, reports, strict=True):
        if one.until != other.until or not (one.until or abs(one.start - other.start) <= _SLACK):
            return False
    return True


def _add(run: Sighting, kind: str, report: Report) -> None:
    # Of two event logs, the one that knows how the run ended counts.
    known = run.setdefault(kind, report)
    if known is not report and _knows(report) > _knows(known):
        run[kind] = report


def _merge(runs: list[Sighting], log: JobLog) -> list[Sighting]:
    merged, reports, kind = list[Sighting](), log.reports, log.kind
    firsts = [next(iter(run.values())) for run in runs]
    i = j = 0
    while i < len(runs) and j < len(reports):
        known, report = firsts[i], reports[j]
        misfit = _misfit(known, report)
        if misfit is None:
            run_first = known.start <= report.start
        elif misfit and i + 1 < len(runs) and _better(firsts[i + 1], report, misfit):
            run_first = True
        elif misfit and j + 1 < len(reports) and _better(known, reports[j + 1], misfit):
            run_first = False
        else:
            _add(runs[i], kind, report)
            merged.append(runs[i])
            i, j = i + 1, j + 1
            continue
        if run_first:
            merged.append(runs[i])
            i += 1
        else:
            _add_alone(merged, kind, report)
            j += 1
    merged += runs[i:]
    for report in reports[j:]:
        _add_alone(merged, kind, report)
    return merged


def _add_alone(merged: list[Sighting], kind: str, report: Report) -> None:
    """A run that only this log has, unless a more trusted log shows the last run going on."""
    if merged:
        known_kind, known = next(iter(merged[-1].items()))
        going_on = known.until and not known.silent and report.start + _SLACK < known.until
        if going_on and known_kind != kind:
            if kind in merged[-1] and merged[-1][kind].silent:
                merged[-1][kind] = report
            return
    merged.append({kind: report})


def _misfit(known: Report, report: Report) -> float | None:
    """None if they cannot be the same run, else how many seconds they disagree by."""
    if known.start > (report.until or FOREVER) + _SLACK:
        return None
    if report.start > (known.until or FOREVER) + _SLACK:
        return None
    if known.began and report.began and known.start < report.start - _SLACK:
        return None
    if known.until and report.until and not (known.silent or report.silent):
        return abs((known.until - report.until).total_seconds())
    return abs((known.start - report.start).total_seconds())


def _better(known: Report, report: Report, than: float) -> bool:
    misfit = _misfit(known, report)
    return misfit is not None and misfit < than and than > _SLACK.total_seconds()


def _knows(report: Report) -> tuple[bool, bool, bool, bool]:
    ended = report.outcome != "running" and not report.silent
    return ended, report.outcome in ("held", "removed"), report.began, bool(report.hint)
