"""What woke each detector, and what it answered."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from poolwatch.engine.detectors.installed import BIT, Installed
from poolwatch.engine.detectors.runner import Check
from poolwatch.model.changes import Noted
from poolwatch.model.subjects import Subject
from poolwatch.model.words import listed, plural, when


@dataclass(frozen=True)
class Waking:
    time: datetime
    detector: str
    subject: str
    reason: str
    answer: str
    is_news: bool
    """Whether the answer differs from the one before on that subject."""


class Wakings:
    def __init__(self, detectors: dict[str, Installed]) -> None:
        self.all: list[Waking] = []
        self._detectors = detectors
        self._answers: dict[tuple[str, str], str] = {}

    def add(self, check: Check) -> None:
        subject, answer = str(Subject.of(check.subject)), _answer(check)
        is_news = self._answers.get((check.detector, subject), "nothing") != answer
        self._answers[check.detector, subject] = answer
        reason = _reason(check.woken, self._detectors[check.detector])
        self.all.append(Waking(check.now, check.detector, subject, reason, answer, is_news))

    def summary(self, detector: str) -> str:
        own = [waking for waking in self.all if waking.detector == detector]
        if not own:
            found = self._detectors[detector]
            if found.reads_jobs:
                return f"{detector} was never woken: notes_of() gave no note that has a key."
            if found.kind == "key":
                return f"{detector} was never woken: no line both fits its patterns and has a key."
            if found.detector.patterns:
                return f"{detector} was never woken: no line of a {found.kind} fits its patterns."
            return f"{detector} was never woken: these logs have none of the changes in wakes_on."
        reasons = Counter(waking.reason for waking in own).most_common()
        subjects = plural(len({waking.subject for waking in own}), self._detectors[detector].kind)
        by = listed((f"{reason} ({count:,})" for reason, count in reasons), 6)
        return f"{detector} made {plural(len(own), 'check')} of {subjects}, woken by {by}."


def _reason(woken: int, found: Installed) -> str:
    wakes = found.wakes | BIT[Noted] if found.kind == "key" else found.wakes
    changes = [kind for kind, bit in BIT.items() if woken & bit & wakes]
    exact = [
        kind.__name__
        for kind, bit in BIT.items()
        if woken & bit
        and issubclass(kind, tuple(changes))
        and not any(woken & BIT.get(child, 0) for child in kind.__subclasses__())
    ]
    return "+".join(exact) or "a review"


def _answer(check: Check) -> str:
    if check.results is None:
        return "failed"
    headers = [finding.header for finding in check.results.findings]
    said = [f"{'open' if b.open else 'resolved'}, {b.cause}, count {b.count:,}" for b in headers]
    if len(said) > 2:
        said = [f"{len(said):,} findings, {sum(b.open for b in headers):,} open"]
    if notes := check.results.notes:
        said.append(f"told {plural(len(notes), 'note')}")
    if ahead := [time for _, time in check.results.wake if time > check.now]:
        said.append(f"wake at {when(min(ahead))[11:19]}")
    return "; ".join(said) or "nothing"
