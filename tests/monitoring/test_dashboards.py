"""Grafana is not run. Its variables are filled in here, and a real Prometheus gets the queries."""

import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from poolwatch.metrics.series import steady
from poolwatch.sdk import Counter, Finding, Gauge, KeyDetector
from scripts.devtools import Prometheus
from tests.monitoring.scrapes import Scraped
from tests.monitoring.shipped import DASHBOARDS, RULE_FILES

pytestmark = pytest.mark.xdist_group("dashboards")

# Each is a pool of that name. Between them they have every kind of trouble that a panel shows.
RECORDINGS = (
    "evict-preempt-expression",
    "hold-memory",
    "restart-shadow-killed",
    "stale-startd-frozen",
    "unmatched-requirements",
    "rank-error",
    "evict-rank-preemption",
)
VARIABLES = {
    "$__rate_interval": "10m",
    "$__range": "1h",
    "${counter}": "poolwatch_plugin_starts_runs_total",
    "${gauge}": "poolwatch_plugin_starts_kept",
}
PANELS = {
    f"{name}: {panel['title']}": panel
    for name, board in DASHBOARDS.items()
    for panel in board["panels"]
}


class Starts(KeyDetector):
    group_by = ["owner"]
    patterns = {"started": "Job executing"}
    runs, kept = Counter("Runs.", labels=["owner"]), Gauge("Runs.", labels=["owner"])

    def check(self, owner):
        if notes := owner.notes["started"]:
            yield self.runs.reach(notes.total, owner=owner.name)
            yield self.kept.set(len(notes), owner=owner.name)
            yield Finding(summary="Jobs ran.", severity="info", evidence=notes)


class Exporter(HTTPServer):
    """Serves what was last rendered, as the engine may run on the main thread alone."""

    def __init__(self, scrape):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scrape = scrape
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(self.server.scrape)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def prometheus():
    """It has seen each pool empty and then full, so counters have risen."""
    services = {name: Scraped(2, [Starts], pool=name) for name in RECORDINGS}
    exporters = {name: Exporter(service.scrape()) for name, service in services.items()}
    targets = [f"127.0.0.1:{exporter.server_port}" for exporter in exporters.values()]
    with Prometheus(targets, rule_files=RULE_FILES) as server:

        def wait_for(condition):
            # The last rule of its group, so the others have been evaluated too.
            query = f"{steady('negotiation_cycle_seconds_count')} {condition}"
            server.process.wait_until(lambda: len(server.query(query)) == len(services), query)

        for name, service in services.items():
            service.replay(name).hear_from("gone.example.org", time.time() - 3600)
        wait_for("== 0")
        for name, service in services.items():
            exporters[name].scrape = service.scrape()
        wait_for("> 0")
        yield server
    for exporter in exporters.values():
        exporter.shutdown()
        exporter.server_close()


def ask(prometheus, query, pool):
    for variable, value in {"$pool": pool, **VARIABLES}.items():
        query = query.replace(variable, value)
    return prometheus.query(query)


def shown(prometheus, panel, pool):
    """The values that a panel shows, by their legends."""
    return {
        re.sub(r"{{(\w+)}}", lambda m, at=labels: at[m[1]], target.get("legendFormat", "")): value
        for target in PANELS[panel]["targets"]
        for labels, value in ask(prometheus, target["expr"], pool)
    }


def links_of(panel):
    config = panel["fieldConfig"]
    own = [p["value"] for o in config["overrides"] for p in o["properties"] if p["id"] == "links"]
    return [link["url"] for links in (config["defaults"].get("links", []), *own) for link in links]


@pytest.mark.parametrize("name", PANELS)
def test_every_query_has_an_answer_with_the_labels_that_the_panel_uses(prometheus, name):
    panel = PANELS[name]
    assert panel["targets"]
    for target in panel["targets"]:
        answers = [row for pool in RECORDINGS for row in ask(prometheus, target["expr"], pool)]
        assert answers, target["expr"]
        assert all(math.isfinite(value) for _, value in answers)
        assert ask(prometheus, target["expr"], "no-such-pool") == []

        used = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        used |= set(re.findall(r"__field\.labels\.(\w+)", " ".join(links_of(panel))))
        for transformation in panel.get("transformations", []):
            used |= transformation["options"]["renameByName"].keys() - {"Value"}
        assert all(used <= labels.keys() for labels, _ in answers)


