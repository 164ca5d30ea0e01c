"""Puts the answers of all processes together: findings, incidents and what explains what."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from poolwatch.export import public
from poolwatch.export.knobs import Knobs, quote_knobs
from poolwatch.export.policy import CRITICAL_FINDINGS, CRITICAL_LOST_SECONDS, Policy
from poolwatch.export.queries import (
    EXAMPLES,
    RANK,
    Background,
    FollowUp,
    Group,
    Question,
    Selection,
    Stages,
    incident_id,
    look_up,
    order,
    select,
    top,
)
from poolwatch.model.findings import Brief, Record
from poolwatch.model.words import duration, listed, plural

REPORT_FORMAT = 1

# An ad takes up to two lifetimes to expire, and a lease longer, after the fault behind both.
_SAME_TIME = timedelta(hours=1)
_NAMES_SHOWN = 10


def follow_up(records: Iterable[Record]) -> FollowUp:
    ids, moments = dict[str, None](), dict[tuple[datetime, str], None]()
    for record in records:
        ids.update(dict.fromkeys(record.caused_by))
        moments.update(dict.fromkeys(record.idle_at))
    return FollowUp(list(ids), list(moments))


class Presenter:
    """Makes public findings of stored ones, with what other partitions know about them."""

    def __init__(
        self,
        policy: Policy,
        asked: FollowUp,
        answers: Sequence[Background],
        knobs: Knobs | None = None,
    ) -> None:
        self.policy, self._knobs = policy, knobs or {}
        self._others = {
            b.id: b for a in answers for b in a.briefs if b.detector not in policy.hidden
        }
        counts = next((answer.idle for answer in answers if answer.idle is not None), None)
        self._idle = None if counts is None else dict(zip(asked.moments, counts, strict=True))

    def finding(self, record: Record) -> public.Finding:
        brief, silence = record.brief, self.policy.silence(record.brief)
        silenced = f" Silenced: {silence.reason}" if silence and silence.reason else ""
        return public.Finding(
            id=brief.id,
            detector=brief.detector,
            severity=self.policy.severity(brief),
            state="open" if brief.open else "resolved",
            subject=brief.subject,
            cause=brief.cause,
            confidence=record.confidence,
            count=brief.count,
            first_seen=brief.first_seen,
            last_seen=brief.last_seen,
            summary=self._summary(record),
            advice=record.advice + quote_knobs(record, self._knobs) + silenced,
            evidence=[public.Quote.of(line) for line in record.evidence],
            lost_seconds=brief.lost_seconds,
            owner=brief.owner,
            machines=brief.machines,
            incident=incident_id(brief),
            caused_by=[other.id for other in self.causes(record)],
            silenced=silence is not None,
        )

    def causes(self, record: Record) -> list[Brief]:
        brief = record.brief
        return [
            other
            for name in record.caused_by
            if (other := self._others.get(name))
            and other.first_seen - _SAME_TIME <= brief.last_seen
            and (other.open or brief.first_seen <= other.last_seen + _SAME_TIME)
        ]

    def _summary(self, record: Record) -> str:
        if not record.idle_at:
            return record.summary
        if self._idle is None:
            return f"{record.summary} These logs do not show whether slots stood idle."
        counts = [count for moment in record.idle_at if (count := self._idle[moment])]
        if not counts:
            return f"{record.summary} No slot is known to have stood idle at the time."
        often = "" if len(counts) == len(record.idle_at) else ", at times,"
        summary = record.summary.removesuffix(".")
        return f"{summary} while{often} {min(counts):,} or more slots stood idle."


class Draft:
    """A report that waits for the answers to `follow_up`."""

    def __init__(self, policy: Policy, question: Question, selections: Sequence[Selection]) -> None:
        self._policy, self._question, self._selections = policy, question, selections
        end = None if question.limit is None else question.offset + question.limit
        self._records = self._worst(r for s in selections for r in s.records)[question.offset : end]
        self._groups: dict[str, list[Group]] = {}
        for selection in selections:
            for name, group in selection.groups.items():
                self._groups.setdefault(name, []).append(group)
        examples = [r for groups in self._groups.values() for g in groups for r in g.examples]
        self.follow_up = follow_up([*self._records, *examples])

    def report(
        self,
        pool: str,
        answers: Sequence[Background],
        expected: Iterable[str],
        knobs: Knobs | None = None,
    ) -> public.Report:
        presenter = Presenter(self._policy, self.follow_up, answers, knobs)
        total = sum(selection.total for selection in self._selections)
        shown_to = self._question.offset + len(self._records)
        answered = {name for selection in self._selections for name in selection.partitions}
        incidents = [
            self._incident(name, groups, presenter) for name, groups in self._groups.items()
        ]
        incidents.sort(
            key=lambda i: (i.state != "open", RANK[i.severity], bool(i.caused_by), -i.count, i.id)
        )
        return public.Report(
            format=REPORT_FORMAT,
            pool=pool,
            findings=[presenter.finding(record) for record in self._records],
            incidents=incidents,
            counters=_counters(self._selections),
            total=total,
            omitted=total - len(self._records),
            next_offset=shown_to if shown_to < total else None,
            missing_partitions=[name for name in expected if name not in answered],
        )

    def _worst(self, records: Iterable[Record]) -> list[Record]:
        return sorted(records, key=lambda record: order(record.brief, self._policy))

    def _incident(self, name: str, groups: list[Group], presenter: Presenter) -> public.Incident:
        records = self._worst(record for group in groups for record in group.examples)[:EXAMPLES]
        examples = [presenter.finding(record) for record in records]
        worst, findings = examples[0], sum(group.findings for group in groups)
        lost = sum(group.lost_seconds for group in groups)
        heavy = findings >= CRITICAL_FINDINGS or lost >= CRITICAL_LOST_SECONDS
        raised = heavy and worst.severity == "warning" and worst.detector not in self._policy.fixed
        owners, machines = Counter[str](), Counter[str]()
        for group in groups:
            owners.update(group.owners)
            machines.update(group.machines)
        causes = {
            incident_id(other): None for record in records for other in presenter.causes(record)
        }
        incident = public.Incident(
            id=name,
            detector=worst.detector,
            cause=worst.cause,
            severity="critical" if raised else worst.severity,
            state=worst.state,
            findings=findings,
            open=sum(group.open for group in groups),
            count=sum(group.count for group in groups),
            lost_seconds=lost,
            first_seen=min(group.first_seen for group in groups),
            last_seen=max(group.last_seen for group in groups),
            summary=worst.summary,
            advice=worst.advice,
            owners=top(owners, _NAMES_SHOWN),
            machines=top(machines, _NAMES_SHOWN),
            examples=examples,
            caused_by=list(causes),
        )
        if findings > 1:
            incident.summary = _group_summary(incident, self._policy.units.get(worst.detector, ""))
        return incident


def local_report(
    pool: str, stages: Stages, policy: Policy, question: Question, knobs: Knobs | None = None
) -> public.Report:
    draft = Draft(policy, question, [select(stages, policy, question)])
    return draft.report(pool, [look_up(stages, draft.follow_up)], (), knobs)


def _group_summary(incident: public.Incident, unit: str) -> str:
    worst = incident.examples[0]
    noun = next((key for key in ("job", "machine") if key in worst.subject), "finding")
    parts = [plural(incident.findings, noun)]
    if incident.owners:
        parts[0] += f" of {listed(incident.owners)}"
    if unit:
        parts.append(plural(incident.count, unit))
        if (
            noun == "job"
            and len(incident.machines) == 1
            and sum(incident.machines.values()) == incident.count
        ):
            parts[-1] += f", all on {next(iter(incident.machines))}"
    if incident.lost_seconds >= 1:
        parts.append(f"{duration(timedelta(seconds=incident.lost_seconds))} of run time lost")
    return f"{', '.join(parts)}. The worst: {worst.summary}"


def _counters(selections: Sequence[Selection]) -> dict[str, float | dict[str, float]]:
    totals: dict[str, float] = {}
    for selection in selections:
        for key, value in selection.counters.items():
            totals[key] = totals.get(key, 0) + value
    counters: dict[str, float | dict[str, float]] = {}
    for key, total in sorted(totals.items()):
        name, _, labels = key.partition("|")
        value = round(total) if round(total, 3) == round(total) else round(total, 3)
        by_label = counters.setdefault(name, {}) if labels else None
        if isinstance(by_label, dict):
            by_label[labels.replace("|", "/")] = value
        else:
            counters[name] = value
    return counters
