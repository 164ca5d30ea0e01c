"""All three stages in one process, with facts handed straight from one to the next."""

from collections.abc import Iterable, Mapping

from poolwatch.engine.context import Context
from poolwatch.engine.stage import Stage
from poolwatch.model.events import Event
from poolwatch.model.routing import STAGES, StagePartition, route
from poolwatch.storage.checkpoint import SavedState

# Detectors that answer each other's notes could go on for ever.
_MOST_HOPS = 16


class Pipeline:
    def __init__(
        self,
        context: Context,
        partitions: int = 1,
        saved: Mapping[StagePartition, SavedState] | None = None,
    ) -> None:
        self.partitions = partitions
        self.stages: dict[StagePartition, Stage] = {
            (name, number): Stage((name, number), context, (saved or {}).get((name, number)))
            for name in STAGES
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

    def pack(self, beyond: Mapping[str, int]) -> None:
        """Free memory where more subjects than that are unpacked only for want of a checkpoint."""
        for (name, _), stage in self.stages.items():
            if stage.store.surplus() > beyond.get(name, 0):
                stage.store.commit(stage.checkpoint())
