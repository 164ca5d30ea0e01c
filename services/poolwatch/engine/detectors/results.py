"""Checks what a detector yields, and turns it into data that is safe to keep."""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from sys import intern
from typing import Any, TypeVar

import msgspec

from poolwatch.engine.detectors.episodes import same_episode
from poolwatch.engine.detectors.installed import Installed
from poolwatch.model.events import NotedEvent, SubjectKind
from poolwatch.model.evidence import Evidence, in_order
from poolwatch.model.findings import SEVERITIES, FindingHeader, Quiet, StoredFinding, finding_key
from poolwatch.model.history import History
from poolwatch.model.job import Confidence
from poolwatch.model.job_ranges import ranges_of
from poolwatch.model.keys import JOB_FIELDS, FiledNote, KeyNotes
from poolwatch.sdk._results import Finding, KeyNote, Sample, Tell, WakeAt

_FIRST_LINES, _LAST_LINES = 3, 9
_OWN_SUBJECTS = frozenset({"job", "machine", "cluster"})
"""A pool detector's finding on one of these is not also about the pool."""
_MOST_TEXT = 4000
_MOST_MACHINES, _MOST_OWNERS = 32, 200
_MOST_AMOUNTS = 32
_LONGEST_LABEL = 100
# Nearer to the ends of the calendar, sums of times would overflow.
_YEARS = range(100, 9900)
_MOST_DAYS_LOST = 10**7
_MOST_RESULTS = {"job": 1000, "machine": 1000, "key": 1000, "pool": 200_000}
_WORD = re.compile(r"[a-z][a-z0-9_]{0,59}")
_CONFIDENCES: dict[str | None, Confidence] = {
    None: "likely", "confirmed": "confirmed", "likely": "likely", "unknown": "unknown",
}  # fmt: skip
_T = TypeVar("_T")


class BadResult(Exception):
    pass


@dataclass(slots=True)
class Results:
    findings: list[StoredFinding] = field(default_factory=list)
    wake: set[tuple[str, datetime]] = field(default_factory=set)
    """The host whose logs must have been read, and how far."""
    notes: dict[str, NotedEvent] = field(default_factory=dict)
    moments: dict[str, str] = field(default_factory=dict)
    """For each note of a job, a digest that is the same whichever log its line is from."""
    metrics: dict[str, float] = field(default_factory=dict)


def collect(
    yielded: Iterable[object], by: Installed, pool: str, subject: Mapping[str, str], owner: str
) -> Results:
    results = Results()
    by_key: dict[str, list[FindingHeader]] = {}
    alike: dict[object, int] = {}
    for number, result in enumerate(yielded):
        if number >= _MOST_RESULTS[by.kind]:
            raise BadResult(f"it yielded over {number:,} results for one subject")
        if isinstance(result, Finding):
            finding = _stored(result, by, pool, subject, owner)
            others = by_key.setdefault(finding.header.id, [])
            if others and any(same_episode(finding.header, other) for other in others):
                raise BadResult("two findings have one subject: tell them apart with `subject`")
            others.append(finding.header)
            results.findings.append(finding)
        elif isinstance(result, WakeAt):
            time, host = _time(result.time, "WakeAt.time"), _text(result.host, "WakeAt.host")
            results.wake.add((host.lower(), time))
        elif isinstance(result, Tell):
            note = _note(result, by)
            digest = _digest(note)
            if by.kind == "job" and digest not in results.notes:
                second = int(note.time.timestamp())
                moment = _digest((note.name, note.subject, note.schedd, note.fields, second))
                alike[moment] = alike.get(moment, 0) + 1
                results.moments[digest] = f"{moment}{alike[moment]}"
            results.notes[digest] = note
        elif isinstance(result, Sample):
            key = _metric_key(result, by)
            results.metrics[key] = results.metrics.get(key, 0) + float(result.value)
        else:
            raise BadResult(f"it yielded a {type(result).__name__}, not a Finding, WakeAt or Tell")
    return results


