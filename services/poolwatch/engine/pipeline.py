"""All three stages in one process, with facts handed straight from one to the next."""

from collections.abc import Iterable, Mapping
from typing import Any

from poolwatch.engine.job_stage import JobStage
from poolwatch.engine.pool_stage import PoolStage
from poolwatch.engine.slot_stage import SlotStage
from poolwatch.engine.stage import Context, Stage
from poolwatch.engine.store import Saved
from poolwatch.model.events import Event
from poolwatch.model.routing import Place, StageName, route

STAGE_TYPES: dict[StageName, type[Stage[Any]]] = {
    "slots": SlotStage,
    "jobs": JobStage,
    "pool": PoolStage,
}
# Detectors that answer each other's notes could go on for ever.
_MOST_HOPS = 16


class Pipeline:
    def __init__(
        self, context: Context, partitions: int = 1, saved: Mapping[Place, Saved] | None = None
    ) -> None:
        self.partitions = partitions
        self.stages: dict[Place, Stage[Any]] = {
            (name, number): kind(number, context, (saved or {}).get((name, number)))
            for name, kind in STAGE_TYPES.items()
            for number in range(1 if name == "pool" else partitions)
        }

    def feed(self, events: Iterable[Event], arrived: float) -> None:
        for _ in range(_MOST_HOPS):
            facts: list[Event] = []
            for place, record in route(events, self.partitions).items():
                stage = self.stages[place]
                facts += stage.apply(record, stage.store.ledger.next_offset, arrived)
            if not (events := facts):
                return

    def review(self) -> None:
        for stage in self.stages.values():
            stage.review()

    def commit(self) -> None:
        """Make the present state the exported one, for drivers that keep nothing on disk."""
        self.review()
        for stage in self.stages.values():
            stage.store.commit(stage.checkpoint())
