"""Keeps two processes from sharing one state file."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from poolwatch.model.errors import UserError
from poolwatch.settings.private import open_private


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(open(path.with_suffix(".lock"), "a", opener=open_private))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"another poolwatch uses {path}; give each its own --state-dir"
            ) from None
        except OSError as error:
            raise UserError(
                f"cannot write in {path.parent}: {error.strerror}; check --state-dir"
            ) from None
        yield
