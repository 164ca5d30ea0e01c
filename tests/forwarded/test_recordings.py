"""The founding incidents, as each forwarder would send them, give the findings that are known.

A few run by default. POOLWATCH_TEST_ALL=1 runs every recording in every shape.
"""

import os
import re

import pytest

from scripts.devtools import pools
from scripts.devtools.forwarders import SHAPES, lines_of
from tests.detectors.test_recordings import check
from tests.forwarded.relaying import Topic, catch_up
from tests.support import engine

FOUNDING = re.compile(r"v[678]-|(v25-)?(stale|evict|unmatched|restart|rank|preempt|log-formats)")
CASES = [
    ("v25-log-formats", "rsyslog"),
    ("v8-windows-silent-restart", "filebeat"),
    ("v7-eviction-loop-new-year", "fluent-bit"),
    ("v6-no-match-beside-idle-slot", "vector"),
    ("stale-host-dead", "rfc3164"),
    ("v6-rank-error", "rfc5424"),
    ("v6-stale-ads", "rsyslog-file"),
]
if os.environ.get("POOLWATCH_TEST_ALL"):
    CASES = [(name, shape) for name in pools.names() if FOUNDING.match(name) for shape in SHAPES]


def records_of(name, shape):
    lines = lines_of(pools.hosts(name))
    if shape == "rfc3164" and name.startswith(("v6", "v7", "v8")):
        # These logs never name their host, so the forwarder must give the domain.
        return [(x.host, SHAPES[shape](x._replace(host="@")).replace(b"@", x.host.encode(), 1))
                for x in lines]  # fmt: skip
    return [(line.host, SHAPES[shape](line)) for line in lines]


def check_findings(report, name):
    check(report, name, lambda want: want["causes"])
    for finding in report.findings:
        assert finding.advice
        for line in finding.evidence:
            files = (pools.recording(name) / line.host).glob(f"{line.file}*")
            quoted = line.text.split("\n")[0].split("[redacted]")[0].encode()
            assert any(quoted in file.read_bytes() for file in files)


@pytest.mark.parametrize(("name", "shape"), CASES)
def test_from_a_file(name, shape, tmp_path):
    (tmp_path / "all").write_bytes(b"".join(raw + b"\n" for _, raw in records_of(name, shape)))
    report = engine.analyze(tmp_path / "all", using=engine.plugins_for(name))
    check_findings(report, name)
    original = pools.copy_logs(name, tmp_path / "original")
    assert engine.outcomes(report) == engine.outcomes(
        engine.analyze(original, using=engine.plugins_for(name))
    )


@pytest.mark.parametrize(("name", "shape"), CASES)
def test_through_the_relay(name, shape, kafka, clock):
    topic = Topic(kafka, engine.plugins_for(name))
    topic.send(records_of(name, shape))
    with topic.relay() as relay:
        catch_up(relay)
        for seconds in 5, 20:
            clock.now += seconds
            catch_up(relay)
    replay = engine.Replay(using=topic.plugins)
    for stage, events in topic.published().items():
        own = replay.pipeline.stages[stage, 0]
        replay.feed(own.apply(events, own.store.ledger.next_offset, replay.arrived))
    check_findings(replay.report(), name)
