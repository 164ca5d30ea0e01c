"""Real `poolwatch worker` processes, with default settings."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from benchmarks import measure
from benchmarks.checks import WrongFindings, check_findings, check_incidents
from benchmarks.feed import Feed
from benchmarks.generator import Pool
from benchmarks.stream import PARTITIONS
from poolwatch.broker.topics import ensure_topics
from poolwatch.settings.schema import Settings
from scripts.devtools import Process, free_port, http_get

_PAGE = 5000
_PATIENCE = 300
_FAULTS = (
    "dead_letters_total",
    "records_lost_total",
    "internal_errors_total",
    "detector_errors_total",
)


class Workers:
    def __init__(self, stack: ExitStack, settings: Settings, count: int) -> None:
        self.peak_megabytes = 0.0
        """Of them all, as far as `watch` has seen."""
        self._addresses = [f"127.0.0.1:{free_port()}" for _ in range(count)]
        flags = "--brokers", settings.brokers, "--pool", settings.pool
        self._processes = [
            stack.enter_context(Process.poolwatch("worker", *flags, "--listen", address))
            for address in self._addresses
        ]
        self.feed = stack.enter_context(closing(Feed(settings, self.watch)))
        self._processes[0].wait_until(self._share_all, "the partitions were shared out", _PATIENCE)

    def cpu_seconds(self) -> float:
        return sum(measure.cpu_seconds(process.pid) for process in self._processes)

    def highest_megabytes(self) -> float:
        """The sum of each one's own peak since its start."""
        return sum(measure.peak_megabytes(process.pid) for process in self._processes)

    def watch(self) -> None:
        for process in self._processes:
            if not process.running or "starting over" in process.output():
                raise RuntimeError(f"a worker failed:\n{process.output()[-3000:]}")
        now = sum(measure.megabytes(process.pid) for process in self._processes)
        self.peak_megabytes = max(self.peak_megabytes, now)

    def get(self, route: str) -> str:
        return http_get(f"http://{self._addresses[0]}{route}", timeout=_PATIENCE)

    def scrape(self) -> list[str]:
        return [http_get(f"http://{at}/metrics", timeout=_PATIENCE) for at in self._addresses]

    def total(self, metric: str, label: str = "") -> float:
        """The sum of the series that have the text `label`."""
        return sum(_total(text, metric, label) for text in self.scrape())

    def series(self) -> Counter[str]:
        families = text_string_to_metric_families("".join(self.scrape()))
        return Counter({family.name: len(family.samples) for family in families})

    def check_no_faults(self) -> None:
        texts = self.scrape()
        if faults := [name for name in _FAULTS if any(_total(text, name) for text in texts)]:
            raise WrongFindings(f"the workers have counted {', '.join(faults)}")

    def check(self, pool: Pool, seconds: int) -> None:
        self.check_no_faults()
        report: dict[str, Any] = json.loads(self.get(f"/api/findings?state=all&limit={_PAGE}"))
        if report["missing_partitions"]:
            raise WrongFindings(f"no answer for {', '.join(report['missing_partitions'])}")
        check_incidents(report["incidents"], pool, seconds)
        check_findings(report["findings"], pool, seconds, all_of_them=not report["omitted"])

    def _share_all(self) -> bool:
        for address in self._addresses:
            http_get(f"http://{address}/readyz", timeout=_PATIENCE)
        owned = [_total(text, "partitions_owned") for text in self.scrape()]
        return all(owned) and sum(owned) == 2 * PARTITIONS + 1


@contextmanager
def workers(settings: Settings, count: int = 1) -> Iterator[Workers]:
    """Entered once they have recovered every partition."""
    ensure_topics(settings, for_worker=True)
    with ExitStack() as stack:
        yield Workers(stack, settings, count)


def _total(text: str, metric: str, label: str = "") -> float:
    lines = [line for line in text.splitlines() if line.startswith(f"poolwatch_{metric}{{")]
    return sum(float(line.rpartition(" ")[2]) for line in lines if label in line)
