"""The installed examples on real pools. Their own tests are in plugins/key_examples."""

import json

import pytest

from poolwatch.authoring.targets import bench_of
from scripts import devtools
from scripts.devtools import ROOT, Process, pools
from tests.support import engine

EXAMPLES = ROOT / "plugins/key_examples"


def test_two_fire_on_the_owners_of_a_real_pool():
    env = {"PYTHONPATH": str(devtools.example_plugin("key_examples"))}
    arguments = pools.recording("v25-waste-and-flood"), "--timezone", "UTC", "--format", "json"
    with Process.poolwatch("analyze", *arguments, env=env) as analyze:
        assert analyze.wait() == 0
    findings = json.loads(analyze.output())["findings"]
    assert {(f["detector"], f["subject"]["owner"], f["count"]) for f in findings} == {
        ("memory_waste", "alice", 22),
        ("short_jobs", "bob", 60),
    }


@pytest.mark.parametrize("name", [name for name in pools.names() if "healthy-" in name])
def test_all_are_silent_on_a_healthy_pool(name, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    plugins = bench_of(str(EXAMPLES), engine.plugins_for(name).settings).plugins()
    assert len(plugins.detectors) == 4
    assert engine.analyze(pools.recording(name), using=plugins).findings == []


def test_each_has_at_most_thirty_lines():
    files = EXAMPLES.glob("poolwatch_key_examples/[a-z]*.py")
    assert [len(file.read_text().splitlines()) <= 30 for file in files] == [True] * 4
