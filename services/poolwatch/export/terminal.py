"""Reports and stories for a terminal. Log text is only ever printed as text."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import groupby

from rich.console import Console
from rich.text import Text

from poolwatch.export import public
from poolwatch.model.findings import subject_name
from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.words import duration, listed, plural, when

_STYLES = {"critical": "bold red", "warning": "bold yellow", "info": "bold blue"}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ADDRESS_PARAMETERS = re.compile(r"(<[^\s?>]+)\?[^\s>]*>")
_STAMP = re.compile(r"^[\d/-]+[ T][\d:.]+ (?:\(pid:\d+\) )?|^\d{10} |(?<=\) )[\d/-]+[ T][\d:.]+Z? ")
_INCIDENTS_IN_FULL = 3
_MOST_INCIDENTS = 12
_MOST_RUNS, _MOST_LINES = 20, 60
_WIDEST_ORIGIN, _NARROWEST_COLUMN = 28, 30
# Wrapping at a space leaves the end of a row empty.
_WRAP_LOSS = 30


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    console.width = min(console.width, 120) if console.is_terminal else 120
    if isinstance(console.file, io.TextIOWrapper):
        # A log may hold characters that the terminal's encoding lacks.
        console.file.reconfigure(errors="replace")
    return console


def safe(text: str) -> str:
    return _CONTROLS.sub(lambda found: " " if found[0] in "\t\n" else "\ufffd", text)


class _Printer:
    def __init__(self, console: Console, verbose: bool) -> None:
        self.console, self.verbose = console, verbose

    def say(self, text: str | Text, indent: int = 0, style: str = "", hang: int = 0) -> None:
        text = Text(safe(text), style) if isinstance(text, str) else text
        for number, line in enumerate(text.wrap(self.console, self.console.width - indent - hang)):
            line.rstrip()
            self.console.print(Text(" " * (indent + hang * bool(number))) + line, soft_wrap=True)

    def labelled(self, label: str, text: str) -> None:
        self.say(Text.assemble((f"{label}: ", "bold"), safe(text)), 2)

    def heading(self, severity: str, detector: str, cause: str, rest: str) -> None:
        words = (severity.upper(), _STYLES[severity]), "  ", (safe(f"{detector}: {cause}"), "bold")
        self.say(Text.assemble(*words, (f"  {safe(rest)}", "dim")))

    def quotes(self, lines: Sequence[public.Quote], indent: int, rows: int = 1) -> None:
        """Unless verbose, each takes at most `rows` rows, and repeats are counted."""
        origins = {(x.host, x.file): self._origin(x) for x in lines}
        width = min(max(map(len, origins.values()), default=0), _WIDEST_ORIGIN)
        for (host, file, text), alike in groupby(lines, lambda x: (x.host, x.file, self._gist(x))):
            first, *repeats = alike
            for line in [first, *repeats] if self.verbose or len(repeats) < 2 else [first]:
                where = f"{when(line.time)[11:19]} {origins[host, file]:{width}}  "
                room = rows * (self.console.width - indent) - len(where) - _WRAP_LOSS * (rows - 1)
                shown = text if self.verbose else _cut_middle(text, room)
                self.say(Text.assemble((where, "dim"), shown), indent, hang=2 * (rows > 1))
            if len(repeats) > 1 and not self.verbose:
                until = when(repeats[-1].time)[11:19]
                self.say(f"{len(repeats):,} more like it, to {until}", indent + width + 11, "dim")

    def table(self, titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """The last column wraps, under itself if there is room."""
        cells = [[safe(cell) for cell in row] for row in (titles, *rows)]
        widths = [max(len(row[n]) for row in cells) for n in range(len(titles) - 1)]
        start = sum(widths) + 2 * len(widths)
        for number, row in enumerate(cells):
            line = "  ".join([*map(str.ljust, row, widths), row[-1]])
            if start + _NARROWEST_COLUMN > self.console.width:
                self.say(line, 2, "" if number else "dim", hang=4)
                continue
            for n, rest in enumerate(
                Text(row[-1]).wrap(self.console, self.console.width - start - 2)
            ):
                lead = " " * start if n else line[:start]
                text = Text(f"  {lead}{rest.plain}".rstrip(), "" if number else "dim")
                self.console.print(text, soft_wrap=True)

    def _origin(self, line: public.Quote) -> str:
        host = "" if line.host == UNKNOWN_HOST else line.host if self.verbose else _short(line.host)
        return safe(f"{host} {line.file}".lstrip())

    def _gist(self, line: public.Quote) -> str:
        text = line.text
        if not self.verbose:
            text = _ADDRESS_PARAMETERS.sub(r"\1>", _STAMP.sub("", text, 1))
        return safe(" ".join(text.split()))


def _cut_middle(text: str, room: int) -> str:
    """A line starts with what happened, and ends with why."""
    room = max(room, _NARROWEST_COLUMN)
    head = room * 2 // 5
    return text if len(text) <= room else f"{text[:head]}…{text[head + 1 - room :]}"


def print_report(console: Console, report: public.Report, verbose: bool = False) -> None:
    out, incidents = _Printer(console, verbose), report.incidents
    if incidents:
        still_open = sum(incident.state == "open" for incident in incidents)
        out.say(
            f"{plural(len(incidents), 'incident')}, {still_open or 'none'} still open.",
            style="bold",
        )
    else:
        out.say("Nothing wrong was found in these logs.", style="bold green")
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
    if report.input:
        console.print()
        _print_input(out, report.input)


def _print_incident(
    out: _Printer,
    incident: public.Incident,
    by_id: dict[str, public.Incident],
    advised: set[str],
    roomy: bool,
) -> None:
    worst = incident.examples[0]
    state = incident.state if incident.open in (0, incident.findings) else f"{incident.open:,} open"
    sure = "" if worst.confidence == "unknown" else f"{worst.confidence}, "
    out.heading(
        incident.severity,
        incident.detector,
        incident.cause,
        f"{sure}{state}, last seen {when(incident.last_seen)}",
    )
    out.say(incident.summary, 2)
    if incident.findings > 1:
        others = [f"{_brief_name(f.subject)} ({f.count:,})" for f in incident.examples[1:]]
        if more := incident.findings - 1 - len(others):
            others.append(f"{more:,} more")
        spread = [f"{_short(name)} ({count:,})" for name, count in incident.machines.items()]
        where = (
            f"; most on {', '.join(spread[:3])}"
            if "job" in worst.subject and len(spread) > 1
            else ""
        )
        out.labelled("Also", listed(others, 9) + where)
    if causes := [by_id[name] for name in incident.caused_by if name in by_id]:
        names = (
            f"{c.detector} on {_brief_name(c.examples[0].subject)}" + "…" * (c.findings > 1)
            for c in causes
        )
        out.labelled("Caused by", listed(names))
    # A consequence is cured at its cause, so its own advice is the first thing to go.
    if incident.advice and (
        out.verbose or ((roomy or not causes) and incident.advice not in advised)
    ):
        out.labelled("What to do", incident.advice)
        advised.add(incident.advice)
    lines = _distinct(worst.evidence, 4 if len(by_id) == 1 else 2 if roomy else 1)
    out.quotes(worst.evidence if out.verbose else lines, 4, rows=2 if len(by_id) == 1 else 1)


def _distinct(lines: list[public.Quote], most: int) -> list[public.Quote]:
    """The latest lines that each say something new."""
    chosen: dict[str, public.Quote] = {}
    for line in reversed(lines):
        chosen.setdefault(re.sub(r"[\d\W]+", "", _STAMP.sub("", line.text, 1))[:30], line)
    return list(chosen.values())[:most][::-1]


def _print_input(out: _Printer, read: public.Input) -> None:
    hosts, lines = {file.host for file in read.files}, sum(file.lines for file in read.files)
    span = f", {when(read.first)[:-4]} to {when(read.last)}" if read.first and read.last else ""
    out.say(
        f"Read {plural(lines, 'line')} in {plural(len(read.files), 'file')} from "
        f"{plural(len(hosts), 'host')}{span}.",
        style="dim",
    )
    for file in read.files if out.verbose else ():
        out.say(
            f"{file.path}: {file.log} log of {file.host}, {plural(file.lines, 'line')}", 2, "dim"
        )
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


def print_stories(console: Console, stories: public.Stories, verbose: bool = False) -> None:
    out = _Printer(console, verbose)
    for number, story in enumerate(stories.stories):
        if number:
            console.print()
        out.say(subject_name(story.subject).removesuffix(f"@{UNKNOWN_HOST}"), style="bold")
        if story.summary:
            out.say(" ".join(story.summary), 2)
        for finding in story.findings:
            console.print()
            out.heading(finding.severity, finding.detector, finding.cause, finding.state)
            out.say(finding.summary, 2)
            if finding.advice:
                out.labelled("What to do", finding.advice)
        if story.runs:
            console.print()
            _print_runs(out, story)
        if story.absences:
            console.print()
            _print_absences(out, story.absences)
        _print_timeline(out, story.timeline)
    if stories.missing_partitions:
        out.say(f"No worker answered for {listed(stories.missing_partitions)}.", style="yellow")


def _print_runs(out: _Printer, story: public.Story) -> None:
    runs = story.runs if out.verbose else story.runs[-_MOST_RUNS:]
    before = story.earlier_runs + len(story.runs) - len(runs)
    out.say(f"Runs (the last {len(runs)})" if before else "Runs", style="bold")
    endings = [f"{run.ending}: {run.reason}" if run.reason else run.ending for run in runs]
    # HTCondor's reasons are long, and a loop repeats them.
    repeated = [n > 0 and run.reason and endings[n] == endings[n - 1] for n, run in enumerate(runs)]
    out.table(
        ("#", "Started (UTC)", "Slot", "Ran for", "Ending"),
        (
            (
                str(before + n + 1),
                when(run.started)[:-4],
                "@".join(filter(None, (run.slot, run.machine))),
                duration(timedelta(seconds=run.seconds)),
                "the same" if repeated[n] else endings[n],
            )
            for n, run in enumerate(runs)
        ),
    )


def _print_absences(out: _Printer, every: list[public.Absence]) -> None:
    absences = every if out.verbose else every[-_MOST_RUNS:]
    out.say("Absences" + f" (the last {len(absences)})" * (absences != every), style="bold")
    out.table(
        ("Dropped (UTC)", "Missing for", "Ads"),
        (
            (
                when(absence.since)[:-4],
                duration(absence.until - absence.since) if absence.until else "still missing",
                f"{absence.ads:,} ({', '.join(absence.daemons)})",
            )
            for absence in absences
        ),
    )


def _print_timeline(out: _Printer, timeline: list[public.Quote]) -> None:
    lines = timeline if out.verbose else timeline[-_MOST_LINES:]
    cut = (
        f", the last {len(lines)} of {len(timeline):,} lines; see --verbose"
        if len(lines) < len(timeline)
        else ""
    )
    for number, (day, of_day) in enumerate(groupby(lines, lambda line: when(line.time)[:10])):
        out.console.print()
        out.say(f"Timeline, {day} (UTC{'' if number else cut})", style="bold")
        out.quotes(list(of_day), 2)


def _short(host: str) -> str:
    return host if host[-1:].isdigit() and host[:1].isdigit() else host.partition(".")[0]


def _brief_name(subject: dict[str, str]) -> str:
    return subject.get("job") or subject_name(subject)