@pytest.mark.parametrize(
    ("panel", "pool", "legends"),
    [
        ("jobs: Evictions per hour, by cause", RECORDINGS[0], {"preempt_policy"}),
        ("health: Run time lost per hour, by cause", RECORDINGS[0], {"preempt_policy"}),
        ("health: Open findings", RECORDINGS[0], {"eviction_loop: preempt_policy"}),
        ("jobs: Holds per hour, by cause", "hold-memory", {"memory"}),
        ("jobs: Evictions per hour, by cause", "hold-memory", set()),
        ("jobs: Restarts per hour, by cause", "restart-shadow-killed", {"shadow_died"}),
        ("machines: Ads expired per hour", "stale-startd-frozen", {"STARTD"}),
        ("machines: Rejections per hour, by reason", "unmatched-requirements", {"no_match"}),
    ],
)
def test_a_graph_shows_what_happened_in_the_recording(prometheus, panel, pool, legends):
    values = shown(prometheus, f"poolwatch-{panel}", pool)
    assert {legend for legend, value in values.items() if value > 1e-6} == legends


@pytest.mark.parametrize(
    ("panel", "legend", "pool"),
    [
        ("Slots that vanish", "missing", "stale-startd-frozen"),
        ("Jobs that start over, per hour", "shadow_died", "restart-shadow-killed"),
        (
            "Evictions while slots stood idle, per hour",
            "while slots stood idle",
            "evict-rank-preemption",
        ),
        ("Machines whose policy fails", "rank_not_a_number", "rank-error"),
        ("Jobs rejected beside free slots", "job_requirements", RECORDINGS[4]),
    ],
)
def test_each_symptom_shows_in_its_pool_alone(prometheus, panel, legend, pool):
    assert shown(prometheus, f"poolwatch-symptoms: {panel}", pool)[legend] > 0
    assert shown(prometheus, f"poolwatch-symptoms: {panel}", "hold-memory").get(legend, 0) == 0


@pytest.mark.parametrize("name", DASHBOARDS)
def test_the_variables_find_the_pools_and_the_page(prometheus, name):
    variables = {variable["name"]: variable for variable in DASHBOARDS[name]["templating"]["list"]}

    def choices(variable):
        selector, label = re.fullmatch(
            r"label_values\((.+), (\w+)\)", variables[variable]["query"]
        ).groups()
        return {labels[label] for labels, _ in ask(prometheus, selector, RECORDINGS[0])}

    assert variables["datasource"]["query"] == "prometheus"
    assert choices("pool") == set(RECORDINGS)
    for repeated in filter(None, (panel.get("repeat") for panel in DASHBOARDS[name]["panels"])):
        assert choices(repeated) == {VARIABLES[f"${{{repeated}}}"]}
    assert prometheus.process.wait_until(lambda: choices("page"), "links") == {
        "http://127.0.0.1:9680"
    }


@pytest.mark.parametrize("name", DASHBOARDS)
def test_a_dashboard_can_be_provisioned_and_its_panels_do_not_overlap(name):
    board = DASHBOARDS[name]
    assert (board["uid"], board["editable"], board.get("id")) == (name, False, None)
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])
    cells = [
        (x, y)
        for at in (panel["gridPos"] for panel in board["panels"])
        for x in range(at["x"], at["x"] + at["w"])
        for y in range(at["y"], at["y"] + at["h"])
    ]
    assert len(set(cells)) == len(cells) == 24 * (max(y for _, y in cells) + 1)


def test_panels_follow_the_conventions():
    for name, panel in PANELS.items():
        assert panel["description"] and panel["fieldConfig"]["defaults"]["unit"], name
        for target in panel["targets"]:
            assert target["datasource"]["uid"] == panel["datasource"]["uid"] == "${datasource}"
            assert set(re.findall(r"\[(.*?)\]", target["expr"])) <= {"$__rate_interval", "$__range"}


def test_links_go_to_the_findings_page_and_use_columns_that_exist():
    links = [(panel, url) for panel in PANELS.values() for url in links_of(panel)]
    parameters = {key for _, url in links for key in parse_qs(urlsplit(url).query)}
    assert parameters == {"finding", "detector", "cause", "machine", "user"}
    for panel, url in links:
        assert url.startswith("${page:raw}/?")
        for column in re.findall(r"__data\.fields\.(\w+)", url):
            assert column in panel["transformations"][0]["options"]["renameByName"].values()
