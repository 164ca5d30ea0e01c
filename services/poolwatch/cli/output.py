"""Progress on standard error, and JSON on standard output."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import msgspec

_QUICK = 0.5


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """The bar appears only on a terminal, and only if the work turns out to be long."""
    began = time.monotonic()
    with ExitStack() as stack:
        bar = task = None

        def update(done: int, size: int) -> None:
            nonlocal bar, task
            if bar is None and sys.stderr.isatty() and time.monotonic() - began > _QUICK:
                from rich.console import Console
                from rich.progress import DownloadColumn, Progress

                columns = *Progress.get_default_columns(), DownloadColumn()
                bar = Progress(
                    *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
                )
                stack.enter_context(bar)
                task = bar.add_task(title)
            if bar is not None and task is not None:
                bar.update(task, completed=done, total=size)

        yield update


def print_json(content: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")
    sys.stdout.flush()
