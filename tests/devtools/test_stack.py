import json
import re
import sys
from pathlib import Path

from scripts.devtools import ROOT, Process, free_port, http_get, tool
from scripts.devtools.net import is_free


def test_the_stack_shows_the_recording_in_prometheus_and_cleans_up():
    tool("prometheus")  # Here, where its lack can skip the test.
    ports = {name: free_port() for name in ("kafka", "worker", "prometheus")}
    flags = [f"--{name}-port={port}" for name, port in ports.items()]
    query = f"http://127.0.0.1:{ports['prometheus']}/api/v1/query?query=poolwatch_finding_count"

    def detectors():
        series = json.loads(http_get(query))["data"]["result"]
        return {item["metric"]["detector"] for item in series}

    with Process(sys.executable, "-m", "scripts.devtools.stack", *flags, cwd=ROOT) as stack:
        stack.wait_until(lambda: "Ready." in stack.output(), "it was ready", timeout=300)
        stack.wait_until(lambda: "eviction_loop" in detectors(), "the finding was scraped")

    assert stack.returncode == 0
    assert all(map(is_free, ports.values()))
    assert not Path(re.search(r"^Logs +(.*)", stack.output(), re.MULTILINE)[1]).exists()
