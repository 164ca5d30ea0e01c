import json

from scripts.devtools import Process, pools


def test_the_installed_example_finds_lines_that_the_core_does_not_read(example_plugin):
    arguments = "analyze", pools.recording("v6-rank-error"), "--format", "json"
    with Process.poolwatch(*arguments, env={"PYTHONPATH": str(example_plugin)}) as analyze:
        assert analyze.wait() == 0
    found = {finding["detector"]: finding for finding in json.loads(analyze.output())["findings"]}
    assert found.keys() == {"loadavg_thread", "policy_error"}
    assert found["loadavg_thread"]["subject"] == {"machine": "pc.example.org"}
    assert found["loadavg_thread"]["count"] == 3
