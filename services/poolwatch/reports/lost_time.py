"""Run time that was thrown away, by owner and by accounting group."""

from collections import Counter
from datetime import timedelta

from poolwatch.model.routing import POOL
from poolwatch.reports.partitions import Stages
from poolwatch.state.pool.rows import LostRow

DAYS = (1, 7, 30)
MOST_NAMED = 20
_LONGEST_NAME = 200


def lost_rows(stages: Stages) -> list[LostRow]:
    pool = stages.get(POOL)
    return [row for _, row in pool.store.unpacked() if isinstance(row, LostRow)] if pool else []


def lost_by(stages: Stages) -> tuple[dict[tuple[str, ...], float], ...]:
    """By owner and by group, each with the number of days. Those who lost least are `other`."""
    if not (rows := lost_rows(stages)):
        return {}, {}
    read = stages[POOL].store.watermarks.values()
    today = max([*(row.day for row in rows), *(mark.time.date() for mark in read)])
    tables: tuple[dict[tuple[str, ...], float], ...] = {}, {}
    for days in DAYS:
        owners, groups = Counter[str](), Counter[str]()
        for row in rows:
            if today - row.day < timedelta(days):
                owners[row.owner[:_LONGEST_NAME] or "unknown"] += round(row.total())
                groups[row.group[:_LONGEST_NAME] or "none"] += round(row.total())
        for table, totals in zip(tables, (owners, groups), strict=True):
            ranked = sorted(totals, key=lambda name: (-totals[name], name))
            for place, name in enumerate(ranked):
                key = name if place < MOST_NAMED else "other", str(days)
                table[key] = table.get(key, 0) + totals[name]
    return tables
