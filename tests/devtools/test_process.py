import signal
import sys

import pytest

from scripts.devtools import Process


def python(code):
    return Process(sys.executable, "-c", f"import signal, sys, time; {code}")


def test_a_frozen_process_is_still_stopped_cleanly():
    with python("time.sleep(600)") as process:
        process.send_signal(signal.SIGSTOP)
    assert process.returncode == -signal.SIGTERM


def test_one_that_ignores_sigterm_is_killed():
    code = "signal.signal(signal.SIGTERM, signal.SIG_IGN); print('deaf'); time.sleep(600)"
    with python(code) as process:
        process.wait_until(lambda: "deaf" in process.output(), "its first line")
        assert process.stop(timeout=0.1) == -signal.SIGKILL


def test_waiting_on_a_dead_process_fails_with_its_output():
    with (
        python("sys.exit('no such broker')") as process,
        pytest.raises(AssertionError, match="exited with 1 before its start") as caught,
    ):
        process.wait_until(lambda: False, "its start")
    assert "no such broker" in caught.value.__notes__[0]
