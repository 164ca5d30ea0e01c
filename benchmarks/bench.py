"""What the rows of one run share."""

import secrets
import tarfile
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from benchmarks.steps import DATA
from poolwatch.settings.schema import Settings
from scripts.devtools import Kafka


class Bench:
    def __init__(self, stack: ExitStack, scale: float, evictions: int) -> None:
        self.scale, self.evictions, self._stack = scale, evictions, stack
        self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="poolwatch-")))

    def size(self, full: int, least: int) -> int:
        return max(round(full * self.scale), least)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def new_pool(self) -> Settings:
        """The name of a pool that has no topics yet, and its broker."""
        return Settings(pool=f"bench-{secrets.token_hex(4)}", brokers=self._kafka.brokers)

    @cached_property
    def busy(self) -> Path:
        """The logs of the busy recording."""
        folder = self.folder()
        with tarfile.open(DATA / "busy.tar.xz") as archive:
            logs = [m for m in archive if "Log" in m.name or m.name.endswith(".log")]
            # Debian 12's Python has no filters.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder, logs)
        return folder / "busy"

    @cached_property
    def _kafka(self) -> Kafka:
        return self._stack.enter_context(Kafka())
