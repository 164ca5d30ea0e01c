"""Answers the look-ups for the topic of findings, which in a storm never cease."""

import time

from poolwatch.model.pool import Pool
from poolwatch.reports.lookups import Related, RelatedQuery, look_up, pool_of
from poolwatch.reports.partitions import place_name
from poolwatch.reports.service import Service

_REUSE_FACTOR = 100


class LateLookUp:
    """It keeps the pool's view for a while, which grows with what the view cost."""

    def __init__(self, source: Service) -> None:
        self._source = source
        self._view: Pool | None = None
        self._expires = 0.0

    def __call__(self, asked: RelatedQuery) -> Related:
        began, stages = time.thread_time(), self._source.stages()
        if is_new := bool(asked.moments) and time.monotonic() >= self._expires:
            self._view = pool_of(stages)
        related = look_up(stages, asked, lambda: self._view)
        related.partitions = list(map(place_name, stages))
        related.seconds = time.thread_time() - began
        if is_new and self._view:
            self._expires = time.monotonic() + _REUSE_FACTOR * related.seconds
        return related
