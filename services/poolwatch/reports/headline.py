"""The first sentence of a report. It is an all-clear only if nothing stands against that."""

import time
from collections.abc import Sequence

from msgspec import Struct

from poolwatch.model.span import Span
from poolwatch.model.watermarks import HostWatermark
from poolwatch.model.words import listed, plural
from poolwatch.reports import public
from poolwatch.reports.overruled import overruled_in, overruled_notes
from poolwatch.storage.checkpoint import SavedState

# A host that is followed reports at least once a minute.
_SILENT_AFTER = 180
_MOST_HOSTS = 50
_TROUBLES = {
    "silent": "Nothing has come from {} for over 3 minutes.",
    "empty": "No log can be found on {}.",
    "unreadable": "Some logs on {} have gone or cannot be read.",
}


class Reading(Struct):
    """How the reading of logs goes, by one process's partitions."""

    has_logs: bool = True
    troubles: dict[str, list[str]] = {}
    """Some of the hosts that have each."""
    overruled: dict[str, int] = {}


def reading_of(saved: Sequence[SavedState]) -> Reading:
    latest: dict[str, HostWatermark] = {}
    for partition in saved:
        for host, mark in partition.watermarks.items():
            if host not in latest or mark.arrived > latest[host].arrived:
                latest[host] = mark
    reading, now = Reading(has_logs=False, overruled=overruled_in(saved)), time.time()
    for host, mark in latest.items():
        silent = mark.basis == "clock" and now - mark.arrived > _SILENT_AFTER
        reading.has_logs |= bool(mark.logs) and not silent
        if silent:
            trouble = "silent" if mark.logs else ""
        else:
            trouble = "unreadable" if mark.unreadable else "" if mark.logs else "empty"
        if trouble and len(hosts := reading.troubles.setdefault(trouble, [])) < _MOST_HOSTS:
            hosts.append(host)
    return reading


def blind_spots(readings: Sequence[Reading], retired: set[str]) -> list[str]:
    spots = [
        words.format(listed(hosts))
        for trouble, words in _TROUBLES.items()
        if (
            hosts := sorted(
                {host for r in readings for host in r.troubles.get(trouble, ())} - retired
            )
        )
    ]
    spots += overruled_notes(reading.overruled for reading in readings)
    return spots if any(r.has_logs for r in readings) else ["No log is being read.", *spots]


def set_headline(report: public.Report) -> None:
    incidents, jobs = report.incidents, report.jobs
    amiss = sum(g.count for g in jobs.groups if g.outcome != "completed") if jobs else 0
    report.all_clear = False
    if count := len(incidents) + report.omitted_incidents:
        still_open = sum(incident.state == "open" for incident in incidents)
        report.headline = f"{plural(count, 'incident')}, {still_open or 'none'} still open."
    elif stuck := sum(group.count for group in report.waiting if group.stuck):
        others = f", and {amiss:,} did not complete" * bool(amiss)
        report.headline = f"{plural(stuck, 'idle job')} cannot start as things are{others}."
    elif jobs and amiss:
        amiss = max(amiss, jobs.failed + jobs.held + jobs.removed)
        report.headline = f"{plural(amiss, 'job')} did not complete. No incident was found."
    elif report.blind_spots or report.missing_partitions:
        report.headline = "No incident was found, but some or all logs could not be read."
    elif report.observations:
        report.headline = "These logs hold too little for a finding. This is what they show."
    elif report.input and report.input.pasted and not report.waiting:
        report.headline = "These excerpts show no fault, but are too short to rule one out."
    elif jobs and jobs.groups:
        report.headline = "No incident was found, but some jobs were held or failed on the way."
    elif jobs and (unknown := _undecided(jobs)):
        report.headline = f"No incident was found, but {unknown}."
    elif any(group.cause in ("no_match", "unknown") for group in report.waiting):
        report.headline = "No incident was found, but these ads do not show why some jobs wait."
    elif (
        report.input
        and not (report.input.first or (jobs and jobs.summary))
        and any(file.log == "ads" for file in report.input.files)
    ):
        report.headline = "No incident was found, but slot ads alone cannot show one."
    else:
        report.headline, report.all_clear = "Nothing wrong was found in these logs.", True
    if span := Span(report.since, report.until):
        words = str(span)
        report.headline = f"{words[0].upper()}{words[1:]}: {report.headline}"


def _undecided(jobs: public.Jobs) -> str:
    if jobs.held:
        return f"{plural(jobs.held, 'job')} {'is' if jobs.held == 1 else 'are'} held"
    if jobs.without_status:
        return f"these logs do not say whether {plural(jobs.without_status, 'job')} succeeded"
    # A queue is no fault while its jobs get their turn.
    if jobs.waiting and not jobs.running:
        return f"{plural(jobs.waiting, 'job')} {'is' if jobs.waiting == 1 else 'are'} still waiting"
    return ""
