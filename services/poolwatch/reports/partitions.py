"""The partitions that one process holds."""

from collections.abc import Mapping

from poolwatch.engine.stage import Stage
from poolwatch.model.routing import StagePartition

Stages = Mapping[StagePartition, Stage]


def place_name(place: StagePartition) -> str:
    return f"{place[0]}/{place[1]}"
