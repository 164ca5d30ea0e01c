"""Runs the engine in this process, and reads its metrics."""

from datetime import UTC, datetime
from functools import lru_cache

from prometheus_client.parser import text_string_to_metric_families

from poolwatch.drivers.analysis import analyse
from poolwatch.engine.pipeline import Pipeline
from poolwatch.metrics.collector import Metrics
from poolwatch.model.events import Watermark
from poolwatch.registry.plugins import load_plugins
from poolwatch.reports.service import Service
from poolwatch.settings.schema import Settings
from poolwatch.settings.values import convert
from scripts.devtools import pools


class Scraped:
    def __init__(self, partitions=1, detectors=(), **settings):
        self.plugins = load_plugins(convert({"timezone": ["UTC"], **settings}, Settings, ""))
        for detector in detectors:
            self.plugins.add(detector, "a test")
        self.pipeline = Pipeline(self.plugins.context(), partitions)
        self._metrics = Metrics(Service(self.plugins, self.pipeline.stages, partitions))

    def replay(self, recording):
        analyse([str(pools.recording(recording))], self.plugins, pipeline=self.pipeline)
        return self

    def feed(self, events, arrived=0):
        self.pipeline.feed(events, arrived)
        self.pipeline.commit()
        return self

    def hear_from(self, host, when):
        mark = Watermark(datetime.fromtimestamp(when, UTC), host, "", "", 0, "", "clock")
        return self.feed([mark], when)

    def scrape(self):
        return self._metrics.render()

    def values(self, name, *by):
        return values(self.scrape(), name, *by)


@lru_cache(maxsize=4)
def samples(scrape):
    families = text_string_to_metric_families(scrape.decode())
    return [sample for family in families for sample in family.samples]


def values(scrape, name, *by):
    """The sums of a metric that are not zero, by one label's value or by a tuple of them."""
    sums = {}
    for sample in samples(scrape):
        if sample.name == f"poolwatch_{name}" and sample.value:
            labels = tuple(sample.labels[label] for label in by)
            key = labels[0] if len(by) == 1 else labels
            sums[key] = sums.get(key, 0) + sample.value
    return sums
