"""A report, as `analyze` prints it."""

import re
from collections import Counter
from datetime import timedelta

from rich.console import Console

from poolwatch.model.subjects import Subject
from poolwatch.model.words import listed, plural, when
from poolwatch.reports import public
from poolwatch.terminal.observations import print_observations
from poolwatch.terminal.outcomes import print_jobs
from poolwatch.terminal.printer import STAMP, Printer, short_host, with_idle_slots
from poolwatch.terminal.waiting import print_waiting

_INCIDENTS_IN_FULL = 3
_MOST_INCIDENTS = 12


def print_report(console: Console, report: public.Report, verbose: bool = False) -> None:
    out, incidents = Printer(console, verbose), report.incidents
    out.say(report.headline, style="bold green" if report.all_clear else "bold")
    by_id = {incident.id: incident for incident in incidents}
    advised: set[str] = set()
    for incident in incidents if verbose else incidents[:_MOST_INCIDENTS]:
        console.print()
        _print_incident(out, incident, by_id, advised, len(incidents) <= _INCIDENTS_IN_FULL)
        if verbose and incident.findings > 1:
            for finding in report.findings:
                if finding.incident == incident.id:
                    out.say(f"- {finding.summary}", 2, hang=2)
    if not verbose and len(incidents) > _MOST_INCIDENTS:
        rest = Counter(incident.detector for incident in incidents[_MOST_INCIDENTS:])
        console.print()
        out.say(f"And {listed((f'{n} {name}' for name, n in rest.items()), 9)}: see --verbose.")
    if report.waiting:
        console.print()
        print_waiting(out, report.waiting)
    print_observations(out, report.observations)
    if report.jobs and report.jobs.summary:
        console.print()
        print_jobs(out, report, advised)
    for spot in () if report.input else report.blind_spots:
        out.say(spot, style="yellow")
    if report.missing_partitions:
        out.say(f"No worker answered for {listed(report.missing_partitions)}.", style="yellow")
    if report.input:
        console.print()
        _print_input(out, report.input)


def _print_incident(
    out: Printer,
    incident: public.Incident,
    by_id: dict[str, public.Incident],
    advised: set[str],
    roomy: bool,
) -> None:
    worst = incident.examples[0]
    state = incident.state if incident.open in (0, incident.findings) else f"{incident.open:,} open"
    sure = "" if worst.confidence == "unknown" else f"{worst.confidence}, "
    is_long = incident.last_seen - incident.first_seen > timedelta(hours=1)
    began = f"from {when(incident.first_seen)[:-7]}, " * is_long
    out.heading(
        incident.severity,
        incident.detector,
        incident.cause,
        f"{sure}{state}, {began}last seen {when(incident.last_seen)}",
    )
    out.say(with_idle_slots(incident.summary, worst), 2)
    if incident.findings == 1 and (roomy or out.verbose):
        out.quiet(worst)
    if incident.findings > 1:
        rest = [f for f in incident.examples[1:] if not _is_named(f, incident)]
        others = [f"{Subject.of(f.subject).short} ({f.count:,})" for f in rest]
        if more := incident.findings - len(incident.examples):
            others.append(f"{more:,} more")
        spread = [f"{short_host(name)} ({count:,})" for name, count in incident.machines.items()]
        where = (
            f"; most on {', '.join(spread[:3])}"
            if "job" in worst.subject and len(spread) > 1
            else ""
        )
        if others:
            out.labelled("Also", listed(others, 9) + where)
    if causes := [by_id[name] for name in incident.caused_by if name in by_id]:
        names = (
            f"{c.detector} on {Subject.of(c.examples[0].subject).short}" + "…" * (c.findings > 1)
            for c in causes
        )
        out.labelled("Caused by", listed(names))
    if incident.changes:
        changes = " ".join(change.summary for change in incident.changes)
        out.labelled("Shortly before, maybe by chance", changes)
    # A consequence is cured at its cause, so its own advice is the first thing to go.
    if incident.advice and (
        out.verbose or ((roomy or not causes) and incident.advice not in advised)
    ):
        out.labelled("What to do", incident.advice)
        if worst.steps and any(c.examples[0].steps == worst.steps for c in causes):
            out.labelled("Steps", "Those of its cause.")
        elif out.verbose or len(advised) < _INCIDENTS_IN_FULL:
            whose = f" for {worst.subject_name}" * (incident.findings > 1)
            out.steps(f"Steps{whose}", worst.steps)
        elif worst.steps:
            out.say("--verbose shows the steps.", 2, "dim")
        advised.add(incident.advice)
    lines = _distinct(worst.evidence, 4 if len(by_id) == 1 else 2 if roomy else 1)
    out.quotes(worst.evidence if out.verbose else lines, 4, rows=2 if len(by_id) == 1 else 1)


def _is_named(finding: public.Finding, incident: public.Incident) -> bool:
    return f"The worst: {finding.summary} Still open: " in incident.summary


def _distinct(lines: list[public.Quote], most: int) -> list[public.Quote]:
    """The latest lines that each say something new."""
    chosen: dict[str, public.Quote] = {}
    for line in reversed(lines):
        chosen.setdefault(re.sub(r"[\d\W]+", "", STAMP.sub("", line.text, 1))[:30], line)
    return list(chosen.values())[:most][::-1]


def _print_input(out: Printer, read: public.Input) -> None:
    hosts, lines = (
        {file.host for file in read.files if file.host},
        sum(file.lines for file in read.files),
    )
    span = f", {when(read.first)[:-4]} to {when(read.last)}" if read.first and read.last else ""
    paths = {file.path for file in read.files}
    origin = f" from {plural(len(hosts), 'host')}" if hosts else ""
    out.say(
        f"Read {plural(lines, 'line')} in {plural(len(paths), 'file')}{origin}{span}.",
        style="dim",
    )
    for file in read.files if out.verbose else ():
        what = "ads" if file.log == "ads" else f"{file.log} log of {file.host}"
        out.say(f"{file.path}: {what}, {plural(file.lines, 'line')}", 2, "dim")
    by_reason: dict[str, list[str]] = {}
    for path, reason in read.skipped.items():
        by_reason.setdefault(reason, []).append(path if out.verbose else path.rpartition("/")[2])
    for reason, names in list(by_reason.items())[: None if out.verbose else 5]:
        out.say(
            f"Skipped {listed(names, len(names) if out.verbose else 3)}: {reason}.", style="dim"
        )
    if unclear := [file for file in read.files if file.unrecognised]:
        count, file = sum(file.unrecognised for file in unclear), unclear[0]
        out.say(
            f"Did not understand {plural(count, 'line')}, such as this in "
            f"{file.path.rpartition('/')[2]}: {file.first_unrecognised[:70]}",
            style="dim",
        )
    for note in read.notes:
        out.say(note, style="yellow")