def collect_notes(yielded: Iterable[object], by: Installed) -> list[FiledNote]:
    """What a key detector's `notes_of` gave."""
    notes: list[FiledNote] = []
    for note in yielded:
        if not isinstance(note, KeyNote):
            raise BadResult(f"notes_of() yielded a {type(note).__name__}, not a KeyNote")
        if len(notes) >= _MOST_RESULTS["job"]:
            raise BadResult(f"notes_of() yielded over {len(notes):,} notes for one job")
        fields = _texts(note.fields, "KeyNote.fields")
        if missing := set(by.group_by) - fields.keys() - {*JOB_FIELDS, "machine"}:
            raise BadResult(f"`group_by` has {missing.pop()}, so each KeyNote needs that field")
        if len(note.amounts) > _MOST_AMOUNTS or not all(map(_is_number, note.amounts.values())):
            raise BadResult(f"`KeyNote.amounts` may hold only numbers, up to {_MOST_AMOUNTS}")
        amounts = {_text(name, "KeyNote.amounts"): float(n) for name, n in note.amounts.items()}
        about = note.about
        lines = [line] if (line := getattr(about, "ending_line", None)) else _lines([about])
        if not lines:
            raise BadResult("`KeyNote.about` must be a run, a hold, a note or a line")
        fields.setdefault("machine", _text(getattr(about, "machine", ""), "KeyNote.about"))
        notes.append(FiledNote(_line(lines[0]), fields, _text(note.name, "KeyNote.name"), amounts))
    return notes


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:12]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _stored(
    found: Finding, by: Installed, pool: str, base: Mapping[str, str], owner: str
) -> StoredFinding:
    subject = dict(base)
    if found.subject:
        named = _texts(found.subject, "subject")
        subject = named if by.kind == "pool" and named.keys() & _OWN_SUBJECTS else subject | named
        if by.kind != "pool" and any(subject[key] != base[key] for key in base):
            raise BadResult("only a pool detector may name another subject; yield a Tell instead")
    lines = _lines(found.evidence)
    if not (lines or found.first_seen or found.last_seen):
        raise BadResult("a finding needs `evidence`, or else `first_seen`")
    if not _WORD.fullmatch(_typed(found.cause, str, "cause")):
        raise BadResult(f"`cause` must be a snake_case word, not {found.cause[:60]!r}")
    if found.severity not in SEVERITIES:
        raise BadResult(f"`severity` must be info, warning or critical, not {found.severity!r}")
    if found.confidence not in _CONFIDENCES:
        raise BadResult(
            f"`confidence` must be confirmed, likely or unknown, not {found.confidence!r}"
        )
    if not 0 <= _typed(found.count, int, "count") < 2**53:
        raise BadResult(f"`count` must not be negative or vast, as {found.count} is")
    if not 0 <= _typed(found.lost, timedelta, "lost").days < _MOST_DAYS_LOST:
        raise BadResult(f"`lost` must not be negative or vast, as {found.lost} is")
    if not found.summary:
        raise BadResult("a finding needs a `summary`")
    began = found.first_seen or (found.evidence.first if type(found.evidence) is KeyNotes else None)
    first = _time(began or (lines[0].time if lines else found.last_seen), "first_seen")
    last = _time(found.last_seen or (lines[-1].time if lines else first), "last_seen")
    machines = list(found.machines.items())
    if len(machines) > _MOST_MACHINES:
        machines = sorted(machines, key=lambda item: (-item[1], item[0]))[:_MOST_MACHINES]
    causes = _explanations(found, by) if found.caused_by else []
    # Headers stay in memory and a storm has one for each job, so their names are interned.
    header = FindingHeader(
        finding_key(pool, by.name, subject),
        by.name,
        subject,
        SEVERITIES[SEVERITIES.index(found.severity)],
        bool(found.ongoing) and found.quiet is None,
        intern(_text(found.cause, "cause")),
        int(found.count),
        min(first, last),
        last,
        found.lost.total_seconds(),
        intern(_text(found.owner, "owner") or owner),
        {intern(_text(name, "machines")): int(n) % 2**53 for name, n in machines if name},
        _text(found.group, "group"),
        suspects=_suspects(causes) if causes and found.cause != "unknown" else (),
        jobs=ranges_of([_text(job, "jobs") for job in found.jobs]) if found.jobs else (),
        owners=_owners(found.jobs) if found.jobs else (),
    )
    return StoredFinding(
        header,
        "unknown" if found.cause == "unknown" else _CONFIDENCES[found.confidence],
        _text(found.summary, "summary"),
        _text(found.advice, "advice"),
        tuple(lines),
        tuple([_text(knob, "knobs") for knob in found.knobs[:8]]),
        tuple([_key_of(pool, name, other) for name, other in causes[:16]]),
        tuple([(_line(line).time, line.host) for line in found.idle_at[-5:]]),
        _texts(found.details, "details"),
        None if found.quiet is None else _quiet(_typed(found.quiet, Quiet, "quiet")),
    )


def _explanations(found: Finding, by: Installed) -> list[tuple[str, Mapping[str, str]]]:
    declared = by.detector.explained_by
    return [
        (name, other)
        for name, other in found.caused_by
        if not declared or (name in declared and found.cause in (declared[name] or [found.cause]))
    ]


def _key_of(pool: str, detector: str, other: Mapping[str, str]) -> str:
    named = other if other.keys() & _OWN_SUBJECTS else {"pool": pool, **other}
    return finding_key(pool, detector, named)


