"""What was recognised in pasted text, and what its settings show."""

from collections.abc import Iterator, Sequence

from poolwatch.files.log_file import LogFile, printable
from poolwatch.files.pastes import Paste
from poolwatch.logs.paste.entries import Entry
from poolwatch.logs.recognise import LOG_NAMES
from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.routing import MANAGER_LOGS, SUBMIT_LOGS
from poolwatch.model.words import listed, plural, when
from poolwatch.redaction import redact
from poolwatch.reports import public


def names(pastes: Sequence[Paste]) -> list[str]:
    return [printable(paste.found.name) for paste in pastes]


def grepped_starts(pastes: Sequence[Paste]) -> set[tuple[str, int]]:
    """The second and later starts of each job, where grep has left out all other events."""
    starts, jobs = set(), set()
    for paste, name in zip(pastes, names(pastes), strict=True):
        for excerpt in paste.excerpts:
            by_grep = excerpt.entries[0].file or (excerpt.heading and "grep" in excerpt.heading[0])
            if by_grep and all(entry.texts[0].startswith("001 ") for entry in excerpt.entries):
                for entry in excerpt.entries:
                    if (job := entry.texts[0].split()[1]) in jobs:
                        starts.add((name, entry.offset))
                    jobs.add(job)
    return starts


def settings(pastes: Sequence[Paste]) -> Iterator[public.Observation]:
    if not any(paste.settings for paste in pastes):
        return
    from poolwatch.config_check.checks import run_checks
    from poolwatch.config_check.pasted import as_config

    named = zip(pastes, names(pastes), strict=True)
    hosts = [as_config(text, name) for paste, name in named for text in paste.settings]
    for result in run_checks(hosts):
        quoted = f": {result.setting}" if result.setting else ""
        yield public.Observation(
            topic=result.check,
            summary=f"{result.problem} {result.consequence} ({result.file}, line {result.line}"
            f"{quoted})",
            advice=result.fix,
            evidence=[],
        )


def notes(pastes: Sequence[Paste], files: Sequence[LogFile], report: public.Report) -> list[str]:
    said, subjects = [], {finding.subject.get("machine", "") for finding in report.findings}
    for paste, name in zip(pastes, names(pastes), strict=True):
        parts = [_described(file, entries, subjects) for file, entries in _logs_of(paste, files)]
        if count := sum(bool(line) for text in paste.settings for line in text.split("\n")):
            parts.append(f"{plural(count, 'line')} of configuration")
        parts += ["ads"] * bool(paste.ads)
        said.append(f"{name} was read as pasted text. It has {listed(parts, 8) or 'nothing new'}.")
        if paste.settings:
            said[-1] += " Settings that it does not quote were taken to have their defaults."
        entries = [entry for entries in paste.logs.values() for entry in entries]
        if undated := sum(not entry.stamp and entry.kind != "events" for entry in entries):
            said.append(
                f"{plural(undated, 'log line')} had no date, so the times given for such lines "
                "are borrowed, and mean nothing."
            )
        if foreign := [e for x in paste.excerpts if not x.kind for e in x.entries]:
            said.append(
                f"No known log has {plural(len(foreign), 'dated line')}, such as line "
                f"{foreign[0].line.number}: {redact(foreign[0].texts[0])[:100]}"
            )
    unnamed = [
        f.at for f in files if f.at.host.startswith(UNKNOWN_HOST) and f.found and f.found.pasted
    ]
    if len({at.host for at in unnamed if at.kind not in SUBMIT_LOGS | MANAGER_LOGS}) > 1 or len(
        {at.kind for at in unnamed}
    ) < len(unnamed):
        said.append(
            "Excerpts that name no host were kept apart, as they may be from different machines. "
            "To name one, put a line such as `==> HOST/StartLog <==` above it."
        )
    if pastes and any(finding.state == "open" for finding in report.findings):
        said.append("What is called open or missing is so only as far as the excerpts go.")
    preempted = [f for f in report.findings if f.cause in ("machine_rank", "user_priority")]
    if pastes and preempted and not any(file.at.kind == "negotiator" for file in files):
        said.append(
            f"The NegotiatorLog from {when(preempted[0].first_seen)} to "
            f"{when(preempted[0].last_seen)} would show why busy slots were chosen over idle ones."
        )
    return said


def _logs_of(paste: Paste, files: Sequence[LogFile]) -> list[tuple[LogFile, list[Entry]]]:
    own = [(f, paste.logs[f.found.path]) for f in files if f.found and f.found.path in paste.logs]
    return sorted(own, key=lambda log: log[1][0].line.number)


def _described(file: LogFile, entries: list[Entry], subjects: set[str]) -> str:
    host, kind = file.at.host, file.at.kind
    first, last = min(e.line.number for e in entries), max(e.last for e in entries)
    where = f"line {first}" if first == last else f"lines {first}-{last}"
    name = LOG_NAMES.get(kind, "daemon's log")
    is_named = not host.startswith(UNKNOWN_HOST) or host in subjects
    return f"the {name} of {host} ({where})" if is_named else f"a {name} ({where})"
