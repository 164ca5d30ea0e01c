"""Recordings go through real Kafka and real workers to a real Prometheus with the shipped rules."""

import json
import re
import uuid
from contextlib import ExitStack
from functools import partial

import pytest

from scripts.devtools import Process, Prometheus, free_port, http_get, pools
from tests.monitoring.shipped import RULE_FILES

pytestmark = pytest.mark.xdist_group("monitoring")

_STAMP = re.compile(rb"^(?:\d{3} \(.*?\) )?[\d/-]+ (\d\d:\d\d:\d\d)", re.MULTILINE)
_PATIENCE = 240


class Pool:
    def __init__(self, recording, brokers, folder, workers=1, cut_at=None):
        self.name = f"{recording}-{uuid.uuid4().hex[:6]}"
        self.addresses = [f"127.0.0.1:{free_port()}" for _ in range(workers)]
        self._flags = "--brokers", brokers, "--pool", self.name, "--state-dir", folder / self.name
        self._env = {"POOLWATCH_KAFKA_PARTITIONS": str(2 * workers)}
        self._logs = pools.copy_logs(recording, folder / recording)
        self._rest = _cut(self._logs, cut_at) if cut_at else {}

    def workers(self):
        return [
            Process.poolwatch("worker", *self._flags, "--listen", address, env=self._env)
            for address in self.addresses
        ]

    def ship(self):
        command = "ship", "--once", "--timezone", "UTC", *self._flags, self._logs
        with Process.poolwatch(*command, env=self._env) as shipper:
            assert shipper.wait(_PATIENCE) == 0

    def ship_the_rest(self):
        for path, rest in self._rest.items():
            with path.open("ab") as file:
                file.write(rest)
        self.ship()

    def is_shared_out(self):
        scrapes = [http_get(f"http://{address}/metrics") for address in self.addresses]
        owned = [_gauge(scrape, "partitions_owned") for scrape in scrapes]
        return all(owned) and sum(owned) == _gauge(scrapes[0], "partitions_expected")


def _gauge(scrape, name):
    return float(re.search(rf"^poolwatch_{name}\S* (\S+)", scrape, re.MULTILINE)[1])


def _whole_report(address):
    report = json.loads(http_get(f"http://{address}/api/findings"))
    return not report["missing_partitions"] and report


def _cut(folder, time):
    """Leaves each log as it was at that time of day, and returns what came later."""
    rest = {}
    for path in folder.glob("*/*"):
        text = path.read_bytes()
        at = next((m.start() for m in _STAMP.finditer(text) if m[1].decode() > time), len(text))
        path.write_bytes(text[:at])
        rest[path] = text[at:]
    return rest


class Pipeline:
    def __init__(self, stack, brokers, folder):
        self.shared = Pool("evict-preempt-expression", brokers, folder, workers=2)
        self.evicting = Pool("evict-rank-preemption", brokers, folder, cut_at="11:34:20")
        self.stale = Pool("unmatched-stale-slot", brokers, folder, cut_at="11:35:00")
        self.healthy = Pool("healthy-full-pool", brokers, folder)
        every = self.healthy, self.evicting, self.stale, self.shared
        workers = {pool: [stack.enter_context(w) for w in pool.workers()] for pool in every}
        targets = [address for pool in every for address in pool.addresses]
        self.prometheus = stack.enter_context(Prometheus(targets, rule_files=RULE_FILES))
        for pool in every:
            workers[pool][0].wait_until(pool.is_shared_out, "the partitions' recovery", _PATIENCE)
            pool.ship()

    def wait_until(self, condition, what):
        return self.prometheus.process.wait_until(condition, what, _PATIENCE)

    def value(self, pool, query):
        return [
            value
            for _, value in self.prometheus.query(query.replace("POOL", f'pool="{pool.name}"'))
        ]

    def wait_for(self, pool, query, value):
        self.wait_until(lambda: self.value(pool, query) == [value], f"{query} to be {value}")

    def alerts(self, pool):
        return [a for a in self.prometheus.alerts() if a["labels"].get("pool") == pool.name]

    def firing(self, pool):
        return self.wait_until(
            lambda: [alert for alert in self.alerts(pool) if alert["state"] == "firing"],
            f"an alert on {pool.name}",
        )


