"""A job's or a machine's story, as `explain` prints it."""

from datetime import timedelta
from itertools import groupby

from rich.console import Console

from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.subjects import Subject
from poolwatch.model.words import duration, listed, when
from poolwatch.reports import public
from poolwatch.terminal.printer import Printer, short_host, with_idle_slots

_MOST_RUNS, _MOST_LINES = 20, 60
_ACTORS = {
    "owner": "For {} to mend",
    "site": "The site's to mend",
    "unknown": "Whose to mend, the logs do not show",
    "nobody": "No fault",
}


def print_stories(console: Console, stories: public.Stories, verbose: bool = False) -> None:
    out = Printer(console, verbose)
    for number, story in enumerate(stories.stories):
        if number:
            console.print()
        out.say(str(Subject.of(story.subject)).removesuffix(f"@{UNKNOWN_HOST}"), style="bold")
        if story.summary:
            out.say(" ".join(story.summary), 2)
        _print_setbacks(out, story)
        for finding in () if story.jobs else story.findings:
            console.print()
            out.heading(finding.severity, finding.detector, finding.cause, finding.state)
            out.say(with_idle_slots(finding.summary, finding), 2)
            out.quiet(finding)
            if finding.advice:
                out.labelled("What to do", finding.advice)
            out.steps("Steps", finding.steps)
        if story.runs:
            console.print()
            _print_runs(out, story)
        if story.job_runs:
            console.print()
            _print_job_runs(out, story.job_runs)
        if story.absences:
            console.print()
            _print_absences(out, story.absences)
        _print_timeline(out, story.timeline)
    if stories.missing_partitions:
        out.say(f"No worker answered for {listed(stories.missing_partitions)}.", style="yellow")


def _print_runs(out: Printer, story: public.Story) -> None:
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


def _print_setbacks(out: Printer, story: public.Story) -> None:
    for who, setbacks in groupby(story.setbacks, lambda setback: setback.who):
        out.console.print()
        out.say(_ACTORS[who].format(story.owner), style="bold")
        for setback in setbacks:
            out.say(f"- {setback.summary}", 2, hang=2)
            if setback.advice:
                out.labelled("What to do", setback.advice, 4)


def _print_job_runs(out: Printer, every: list[public.JobRun]) -> None:
    runs = every if out.verbose else every[-_MOST_RUNS:]
    out.say("Jobs that ran here" + f" (the last {len(runs)})" * (runs != every), style="bold")
    out.table(
        ("Started (UTC)", "Job", "Owner", "Ran for", "Ending"),
        (
            (
                when(each.run.started)[:-4],
                f"{each.job}@{short_host(each.schedd)}".removesuffix(f"@{UNKNOWN_HOST}"),
                each.owner,
                duration(timedelta(seconds=each.run.seconds)),
                each.run.ending,
            )
            for each in runs
        ),
    )


def _print_absences(out: Printer, every: list[public.Absence]) -> None:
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


def _print_timeline(out: Printer, timeline: list[public.Quote]) -> None:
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
