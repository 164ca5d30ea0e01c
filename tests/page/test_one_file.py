import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from poolwatch.cli.main import poolwatch
from poolwatch.drivers.analysis import analyse
from poolwatch.reports.policy import Policy
from poolwatch.web.page import attachment
from scripts.devtools import pools
from tests.ads.builders import job, printed, slot
from tests.reports import logs
from tests.reports.service import analysed
from tests.support import engine

pytestmark = pytest.mark.xdist_group("page")


@pytest.fixture
def saved(tmp_path):
    def save(analysis):
        stages, policy = analysis.pipeline.stages, Policy(analysis.plugins)
        file = tmp_path / "report.html"
        file.write_text(attachment.html_report(analysis.report(), stages, policy, {}), "utf-8")
        return file

    return save


def test_analyze_writes_the_page_as_one_file_that_fetches_nothing(page, tmp_path):
    folder, file = pools.recording("restart-ep-cut-off"), tmp_path / "report.html"
    words = ["analyze", str(folder), "--format", "html", "--timezone", "UTC"]
    file.write_bytes(CliRunner().invoke(poolwatch, words, catch_exceptions=False).stdout_bytes)
    page.goto(file.as_uri())
    expect(page.locator(".bar.bad")).to_have_count(1)
    expect(page.locator("footer")).to_contain_text("files from")
    page.get_by_label("Look up").fill("100.0@ap1")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Stale ad on ep1.example.org").click()
    expect(page.locator(".single .told")).to_contain_text("dropped out of the pool once")
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0
    page.goto(file.as_uri() + "?machine=ep2")
    expect(page.locator(".story .large")).to_have_text("ep2.example.org")
    page.goto(file.as_uri() + "?job=9.9")
    expect(page.locator(".empty")).to_contain_text("This file has no timeline of job 9.9")


@pytest.mark.parametrize("scripts", [True, False])
def test_it_says_why_jobs_are_idle(browser, saved, tmp_path, scripts):
    (ads := tmp_path / "ads").write_text(printed([job(RequestMemory=9999), slot()]))
    page = browser.new_page(java_script_enabled=scripts)
    page.goto(saved(analyse([str(ads)], engine.plugins())).as_uri())
    expect(page.locator("main")).to_contain_text("RequestMemory is 9999 and Memory is 2048")
    if scripts:
        page.get_by_role("link", name="7.0").click()
        expect(page.locator(".story")).to_contain_text("It cannot start here as it is")
    page.close()


def test_filters_narrow_an_incidents_totals(page, saved, crowd):
    page.goto(saved(crowd).as_uri() + "?search=1.11")
    expect(page.locator(".incident > summary .figures")).to_contain_text("11 jobs33 evictions")


@pytest.mark.parametrize("scripts", [True, False])
def test_log_text_cannot_end_the_script_or_add_markup(browser, saved, hostile, scripts):
    page = browser.new_page(java_script_enabled=scripts)
    page.goto(saved(hostile).as_uri())
    evidence = page.locator("samp" if scripts else "pre").last
    expect(evidence).to_contain_text("</script><script>window.hacked=1</script>")
    expect(page.locator("main")).to_contain_text("The starter fails before the job can run")
    assert (page.locator("script").count(), page.locator("main img").count()) == (2, 0)
    page.close()


def test_a_large_report_says_what_it_left_out(page, saved, crowd, monkeypatch):
    monkeypatch.setattr(attachment, "MOST_FINDINGS", 31)
    monkeypatch.setattr(attachment, "MOST_STORIES", 4)
    page.goto(saved(crowd).as_uri())
    expect(page.locator(".notice")).to_contain_text("leaves out 90 findings and the timelines of")
    expect(page.locator(".incident > summary .figures").first).to_contain_text("120 jobs")
    page.get_by_role("button", name="List all").click()
    expect(page.locator(".range")).to_have_text("1 to 25 of 30 in this file")
    page.get_by_text("Shadow exception loop").last.click()
    expect(page.locator(".bar.bad")).to_have_count(4)


def test_long_lines_and_many_incidents_do_not_make_the_file_large(saved, tmp_path):
    names = [a + b for a in "ghijklmnopqr" for b in "ghijklmnopqr"]
    errors = (logs.exceptions(f"1.{n}", 3, f"no {x} " + "<" * 3000) for n, x in enumerate(names))
    analysis = analysed(logs.write(tmp_path / "logs", *errors))
    assert len(analysis.report().incidents) == 144
    file = saved(analysis)
    assert file.stat().st_size < 5_000_000
    assert "this file leaves out" in file.read_text("utf-8")


def test_filters_say_when_the_file_lacks_what_they_might_find(page, saved, crowd, monkeypatch):
    monkeypatch.setattr(attachment, "MOST_FINDINGS", 31)
    url, remark = saved(crowd).as_uri(), page.locator(".remark")
    page.goto(url + "?search=ep22")
    expect(remark).to_contain_text("leaves out 90 findings that may fit too")
    expect(page.locator(".incident > summary .figures")).to_contain_text("30 jobs")
    page.goto(url + "?state=resolved")
    expect(page.locator(".empty h2")).to_have_text("Nothing that this file holds fits")
    page.goto(url + "?detector=eviction_loop")
    expect(page.locator(".incident > summary .figures")).to_contain_text("120 jobs")
    expect(remark).to_have_count(0)


def test_a_step_can_be_copied_as_it_stands(page, saved):
    analysis = analysed(pools.recording("evict-rank-preemption"))
    page.goto(saved(analysis).as_uri())
    (finding,) = analysis.report().findings
    copied = [step.command or step.config for step in finding.steps if not step.manual]
    assert copied
    expect(page.locator(".steps pre")).to_have_text(copied)
