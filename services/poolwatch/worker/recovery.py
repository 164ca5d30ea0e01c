"""Makes sure that a changelog was read to its end, before any state is made of it.

Faust's word is not enough. It can end a recovery that belongs to the rebalance before, and it drops
rows when it clears its queues. A partition with too few rows would pass for a new or an older one.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import closing

from faust.types import TP
from kafka import TopicPartition

from poolwatch.broker.reading import open_reader, read_range
from poolwatch.model.routing import StagePartition
from poolwatch.settings.schema import Settings
from poolwatch.worker.app import App

log = logging.getLogger(__name__)


async def whole_changelogs(
    app: App, settings: Settings, places: Sequence[StagePartition]
) -> dict[StagePartition, list[bytes]]:
    """Every row of each place's changelog. Call it only once the group has given them to us."""
    changelogs = {place: TP(app.names.changelog(place[0]), place[1]) for place in places}
    if not changelogs:
        return {}
    # In this order, as rows are deleted only after the snapshot that replaces them is written.
    firsts = await app.consumer.earliest_offsets(*changelogs.values())
    ends = await app.consumer.highwaters(*changelogs.values())
    whole = {}
    for place, changelog in changelogs.items():
        rows, end = app.stores[place[0]].rows.pop(place[1], {}), ends[changelog]
        # Compaction leaves holes too, and only a second reading can tell those from lost rows.
        hole = next((n for n in range(firsts[changelog], end) if n not in rows), None)
        if hole is not None:
            log.info("reading %s/%d again from offset %d", *changelog, hole)
            rows |= await asyncio.to_thread(_read, settings, changelog, range(hole, end))
        whole[place] = [rows[offset] for offset in sorted(rows) if rows[offset]]
    return whole


def _read(settings: Settings, changelog: TP, offsets: range) -> dict[int, bytes]:
    with closing(open_reader(settings)) as reader:
        rows = read_range(reader, TopicPartition(*changelog), offsets)
        return {row.offset: row.value or b"" for row in rows}
