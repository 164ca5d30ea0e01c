"""What became of the jobs, as `analyze` prints it."""

from poolwatch.model.words import listed, plural
from poolwatch.reports import public
from poolwatch.terminal.printer import Printer, short_host

_MOST_GROUPS, _MOST_JOBS = 8, 6


def print_jobs(
    out: Printer, jobs: public.Jobs, findings: list[public.Finding], advised: set[str]
) -> None:
    """Advice that is part of what has been `advised` is not repeated."""
    told = {(f.subject.get("job"), f.subject.get("schedd")) for f in findings}
    out.say(jobs.summary, style="bold")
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
        if group.outcome == "waiting" and is_told and not out.verbose:
            continue
        if group.reason:
            out.labelled("HTCondor says", group.reason, 4)
        if group.advice:
            is_new = out.verbose or not any(group.advice in given for given in advised)
            out.labelled("What to do", group.advice if is_new else "As above.", 4)
            advised.add(group.advice)
    if rest := len(jobs.groups) - len(groups) + jobs.omitted_groups:
        out.console.print()
        out.say(f"And {plural(rest, 'more reason')}{'.' if out.verbose else ': see --verbose.'}", 2)
