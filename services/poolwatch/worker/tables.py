"""The store behind Faust's tables. It takes changelog rows, and holds the state made of them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from faust import stores
from faust.stores.base import Store
from faust.types import TP

from poolwatch.worker.shard import Shard

STORE_URL = "poolwatch://"
stores.STORES["poolwatch"] = f"{__name__}:StageStore"


class StageStore(Store[str, Any]):
    """One stage's partitions. `table[key]` is a subject as of its partition's last checkpoint.

    Subjects cannot be set one by one: each partition's journal writes whole checkpoints.
    """

    logger = logging.getLogger("faust.own_store")

    def __post_init__(self) -> None:
        self.shards: dict[int, Shard] = {}
        self.rows: dict[int, dict[int, bytes]] = defaultdict(dict)
        """Of each partition that is being recovered, by offset."""
        self.rows_read = 0
        self.data: Any = _Subjects(self.shards)

    def persisted_offset(self, tp: TP) -> int:
        # Another worker may have written since, so each recovery begins before the first row.
        return -1

    def apply_changelog_batch(self, batch: Iterable[Any], to_key: Any, to_value: Any) -> None:
        for event in batch:
            row = event.message
            self.rows_read += 1
            if row.partition not in self.shards:
                self.rows[row.partition][row.offset] = row.value or b""

    def reset_state(self) -> None:
        self.shards.clear()
        self.rows.clear()

    async def backup_partition(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("the changelog is the only copy")

    def restore_backup(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("the changelog is the only copy")


class _Subjects(Mapping[str, Any]):
    def __init__(self, shards: Mapping[int, Shard]) -> None:
        self._shards = shards

    def __getitem__(self, key: str) -> Any:
        for shard in self._shards.values():
            if (state := shard.stage.store.saved_state(key)) is not None:
                return state
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (key for shard in self._shards.values() for key in shard.stage.store.saved.rows)

    def __len__(self) -> int:
        return sum(len(shard.stage.store.saved.rows) for shard in self._shards.values())
