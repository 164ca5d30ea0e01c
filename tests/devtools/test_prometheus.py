import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scripts.devtools import Prometheus, wait_until

RULES = """
groups:
  - name: test
    rules:
      - alert: ManyThings
        expr: things > 2
        keep_firing_for: 1m
"""


class Exporter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["Authorization"] == "Bearer sesame" else 401)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(b'things{kind="odd"} 3\n')


@pytest.fixture
def exporter():
    with ThreadingHTTPServer(("127.0.0.1", 0), Exporter) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_scrapes_with_a_token_and_evaluates_rules(exporter, tmp_path):
    rules = tmp_path / "test.rules.yml"
    rules.write_text(RULES)
    with Prometheus([exporter], rule_files=[rules], token="sesame") as prometheus:
        [alert] = wait_until(prometheus.alerts, "an alert")
        assert (alert["labels"]["alertname"], alert["state"]) == ("ManyThings", "firing")
        assert prometheus.query("sum by (job, kind) (things)") == [
            ({"job": "poolwatch", "kind": "odd"}, 3)
        ]
        with pytest.raises(ValueError, match="parse error"):
            prometheus.query("sum(")
    assert not prometheus.process.running
