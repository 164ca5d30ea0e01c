"""What a stage asks of the code that knows its subjects, and what it gives that code."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Generic

from poolwatch.engine.context import Context
from poolwatch.engine.detectors.checks import Checks
from poolwatch.model.events import Event, Watermark
from poolwatch.model.watermarks import HostWatermark
from poolwatch.state.detector_state import DetectorState
from poolwatch.storage.store import S, Store

log = logging.getLogger(__name__)


class Workspace(Generic[S]):
    """The parts of one partition that its stage and its handler both use."""

    def __init__(self, context: Context, store: Store[S]) -> None:
        self.context, self.store = context, store
        self.checks = Checks(context.runner, store, context.findings)
        self.facts: list[Event] = []
        """What the present record tells other partitions."""
        self.arrived = 0.0
        """When the present record was stored, in seconds since the epoch."""
        self._has_faulted = False

    def fault(self, what: str) -> None:
        """Count the exception in hand. A replay would raise it again, so the partition goes on."""
        if not self._has_faulted:
            log.exception(
                "internal error on %s; please report it. Further ones are only counted.", what
            )
        self._has_faulted = True
        self.store.count("internal_errors")


class Handler(ABC, Generic[S]):
    state_type: ClassVar[Any]
    other_types: ClassVar[Mapping[str, Any]] = {}
    """The types of the subjects whose keys start so."""
    unpacked: ClassVar[int | None]
    """How many subjects stay unpacked between checkpoints. None means all."""

    @abstractmethod
    def __init__(self, work: Workspace[S]) -> None: ...

    @abstractmethod
    def fold(self, event: Event) -> None:
        """Change the subjects that the event is about. It is never a duplicate."""

    @abstractmethod
    def detector_states(self, state: S) -> list[dict[str, DetectorState]]:
        """What detectors have said of the subject, by their names."""

    def listing(self, key: str, state: S) -> Sequence[object]:
        """What the tables show of the subject."""
        return ()

    def heeds(self, watermark: Watermark) -> bool:
        return True

    def on_watermark(self, host: str, before: HostWatermark | None, now: HostWatermark) -> None:
        return

    def on_forgotten(self, watermark: HostWatermark) -> None:
        """Its host has been silent for so long that the watermark was dropped."""
        return

    def end_record(self, advanced: Collection[str]) -> None:
        """`advanced` are the hosts that had a watermark in the record. Facts must be sent now."""
        return

    def catch_up(self) -> None:
        """Do what `end_record` put off. It is called before each checkpoint, and sends no facts."""
        return

    def review(self) -> None:
        """Do costly work that sends no facts. The driver decides how often."""
        return

    def may_drop(self, key: str) -> bool:
        """Whether a subject that is old may be dropped now."""
        return True
