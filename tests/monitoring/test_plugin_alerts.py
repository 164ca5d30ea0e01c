"""A site's detector has its own words in its alert, and `plugin alerts` gives it its own name."""

import pytest

from poolwatch.model.errors import UserError
from tests.monitoring.promtool import ALWAYS, check, findings, firing, gives, says, series, worker
from tests.monitoring.scrapes import Scraped, samples
from tests.plugins.support import command, configure

PLUGIN = '''
class Flood(KeyDetector):
    """An owner floods the pool."""

    group_by = ["owner"]
    patterns = {"submitted": "Job submitted"}
    alert_advice = "Use {{ batches }}: 'larger' ones."
    alert_runbook = "https://wiki.example.org/flood"
    jobs = Counter("Jobs.", labels=["owner"])

    def check(self, owner):
        return ()
'''
LABELS = {"pool": "p", "detector": "flood", "cause": "why", "severity": "warning"}
WORDS = {
    "summary": "An owner floods the pool.",
    "description": "Pool p has 1 flood finding with the cause why.",
    "advice": "Use {{ batches }}: 'larger' ones.",
    "runbook_url": "https://wiki.example.org/flood",
    "findings_url": "http://127.0.0.1:9680/?detector=flood&cause=why",
    "why": "",
    "first_step": "",
}
OPEN = [*worker(), findings("flood", "why", f"1{ALWAYS}")]


def test_the_shipped_alert_takes_the_words_that_the_worker_exports(tmp_path):
    configure(tmp_path, flood=PLUGIN)
    scrape = Scraped(pool="p", plugin_dirs=[str(tmp_path / "plugins")]).scrape()
    [info] = [sample for sample in samples(scrape) if sample.name == "poolwatch_detector_info"]
    given = [*OPEN, series("detector_info", f"1{ALWAYS}", **info.labels)]
    check(tmp_path, given, says(5, "PoolwatchSiteFinding", LABELS, WORDS))


def test_the_command_gives_an_alert_in_its_place_and_records_the_counters(tmp_path):
    rules = tmp_path / "plugins.rules.yml"
    config = configure(tmp_path, flood=PLUGIN)
    rules.write_text(command("plugin", "alerts", "--config", config).output)
    counted = [
        series("plugin_flood_jobs_total", "7x9", owner="ada", partition="3", instance=name)
        for name in "ab"
    ]
    check(
        tmp_path,
        [*OPEN, *counted],
        firing(5, "Flood"),
        says(5, "PoolwatchFlood", LABELS, WORDS),
        gives(5, 'sum(pool_partition:poolwatch_plugin_flood_jobs_total:max{owner="ada"})', 7),
        more_rules=[rules],
    )


@pytest.mark.parametrize(
    ("files", "complaint"),
    [({}, "no plugin or rule"), ({"flood": PLUGIN, "bad": "1 / 0"}, "bad would get no alert")],
)
def test_the_command_gives_no_file_that_lacks_a_detector(tmp_path, files, complaint):
    with pytest.raises(UserError, match=complaint):
        command("plugin", "alerts", "--config", configure(tmp_path, **files))
