"""Keeps work whose cost grows with the pool to a small share of the time."""

import time
from collections.abc import Callable

_REST = 10
"""It rests for this many times as long as it worked."""


class Pace:
    def __init__(self) -> None:
        self._next = 0.0

    def run(self, work: Callable[[], None], force: bool = False) -> None:
        if force or time.monotonic() >= self._next:
            began = time.thread_time()
            work()
            self._next = time.monotonic() + _REST * (time.thread_time() - began)
