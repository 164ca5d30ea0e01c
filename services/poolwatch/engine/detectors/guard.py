"""Stops a detector that does not return. The only part of the engine that meets real time.

Each of three means deals with what the one before cannot:

- A timer on the wall clock raises `TookTooLong` in the detector.
- A trace hook raises it again from inside the `except` of a retry loop that caught it.
- A timer on CPU time ends the process, as a loop in C code lets no Python handler run.
"""

import faulthandler
import signal
import sys
from functools import cache
from threading import current_thread, main_thread
from time import perf_counter
from types import FrameType
from typing import Any

# Time is counted in ticks that were received, so a process that was frozen blames no detector.
_TICKS_PER_LIMIT = 4
# Nothing can interrupt a loop in C code, or one that catches every exception twice over. To end
# the process with a traceback that names the plugin is better than to stand still in silence.
_LIMITS_TO_GIVE_UP = 15
_LEAST_SECONDS_TO_GIVE_UP = 30.0


class TookTooLong(BaseException):
    """Not an Exception, so that a detector's own `except Exception` does not swallow it."""


class Guard:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._ticks_left: int | None = None
        self._can_signal = hasattr(signal, "setitimer")
        self._watching = self._ticking = False
        self._before: tuple[Any, tuple[float, float]] = signal.SIG_DFL, (0, 0)
        self._tracer: Any = None
        self._patience = max(seconds * _LIMITS_TO_GIVE_UP, _LEAST_SECONDS_TO_GIVE_UP)
        self.expired = False
        """Whether the latest call ran out of time, even if it then returned."""

    def __enter__(self) -> None:
        """Calls are bounded within this. The timer is set once for all, as setting it is slow."""
        self._watching = self._can_signal

    def __exit__(self, *error: object) -> None:
        self._watching = False
        if self._ticking:
            self._ticking = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGALRM, self._before[0])
            signal.setitimer(signal.ITIMER_REAL, *self._before[1])

    def begin(self, limits: int) -> float:
        if self._watching and not self._ticking and current_thread() is main_thread():
            self._ticking, tick = True, self.seconds / _TICKS_PER_LIMIT
            handler = signal.signal(signal.SIGALRM, self._tick) or signal.SIG_DFL
            self._before = handler, signal.setitimer(signal.ITIMER_REAL, tick, tick)
            self._tracer = sys.gettrace()
            _die_with_traceback_on(signal.SIGVTALRM)
            signal.setitimer(signal.ITIMER_VIRTUAL, self._patience)
        self.expired = False
        self._ticks_left = limits * _TICKS_PER_LIMIT
        return perf_counter()

    def end(self, began: float) -> float:
        if self._ticks_left is not None and self._ticks_left < -1:
            sys.settrace(self._tracer)
        self._ticks_left = None
        return perf_counter() - began

    def _tick(self, number: int, frame: FrameType | None) -> None:
        # This timer counts CPU time, and needs no interpreter to go off.
        signal.setitimer(signal.ITIMER_VIRTUAL, self._patience * self._ticking)
        if self._ticks_left is None or frame is None or frame.f_globals is globals():
            return
        self._ticks_left -= 1
        if -self._ticks_left * self.seconds > self._patience * _TICKS_PER_LIMIT:
            signal.raise_signal(signal.SIGVTALRM)
        if self._ticks_left < -1:
            # It caught the last one. Raise again from its next line, which is in its `except`.
            sys.settrace(lambda *_: None)
            caller: FrameType | None = frame
            while caller and not caller.f_globals.get("__name__", "").startswith("poolwatch."):
                caller.f_trace, caller = _raise_at_next_line, caller.f_back
        if self._ticks_left < 0:
            self.expired = True
            raise TookTooLong


@cache
def _die_with_traceback_on(number: int) -> None:
    faulthandler.register(number, file=2, all_threads=False, chain=True)


def _raise_at_next_line(frame: FrameType, event: str, argument: object) -> Any:
    if event == "line":
        raise TookTooLong
    return _raise_at_next_line
