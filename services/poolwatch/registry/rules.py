"""Detectors that are written in TOML: a pattern, a subject, a count, a window and a message."""

import string
from collections.abc import Iterator
from typing import Any

from poolwatch.logs.searching import checked
from poolwatch.model.errors import UserError
from poolwatch.model.events import LOG_KINDS
from poolwatch.model.history import burst
from poolwatch.model.keys import JOB_FIELDS
from poolwatch.registry.install import lacking_names, lacks_job
from poolwatch.sdk import (
    Finding,
    JobDetector,
    KeyDetector,
    MachineDetector,
    Pattern,
    PoolDetector,
    Result,
    WakeAt,
    duration,
    plural,
)
from poolwatch.sdk._detectors import Detector
from poolwatch.settings.schema import Rule
from poolwatch.settings.values import unknown_name
from poolwatch.state.notes import NOTES_KEPT

_BASES = {"job": JobDetector, "machine": MachineDetector, "pool": PoolDetector, "key": KeyDetector}


def detector_of(rule: Rule) -> type[Detector]:
    blank = dict.fromkeys(_check(rule), "")
    kind = _kind(rule)

    def check(self: Detector, subject: Any) -> Iterator[Result]:
        notes = subject.notes[rule.name]
        if not burst(notes, rule.count, rule.window):
            return
        name = subject.id if kind == "job" else subject.name
        fields = blank | notes[-1].fields | {"count": notes.total, "subject": name}
        quiet_from = notes[-1].time + rule.window
        yield WakeAt(quiet_from)
        yield Finding(
            summary=rule.message.format_map(fields),
            advice=rule.advice.format_map(fields) or f"See the rule {rule.name} in the settings.",
            evidence=notes,
            cause="pattern",
            confidence="confirmed",
            count=notes.total,
            first_seen=notes.first,
            severity=rule.severity,
            ongoing=subject.now < quiet_from and not getattr(subject, "finished", False),
        )

    members = {
        "__doc__": f"{plural(rule.count, 'line')} within {duration(rule.window)} "
        f"with: {rule.pattern}",
        "name": rule.name,
        "patterns": {rule.name: Pattern(rule.pattern, rule.log)},
        "sends_notes": False,
        "check": check,
        "alert_summary": rule.alert_summary,
        "alert_advice": "" if _fields_in(rule.advice) else rule.advice.format(),
        "alert_runbook": rule.alert_runbook,
    }
    if rule.group_by:
        members["group_by"] = _group_by(rule)
    return type(rule.name, (_BASES[kind],), members)


def _kind(rule: Rule) -> str:
    return "key" if rule.group_by else rule.subject or "machine"


def _group_by(rule: Rule) -> list[str]:
    within = [rule.subject] if rule.subject in ("job", "machine") else []
    return list(dict.fromkeys([*within, *rule.group_by]))


def _fields_in(text: str) -> list[str]:
    return [name for _, name, _, _ in string.Formatter().parse(text) if name is not None]


def _check(rule: Rule) -> list[str]:
    """The names of the fields that its notes may have."""
    where = f"the rule {rule.name}"
    try:
        regex = checked(rule.pattern)
    except ValueError as error:
        raise UserError(f"the pattern of {where} is not a regular expression: {error}") from None
    if rule.log and rule.log not in LOG_KINDS:
        raise unknown_name(f"log in {where}:", rule.log, LOG_KINDS)
    groups = list(regex.groupindex)
    if rule.subject == "job" and lacks_job(regex, rule.log):
        raise UserError(f"{where} counts for jobs, so its pattern needs a group (?P<job>...)")
    if rule.group_by:
        groups += [*JOB_FIELDS, "machine"]
        for name in rule.group_by:
            if name not in groups or name == "pool":
                raise unknown_name(f"name in group_by of {where}:", name, set(groups) - {"pool"})
        if lacking := lacking_names(_group_by(rule), regex, rule.log):
            raise UserError(f"the pattern of {where} {lacking}")
    elif rule.count > NOTES_KEPT:
        raise UserError(
            f"bad setting count = {rule.count} in {where}: give at most {NOTES_KEPT}, or a group_by"
        )
    if not rule.message:
        raise UserError(f"{where} has an empty message; say what the lines mean")
    known = {"count": 1, "subject": "", **dict.fromkeys(groups, "")}
    for text in rule.message, rule.advice:
        try:
            for name in _fields_in(text):
                if name not in known:
                    raise unknown_name(f"field in the text of {where}:", name or "{}", known)
            text.format_map(known)
        except (ValueError, KeyError, IndexError) as error:
            raise UserError(f"bad text in {where}: {error}; write {{{{ for a brace") from None
    return groups