@pytest.fixture(scope="module")
def pipeline(kafka, tmp_path_factory):
    with ExitStack() as stack:
        yield Pipeline(stack, kafka.brokers, tmp_path_factory.mktemp("pipeline"))


def test_promql_gives_the_loop_its_cause_and_its_count_from_two_workers(pipeline):
    pool = pipeline.shared
    loop = 'detector="eviction_loop", cause="preempt_policy", subject="100.0@ap1.example.org"'
    for query, value in {
        f"poolwatch_finding_count{{POOL, {loop}}}": 4,
        "sum(poolwatch_findings{POOL})": 1,
        "sum(poolwatch_runs_started_total{POOL})": 17,
        'sum(poolwatch_runs_ended_total{POOL, outcome="completed"})': 12,
        'sum(poolwatch_runs_ended_total{POOL, outcome="evicted"})': 4,
        'sum(poolwatch_run_causes_total{POOL, cause="preempt_policy"})': 4,
        "count(sum by (instance) (poolwatch_events_total{POOL}) > 0)": 2,
    }.items():
        pipeline.wait_for(pool, query, value)

    named = f'last_over_time(poolwatch_finding_count{{pool="{pool.name}", {loop}}}[1h])'
    [(labels, _)] = pipeline.prometheus.query(named)
    for address in pool.addresses:
        report = pipeline.wait_until(partial(_whole_report, address), "an answer from both workers")
        found = [(f["id"], f["cause"], f["count"]) for f in report["findings"]]
        assert found == [(labels["finding"], "preempt_policy", 4)]


def test_alerts_fire_with_subject_and_cause_and_then_resolve(pipeline):
    expected = {
        pipeline.evicting: (
            "EvictionLoop",
            "machine_rank",
            ". Worst: 101.0@ap1.example.org (4 evictions)",
        ),
        pipeline.stale: ("StaleAd", "startd_unresponsive", " on ep2.example.org"),
    }
    for pool, (name, cause, subject) in expected.items():
        [alert] = pipeline.firing(pool)
        labels = alert["labels"]
        assert (labels["alertname"], labels["cause"]) == (f"Poolwatch{name}", cause)
        assert alert["annotations"]["description"].endswith(f"cause {cause}{subject}.")
        assert f"<title>{labels['detector']}" in http_get(alert["annotations"]["runbook_url"])
    for pool in expected:
        pool.ship_the_rest()
    pipeline.wait_until(lambda: not any(map(pipeline.alerts, expected)), "the alerts to resolve")
    for pool in expected:
        # The findings ended. They did not vanish with a worker.
        pipeline.wait_for(pool, "sum(poolwatch_findings{POOL})", 0)


def test_a_healthy_pool_fires_nothing(pipeline):
    pool = pipeline.healthy
    pipeline.wait_for(
        pool,
        'sum(poolwatch_shippers{POOL, state="finished"})',
        len(pools.hosts("healthy-full-pool")),
    )
    pipeline.wait_for(pool, "sum(poolwatch_lag_records{POOL})", 0)
    # This pool was shipped last, so the healthy one has had at least as long to fire.
    pipeline.firing(pipeline.shared)
    pipeline.wait_for(pool, "sum(poolwatch_runs_ended_total{POOL}) > bool 0", 1)
    pipeline.wait_until(lambda: not pipeline.alerts(pool), "no alert to be pending")
    assert pipeline.value(pool, 'last_over_time(ALERTS{POOL, alertstate="firing"}[1h])') == []


def test_no_rule_or_template_fails(pipeline):
    pipeline.firing(pipeline.shared)
    rules = [
        rule for group in pipeline.prometheus.api("rules")["groups"] for rule in group["rules"]
    ]
    assert {rule["health"] for rule in rules} == {"ok"}
    assert "Expanding alert template failed" not in pipeline.prometheus.process.output()
