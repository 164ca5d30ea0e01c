"""Progress marks."""

from datetime import datetime
from typing import Literal

from poolwatch.model.events import Mark
from poolwatch.shipper.log_file import LogFile


def mark_of(
    host: str, files: list[LogFile], reached: datetime, basis: Literal["log", "clock", "end"]
) -> Mark:
    logged = max((file.parser.logged for file in files if file.parser.logged), default=None)
    kinds = tuple(sorted({file.at.kind for file in files if not file.error}))
    return Mark(reached, host, "", "", 0, "", basis, logged, kinds)
