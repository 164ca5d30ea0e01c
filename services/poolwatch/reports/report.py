"""Puts the answers of all processes together: findings, incidents and what explains what."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from poolwatch.model.findings import RANK, FindingHeader, Quiet, Severity, StoredFinding, reaches
from poolwatch.model.subjects import Subject
from poolwatch.model.words import duration, listed, plural, when
from poolwatch.reports import public
from poolwatch.reports.coincidences import changes_before, hosts_of
from poolwatch.reports.headline import blind_spots, set_headline
from poolwatch.reports.incidents import PartialIncident, incident_id, top, total_weight
from poolwatch.reports.knobs import Knobs, configured_hosts, named_managers, quote_knobs
from poolwatch.reports.lookups import (
    FetchedFindings,
    FetchQuery,
    Related,
    RelatedQuery,
    fetch,
    look_up,
)
from poolwatch.reports.outcomes import job_tally
from poolwatch.reports.partitions import Stages
from poolwatch.reports.policy import CRITICAL_FINDINGS, CRITICAL_LOST_SECONDS, Policy
from poolwatch.reports.queries import FindingQuery, Selection, select, snapshot
from poolwatch.reports.ranking import examples_of, worst_first, worst_of
from poolwatch.reports.unnamed import in_words

REPORT_FORMAT = 1
# The parts of a histogram, and a lower bound that depends on when each log arrived.
_ONLY_METRICS = ("job_wait", "evictions_beside_idle_slots")

# An ad takes up to two lifetimes to expire, and a lease longer, after the fault behind both.
_SAME_TIME = timedelta(hours=1)
_NAMES_SHOWN = 10
_MOST_HOSTS = 300
_NOT_SEEN = "No more of it has been logged."


def related_query(findings: Iterable[StoredFinding]) -> RelatedQuery:
    ids, moments = dict[str, None](), dict[tuple[datetime, str], None]()
    hosts = set[str]()
    for finding in findings:
        hosts.update(configured_hosts(finding))
        ids.update(dict.fromkeys(finding.caused_by))
        moments.update(dict.fromkeys(finding.idle_at))
    return RelatedQuery(list(ids), list(moments), configured=sorted(hosts))


class Presenter:
    """Makes public findings of stored ones, with what other partitions know about them."""

    def __init__(
        self,
        policy: Policy,
        asked: RelatedQuery,
        answers: Sequence[Related],
        knobs: Knobs | None = None,
    ) -> None:
        self.policy, self._knobs = policy, dict(knobs or {})
        for answer in answers:
            self._knobs.update(answer.knobs)
        self._managers = named_managers(self._knobs)
        for answer in answers:
            self._managers.update(answer.managers)
        self._others: dict[str, list[FindingHeader]] = {}
        for header in (header for answer in answers for header in policy.all_shown(answer.headers)):
            if header.detector not in policy.hidden:
                self._others.setdefault(header.key, []).append(header)
        self.upkeep = {host: done for answer in answers for host, done in answer.upkeep.items()}
        counts = next((answer.idle for answer in answers if answer.idle is not None), None)
        self._idle = None if counts is None else dict(zip(asked.moments, counts, strict=True))

    def finding(self, finding: StoredFinding) -> public.Finding:
        header, silence = self.policy.shown(finding.header), self.policy.silence(finding.header)
        silenced = f" Silenced: {silence.reason}" if silence and silence.reason else ""
        subject = Subject.of(header.subject)
        schedd = header.subject.get("schedd", "")
        return public.Finding(
            id=header.id,
            detector=header.detector,
            severity=self.policy.severity(header),
            state="open" if header.open else "resolved",
            subject=header.subject,
            subject_kind=subject.kind,
            subject_name=subject.short,
            cause=header.cause,
            confidence=finding.confidence,
            count=header.count,
            first_seen=header.first_seen,
            last_seen=header.last_seen,
            summary=in_words(finding.summary, schedd),
            advice=in_words(finding.advice + quote_knobs(finding, self._knobs), schedd) + silenced,
            steps=self.policy.remedies.steps(finding, self._knobs, self._managers),
            quiet=None if header.open else self._quiet(finding),
            evidence=[public.Quote.of(line) for line in finding.evidence],
            lost_seconds=header.lost_seconds,
            owner=header.owner,
            machines=header.machines,
            incident=incident_id(header),
            caused_by=[other.id for other in self.causes(finding)],
            silenced=silence is not None,
            idle_slots=self._idle_slots(finding) if finding.idle_at else None,
        )

    def _quiet(self, finding: StoredFinding) -> Quiet:
        header = finding.header
        if header.open:
            retired = self.policy.retirements[header.subject["machine"]].created
            return Quiet(max(retired, header.last_seen), "The machine was retired, not mended.")
        return finding.quiet or Quiet(header.last_seen, _NOT_SEEN)

    def causes(self, finding: StoredFinding) -> list[FindingHeader]:
        header = finding.header
        return [
            other
            for key in finding.caused_by
            for other in self._others.get(key, ())
            if other.first_seen - _SAME_TIME <= header.last_seen
            and (other.open or header.first_seen <= other.last_seen + _SAME_TIME)
        ]

    def _idle_slots(self, finding: StoredFinding) -> public.IdleSlots:
        if self._idle is None:
            return public.IdleSlots(None, False, "These logs do not show whether slots stood idle.")
        counts = [count for moment in finding.idle_at if (count := self._idle[moment])]
        if not counts:
            return public.IdleSlots(0, False, "No slot is known to have stood idle at the time.")
        least, always = min(counts), len(counts) == len(finding.idle_at)
        lead = "Meanwhile" if always else "At times"
        return public.IdleSlots(least, always, f"{lead} {least:,} or more slots stood idle.")


class Draft:
    """A report in the making: fetch what is `wanted`, `take` it, look up `follow_up`, `report`."""

    def __init__(
        self, policy: Policy, query: FindingQuery, selections: Sequence[Selection]
    ) -> None:
        self._policy, self._query, self._selections = policy, query, selections
        end = None if query.limit is None else query.offset + query.limit
        headers = worst_first((header for s in selections for header in s.headers), policy, end)
        self._page = headers[query.offset :]
        parts: dict[str, list[PartialIncident]] = {}
        for selection in selections:
            for name, group in selection.groups.items():
                parts.setdefault(name, []).append(group)
        merged = {name: _merged(some, policy) for name, some in parts.items()}
        self._severities = {name: self._severity(name, group) for name, group in merged.items()}
        least = query.severity or "info"
        groups = [item for item in merged.items() if reaches(self._severities[item[0]], least)]
        groups.sort(key=self._urgency)
        self._groups, self._incidents = dict(groups[: query.incidents]), len(groups)
        examples = [header for group in self._groups.values() for header in group.examples]
        self.wanted = FetchQuery([header.id for header in (*self._page, *examples)])
        self.related_query = RelatedQuery([], [])
        self._findings: dict[str, StoredFinding] = {}
        self._answered = {name for selection in selections for name in selection.partitions}

    def take(self, answers: Sequence[FetchedFindings]) -> None:
        """A finding that has gone since it was selected is left out."""
        self._findings = {r.header.id: r for answer in answers for r in answer.findings}
        self._answered &= {name for answer in answers for name in answer.partitions}
        self.related_query = related_query(self._findings.values())
        examples = self._findings_of([h for group in self._groups.values() for h in group.examples])
        hosts = dict.fromkeys(host for finding in examples for host in hosts_of(finding))
        self.related_query.hosts = list(hosts)[:_MOST_HOSTS]

    def report(
        self,
        pool: str,
        answers: Sequence[Related],
        expected: Iterable[str],
        knobs: Knobs | None = None,
    ) -> public.Report:
        presenter = Presenter(self._policy, self.related_query, answers, knobs)
        total = sum(selection.total for selection in self._selections)
        shown_to = self._query.offset + len(self._page)
        findings = [presenter.finding(finding) for finding in self._findings_of(self._page)]
        incidents = [
            self._incident(name, group, examples, presenter)
            for name, group in self._groups.items()
            if (examples := self._findings_of(group.examples))
        ]
        incidents.sort(key=lambda i: (i.state != "open", RANK[i.severity], bool(i.caused_by)))
        report = public.Report(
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
        report.since, report.until = self._query.since, self._query.until
        if self._query.incidents != 0:
            report.jobs = job_tally([selection.tally for selection in self._selections])
            report.blind_spots = blind_spots(
                [selection.reading for selection in self._selections], self._policy.retired
            )
            report.blind_spots += self._forgotten()
            set_headline(report)
        return report

    def _findings_of(self, headers: list[FindingHeader]) -> list[StoredFinding]:
        return [self._findings[header.id] for header in headers if header.id in self._findings]

    def _forgotten(self) -> list[str]:
        times = [selection.past_since for selection in self._selections]
        kept, span = max(filter(None, times), default=None), self._query.span
        if kept and span and not (span.since and span.since > kept):
            return [f"Incidents from before {when(kept)} may no longer be kept."]
        return []

    def _urgency(self, named: tuple[str, PartialIncident]) -> tuple[bool, int, float, int, str]:
        """Detectors count different things, so incidents go by the time and the subjects hit."""
        name, group = named
        severity = RANK[self._severities[name]]
        return not group.open, severity, -group.lost_seconds, -group.findings, name

    def _severity(self, name: str, group: PartialIncident) -> Severity:
        """A filter must not change it, except that an earlier time is judged by itself."""
        whole = [s.weights[name] for s in self._selections if name in s.weights]
        is_earlier = not group.open and (self._query.span or self._query.state == "resolved")
        weight = total_weight(whole) if whole and not is_earlier else group.weight
        severity = (weight.open if group.open else weight.resolved) or "info"
        heavy = weight.findings >= CRITICAL_FINDINGS or weight.lost_seconds >= CRITICAL_LOST_SECONDS
        is_fixed = group.examples[0].detector in self._policy.fixed
        return "critical" if heavy and severity == "warning" and not is_fixed else severity

    def _incident(
        self, name: str, group: PartialIncident, findings: list[StoredFinding], presenter: Presenter
    ) -> public.Incident:
        examples = [presenter.finding(finding) for finding in findings]
        worst = examples[0]
        causes = {
            incident_id(other): None for finding in findings for other in presenter.causes(finding)
        }
        incident = public.Incident(
            id=name,
            detector=worst.detector,
            cause=worst.cause,
            severity=self._severities[name],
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
            changes=changes_before(findings, presenter.upkeep),
        )
        if group.findings > 1:
            worst_id = worst_of((finding.header for finding in findings), self._policy).id
            incident.summary = _group_summary(incident, group, worst_id)
        return incident


def local_report(
    pool: str, stages: Stages, policy: Policy, query: FindingQuery, knobs: Knobs | None = None
) -> public.Report:
    draft = Draft(policy, query, [select(snapshot(stages, query), policy, query)])
    draft.take([fetch(stages, draft.wanted)])
    return draft.report(pool, [look_up(stages, draft.related_query)], (), knobs)


def _merged(parts: list[PartialIncident], policy: Policy) -> PartialIncident:
    if len(parts) == 1:
        return parts[0]
    owners, machines = Counter[str](), Counter[str]()
    for part in parts:
        owners.update(part.owners)
        machines.update(part.machines)
    return PartialIncident(
        sum(part.findings for part in parts),
        sum(part.open for part in parts),
        sum(part.count for part in parts),
        sum(part.lost_seconds for part in parts),
        total_weight([part.weight for part in parts]),
        min(part.first_seen for part in parts),
        max(part.last_seen for part in parts),
        owners,
        machines,
        examples_of([header for part in parts for header in part.examples], policy),
    )


def _group_summary(incident: public.Incident, group: PartialIncident, worst_id: str) -> str:
    first, unit = incident.examples[0], incident.unit
    worst = next(finding for finding in incident.examples if finding.id == worst_id)
    # A machine with two failing daemons is two findings, and not two machines.
    is_counted = not Subject.of(worst.subject).details and worst.subject_kind != "pool"
    noun = (
        "daemon" if "daemon" in worst.subject else worst.subject_kind if is_counted else "finding"
    )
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
    still_open = "" if worst is first else f" Still open: {first.summary}"
    return f"{', '.join(parts)}. The worst: {worst.summary}{still_open}"


def _counters(selections: Sequence[Selection]) -> dict[str, float | dict[str, float]]:
    totals: dict[str, float] = {}
    for selection in selections:
        for key, value in selection.counters.items():
            if not key.startswith(_ONLY_METRICS):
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
