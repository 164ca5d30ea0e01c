"""Runs the detectors of one partition on its subjects, and keeps what they say."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from poolwatch.engine.episodes import OWN_TIME, Scope, merged, resolved, same_episode
from poolwatch.engine.installed import REVIEW, Installed
from poolwatch.engine.results import Results
from poolwatch.engine.runner import Runner
from poolwatch.engine.store import Store
from poolwatch.model.events import Event, SubjectKind
from poolwatch.model.findings import Brief, Record
from poolwatch.model.history import BEGINNING, FOREVER
from poolwatch.sdk._results import Counter
from poolwatch.state.subject import Verdict

_TOLD_KEPT = 256


class Checks:
    def __init__(self, runner: Runner, store: Store[Any], retention: float) -> None:
        """`retention` is how many seconds a finding outlives the evidence for it."""
        self._runner, self._store, self._retention = runner, store, retention
        self.arrived = 0.0
        """When the present record was stored."""
        self.notes: list[Event] = []
        """What detectors have told other subjects, until the stage has passed it on."""

    def due(
        self, kind: SubjectKind, verdicts: Mapping[str, Verdict] | None, woken: int, own_host: str
    ) -> list[Installed]:
        """The detectors that those changes wake, or whose time has come."""
        due = []
        for found in self._runner.of_kind[kind]:
            if found.wakes & woken:
                due.append(found)
            elif verdicts and (old := verdicts.get(found.name)):
                may_resolve = woken & REVIEW and (old.findings or old.metrics)
                if may_resolve or any(self._has_passed(h or own_host, t) for h, t in old.wake):
                    due.append(found)
        return due

    def run(
        self,
        found: Installed,
        views: Sequence[Any],
        subject: Mapping[str, str],
        verdicts: dict[str, Verdict],
        woken: int,
        scope: Scope,
    ) -> None:
        """The last of `views` is the present. Any others show earlier episodes."""
        old, now = verdicts.get(found.name) or Verdict(), views[-1].now
        answer = None if found.health.switched_off else self._ask(found, views, subject, old, woken)
        if answer is None:
            old.wake = [(host, time) for host, time in old.wake if self._is_ahead(host, time, now)]
            return
        results, memory = answer
        if results.notes or results.metrics or old.metrics:
            self._pass_on(found, results, old)
        news = scope.news
        # That the logs have been read up to a time that it asked for is news of that time.
        for host, time in old.wake:
            if time < scope.news and not self._is_ahead(host, time, now):
                scope.news = time
        shown, unseen = merged(old.findings, results.findings, scope)
        scope.news = news
        wake: dict[str, datetime] = {}
        for host, time in results.wake:
            if self._is_ahead(host, time, now):
                wake[host] = min(time, wake.get(host, time))
        told = [key for key in old.told if key not in results.notes][-_TOLD_KEPT:]
        told += results.notes
        if shown or unseen or wake or memory or told or results.metrics:
            since = {r.brief.id: old.unseen.get(r.brief.id, self.arrived) for r in unseen}
            verdicts[found.name] = Verdict(
                unseen + shown, sorted(wake.items()), memory, told, results.metrics, since
            )
        else:
            verdicts.pop(found.name, None)

    def retire(self, verdicts: dict[str, Verdict]) -> None:
        """Resolve the findings of detectors that were removed, as nothing else ever would."""
        for name, old in verdicts.items():
            if self._runner.is_removed(name):
                since = {r.brief.id: old.unseen.get(r.brief.id, self.arrived) for r in old.findings}
                verdicts[name] = Verdict(list(map(resolved, old.findings)), unseen=since)

    def expire(self, verdicts: dict[str, Verdict], now: datetime) -> None:
        """Drop the findings that are old both by the logs and by when their evidence went."""
        for name, old in list(verdicts.items()):
            if not old.unseen or self.arrived - min(old.unseen.values()) <= self._retention:
                continue
            kept = [record for record in old.findings if not self._is_old(record.brief, old, now)]
            if len(kept) < len(old.findings):
                self._store.ledger.has_forgotten = True
                ids = {record.brief.id for record in kept}
                since = {key: time for key, time in old.unseen.items() if key in ids}
                verdicts[name] = replace(old, findings=kept, unseen=since)
                if verdicts[name] == Verdict():
                    del verdicts[name]

    def _is_old(self, brief: Brief, verdict: Verdict, now: datetime) -> bool:
        unseen = self.arrived - verdict.unseen.get(brief.id, self.arrived)
        return min(unseen, (now - brief.last_seen).total_seconds()) > self._retention

    def _ask(
        self,
        found: Installed,
        views: Sequence[Any],
        subject: Mapping[str, str],
        old: Verdict,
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
            earlier = results
        return answer

    def _has_passed(self, host: str, time: datetime) -> bool:
        progress = self._store.progress.get(host)
        return progress is not None and progress.time >= time

    def _is_ahead(self, host: str, time: datetime, now: datetime) -> bool:
        return not self._has_passed(host, time) if host else time > now

    def _pass_on(self, found: Installed, results: Results, old: Verdict) -> None:
        self.notes += [note for key, note in results.notes.items() if key not in old.told]
        counters = [
            f"plugin_{found.name}_{name}"
            for name, metric in found.metrics.items()
            if isinstance(metric, Counter)
        ]
        reached = {key: value for key, value in old.metrics.items() if key[0] == "+"}
        for key in [key for key in results.metrics if key.partition("|")[0] in counters]:
            total, before = results.metrics.pop(key), reached.get("+" + key, 0)
            self._store.count(key, max(total - before, 0))
            reached["+" + key] = max(total, before)
        results.metrics |= reached


def periods(
    restarts: Sequence[datetime], news: datetime, verdict: Verdict | None
) -> tuple[datetime, list[datetime]]:
    """When the periods begin that a detector must look at, and when each one ends.

    A view shows one episode of each kind, so `restarts` divide a subject's history into periods.
    Those before the news are left alone, unless they have a finding that is still open.
    """
    open_until = [r.brief.last_seen for r in verdict.findings if r.brief.open] if verdict else []
    since = min([news, *open_until]) - OWN_TIME
    began = max((time for time in restarts if time <= since), default=BEGINNING)
    return began, [*sorted({time for time in restarts if time > since}), FOREVER]


def summarise(
    verdicts: Iterable[Verdict], own_host: str, due: list[tuple[str, datetime]]
) -> tuple[tuple[Brief, ...], tuple[tuple[str, float], ...]]:
    """The findings and gauges of some verdicts. Their wake-ups are added to `due`."""
    briefs: list[Brief] = []
    gauges: list[tuple[str, float]] = []
    for verdict in verdicts:
        for record in verdict.findings:
            briefs.append(record.brief)
        for host, time in verdict.wake:
            due.append((host or own_host, time))
        if verdict.metrics:
            gauges += [item for item in verdict.metrics.items() if item[0][0] != "+"]
    return tuple(briefs), tuple(gauges)


def ids_in(verdicts: Iterable[Verdict]) -> list[str]:
    return [record.brief.id for verdict in verdicts for record in verdict.findings]


def _not_among(earlier: Results, later: Results) -> list[Record]:
    again: dict[str, list[Brief]] = {}
    for record in later.findings:
        again.setdefault(record.brief.key, []).append(record.brief)
    return [
        old
        for old in earlier.findings
        if not any(same_episode(old.brief, new) for new in again.get(old.brief.key, ()))
    ]
