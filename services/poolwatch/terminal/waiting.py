"""Why the idle jobs whose ads were given wait, as `analyze` prints it."""

from datetime import timedelta

from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.words import duration, listed, plural
from poolwatch.reports import public
from poolwatch.terminal.printer import Printer

_MOST_GROUPS = 8


def print_waiting(out: Printer, groups: list[public.WaitingJobs]) -> None:
    shown = groups if out.verbose else groups[:_MOST_GROUPS]
    several_schedds = len({group.schedd for group in groups} - {UNKNOWN_HOST}) > 1
    out.say("Why jobs are idle", style="bold")
    for group in shown:
        more = group.count - len(group.jobs)
        names = listed([*group.jobs, f"{more:,} more" * bool(more)], 9)
        where = f" on {group.schedd}" * several_schedds
        waited = ""
        if group.longest_seconds is not None:
            span = duration(timedelta(seconds=group.longest_seconds))
            waited = f", idle for {'up to ' * (group.count > 1)}{span}"
        noun = "Job" if group.count == 1 else "Jobs"
        out.say(f"{noun} {names}{where}{waited}", 2, "yellow" if group.stuck else "")
        out.say(f"{group.summary} {group.advice}", 4)
    if rest := sum(group.count for group in groups[len(shown) :]):
        out.say(f"And {plural(rest, 'more job')}: see --verbose.", 2)