def _owners(jobs: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(sorted({_text(name, "jobs") for name in set(jobs.values())} - {""})[:_MOST_OWNERS])


def _suspects(causes: list[tuple[str, Mapping[str, str]]]) -> tuple[str, ...]:
    names = {_text(other.get("machine", ""), "caused_by") for _, other in causes}
    return tuple(map(intern, sorted(names - {""})[:_MOST_MACHINES]))


def _quiet(quiet: Quiet) -> Quiet:
    return Quiet(_time(quiet.since, "Quiet.since"), _text(quiet.evidence, "Quiet.evidence"))


def _lines(evidence: Iterable[Any]) -> list[Evidence]:
    lines: dict[Evidence, None] = {}
    for item in evidence.items if isinstance(evidence, History) else evidence:
        if type(item) is Evidence:
            lines[item] = None
        elif hasattr(item, "evidence"):
            lines.update(dict.fromkeys(item.evidence))
        else:
            raise BadResult(f"`evidence` must hold lines, runs or notes, not {type(item).__name__}")
    ordered = sorted(lines, key=in_order)
    if len(ordered) > _FIRST_LINES + _LAST_LINES:
        ordered[_FIRST_LINES:-_LAST_LINES] = []
    return list(map(_line, ordered))


def _line(line: Evidence) -> Evidence:
    """A plugin can make an Evidence of its own, and one of the wrong types could not be stored."""
    if not (
        type(line) is Evidence
        and type(line.time) is datetime
        and line.time.tzinfo
        and line.time.year in _YEARS
        and type(line.offset) is int
        and 0 <= line.offset < 2**53
        and type(line.host) is type(line.file) is type(line.text) is str
    ):
        raise BadResult("`evidence` holds a line whose fields have the wrong types")
    if line.text.isascii() and line.host.isascii() and line.file.isascii():
        return line
    return Evidence(
        line.time, _text(line.host, ""), _text(line.file, ""), line.offset, _text(line.text, "")
    )


def _note(tell: Tell, by: Installed) -> NotedEvent:
    if by.kind == "key":
        raise BadResult("a key detector cannot yield a Tell")
    if by.kind == "pool":
        raise BadResult(
            "a pool detector cannot yield a Tell, but its findings may name any subject"
        )
    if not by.sends_notes:
        raise BadResult("it yielded a Tell, but has sends_notes = False")
    if tell.job and not re.fullmatch(r"\d+\.\d+", tell.job):
        raise BadResult(f"`Tell.job` must be an id such as 101.0, not {tell.job!r}")
    kind: SubjectKind = "job" if tell.job else "machine" if tell.machine else "pool"
    line, subject = _line(tell.line), _text(tell.job or tell.machine, "Tell.machine").lower()
    return NotedEvent(
        line.time,
        line.host,
        line.file,
        "",
        line.offset,
        line.text,
        _text(tell.name, "Tell.name"),
        kind,
        subject,
        _texts(tell.fields, "Tell.fields"),
        _text(tell.schedd, "Tell.schedd").lower(),
    )


def _metric_key(sample: Sample, by: Installed) -> str:
    metric = sample.metric
    if by.metrics.get(getattr(metric, "name", "")) is not metric:
        raise BadResult("a metric must be an attribute of the detector's class")
    if not _is_number(sample.value):
        raise BadResult(f"the metric {metric.name} needs a number, not {sample.value!r}")
    if sample.labels.keys() != metric.labels.keys():
        raise BadResult(f"the metric {metric.name} has the labels {sorted(metric.labels)}")
    values = (_label(sample.labels[label], allowed) for label, allowed in metric.labels.items())
    return "|".join((f"plugin_{by.name}_{metric.name}", *values))


def _label(value: str, allowed: tuple[str, ...] | None) -> str:
    if allowed is None:
        return _text(value, "a label").replace("|", "/")[:_LONGEST_LABEL] or "other"
    return value if value in allowed else "other"


def _typed(value: Any, kind: type[_T], name: str) -> _T:
    if not isinstance(value, kind):
        raise BadResult(f"`{name}` must be a {kind.__name__}, not {type(value).__name__}")
    return value


def _text(value: object, name: str) -> str:
    text = value if type(value) is str else str.__str__(_typed(value, str, name))
    text = text if text.isascii() else text.encode(errors="replace").decode()
    return text[:_MOST_TEXT]


def _texts(values: Mapping[str, str], name: str) -> dict[str, str]:
    if len(values) > 32:
        raise BadResult(f"`{name}` has over 32 keys")
    return {_text(key, name): _text(value, name) for key, value in values.items()}


def _time(value: object, name: str) -> datetime:
    time = _typed(value, datetime, name)
    if time.tzinfo is None:
        raise BadResult(f"`{name}` needs a time zone; take times from the subject's history")
    if time.year not in _YEARS:
        raise BadResult(f"`{name}` cannot be in the year {time.year}")
    return (
        time
        if time.tzinfo is UTC and type(time) is datetime
        else datetime.fromtimestamp(time.timestamp(), UTC)
    )
