"""A child process whose output is kept and that does not outlive its parent."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self, TypeVar

from scripts.devtools.waiting import wait_until

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


class Process:
    """Runs from `start()` or `with`, and may be started again once it has ended.

    Both output streams go to `log`, by default a temporary file. `env` is added to this
    process's environment, less any `POOLWATCH_*` settings of the person running it.
    """

    def __init__(
        self,
        *command: object,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        log: Path | None = None,
    ) -> None:
        self.command = [str(part) for part in command]
        self.name = Path(self.command[0]).name
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("POOLWATCH_")}
        self.env = inherited | {"PYTHONUNBUFFERED": "1", **(env or {})}
        self._cwd = cwd
        if log is None:
            self._scratch = tempfile.TemporaryDirectory(prefix="poolwatch-log-")
            log = Path(self._scratch.name) / "output"
        self.log = log
        self._child: subprocess.Popen[bytes] | None = None

    @classmethod
    def poolwatch(
        cls,
        *arguments: object,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        log: Path | None = None,
    ) -> Self:
        """The `poolwatch` command of this Python environment."""
        command = Path(sys.executable).with_name("poolwatch")
        process = cls(command, *arguments, env=env, cwd=cwd, log=log)
        process.name = " ".join(["poolwatch", *process.command[1:2]])
        return process

    def __enter__(self) -> Self:
        return self if self.running else self.start()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.stop()
        if error is not None:
            error.add_note(self._last_words())

    @property
    def pid(self) -> int:
        return self._started().pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def returncode(self) -> int | None:
        return self._started().poll()

    def output(self) -> str:
        """All that it has printed, over all its starts."""
        return self.log.read_text(errors="replace")

    def start(self) -> Self:
        if self.running:
            raise RuntimeError(f"{self.name} is already running")
        # Linux sends that signal when the starting thread ends, so only the main one may ask.
        on_main_thread = threading.current_thread() is threading.main_thread()
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self._cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=_die_with_parent if on_main_thread else None,
            )
        return self

    def wait(self, timeout: float = 120) -> int:
        """Its exit status, once it has ended by itself."""
        return self._started().wait(timeout)

    def wait_until(self, predicate: Callable[[], T | None], what: str, timeout: float = 120) -> T:
        """Like `wait_until`, but fails at once, with the output, if the process ends first."""

        def check() -> T | None:
            ended = not self.running
            with contextlib.suppress(*([OSError] if ended else [])):
                if (result := predicate()) or not ended:
                    return result
            raise AssertionError(f"{self.name} exited with {self.returncode} before {what}")

        try:
            return wait_until(check, what, timeout)
        except AssertionError as error:
            error.add_note(self._last_words())
            raise

    def send_signal(self, number: int) -> None:
        """Signals the process and its children. Does nothing if it has ended."""
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def stop(self, timeout: float = 30) -> int | None:
        """SIGTERM, then SIGKILL after `timeout`. Returns the exit status, if it ever ran."""
        if self._child is None:
            return None
        self._child.terminate()
        self.send_signal(signal.SIGCONT)  # A frozen process cannot act on SIGTERM.
        try:
            return self.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        self.send_signal(signal.SIGKILL)
        return self.wait()

    def _started(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            raise RuntimeError(f"{self.name} has not been started")
        return self._child

    def _last_words(self) -> str:
        return "\n".join([f"--- {self.name} last printed:", *self.output().splitlines()[-30:]])


def _die_with_parent() -> None:
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
