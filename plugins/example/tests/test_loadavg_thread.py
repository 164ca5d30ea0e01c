from pathlib import Path

import pytest
from poolwatch_loadavg_thread import LoadavgThread

from poolwatch.sdk.testing import Replay

LOGS = Path(__file__).parent / "logs"


def deaths(count, minutes_apart, code=5, **settings):
    pool = Replay(LoadavgThread, **settings)
    for _ in range(count):
        pool.advance(minutes=minutes_apart)
        pool.line("startd", f"loadavg thread died, restarting. (exit code={code})")
    return pool


def test_it_finds_the_fault_in_the_sample_log_and_keeps_the_contract():
    pool = Replay(LoadavgThread)
    pool.read(LOGS)
    [finding] = pool.findings
    assert finding.subject == {"machine": "desk7.example.org"}
    assert (finding.cause, finding.count) == ("counters_unavailable", 3)
    pool.check_contract()


@pytest.mark.parametrize(("count", "minutes_apart"), [(2, 1), (5, 45)])
def test_a_death_now_and_then_is_only_counted(count, minutes_apart):
    pool = deaths(count, minutes_apart)
    assert pool.findings == []
    assert pool.metrics == {"loadavg_thread_restarts": count}


def test_the_exit_code_gives_the_cause():
    assert deaths(3, 1, code=5).findings[0].cause == "sampling_fails"


def test_it_resolves_once_the_thread_stays_up():
    pool = deaths(3, 1, quiet="10m")
    pool.advance(minutes=9)
    assert pool.findings[0].state == "open"
    pool.advance(minutes=1)
    assert pool.findings[0].state == "resolved"
