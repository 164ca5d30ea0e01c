import pytest
from playwright.sync_api import expect

from poolwatch.reports.policy import Policy
from poolwatch.web.page.attachment import html_report
from tests.reports.service import analysed, source_of
from tests.reports.test_tables import small_pool
from tests.support.logs import Logs

pytestmark = pytest.mark.xdist_group("page")


@pytest.mark.parametrize("is_served", [True, False])
def test_the_pool_at_a_glance_leads_to_each_machine(page, serve, tmp_path, is_served):
    analysis, file = analysed(small_pool(tmp_path / "logs")), tmp_path / "report.html"
    stages, policy = analysis.pipeline.stages, Policy(analysis.plugins)
    file.write_text(html_report(analysis.report(), stages, policy, {}))
    page.goto(serve(source_of(analysis)) if is_served else file.as_uri())
    expect(page.locator(".glance")).to_contain_text("24 slots on 12 machines")
    expect(page.locator(".glance")).to_contain_text("3 MissingSlots are missing on node10, node2")
    page.get_by_text("Show each machine").click()
    expect(page.locator("a.machine")).to_have_count(12)
    expect(page.locator("a.partly_missing")).to_contain_text("1 of 2 missing since 03-02 08:30")
    page.get_by_label("Filter").fill("node10")
    page.clock.run_for(1000)
    expect(page.locator(".glance")).to_contain_text("2 slots on 1 machine")
    page.locator("a.machine").click()
    expect(page.locator(".story")).to_contain_text("node10.pool.test dropped out of the pool")


def test_in_a_large_pool_only_machines_in_trouble_keep_their_names(page, serve, tmp_path):
    logs = Logs(tmp_path)
    for number in range(150):
        logs.insert(0, f"slot1@node{number}.test")
    logs.sweep(1800, ["slot1@node77.test"])
    page.goto(serve(source_of(analysed(logs.write()))) + "/?view=pool")
    expect(page.locator(".squares a")).to_have_count(149)
    expect(page.locator("a.machine b")).to_have_text("node77")
