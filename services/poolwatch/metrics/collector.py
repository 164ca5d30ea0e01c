"""Turns checkpointed state into Prometheus metrics, at each scrape."""

import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from importlib.metadata import version

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    UnknownMetricFamily,
)
from prometheus_client.metrics_core import Metric as Family

from poolwatch.engine.handlers.pool_rows import CYCLE_BUCKETS
from poolwatch.metrics import definitions as m
from poolwatch.metrics import plugins as of_plugins
from poolwatch.metrics.alerts import Alert, Notifications, alerts_of, muted
from poolwatch.metrics.definitions import Metric
from poolwatch.metrics.tables import job_waits, oldest_idle_job, slot_gauges
from poolwatch.model.findings import RANK, FindingHeader, Severity
from poolwatch.model.routing import POOL, partition_of
from poolwatch.model.subjects import Subject
from poolwatch.reports.lost_time import lost_by
from poolwatch.reports.partitions import Stages
from poolwatch.reports.service import Service
from poolwatch.state.pool.rows import NegotiatorRow
from poolwatch.storage.checkpoint import SavedState

SILENT_AFTER = 300
_MOST_CAUSES = 32
_LONGEST_LABEL = 200
_SHIPPER_STATES = {"clock": "following", "log": "catching_up", "end": "finished"}
_FAMILIES: dict[str, type[CounterMetricFamily | GaugeMetricFamily | UnknownMetricFamily]] = {
    "counter": CounterMetricFamily,
    "gauge": GaugeMetricFamily,
    "untyped": UnknownMetricFamily,
}

Samples = Mapping[tuple[str, ...], float]


