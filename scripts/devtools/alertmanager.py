"""A real Alertmanager on loopback, with a webhook that keeps what it is sent."""

import json
import shutil
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.request import ProxyHandler, Request, build_opener

import yaml

from scripts.devtools.cache import CACHE, cached
from scripts.devtools.net import free_port, http_get
from scripts.devtools.process import Process
from scripts.devtools.tools import tool

_INSTALLED = b"/usr/share/prometheus/alertmanager"


class Alertmanager:
    """Runs the configuration with shorter waits. Each of its receivers is the webhook."""

    def __init__(self, config: Path, group_wait: str = "2s", group_interval: str = "1s") -> None:
        self.messages: list[dict[str, Any]] = []
        """The webhook's payloads, each with its `receiver`, `status` and `alerts`."""
        self._webhook = _webhook(self.messages)
        self.address = f"127.0.0.1:{free_port()}"
        self._folder = Path(tempfile.mkdtemp(prefix="poolwatch-alertmanager-"))
        settings = yaml.safe_load(config.read_text())
        for route in (settings["route"], *settings["route"]["routes"]):
            route |= {"group_wait": group_wait, "group_interval": group_interval}
        for receiver in settings["receivers"]:
            receiver["webhook_configs"] = [{"url": f"http://127.0.0.1:{self._webhook.server_port}"}]
        (self._folder / "config.yml").write_text(json.dumps(settings))
        program = tool("alertmanager")
        self.process = Process(
            _relocated(program) if program.is_relative_to(CACHE) else program,
            f"--config.file={self._folder / 'config.yml'}",
            f"--storage.path={self._folder / 'data'}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
            cwd=program.parent.parent,
        )

    def __enter__(self) -> Self:
        threading.Thread(target=self._webhook.serve_forever, daemon=True).start()
        try:
            self.process.start()
            ready = f"http://{self.address}/-/ready"
            self.process.wait_until(lambda: http_get(ready), "Alertmanager's start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        if self.process.running:
            self.process.kill()
        self._webhook.shutdown()
        self._webhook.server_close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def send(self, *alerts: dict[str, str]) -> None:
        """Fires alerts with these labels, as Prometheus would."""
        body = json.dumps([{"labels": labels} for labels in alerts]).encode()
        url, headers = f"http://{self.address}/api/v2/alerts", {"Content-Type": "application/json"}
        build_opener(ProxyHandler({})).open(Request(url, body, headers), timeout=30).close()

    def alerts(self) -> list[dict[str, Any]]:
        """Those that are firing, each with `labels` and `status.inhibitedBy`."""
        return list(json.loads(http_get(f"http://{self.address}/api/v2/alerts")))


def _webhook(messages: list[dict[str, Any]]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *args: Any) -> None:
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def _relocated(program: Path) -> Path:
    """Debian's build has no flag for where its templates are, so a copy gets a relative path."""

    def fill(into: Path) -> None:
        relative = _INSTALLED.replace(b"/usr", b"./" * 2)
        (into / "alertmanager").write_bytes(program.read_bytes().replace(_INSTALLED, relative))
        (into / "alertmanager").chmod(0o755)

    return cached("alertmanager-relocated", fill) / "alertmanager"
