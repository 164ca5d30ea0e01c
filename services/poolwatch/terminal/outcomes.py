"""What became of the jobs, as `analyze` prints it."""

from datetime import timedelta

from poolwatch.model.words import duration, listed, plural
from poolwatch.reports import public
from poolwatch.terminal.printer import Printer, short_host

_MOST_GROUPS, _MOST_JOBS = 8, 6
_ONE_LINE = 100


def print_jobs(out: Printer, report: public.Report, advised: set[str]) -> None:
    """Advice that is part of what has been `advised` is not repeated."""
    if (jobs := report.jobs) is None:
        return
    told = {(f.subject.get("job"), f.subject.get("schedd")) for f in report.findings}
    out.say(jobs.summary, style="bold")
    if evictions := _evictions(report):
        out.say(evictions, 2)
    groups = jobs.groups if out.verbose else jobs.groups[:_MOST_GROUPS]
    with_schedd = len({job["schedd"] for group in jobs.groups for job in group.jobs}) > 1
    for group in groups:
        out.console.print()
        out.say(group.summary, 2, "yellow" if group.advice else "")
        names = [
            job["job"] + f"@{short_host(job['schedd'])}" * with_schedd
            for job in (group.jobs if out.verbose else group.jobs[:_MOST_JOBS])
        ]
        more = [f"{group.count - len(names):,} more"] if 0 < len(names) < group.count else []
        whose = f" of {listed(group.owners)}" if group.owners else ""
        where = f", last on {listed(map(short_host, group.machines))}" if group.machines else ""
        if names:
            label = "Job" if group.count == 1 else "Jobs"
            out.labelled(label, listed([*names, *more], len(names)) + whose + where, 4)
        is_told = bool(group.jobs) and all((j["job"], j["schedd"]) in told for j in group.jobs)
        if group.outcome in ("waiting", "completed") and is_told and not out.verbose:
            continue
        if group.reason:
            out.labelled("HTCondor says", group.reason, 4)
        if group.advice:
            is_short = out.verbose or len(group.advice) < _ONE_LINE
            is_new = is_short or not any(group.advice in given for given in advised)
            out.labelled("What to do", group.advice if is_new else "As above.", 4)
            advised.add(group.advice)
    if rest := len(jobs.groups) - len(groups) + jobs.omitted_groups:
        out.console.print()
        out.say(f"And {plural(rest, 'more reason')}{'.' if out.verbose else ': see --verbose.'}", 2)


def _evictions(report: public.Report) -> str:
    """Too few for a loop are no incident, but their owner wants to know of them."""
    runs, lost = (report.counters.get(name) for name in ("runs_ended", "lost_seconds"))
    if not (isinstance(runs, dict) and (count := round(runs.get("evicted", 0)))):
        return ""
    seconds = lost.get("evicted", 0) if isinstance(lost, dict) else 0
    cost = (
        f" cost {duration(timedelta(seconds=seconds))} of run time" if seconds else " cost nothing"
    )
    return f"On the way, {plural(count, 'eviction')}{cost}."
