"""Keeps a summary of each finding that is dropped for age.

Of one incident and day, the worst few keep their words and last lines. The rest are summed into
one finding for each owner, so that a storm takes no more room than a few jobs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from typing import Any

from msgspec.structs import replace

from poolwatch.model.findings import RANK, FindingHeader, StoredFinding, finding_key
from poolwatch.model.words import plural
from poolwatch.storage.checkpoint import PastFinding
from poolwatch.storage.store import Store, pack_finding

MOST_KEPT = 3000
"""In each partition."""
_WHOLE_JOBS, _WHOLE_OTHERS = 10, 100
_LINES, _LONGEST_LINE = 4, 500
_MOST_MACHINES = 32


class Past:
    def __init__(self, store: Store[Any], pool: str, place: str, keep: float) -> None:
        self._store, self._pool, self._place, self._keep = store, pool, place, keep
        self._whole: dict[tuple[str, str, str, date], set[str]] = defaultdict(set)
        for name, known in store.past.items():
            if not known.header.stands_for:
                self._whole[_day_of(known.header)].add(name)

    def add(self, findings: Iterable[StoredFinding], arrived: float) -> None:
        past = self._store.past
        for finding in findings if self._keep else ():
            header = replace(finding.header, open=False)
            if header.id in past:  # Late evidence has brought the finding back for a while.
                self._drop(header.id)
            alike = self._whole[_day_of(header)]
            if len(alike) >= (_WHOLE_JOBS if "job" in header.subject else _WHOLE_OTHERS):
                least = min([header, *(past[name].header for name in alike)], key=_weight)
                self._sum(least, arrived)
                if least is header:
                    continue
                self._drop(least.id)
            lines = [replace(x, text=x.text[:_LONGEST_LINE]) for x in finding.evidence[-_LINES:]]
            summary = replace(finding, header=header, evidence=tuple(lines), idle_at=())
            past.put(header.id, PastFinding(header, arrived, pack_finding(summary)))
            self._whole[_day_of(header)].add(header.id)

    def expire(self, arrived: float) -> None:
        past, ledger = self._store.past, self._store.ledger
        gone = {name for name, known in past.items() if arrived - known.arrived > self._keep}
        if len(past) > MOST_KEPT:
            oldest = sorted(past, key=lambda name: (past[name].header.last_seen, name))
            gone.update(oldest[:-MOST_KEPT])
        for name in sorted(gone):
            ledger.past_since = max(filter(None, (ledger.past_since, past[name].header.last_seen)))
            self._drop(name)

    def _drop(self, name: str) -> None:
        day = _day_of(self._store.past[name].header)
        self._store.past.drop(name)
        self._whole[day].discard(name)
        if not self._whole[day]:
            del self._whole[day]

    def _sum(self, header: FindingHeader, arrived: float) -> None:
        *incident, day = _day_of(header)
        keys = {"incident": "/".join(incident), "day": str(day), "owner": header.owner}
        name = finding_key(self._pool, self._place, keys)
        known = self._store.past.get(name)
        parts = [header, known.header] if known else [header]
        machines = sum((Counter(part.machines) for part in parts), Counter[str]())
        total = FindingHeader(
            id=name,
            detector=header.detector,
            subject={"pool": self._pool, "day": str(day)},
            severity=min((part.severity for part in parts), key=RANK.__getitem__),
            open=False,
            cause=header.cause,
            count=sum(part.count for part in parts),
            first_seen=min(part.first_seen for part in parts),
            last_seen=max(part.last_seen for part in parts),
            lost_seconds=sum(part.lost_seconds for part in parts),
            owner=header.owner,
            machines=dict(machines.most_common(_MOST_MACHINES)),
            group=header.group,
            stands_for=sum(part.stands_for or 1 for part in parts),
        )
        words = f"The sum of {plural(total.stands_for, 'lesser finding')} of {day}."
        finding = StoredFinding(total, "unknown", words, "", (), (), (), ())
        self._store.past.put(name, PastFinding(total, arrived, pack_finding(finding)))


def _day_of(header: FindingHeader) -> tuple[str, str, str, date]:
    return header.detector, header.cause, header.group, header.last_seen.date()


def _weight(header: FindingHeader) -> tuple[int, int, float, str]:
    return -RANK[header.severity], header.count, header.lost_seconds, header.id