class Metrics:
    def __init__(self, source: Service) -> None:
        self._source, self._pool = source, source.plugins.settings.pool
        self._most_named = source.plugins.settings.api.named_findings
        self._version = version("poolwatch")
        self._causes: dict[str, set[str]] = defaultdict(set)
        self._notifications = Notifications()
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Family]:
        source, stages = self._source, self._source.stages()
        yield from self._findings(stages)
        yield self._family(m.MUTED, muted(stages, source.policy(), self._most_named))
        for metric in of_plugins.stored(source.plugins):
            yield self._stored(metric, stages)
        yield from map(self._family, (m.OWNER_LOST, m.GROUP_LOST), lost_by(stages))
        for metric, samples in (
            *slot_gauges(stages, source.policy().retired),
            oldest_idle_job(stages),
        ):
            yield self._family(metric, samples)
        yield job_waits(stages, self._pool)
        yield from self._negotiation(stages)
        yield from self._shippers(stages)
        yield from self._detectors()
        lags = {(stage, str(number)): lag for (stage, number), lag in source.lag().items()}
        yield self._family(m.LAG, {labels: lag.records for labels, lag in lags.items()})
        yield self._family(m.LAG_SECONDS, {labels: lag.seconds for labels, lag in lags.items()})
        yield self._family(m.PARTITIONS, {(): len(stages)})
        yield self._family(m.PARTITIONS_EXPECTED, {(): len(source.expected())})
        yield self._family(m.PARTITIONS_AWAITING_UPGRADE, {(): source.awaiting_upgrade()})
        yield self._family(m.UNPUBLISHED_FINDINGS, {(): source.unpublished()})
        yield self._family(m.STATE_UNSAVED, {(): source.state_unsaved})
        yield self._family(m.PAGE, {(page,): 1} if (page := source.page_url()) else {})
        yield self._family(m.BUILD, {(self._version,): 1})

    def _family(self, metric: Metric, samples: Samples) -> Family:
        kind = _FAMILIES[metric.type]
        family = kind(f"poolwatch_{metric.name}", metric.help, labels=m.labels_of(metric))
        for values, value in sorted(samples.items()):
            family.add_metric([self._pool, *values], float(value))
        return family

    def _stored(self, metric: Metric, stages: Stages) -> Family:
        extra = m.place_labels(metric)
        samples: dict[tuple[str, ...], float] = defaultdict(float)
        for (stage, number), held in stages.items():
            if metric.stage in ("", stage):
                place = (stage, str(number))[-len(extra) :] if extra else ()
                for labels, value in _kept(metric, held.store.saved):
                    samples[(*labels, *place)] += value
        if metric.type == "gauge" and metric.keeps_largest:
            return self._family(metric, of_plugins.largest(samples))
        return self._family(metric, samples)

    def _findings(self, stages: Stages) -> Iterator[Family]:
        policy = self._source.policy()
        groups: dict[tuple[str, str, Severity], list[FindingHeader]] = defaultdict(list)
        for stage in stages.values():
            for header in policy.all_shown(stage.store.saved.headers.values()):
                if header.open:
                    groups[header.detector, header.cause, policy.severity(header)].append(header)
        counts = Counter[tuple[str, ...]]()
        alerting: dict[tuple[str, str, str], list[FindingHeader]] = defaultdict(list)
        lost: dict[tuple[str, ...], float] = defaultdict(float)
        worst: dict[str, list[tuple[tuple[int, int, int], tuple[str, ...], int]]] = defaultdict(
            list
        )
        for (detector, cause, severity), headers in sorted(groups.items()):
            if detector in policy.hidden:
                continue
            labels = detector, self._bounded(detector, cause), severity
            counts[labels] += len(headers)
            lost[labels[:2]] += sum([header.lost_seconds for header in headers])
            alerting[labels] += headers if severity != "info" else []
            named = (
                heapq.nsmallest(self._most_named, headers, key=_worst_first)
                if severity != "info"
                else []
            )
            # Each cause gets its turn, so that a storm does not hide a second incident.
            worst[detector] += [
                (
                    (turn, RANK[severity], -header.count),
                    (*labels, str(Subject.of(header.subject))[:_LONGEST_LABEL], header.id),
                    header.count,
                )
                for turn, header in enumerate(named)
            ]
        for name in self._source.plugins.detectors.keys() - policy.hidden:
            counts[name, "unknown", "warning"] += 0
        yield self._family(m.FINDINGS, counts)
        capped = [item for items in worst.values() for item in sorted(items)[: self._most_named]]
        yield self._family(m.FINDING_COUNT, {labels: count for _, labels, count in capped})
        yield self._family(m.FINDINGS_LOST, lost)
        alerts: dict[Alert, list[FindingHeader]] = {}
        for kind, headers in alerting.items():
            alerts |= alerts_of(kind, headers, self._most_named)
        yield self._family(m.ALERT_FINDINGS, {alert: len(some) for alert, some in alerts.items()})
        yield self._family(
            m.ALERT_INFO, dict.fromkeys(self._notifications.words(alerts, stages, policy), 1)
        )

    def _bounded(self, detector: str, cause: str) -> str:
        seen = self._causes[detector]
        if len(seen) < _MOST_CAUSES:
            seen.add(cause)
        return cause if cause in seen else "other"

    def _negotiation(self, stages: Stages) -> Iterator[Family]:
        if (pool := stages.get(POOL)) is None:
            return
        saved, metric = pool.store.saved, m.CYCLE_SECONDS
        counters = saved.ledger.counters
        histogram = HistogramMetricFamily(f"poolwatch_{metric.name}", metric.help, labels=["pool"])
        buckets = [
            (str(le), counters.get(f"cycle_seconds_bucket|{le}", 0))
            for le in (*CYCLE_BUCKETS, "+Inf")
        ]
        histogram.add_metric([self._pool], buckets, counters.get("cycle_seconds_sum", 0))
        yield histogram
        rows = [pool.store.saved_state(key) for key in saved.rows if key.startswith("negotiator/")]
        cycles = [row.cycle.time for row in rows if isinstance(row, NegotiatorRow) and row.cycle]
        yield self._family(m.LAST_CYCLE, {(): max(cycles).timestamp()} if cycles else {})

    def _shippers(self, stages: Stages) -> Iterator[Family]:
        retired = self._source.policy().retired
        hosts = {
            host: watermark
            for (stage, number), held in stages.items()
            if stage == "slots"
            for host, watermark in held.store.saved.watermarks.items()
            if partition_of(host, self._source.partitions) == number and host not in retired
        }
        # While a worker is behind, a heartbeat may just not have been reached yet.
        behind = max((lag.seconds for lag in self._source.lag().values()), default=0)
        overdue = time.time() - behind - SILENT_AFTER
        silent = {
            h: p.arrived for h, p in hosts.items() if p.basis != "end" and p.arrived < overdue
        }
        states = Counter({(state,): 0 for state in (*_SHIPPER_STATES.values(), "silent")})
        states.update(
            ("silent" if h in silent else _SHIPPER_STATES[p.basis],) for h, p in hosts.items()
        )
        yield self._family(m.SHIPPERS, dict(states.items()))
        managers = [h for h, p in hosts.items() if p.of_manager]
        quiet = sum(host in silent for host in managers)
        yield self._family(m.MANAGERS, {("heard",): len(managers) - quiet, ("silent",): quiet})
        named = heapq.nlargest(self._most_named, silent.items(), key=lambda item: item[::-1])
        yield self._family(
            m.SILENT_SHIPPER, {(host[:_LONGEST_LABEL],): heard for host, heard in named}
        )
        lacking = of_plugins.hosts_lacking_patterns(self._source.plugins, hosts)
        yield self._family(m.LACKING_PATTERN, {(name,): len(h) for name, h in lacking.items()})
        yield self._family(
            m.SHIPPER_LACKING_PATTERN,
            {
                (name, host[:_LONGEST_LABEL]): 1
                for name, names in lacking.items()
                for host in names[: self._most_named]
            },
        )
        yield self._family(m.UNREADABLE, {(): sum(p.unreadable for p in hosts.values())})
        logged = [p.logged.timestamp() for p in hosts.values() if p.logged]
        yield self._family(m.LAST_EVENT, {(): max(logged)} if logged else {})
        yield self._family(
            m.LAST_HEARTBEAT, {(): max(p.arrived for p in hosts.values())} if hosts else {}
        )

    def _detectors(self) -> Iterator[Family]:
        plugins = self._source.plugins
        health = {
            (name,): found.health for name, found in plugins.detectors.items() if found.enabled
        }
        broken: Samples = {(problem.name,): 0.0 for problem in plugins.problems}
        up: dict[tuple[str, ...], float] = {
            name: not state.switched_off for name, state in health.items()
        }
        yield self._family(m.DETECTOR_ON, {**broken, **up})
        yield self._family(m.DETECTOR_INFO, dict.fromkeys(of_plugins.descriptions(plugins), 1))
        missed: Samples = {name: 1 for name, state in health.items() if state.notes_missed}
        yield self._family(m.DETECTOR_NOTES_MISSED, missed)
        for metric, field in (
            (m.DETECTOR_CHECKS, "checks"),
            (m.DETECTOR_ERRORS, "errors"),
            (m.DETECTOR_SECONDS, "seconds"),
        ):
            yield self._family(
                metric, {name: getattr(state, field) for name, state in health.items()}
            )


def _kept(metric: Metric, saved: SavedState) -> Iterator[tuple[tuple[str, ...], float]]:
    """A partition's values of the metric. Labels may repeat."""
    yield from ((labels, 0) for labels in metric.known)
    # Another producer may give any text as a cause. Counters keep their order in a checkpoint,
    # so every worker folds the same ones, and none falls.
    room = _MOST_CAUSES
    for key, value in (saved.ledger.counters if metric.type == "counter" else saved.gauges).items():
        if not key.startswith(metric.key) or (metric.type == "gauge" and not value):
            continue
        name, *labels = key.split("|")
        if name != metric.key or len(labels) != len(metric.labels):
            continue
        if (
            metric.labels[-1:] == ("cause",)
            and not metric.keeps_largest
            and tuple(labels) not in metric.known
        ):
            labels[-1] = labels[-1][:_LONGEST_LABEL] if room > 0 else "other"
            room -= 1
        yield tuple(labels), value


def _worst_first(header: FindingHeader) -> tuple[int, str]:
    return -header.count, header.id
