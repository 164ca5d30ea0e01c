"""The silences of `run`, in a file beside its state."""

import os
from pathlib import Path

import msgspec

from poolwatch.model.errors import UserError
from poolwatch.reports.silences import Entry, NotStored, Silences
from poolwatch.settings.private import open_private


class SilenceFile(Silences):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        try:
            self.entries = msgspec.json.decode(path.read_bytes(), type=dict[str, Entry])
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise UserError(
                f"cannot read the silences in {path}: {why}; mend or remove it"
            ) from None

    async def put(self, key: str, entry: Entry | None) -> None:
        new = self._path.with_suffix(".new")
        try:
            with open(new, "wb", opener=open_private) as file:
                file.write(msgspec.json.encode(self.changed_by({key: entry})))
                file.flush()
                os.fsync(file.fileno())
            os.replace(new, self._path)
        except OSError as error:
            raise NotStored(f"cannot write {self._path}: {error.strerror}") from None
        self.take({key: entry})
