"""Says how far a host's logs have been read."""

from datetime import datetime
from typing import Literal

from poolwatch.files.log_file import LogFile
from poolwatch.files.witnesses import covered_by
from poolwatch.model.events import Watermark


def watermark_of(
    host: str, files: list[LogFile], reached: datetime, basis: Literal["log", "clock", "end"]
) -> Watermark:
    logged = max((file.parser.logged for file in files if file.parser.logged), default=None)
    kinds = tuple(sorted({file.at.kind for file in files if not file.error}))
    patterns = sorted({pattern.checksum for file in files for pattern in file.parser.patterns})
    mark = Watermark(reached, host, "", "", 0, "", basis, logged, kinds, patterns=tuple(patterns))
    mark.covered = covered_by(files, reached, following=basis == "clock") or None
    return mark
