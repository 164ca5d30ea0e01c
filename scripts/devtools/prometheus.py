"""A real Prometheus server on loopback."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self
from urllib.error import HTTPError
from urllib.parse import urlencode

from scripts.devtools.cache import ToolError
from scripts.devtools.net import free_port, http_get, is_free
from scripts.devtools.process import Process
from scripts.devtools.tools import tool


class Prometheus:
    """Scrapes `targets` (`HOST:PORT`) as `job`, and evaluates rules, every `interval` seconds.

    The first scrape comes some five seconds after the start, so wait for what you expect.
    """

    def __init__(
        self,
        targets: Iterable[str],
        *,
        rule_files: Iterable[Path] = (),
        interval: float = 1,
        token: str = "",
        job: str = "poolwatch",
        port: int | None = None,
        alertmanager: str = "",
    ) -> None:
        if port and not is_free(port):
            raise ToolError(f"port {port} is in use; stop what listens there")
        program = tool("prometheus")
        address = f"127.0.0.1:{port or free_port()}"
        self.url = f"http://{address}"
        self._folder = Path(tempfile.mkdtemp(prefix="poolwatch-prometheus-"))
        period = f"{interval * 1000:.0f}ms"
        scrape: dict[str, Any] = {"job_name": job, "static_configs": [{"targets": list(targets)}]}
        if token:
            scrape["authorization"] = {"credentials": token}
        managers = [{"static_configs": [{"targets": [alertmanager]}]}]
        config = self._folder / "prometheus.yml"
        config.write_text(
            json.dumps(
                {
                    "global": {"scrape_interval": period, "evaluation_interval": period},
                    "rule_files": [str(Path(file).resolve()) for file in rule_files],
                    "scrape_configs": [scrape],
                    "alerting": {"alertmanagers": managers if alertmanager else []},
                }
            )
        )
        # Debian's build keeps its web page outside the program.
        page = program.parent.parent / "share/prometheus/web"
        self.process = Process(
            program,
            f"--config.file={config}",
            f"--storage.tsdb.path={self._folder / 'data'}",
            f"--web.listen-address={address}",
            *([f"--web.local-assets={page}"] if (page / "templates").is_dir() else []),
            log=self._folder / "prometheus.log",
        )

    def __enter__(self) -> Self:
        try:
            self.process.start()
            self.process.wait_until(lambda: http_get(f"{self.url}/-/ready"), "Prometheus's start")
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if self.process.running:
            self.process.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def query(self, promql: str) -> list[tuple[dict[str, str], float]]:
        """The labels and present value of each series. A bad query raises `ValueError`."""
        data = self.api("query", query=promql)
        if data["resultType"] == "scalar":
            return [({}, float(data["result"][1]))]
        if data["resultType"] != "vector":
            raise ValueError(f"{promql} gives a {data['resultType']}; use api() for that")
        return [(series["metric"], float(series["value"][1])) for series in data["result"]]

    def alerts(self) -> list[dict[str, Any]]:
        """Active alerts, each with `labels`, `annotations` and `state` (pending or firing)."""
        return list(self.api("alerts")["alerts"])

    def api(self, route: str, **parameters: object) -> Any:
        """The `data` of a route under /api/v1, such as `query_range` or `rules`."""
        try:
            return json.loads(http_get(f"{self.url}/api/v1/{route}?{urlencode(parameters)}"))[
                "data"
            ]
        except HTTPError as error:
            if error.code not in (400, 422):
                raise
            raise ValueError(f"{parameters}: {json.load(error)['error']}") from None
