"""The state of `run`: subjects, counters and positions, changed in one transaction."""

import logging
import os
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from poolwatch.model.errors import UserError
from poolwatch.model.routing import STAGES, StagePartition
from poolwatch.storage.checkpoint import Checkpoint, SavedState, decode_checkpoint
from poolwatch.storage.formats import FORMAT
from poolwatch.storage.positions import Position, decode_positions, encode_positions

log = logging.getLogger(__name__)

_TABLES = {"rows": "rows", "sources": "sources", "progress": "watermarks", "past": "past"}
"""Each kind of row in the file, and the field of a checkpoint that it holds."""
_POSITIONS = "", "positions", ""


class StateFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._unsaved: dict[tuple[str, str, str], bytes | None] = {}
        self._positions = b""
        self._db: sqlite3.Connection
        self._is_older = False
        self.failing = False

    def load(self) -> tuple[dict[StagePartition, SavedState], list[Position]]:
        try:
            return self._load()
        except (sqlite3.OperationalError, OSError) as error:
            raise UserError(f"cannot use {self._path}: {error}; check --state-dir") from None
        except (sqlite3.DatabaseError, ValueError, KeyError, TypeError) as error:
            self.close()
            aside = self._path.with_suffix(".damaged")
            log.warning(
                "%s is damaged (%s). It is kept as %s, and the logs are read again from their "
                "start.",
                self._path, error, aside.name,
            )  # fmt: skip
            os.replace(self._path, aside)
            for leftover in "-wal", "-shm":
                Path(f"{self._path}{leftover}").unlink(missing_ok=True)
            return self._load()

    def save(
        self, checkpoints: Mapping[StagePartition, Checkpoint], positions: list[Position]
    ) -> None:
        """On a full disk the changes wait in memory, and the file stays as it was."""
        encode = msgspec.msgpack.encode
        for (stage, _), checkpoint in checkpoints.items():
            self._unsaved[stage, "ledger", ""] = encode(checkpoint.ledger)
            for table, name in _TABLES.items():
                for key, value in getattr(checkpoint, name).items():
                    self._unsaved[stage, table, key] = value and encode(value)
        if (encoded := encode_positions(positions)) != self._positions:
            self._unsaved[_POSITIONS] = self._positions = encoded
        changes = self._unsaved.items()
        try:
            with self._db:
                self._db.execute("BEGIN")
                if self._is_older:
                    # All rows are among the changes, so the file is upgraded as a whole.
                    self._db.execute("DELETE FROM state")
                    self._db.execute(f"PRAGMA user_version = {FORMAT}")
                self._db.executemany(
                    "REPLACE INTO state VALUES (?, ?, ?, ?)", [(*k, v) for k, v in changes if v]
                )
                self._db.executemany(
                    "DELETE FROM state WHERE stage = ? AND kind = ? AND key = ?",
                    [key for key, value in changes if not value],
                )
        except sqlite3.OperationalError as error:
            if not self.failing:
                log.warning("cannot save %s: %s; watching goes on", self._path, error)
            self.failing = True
        else:
            self._unsaved, self.failing, self._is_older = {}, False, False

    def close(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def _load(self) -> tuple[dict[StagePartition, SavedState], list[Position]]:
        if not self._path.exists():
            # SQLite would follow the umask. It gives its -wal and -shm files the mode of this one.
            self._path.touch(mode=0o600)
        self._db = db = sqlite3.connect(self._path)
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise UserError(
                f"{self._path} has format {version}, from a newer poolwatch; upgrade, or use "
                "another --state-dir"
            )
        if not version:
            db.executescript(
                "PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS state"
                "(stage TEXT, kind TEXT, key TEXT, value BLOB, PRIMARY KEY (stage, kind, key));"
            )
        stored: dict[str, dict[str, Any]] = {stage: {"ledger": {}} for stage in STAGES}
        positions: list[Position] = []
        for stage, kind, key, value in db.execute("SELECT * FROM state"):
            if kind == "positions":
                positions = decode_positions(value, str(self._path))
            elif kind == "ledger":
                stored[stage][kind] = msgspec.msgpack.decode(value)
            else:
                stored[stage].setdefault(kind, {})[key] = msgspec.msgpack.decode(value)
        whole: dict[StagePartition, Checkpoint] = {
            (stage, 0): decode_checkpoint(msgspec.msgpack.encode(stored[stage]), version or FORMAT)
            for stage in STAGES
        }
        if version < FORMAT:
            self._is_older = True
            self.save(whole, positions)
        saved = {place: SavedState() for place in whole}
        for place, state in saved.items():
            state.apply(whole[place])
        return saved, positions
