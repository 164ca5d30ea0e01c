"""Runs the detectors of one partition on its subjects, and keeps what they say."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from poolwatch.engine.detectors.counters import raise_counters
from poolwatch.engine.detectors.episodes import OWN_TIME, Scope, merged, resolved, same_episode
from poolwatch.engine.detectors.installed import REVIEW, Installed
from poolwatch.engine.detectors.results import Results
from poolwatch.engine.detectors.runner import Runner
from poolwatch.model.events import Event, SubjectKind
from poolwatch.model.findings import FindingHeader, StoredFinding
from poolwatch.model.history import BEGINNING, FOREVER
from poolwatch.model.watermarks import STAND_IN, read_or_stand_in
from poolwatch.state.detector_state import DetectorState
from poolwatch.storage.store import Store

_SENT_KEPT = 256


class Checks:
    def __init__(self, runner: Runner, store: Store[Any], retention: float) -> None:
        """`retention` is how many seconds a finding outlives the evidence for it."""
        self._runner, self._store, self._retention = runner, store, retention
        self.arrived = max((read.arrived for read in store.watermarks.values()), default=0.0)
        """When the present record was stored."""
        self.notes: list[Event] = []
        """What detectors have told other subjects, until the stage has passed it on."""
        self.dropped: list[StoredFinding] = []
        """Findings that were dropped for age, until the stage has kept their summaries."""

    def due(
        self,
        kind: SubjectKind,
        detector_states: Mapping[str, DetectorState] | None,
        woken: int,
        own_host: str,
    ) -> list[Installed]:
        """The detectors that those changes wake, or whose time has come."""
        due: list[Installed] = []
        if not (detector_states or woken & self._runner.wakes_of_kind[kind]):
            return due
        for found in self._runner.of_kind[kind]:
            if found.wakes & woken:
                due.append(found)
            elif detector_states and (old := detector_states.get(found.name)):
                may_resolve = woken & REVIEW and (old.findings or old.gauges or old.counted)
                if may_resolve or any(self._has_passed(h or own_host, t) for h, t in old.wake):
                    due.append(found)
        return due

    def run(
        self,
        found: Installed,
        views: Sequence[Any],
        subject: Mapping[str, str],
        detector_states: dict[str, DetectorState],
        woken: int,
        scope: Scope,
    ) -> None:
        """The last of `views` is the present. Any others show earlier episodes."""
        old, now = detector_states.get(found.name) or DetectorState(), views[-1].now
        answer = None if found.health.switched_off else self._ask(found, views, subject, old, woken)
        if answer is None:
            old.wake = [(host, time) for host, time in old.wake if self._is_ahead(host, time, now)]
            return
        results, memory = answer
        counted = (
            self._pass_on(found, results, old) if results.notes or results.metrics else old.counted
        )
        news = scope.news
        # A timer that has rung is news about its own time: nothing happened until then.
        for host, time in old.wake:
            if time < scope.news and not self._is_ahead(host, time, now):
                scope.news = time
        shown, unseen = merged(old.findings, results.findings, scope)
        scope.news = news
        wake: dict[str, datetime] = {}
        for host, time in results.wake:
            if self._is_ahead(host, time, now):
                wake[host] = min(time, wake.get(host, time))
        told = [*results.notes, *results.moments.values()]
        sent = [key for key in old.notes_sent if key not in told][-_SENT_KEPT:] + told
        if shown or unseen or wake or memory or sent or results.metrics or counted:
            since = {r.header.id: old.unseen.get(r.header.id, self.arrived) for r in unseen}
            detector_states[found.name] = DetectorState(
                unseen + shown, sorted(wake.items()), memory, sent, results.metrics, since, counted
            )
        else:
            detector_states.pop(found.name, None)

    def retire(self, detector_states: dict[str, DetectorState]) -> None:
        """Resolve the findings of detectors that were removed, as nothing else ever would."""
        for name in filter(self._runner.is_removed, detector_states):
            self.resolve(detector_states, name)

    def resolve(self, detector_states: dict[str, DetectorState], name: str) -> None:
        if old := detector_states.get(name):
            since = {r.header.id: old.unseen.get(r.header.id, self.arrived) for r in old.findings}
            detector_states[name] = DetectorState(list(map(resolved, old.findings)), unseen=since)

    def expire(self, detector_states: dict[str, DetectorState], now: datetime) -> None:
        """Drop the findings that are old both by the logs and by when their evidence went."""
        for name, old in list(detector_states.items()):
            if not old.unseen or self.arrived - min(old.unseen.values()) <= self._retention:
                continue
            kept = [
                finding for finding in old.findings if not self._is_old(finding.header, old, now)
            ]
            if len(kept) < len(old.findings):
                self._store.ledger.has_forgotten = True
                ids = {finding.header.id for finding in kept}
                self.dropped += [found for found in old.findings if found.header.id not in ids]
                since = {key: time for key, time in old.unseen.items() if key in ids}
                detector_states[name] = replace(old, findings=kept, unseen=since)
                if detector_states[name] == DetectorState():
                    del detector_states[name]

    def _is_old(self, header: FindingHeader, detector_state: DetectorState, now: datetime) -> bool:
        unseen = self.arrived - detector_state.unseen.get(header.id, self.arrived)
        return min(unseen, (now - header.last_seen).total_seconds()) > self._retention

    def _ask(
        self,
        found: Installed,
        views: Sequence[Any],
        subject: Mapping[str, str],
        old: DetectorState,
        woken: int,
    ) -> tuple[Results, bytes] | None:
        """What the detector says of all the views. Memory and metrics are those of the last."""
        earlier, answer = None, None
        for view in views:
            answer = self._runner.check(found, view, subject, old.memory, woken)
            if answer is None:
                return None
            results = answer[0]
            if earlier:
                results.findings[:0] = _not_among(earlier, results)
                results.wake, results.notes = (
                    earlier.wake | results.wake,
                    earlier.notes | results.notes,
                )
                results.moments |= earlier.moments
            earlier = results
        return answer

    def _has_passed(self, host: str, time: datetime) -> bool:
        if host == STAND_IN:
            return (read_or_stand_in(host, self._store.watermarks) or BEGINNING) >= time
        watermark = self._store.watermarks.get(host)
        return watermark is not None and watermark.time >= time

    def _is_ahead(self, host: str, time: datetime, now: datetime) -> bool:
        return not self._has_passed(host, time) if host else time > now

    def _pass_on(self, found: Installed, results: Results, old: DetectorState) -> dict[str, float]:
        """Send new notes and raise counters. Only gauges stay in `results.metrics`."""
        sent = set(old.notes_sent)
        self.notes += [
            note
            for key, note in results.notes.items()
            if key not in sent and results.moments.get(key) not in sent
        ]
        return raise_counters(self._store.ledger, found, results.metrics, old.counted)


def periods(
    restarts: Sequence[datetime], news: datetime, detector_state: DetectorState | None
) -> tuple[datetime, list[datetime]]:
    """When the periods begin that a detector must look at, and when each one ends.

    A view shows one episode of each kind, so `restarts` divide a subject's history into periods.
    Those before the news are left alone, unless they have a finding that is still open.
    """
    open_until = (
        [r.header.last_seen for r in detector_state.findings if r.header.open]
        if detector_state
        else []
    )
    since = min([news, *open_until]) - OWN_TIME
    began = max((time for time in restarts if time <= since), default=BEGINNING)
    return began, [*sorted({time for time in restarts if time > since}), FOREVER]


def summarise(
    detector_states: Iterable[DetectorState], own_host: str, due: list[tuple[str, datetime]]
) -> tuple[tuple[FindingHeader, ...], tuple[tuple[str, float], ...]]:
    """The findings and gauges of some detectors. Their timers are added to `due`."""
    headers: list[FindingHeader] = []
    gauges: list[tuple[str, float]] = []
    for detector_state in detector_states:
        for finding in detector_state.findings:
            headers.append(finding.header)
        for host, time in detector_state.wake:
            due.append((host or own_host, time))
        gauges += detector_state.gauges.items()
    return tuple(headers), tuple(gauges)


def ids_in(detector_states: Iterable[DetectorState]) -> list[str]:
    return [
        finding.header.id
        for detector_state in detector_states
        for finding in detector_state.findings
    ]


def _not_among(earlier: Results, later: Results) -> list[StoredFinding]:
    again: dict[str, list[FindingHeader]] = {}
    for finding in later.findings:
        again.setdefault(finding.header.key, []).append(finding.header)
    return [
        old
        for old in earlier.findings
        if not any(same_episode(old.header, new) for new in again.get(old.header.key, ()))
    ]
