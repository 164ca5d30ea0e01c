"""The page as one file, with as much of a report as suits a mail."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from poolwatch.model.job_ranges import JobRange
from poolwatch.model.subjects import Subject
from poolwatch.model.words import listed, plural
from poolwatch.reports import public
from poolwatch.reports.knobs import Knobs
from poolwatch.reports.listings import make_listings
from poolwatch.reports.machine_table import machine_part, machine_table
from poolwatch.reports.partitions import Stages
from poolwatch.reports.policy import Policy
from poolwatch.reports.stories import StoryReader
from poolwatch.reports.tables import MachineQuery, MachineTable
from poolwatch.web.page.document import standalone_page
from poolwatch.web.page.plain import plain_report

MOST_INCIDENTS, MOST_FINDINGS, MOST_STORIES = 100, 1000, 200
_BYTES_EACH = 1_000_000
"""For each of incidents, findings and stories."""
_MOST_LINES, _MOST_NAMES, _MOST_RUNS = 100, 100, 15
_LONGEST_LINE, _MOST_MACHINES = 1000, 1000
_T = TypeVar("_T")


class _Attachment(msgspec.Struct):
    report: public.Report
    stories: list[public.Story]
    left_out: str
    hit: dict[str, tuple[tuple[JobRange, ...], tuple[str, ...]]]
    """By finding, the jobs and the owners that it hit, for the search."""
    pool: MachineTable


def html_report(report: public.Report, stages: Stages, policy: Policy, knobs: Knobs) -> str:
    incidents = _within(map(_clipped_incident, report.incidents), MOST_INCIDENTS)
    in_turn = _within(map(_clipped, _in_turn(report.findings, incidents)), MOST_FINDINGS)
    chosen = {f.id: f for f in (*in_turn, *(f for i in incidents for f in i.examples))}
    findings = [chosen[finding.id] for finding in report.findings if finding.id in chosen]
    reader = StoryReader(stages)
    reader.expect_many()
    waiting = _within(report.waiting, MOST_INCIDENTS)
    idle = (Subject("job", job, group.schedd) for group in waiting for job in group.jobs)
    subjects = list(dict.fromkeys([*_subjects(chosen.values(), reader.machines()), *idle]))
    told = _within(
        (
            [_clipped_story(story) for story in reader.stories(policy, subject, (), knobs).stories]
            for subject in subjects
        ),
        MOST_STORIES,
    )
    shown = replace(
        report,
        findings=findings,
        incidents=incidents,
        waiting=waiting,
        jobs=report.jobs and _clipped_jobs(report.jobs),
        omitted=report.total - len(findings),
        omitted_incidents=report.omitted_incidents + len(report.incidents) - len(incidents),
        input=report.input and _clipped_input(report.input),
    )
    stories = {tuple(story.subject.values()): story for some in told for story in some}
    left_out = _left_out(shown, len(subjects) - len(told), len(report.waiting) - len(waiting))
    headers = (stage.store.saved.headers.get(name) for stage in stages.values() for name in chosen)
    hit = {header.id: (header.jobs, header.owners) for header in headers if header and header.jobs}
    return standalone_page(
        f"poolwatch report: {report.pool}",
        _Attachment(shown, list(stories.values()), left_out, hit, _pool(stages, policy)),
        plain_report(shown, left_out),
    )


def _pool(stages: Stages, policy: Policy) -> MachineTable:
    make_listings(stages, "slots", None)
    query = MachineQuery(order="state", limit=_MOST_MACHINES)
    table = machine_table(query, [machine_part(stages, query, policy.retired)])
    if table.omitted:
        table.notes.append("This file holds only these. `poolwatch list machines` gives all.")
    return table


def _within(items: Iterable[_T], most: int, room: int = _BYTES_EACH) -> list[_T]:
    taken, size = list[_T](), 0
    for item in items:
        taken.append(item)
        encoded = msgspec.json.encode(item)
        # The document spells each "<" in six bytes.
        size += len(encoded) + 5 * encoded.count(b"<")
        if len(taken) >= most or size >= room:
            break
    return taken


def _in_turn(
    findings: list[public.Finding], incidents: list[public.Incident]
) -> list[public.Finding]:
    """The worst of each incident, then the next of each, so that a large one crowds out none."""
    shown, seen = {incident.id for incident in incidents}, Counter[str]()
    turns = []
    for finding in findings:
        if finding.incident in shown and seen[finding.incident] < MOST_FINDINGS:
            seen[finding.incident] += 1
            turns.append((seen[finding.incident], finding))
    return [finding for _, finding in sorted(turns, key=lambda turn: turn[0])]


def _subjects(findings: Iterable[public.Finding], machines: list[str]) -> Iterator[Subject]:
    for about in (finding.subject for finding in findings):
        if "job" in about:
            yield Subject("job", about["job"], about.get("schedd", ""))
        elif "machine" in about:
            yield Subject("machine", about["machine"])
    for name in machines:
        yield Subject("machine", name)


def _left_out(report: public.Report, stories: int, waiting: int) -> str:
    parts = [
        plural(report.omitted_incidents, "incident") if report.omitted_incidents else "",
        plural(report.omitted, "finding") if report.omitted else "",
        f"{plural(waiting, 'group')} of idle jobs" if waiting else "",
        f"the timelines of {plural(stories, 'subject')}" if stories else "",
    ]
    if not any(parts):
        return ""
    return (
        f"To stay small, this file leaves out {listed(parts)}. Each incident's counts are whole. "
        "`poolwatch analyze --format json` gives every finding, and `poolwatch explain` any "
        "timeline."
    )


def _clipped_jobs(jobs: public.Jobs) -> public.Jobs:
    groups = _within(jobs.groups, MOST_INCIDENTS, _BYTES_EACH // 4)
    omitted = jobs.omitted_groups + len(jobs.groups) - len(groups)
    return replace(jobs, groups=groups, omitted_groups=omitted)


def _clipped_incident(incident: public.Incident) -> public.Incident:
    return replace(incident, examples=[_clipped(finding) for finding in incident.examples])


def _clipped(finding: public.Finding) -> public.Finding:
    return replace(finding, evidence=_clipped_lines(finding.evidence))


def _clipped_story(story: public.Story) -> public.Story:
    cut = len(story.timeline) > _MOST_LINES
    note = f"This file has only the last {_MOST_LINES} of its {len(story.timeline):,} log lines."
    return replace(
        story,
        summary=story.summary + [note] * cut,
        findings=[_clipped(finding) for finding in story.findings[:_MOST_NAMES]],
        job_runs=[replace(j, run=replace(j.run, reason="")) for j in story.job_runs[-_MOST_RUNS:]],
        timeline=_clipped_lines(story.timeline[-_MOST_LINES:]),
    )


def _clipped_lines(lines: list[public.Quote]) -> list[public.Quote]:
    return [
        replace(x, text=x.text[:_LONGEST_LINE] + "…") if len(x.text) > _LONGEST_LINE else x
        for x in lines
    ]


def _clipped_input(read: public.Input) -> public.Input:
    """A mail's reader needs to know what limits the diagnosis, and not each path."""
    hosts, lines = {file.host for file in read.files}, sum(file.lines for file in read.files)
    notes = [
        f"Read {plural(lines, 'line')} in {plural(len(read.files), 'file')} from "
        f"{plural(len(hosts), 'host')}.",
        *read.notes[:_MOST_NAMES],
    ]
    if more := read.notes[_MOST_NAMES:]:
        notes.append(f"The terminal report has {plural(len(more), 'more note')}.")
    return replace(read, files=[], skipped={}, notes=notes)
