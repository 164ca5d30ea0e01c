"""Runs the engine in the test's own process."""

import random
from collections import defaultdict
from datetime import timedelta
from functools import cache

import msgspec

from poolwatch.drivers.analysis import analyse
from poolwatch.engine.pipeline import Pipeline
from poolwatch.files.saved import saved_logs
from poolwatch.model import wire
from poolwatch.model.events import Watermark
from poolwatch.model.rotation import family_of
from poolwatch.registry.plugins import load_plugins
from poolwatch.reports.policy import Policy
from poolwatch.reports.queries import FindingQuery
from poolwatch.reports.report import local_report
from poolwatch.settings.schema import Settings
from poolwatch.settings.values import convert
from poolwatch.storage.checkpoint import Checkpoint, SavedState
from scripts.devtools import pools

_TIMES = ("time", "logged", "cycle", "since")


def plugins(**settings):
    return load_plugins(convert({"timezone": ["UTC"], **settings}, Settings, ""))


def plugins_for(name):
    zones = pools.expected(name)["timezones"]
    present = {host.name for host in pools.hosts(name)}
    return plugins(timezone=["UTC", *(f"{h}={zone}" for h, zone in zones.items() if h in present)])


def checked(report):
    assert "internal_errors" not in report.counters
    return report


def analyze(*paths, using=None):
    using = using or plugins()
    report = checked(analyse([str(path) for path in paths], using).report())
    assert not [
        found.health.last_error for found in using.detectors.values() if found.health.errors
    ]
    return report


@cache
def _lines_of(name):
    with saved_logs([str(pools.recording(name))], plugins_for(name).settings, ()) as logs:
        return b"\n".join(wire.encode(event for batch in logs.batches() for event in batch))


def events_of(name):
    """Fresh copies of a recording's events, with each host's last mark at the end."""
    events, bad = wire.decode(_lines_of(name))
    assert not bad
    return [event for event in events if type(event) is not Watermark or event.basis == "end"]


def with_clock_errors(events, seconds_by_host):
    for event in events:
        shift = timedelta(seconds=seconds_by_host.get(event.host, 0))
        for field in _TIMES:
            if getattr(event, field, None):
                setattr(event, field, getattr(event, field) + shift)
    return events


def interleaved(events, chance: random.Random):
    """Any order that keeps each log's own. A host's mark follows all of that host's logs."""
    logs, marks = defaultdict(list), {}
    for event in events:
        if type(event) is Watermark:
            marks[event.host] = event
        else:
            logs[event.host, family_of(event.file)].append(event)
    queues, mixed = list(logs.items()), []
    while queues:
        at = chance.randrange(len(queues))
        (host, _), queue = queues[at]
        count = chance.choice((1, 3, 20, 10_000))
        mixed += queue[:count]
        del queue[:count]
        if not queue:
            del queues[at]
            if not any(other == host for (other, _), _ in queues):
                mixed.append(marks.pop(host))
    return mixed + list(marks.values())


class Replay:
    """A pipeline that a test feeds by hand."""

    def __init__(self, partitions=1, using=None):
        self.plugins = using or plugins()
        self.pipeline = Pipeline(self.plugins.context(), partitions)
        self.arrived = 1e9

    def feed(self, events, size=None):
        size = size or len(events) or 1
        for start in range(0, len(events), size):
            self.pipeline.feed(events[start : start + size], self.arrived)
        return self

    def restart(self):
        """Go on from a checkpoint that has been through bytes."""
        self.pipeline.commit()
        saved = {place: SavedState() for place in self.pipeline.stages}
        for place, stage in self.pipeline.stages.items():
            for part in stage.store.saved.parts(5, 10_000):
                stored = msgspec.msgpack.encode(part)
                saved[place].apply(msgspec.msgpack.decode(stored, type=Checkpoint))
        self.pipeline = Pipeline(self.plugins.context(), self.pipeline.partitions, saved)
        return self

    def report(self, past=True):
        self.pipeline.commit()
        assert not [f.health.last_error for f in self.plugins.detectors.values() if f.health.errors]
        policy = Policy(self.plugins)
        return checked(
            local_report("default", self.pipeline.stages, policy, FindingQuery(past=past))
        )


def outcomes(report):
    """What must not depend on how the events arrived."""
    return sorted(
        (f.detector, *f.subject.values(), f.cause, str(f.count), f.state) for f in report.findings
    )
