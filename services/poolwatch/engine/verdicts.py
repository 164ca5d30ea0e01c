"""The life of a finding: it mirrors what its detector last said."""

from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from poolwatch.engine.results import Results
from poolwatch.model.findings import Record
from poolwatch.model.history import EPISODE_GAP
from poolwatch.state.subject import Verdict

_TOLD_KEPT = 256


def next_verdict(
    old: Verdict | None,
    results: Results,
    memory: bytes,
    aged_out: Callable[[Record], bool],
    is_ahead: Callable[[str, datetime], bool],
) -> Verdict | None:
    """`aged_out` says whether a finding's first evidence is no longer in the history."""
    findings = results.findings
    for record in old.findings if old else ():
        if not aged_out(record):
            continue
        new = findings.get(record.brief.id)
        if new is None:
            findings[record.brief.id] = replace(record, brief=replace(record.brief, open=False))
        elif new.brief.first_seen - record.brief.last_seen <= EPISODE_GAP:
            first = min(new.brief.first_seen, record.brief.first_seen)
            findings[record.brief.id] = replace(new, brief=replace(new.brief, first_seen=first))
    wake: dict[str, datetime] = {}
    for key, time in results.wake.items():
        host = key.partition(" ")[0]
        if is_ahead(host, time):
            wake[host] = min(time, wake.get(host, time))
    told = [key for key in old.told if key not in results.notes][-_TOLD_KEPT:] if old else []
    told += results.notes
    if not (findings or wake or memory or told or results.metrics):
        return None
    return Verdict(list(findings.values()), list(wake.items()), memory, told, results.metrics)
