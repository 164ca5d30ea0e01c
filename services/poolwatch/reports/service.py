"""What the HTTP server and the metrics need of a driver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from poolwatch.model.routing import STAGES, StagePartition
from poolwatch.registry.plugins import Plugins
from poolwatch.reports.knobs import Knobs
from poolwatch.reports.partitions import Stages, place_name
from poolwatch.reports.policy import Policy
from poolwatch.reports.silences import Silences


@dataclass(frozen=True)
class Lag:
    records: int
    seconds: float


class Service:
    """A process that holds every partition itself. Workers and `run` extend it."""

    def __init__(self, plugins: Plugins, stages: Stages, partitions: int = 1) -> None:
        self.plugins, self.partitions = plugins, partitions
        self.knobs: Knobs = {}
        self.silences = Silences()
        self.state_unsaved = False
        self.url = ""
        """Where the server listens, once it does."""
        self._stages = stages

    def policy(self) -> Policy:
        return Policy(self.plugins, self.silences)

    def page_url(self) -> str:
        return self.plugins.settings.api.page_url.rstrip("/") or self.url

    def stages(self) -> Stages:
        """Those that this process may speak for right now."""
        return self._stages

    def is_ready(self) -> bool:
        return True

    def awaiting_upgrade(self) -> int:
        """How many partitions have stopped at a record or a changelog of a newer format."""
        return 0

    def unpublished(self) -> int:
        """How many findings are news that the topic of findings lacks."""
        return 0

    def peers(self) -> Sequence[str]:
        """The URLs of the other workers."""
        return ()

    def lag(self) -> Mapping[StagePartition, Lag]:
        return dict.fromkeys(self.stages(), Lag(0, 0))

    def expected(self) -> list[str]:
        counts = {stage: 1 if stage == "pool" else self.partitions for stage in STAGES}
        return [place_name((stage, n)) for stage, count in counts.items() for n in range(count)]
