"""A host whose clock or zone is hours off is named, and gives no other finding."""

import pytest

from scripts.devtools import pools
from tests.support import engine

EP = "ep1.example.org"


@pytest.mark.parametrize(
    ("seconds", "cause", "words"),
    [
        (-5 * 3600, "time_zone", "5 h behind"),
        (19_800, "time_zone", "5.5 h ahead"),
        (-11_200, "clock", "behind"),
    ],
)
def test_a_service_names_the_host_and_allows_for_it(seconds, cause, words):
    events = engine.with_clock_errors(engine.events_of("healthy-saturated"), {EP: seconds})
    (finding,) = engine.Replay().feed(events).report().findings
    assert (finding.subject, finding.cause, finding.severity) == ({"machine": EP}, cause, "info")
    assert words in finding.summary


@pytest.mark.parametrize("host", ["ap1", "cm", "ep2"])
def test_analyze_puts_it_right(host, tmp_path):
    pools.copy_logs("evict-rank-preemption", tmp_path)
    report = engine.analyze(tmp_path, using=engine.plugins(timezone=["UTC", f"{host}=Asia/Tokyo"]))
    (finding,) = report.findings
    assert (finding.cause, finding.count) == ("machine_rank", 4)
    assert report.input.notes[0].startswith(f"The logs of {host}.example.org are 9 h behind")
