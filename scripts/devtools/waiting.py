"""Waiting for a condition, in place of sleeping."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(
    predicate: Callable[[], T | None], what: str, timeout: float = 60, interval: float = 0.1
) -> T:
    """The predicate's first true result. An `OSError` means "not yet": a server may be starting."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := predicate():
                return result
            last = repr(result)
        except OSError as error:
            last = repr(error)
        if time.monotonic() >= deadline:
            # Not a TimeoutError, which is an OSError and would be lost in an enclosing wait.
            raise AssertionError(f"waited {timeout:g} s for {what}; last saw {last}")
        time.sleep(interval)
