"""What the one-file report shows where scripts do not run, as in a mail program's preview."""

from html import escape

from poolwatch.model.steps import Step
from poolwatch.model.words import plural, when
from poolwatch.reports import public
from poolwatch.terminal.printer import safe, with_idle_slots


def plain_report(report: public.Report, left_out: str) -> str:
    notes = [left_out, *(report.input.notes if report.input else ())]
    parts = [
        _tag("h1", f"Pool {report.pool}: {report.headline}"),
        *map(_incident, report.incidents),
        *(_tag("p", f"Seen: {seen.summary} {seen.advice}") for seen in report.observations),
        _tag("h2", "Why jobs are idle") if report.waiting else "",
        *map(_waiting, report.waiting),
        _tag("h2", report.jobs.summary) if report.jobs and report.jobs.summary else "",
        *map(_job_group, report.jobs.groups if report.jobs else ()),
        *(_tag("p", note) for note in notes if note),
        _tag("p", "With JavaScript on, this file also has timelines and filters."),
    ]
    return '<main class="plain">\n' + "\n".join(parts) + "\n</main>"


def _incident(incident: public.Incident) -> str:
    worst, *others = incident.examples
    parts = [
        _tag("h2", f"{incident.severity.upper()} {incident.detector}: {incident.cause}"),
        _tag("p", f"{incident.state.capitalize()}, last seen {when(incident.last_seen)}."),
        _tag("p", with_idle_slots(incident.summary, incident.examples[0])),
        *(_tag("p", f"Shortly before, maybe by chance: {c.summary}") for c in incident.changes),
        _tag("p", f"What to do: {incident.advice}") if incident.advice else "",
        *(_step(number, step) for number, step in enumerate(worst.steps, 1)),
        *(_tag("pre", f"{line.host} {line.file}: {line.text}") for line in worst.evidence),
        *(_tag("p", f"Also: {finding.summary}") for finding in others),
    ]
    return f'<section class="card {incident.severity}">' + "\n".join(parts) + "</section>"


def _job_group(group: public.JobGroup) -> str:
    lines = {
        "Jobs": ", ".join(job["job"] for job in group.jobs),
        "HTCondor says": group.reason,
        "What to do": group.advice,
    }
    parts = [_tag("p", f"{label}: {text}") for label, text in lines.items() if text]
    return '<section class="card">' + "\n".join([_tag("h3", group.summary), *parts]) + "</section>"


def _waiting(group: public.WaitingJobs) -> str:
    title = _tag("h3", f"{plural(group.count, 'idle job')}: {', '.join(group.jobs)}")
    return f'<section class="card">{title}{_tag("p", f"{group.summary} {group.advice}")}</section>'


def _step(number: int, step: Step) -> str:
    copied = (step.command or step.config).splitlines()
    return _tag("p", f"{number}. {step.in_words()}") + "".join(_tag("pre", x) for x in copied)


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(safe(text), quote=False)}</{name}>"
