"""How a worker's process manages its memory."""

import ctypes
import gc


def collect_rarely() -> None:
    """State is free of cycles, so subjects that wait for a checkpoint must not set off a search."""
    gc.set_threshold(300_000, 20, 100)


def return_free_memory() -> None:
    """glibc keeps what a backlog has used, and Python's small objects cannot use it again."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
