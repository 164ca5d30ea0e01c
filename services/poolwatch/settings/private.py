"""Keeps the state folder from other users, as state quotes logs that they may not read."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

_OUR_FILE = re.compile(
    r".+\.(state\.(sqlite(-\w+)?|damaged|lock|unpacked)"
    r"|(positions|silences)\.(json|new|lock|unpacked))"
)


def open_private(path: str | Path, flags: int) -> int:
    """An opener for `open`: a file that it creates is for this user alone."""
    return os.open(path, flags, 0o600)


def make_private(folder: Path) -> None:
    """Creates the folder, or closes the files in it that were made with wider permissions."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    entries = list(folder.iterdir())
    ours = [entry for entry in entries if _OUR_FILE.fullmatch(entry.name)]
    for file in ours:
        _close_to_others(file)
    # A folder such as /tmp or a home has other uses, so its own mode stays.
    if ours == entries and not folder.stat().st_mode & stat.S_ISVTX:
        _close_to_others(folder.resolve())


def _close_to_others(path: Path) -> None:
    with suppress(FileNotFoundError):  # The process of another pool may have just renamed it.
        status = path.lstat()
        if status.st_uid == os.geteuid() and status.st_mode & 0o077 and not path.is_symlink():
            path.chmod(status.st_mode & 0o700)
