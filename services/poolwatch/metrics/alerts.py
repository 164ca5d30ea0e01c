"""The series behind alerts: open findings by machine, and the words of each notification."""

import heapq
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from poolwatch.model.findings import FindingHeader
from poolwatch.model.subjects import Subject
from poolwatch.reports import public
from poolwatch.reports.lookups import FetchQuery, RelatedQuery, fetch, look_up
from poolwatch.reports.partitions import Stages
from poolwatch.reports.policy import Policy
from poolwatch.reports.report import Presenter, related_query

_LONGEST_NAME, _LONGEST_TEXT = 200, 500
# A summary changes with each count, and each new text is a new series.
_WORDS_LAST = 15 * 60
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z`])")


class Alert(NamedTuple):
    detector: str
    cause: str
    severity: str
    about: str
    machine: str


class _Words(NamedTuple):
    finding: str
    summary: str
    first_step: str


def alerts_of(
    labels: tuple[str, str, str], headers: Iterable[FindingHeader], most: int
) -> dict[Alert, list[FindingHeader]]:
    """Splits the findings of one detector, cause and severity by machine.

    The `most` that failed first keep an alert each. The rest share one that is named after the
    latest, so that one more failure is a new alert even then.
    """
    by_machine: dict[tuple[str, str], list[FindingHeader]] = defaultdict(list)
    for header in headers:
        subject = header.subject
        about = "job" if "job" in subject else Subject.of(subject).kind
        own = (subject["machine"],) if "machine" in subject else ()
        for machine in own or header.suspects or ("",):
            by_machine[about, machine[:_LONGEST_NAME]].append(header)
    named = sorted(
        (key for key in by_machine if key[1]),
        key=lambda key: (min(header.first_seen for header in by_machine[key]), key),
    )
    if rest := named[most:]:
        shared = {header.id: header for key in rest for header in by_machine.pop(key)}
        about, latest = rest[-1]
        by_machine[about, f"{latest} and others" if rest[1:] else latest] = list(shared.values())
    return {Alert(*labels, *key): some for key, some in by_machine.items()}


def muted(stages: Stages, policy: Policy, most: int) -> dict[tuple[str, ...], float]:
    """The rules go on alerting for a while after a flapping machine's finding has resolved."""
    if not (policy.silences or policy.retired):
        return {}
    found = [
        (header.last_seen, header.detector, machine[:_LONGEST_NAME])
        for stage in stages.values()
        if stage.name == "slots"
        for header in stage.store.saved.headers.values()
        if (machine := header.subject.get("machine"))
        and (machine in policy.retired or policy.silence(header))
    ]
    return {(detector, machine): 1 for _, detector, machine in heapq.nlargest(most, found)}


class Notifications:
    """Remembers what each alert says, so that a scrape unpacks few findings."""

    def __init__(self) -> None:
        self._said: dict[Alert, tuple[float, _Words]] = {}

    def words(
        self, alerts: dict[Alert, list[FindingHeader]], stages: Stages, policy: Policy
    ) -> list[tuple[str, ...]]:
        now = time.monotonic()
        self._said = {
            alert: (since, words)
            for alert, (since, words) in self._said.items()
            if now - since < _WORDS_LAST
            and any(header.id == words.finding for header in alerts.get(alert, ()))
        }
        worst = {
            alert: min(headers, key=lambda header: (-header.count, header.id)).id
            for alert, headers in alerts.items()
            if alert not in self._said
        }
        found = {f.header.id: f for f in fetch(stages, FetchQuery(list(worst.values()))).findings}
        asked = RelatedQuery([], [], configured=related_query(found.values()).configured)
        presenter = Presenter(policy, asked, [look_up(stages, asked)] if found else [])
        for alert, name in worst.items():
            if name in found:
                finding = presenter.finding(found[name])
                self._said[alert] = (
                    now,
                    _Words(name, _clipped(finding.summary), _first_step(finding)),
                )
        return [(*alert, *words) for alert, (_, words) in self._said.items()]


def _first_step(finding: public.Finding) -> str:
    """Half a command could do harm, so the advice stands in for a step that does not fit."""
    for step in finding.steps[:1]:
        words = f"{step.in_words()} {step.command or step.config}".strip()
        if len(words) <= _LONGEST_TEXT:
            return words
    return _clipped(finding.advice)


def _clipped(text: str) -> str:
    if len(text) <= _LONGEST_TEXT:
        return text
    ends = [end.start() for end in _SENTENCE_END.finditer(text, 0, _LONGEST_TEXT)]
    return text[: ends[-1]] if ends else text[: _LONGEST_TEXT - 1] + "…"
