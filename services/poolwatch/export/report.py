"""Puts the answers of all processes together: findings, incidents and what explains what."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from poolwatch.export import public
from poolwatch.export.knobs import Knobs, quote_knobs
from poolwatch.export.policy import CRITICAL_FINDINGS, CRITICAL_LOST_SECONDS, Policy
from poolwatch.export.queries import (
    EXAMPLES,
    Background,
    FollowUp,
    Group,
    Question,
    Records,
    Selection,
    Stages,
    Wanted,
    fetch,
    holdings,
    incident_id,
    look_up,
    select,
    top,
    worst_first,
)
from poolwatch.model.findings import RANK, Brief, Record, Severity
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
        self._others: dict[str, list[Brief]] = {}
        for brief in (brief for answer in answers for brief in answer.briefs):
            if brief.detector not in policy.hidden:
                self._others.setdefault(brief.key, []).append(brief)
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
            for key in record.caused_by
            for other in self._others.get(key, ())
            if other.first_seen - _SAME_TIME <= brief.last_seen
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
    """A report in the making: fetch what is `wanted`, `take` it, look up `follow_up`, `report`."""

    def __init__(self, policy: Policy, question: Question, selections: Sequence[Selection]) -> None:
        self._policy, self._question, self._selections = policy, question, selections
        end = None if question.limit is None else question.offset + question.limit
        briefs = worst_first((brief for s in selections for brief in s.briefs), policy, end)
        self._page = briefs[question.offset :]
        parts: dict[str, list[Group]] = {}
        for selection in selections:
            for name, group in selection.groups.items():
                parts.setdefault(name, []).append(group)
        groups = sorted(((n, _merged(p, policy)) for n, p in parts.items()), key=self._urgency)
        self._groups, self._incidents = dict(groups[: question.incidents]), len(groups)
        examples = [brief for group in self._groups.values() for brief in group.examples]
        self.wanted = Wanted([brief.id for brief in (*self._page, *examples)])
        self.follow_up = FollowUp([], [])
        self._records: dict[str, Record] = {}
        self._answered = {name for selection in selections for name in selection.partitions}

    def take(self, answers: Sequence[Records]) -> None:
        """A finding that has gone since it was selected is left out."""
        self._records = {r.brief.id: r for answer in answers for r in answer.records}
        self._answered &= {name for answer in answers for name in answer.partitions}
        self.follow_up = follow_up(self._records.values())

    def report(
        self,
        pool: str,
        answers: Sequence[Background],
        expected: Iterable[str],
        knobs: Knobs | None = None,
    ) -> public.Report:
        presenter = Presenter(self._policy, self.follow_up, answers, knobs)
        total = sum(selection.total for selection in self._selections)
        shown_to = self._question.offset + len(self._page)
        findings = [presenter.finding(record) for record in self._records_of(self._page)]
        incidents = [
            self._incident(name, group, records, presenter)
            for name, group in self._groups.items()
            if (records := self._records_of(group.examples))
        ]
        incidents.sort(key=lambda i: (i.state != "open", RANK[i.severity], bool(i.caused_by)))
        return public.Report(
            format=REPORT_FORMAT,
            pool=pool,
            findings=findings,
            incidents=incidents,
            counters=_counters(self._selections),
            total=total,
            omitted=total - len(findings),
            omitted_incidents=self._incidents - len(incidents),
            next_offset=shown_to if self._page and shown_to < total else None,
            missing_partitions=[name for name in expected if name not in self._answered],
            read_to=max(filter(None, (s.read_to for s in self._selections)), default=None),
        )

    def _records_of(self, briefs: list[Brief]) -> list[Record]:
        return [self._records[brief.id] for brief in briefs if brief.id in self._records]

    def _urgency(self, named: tuple[str, Group]) -> tuple[bool, int, int, str]:
        name, group = named
        return not group.open, RANK[self._severity(group)], -group.count, name

    def _severity(self, group: Group) -> Severity:
        worst, (findings, lost) = group.examples[0], group.weight
        severity = self._policy.severity(worst)
        heavy = findings >= CRITICAL_FINDINGS or lost >= CRITICAL_LOST_SECONDS
        raised = heavy and severity == "warning" and worst.detector not in self._policy.fixed
        return "critical" if raised else severity

    def _incident(
        self, name: str, group: Group, records: list[Record], presenter: Presenter
    ) -> public.Incident:
        examples = [presenter.finding(record) for record in records]
        worst = examples[0]
        causes = {
            incident_id(other): None for record in records for other in presenter.causes(record)
        }
        incident = public.Incident(
            id=name,
            detector=worst.detector,
            cause=worst.cause,
            severity=self._severity(group),
            state=worst.state,
            findings=group.findings,
            open=group.open,
            count=group.count,
            unit=self._policy.units.get(worst.detector, ""),
            lost_seconds=group.lost_seconds,
            first_seen=group.first_seen,
            last_seen=group.last_seen,
            summary=worst.summary,
            advice=worst.advice,
            owners=top(group.owners, _NAMES_SHOWN),
            machines=top(group.machines, _NAMES_SHOWN),
            examples=examples,
            caused_by=list(causes),
        )
        if group.findings > 1:
            incident.summary = _group_summary(incident, group)
        return incident


def local_report(
    pool: str, stages: Stages, policy: Policy, question: Question, knobs: Knobs | None = None
) -> public.Report:
    draft = Draft(policy, question, [select(holdings(stages, question), policy, question)])
    draft.take([fetch(stages, draft.wanted)])
    return draft.report(pool, [look_up(stages, draft.follow_up)], (), knobs)


def _merged(parts: list[Group], policy: Policy) -> Group:
    if len(parts) == 1:
        return parts[0]
    owners, machines = Counter[str](), Counter[str]()
    for part in parts:
        owners.update(part.owners)
        machines.update(part.machines)
    return Group(
        sum(part.findings for part in parts),
        sum(part.open for part in parts),
        sum(part.count for part in parts),
        sum(part.lost_seconds for part in parts),
        (sum(part.weight[0] for part in parts), sum(part.weight[1] for part in parts)),
        min(part.first_seen for part in parts),
        max(part.last_seen for part in parts),
        owners,
        machines,
        worst_first((brief for part in parts for brief in part.examples), policy, EXAMPLES),
    )


def _group_summary(incident: public.Incident, group: Group) -> str:
    worst, unit = incident.examples[0], incident.unit
    # A machine with two failing daemons is two findings, and not two machines.
    noun = next((key for key in ("job", "daemon", "machine") if key in worst.subject), "finding")
    parts = [plural(incident.findings, noun)]
    if incident.owners:
        parts[0] += f" of {listed(top(group.owners, len(group.owners)))}"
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
