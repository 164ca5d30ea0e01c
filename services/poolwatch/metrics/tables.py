"""The metrics of slots in the collector, and of jobs' waits."""

from collections.abc import Collection, Iterator
from itertools import accumulate

from prometheus_client.core import HistogramMetricFamily

from poolwatch.engine.handlers.job_counters import WAITS
from poolwatch.metrics import definitions as m
from poolwatch.reports.listings import make_listings, of_stage
from poolwatch.reports.machine_table import Collectors, is_whole, machines_of
from poolwatch.reports.partitions import Stages
from poolwatch.state.machines.listing import MISSING

_LISTING_SECONDS = 0.5
_IDLE = ("jobs|idle", 1.0)

Gauge = tuple[m.Metric, dict[tuple[str, ...], float]]


def slot_gauges(stages: Stages, retired: Collection[str]) -> Iterator[Gauge]:
    """They have no value while no CollectorLog is read, as zero would be false."""
    own = of_stage(stages, "slots")
    unlisted = make_listings(stages, "slots", _LISTING_SECONDS)
    machines = list(machines_of(stages, retired))
    known = not unlisted and any(Collectors(stage).serving for stage in own)
    for metric, value in (
        (m.SLOTS_ADVERTISED, sum(machine.advertised for machine in machines)),
        (m.DYNAMIC_SLOTS_ADVERTISED, sum(machine.dynamic for machine in machines)),
        (m.SLOTS_MISSING, sum(machine.slots.get(MISSING, 0) for machine in machines)),
        (m.MACHINES_ADVERTISED, sum(machine.advertised > 0 for machine in machines)),
        (m.MACHINES_MISSING, sum(machine.state == "missing" for machine in machines)),
        (m.SLOT_COUNT_COMPLETE, all(map(is_whole, own))),
    ):
        yield metric, {(): value} if known else {}


def oldest_idle_job(stages: Stages) -> Gauge:
    times = [
        row.entry.changed
        for stage in of_stage(stages, "jobs")
        if stage.store.saved.gauges.get(_IDLE[0])
        for row in stage.store.saved.rows.values()
        if _IDLE in row.entry.gauges
    ]
    return m.OLDEST_IDLE_JOB, {(): min(times).timestamp()} if times else {}


def job_waits(stages: Stages, pool: str) -> HistogramMetricFamily:
    metric, bounds = m.JOB_WAIT, [counter.partition("|")[2] for counter in WAITS]
    family = HistogramMetricFamily(
        f"poolwatch_{metric.name}", metric.help, labels=m.labels_of(metric)
    )
    for (name, number), stage in stages.items():
        if name == "jobs":
            counters = stage.store.saved.ledger.counters
            totals = accumulate(counters.get(counter, 0) for counter in WAITS)
            buckets = list(zip(bounds, totals, strict=True))
            family.add_metric([pool, str(number)], buckets, counters.get("job_wait_seconds", 0))
    return family
