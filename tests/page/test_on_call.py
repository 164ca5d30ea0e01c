"""The page over a shift: as findings change, through Back and links, and as it is told things."""

import pytest
from playwright.sync_api import expect

from poolwatch.reports.policy import Policy
from poolwatch.reports.service import Service
from poolwatch.web.page.attachment import html_report
from scripts.devtools import free_port, http_get
from tests.monitoring.scrapes import values
from tests.monitoring.trouble import crashes, stages_after
from tests.page.test_served import REFRESH_MS
from tests.reports import logs
from tests.reports.service import analysed, plugins_with, source_of
from tests.support.logs import Logs
from tests.worker.pool import Pool
from tests.worker.test_silences import MACHINES, states

pytestmark = pytest.mark.xdist_group("page")

NODE = "node.pool.test"


def test_an_open_critical_incident_is_shown_under_every_filter_that_fits(page, serve, tmp_path):
    gone = ([*logs.evictions(f"1.{n}", 3), logs.removed(f"1.{n}", 400)] for n in range(1, 110))
    url = serve(source_of(analysed(logs.write(tmp_path, logs.evictions("1.0", 3), *gone))))
    for query in "", "&state=open", "&state=open&search=1.0":
        page.goto(f"{url}/?severity=critical{query}")
        expect(page.locator(".incident > summary .badge")).to_have_text("critical")


def test_an_open_card_stays_open_and_in_place_when_its_cause_is_refined(page, serve, tmp_path):
    def evictions(why):
        def write(made):
            for n in range(3):
                made.run("7.0", 100 * n, 60, NODE, why=why)

        return write

    plugins = plugins_with()
    stages = dict(stages_after(tmp_path / "before", plugins, evictions(None)))
    url = serve(Service(plugins, stages))
    page.set_viewport_size({"width": 1280, "height": 400})
    page.goto(url)
    card = page.locator(".incident", has_text="Job 7.0")
    expect(card.locator(".bar")).to_have_count(3)
    expect(card).to_contain_text("cause unknown")
    before, copied = card.bounding_box()["y"], page.url
    # A schedd's crash loop is critical, and so comes first.
    died = "The SCHEDD (pid 5) died due to signal 11 (Segmentation fault)"

    def worse(made):
        for n in range(3):
            made.line("other.pool.test", "MasterLog", 10 * n, died)

    stages.update(stages_after(tmp_path / "after", plugins, evictions("PREEMPT is TRUE"), worse))
    page.clock.fast_forward(REFRESH_MS)
    expect(card.locator("summary")).to_contain_text("preempt policy")
    expect(page.locator(".incident").first).to_contain_text("Crash loop")
    expect(card.locator(".bar")).to_have_count(3)
    assert card.bounding_box()["y"] == pytest.approx(before, abs=2)
    for link in copied, f"{url}/?detector=eviction_loop&cause=unknown":
        page.goto(link)
        expect(page.locator(".incident[open] > summary")).to_contain_text("preempt policy")
    expect(page.locator(".remark")).to_contain_text('No incident has the cause "unknown" now')


def test_back_and_a_copied_url_restore_the_view(page, serve, crowd):
    page.goto(serve(source_of(crowd)))
    page.get_by_role("button", name="List all 120").click()
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".range")).to_have_text("26 to 50 of 120")
    row = page.locator(".finding").last
    row.locator("summary").click()
    name, story = row.locator(".subject").inner_text(), row.get_by_text("Whole story")
    expect(row.locator(".bar")).to_have_count(3)
    story.scroll_into_view_if_needed()
    copied, scrolled = page.url, page.evaluate("scrollY")
    story.click()
    expect(page.locator(".story .large")).to_have_text(name)
    page.go_back()
    expect(page.locator(".finding[open] .subject")).to_have_text(name)
    expect(row.locator(".bar")).to_have_count(3)
    assert page.evaluate("scrollY") == scrolled > 0
    page.goto("about:blank")
    page.goto(copied)
    expect(page.locator(".range")).to_have_text("26 to 50 of 120")
    expect(page.locator(".finding[open] .subject")).to_have_text(name)
    page.get_by_role("searchbox", name="Filter").fill("ep333")
    expect(page.locator(".incident")).to_have_count(1)
    page.go_back()
    expect(page.locator(".incident")).to_have_count(2)
    expect(page.get_by_role("searchbox", name="Filter")).to_have_value("")


def test_a_machines_job_links_name_the_schedd(page, serve, tmp_path):
    def running(made):
        made.run("7.0", 0, 60, NODE, ending=None)
        for said in "Remote job ID is 7.0", "Changing activity: Idle -> Busy":
            made.line(NODE, "StartLog", 0, f"slot1: {said}")

    plugins = plugins_with()
    page.goto(serve(Service(plugins, stages_after(tmp_path, plugins, running))) + "/?machine=node")
    links = page.get_by_role("link", name="7.0")
    expect(links).to_have_count(2)
    assert {link.get_attribute("href") for link in links.all()} == {"?job=7.0@submit.pool.test"}


def test_a_search_finds_a_job_inside_a_surge_and_failures_are_no_success(page, serve, tmp_path):
    jobs = [logs.held(f"40.{n}") for n in range(25)]
    jobs += [logs.exited(f"{50 + n}.0", int(n > 1)) for n in range(35)]
    analysis, file = analysed(logs.write(tmp_path / "logs", *jobs)), tmp_path / "report.html"
    policy, stages = Policy(analysis.plugins), analysis.pipeline.stages
    file.write_text(html_report(analysis.report(), stages, policy, {}), "utf-8")
    for url in serve(source_of(analysis)) + "/", file.as_uri():
        page.goto(url + "?search=40.17")
        expect(page.locator(".incident > summary strong")).to_have_text("Hold surge")
        expect(page.locator(".tile").last).to_have_text(
            "Jobs that succeeded2 of 6033 failed, 25 held"
        )
        page.goto(url + "?search=40.25")
        expect(page.locator(".empty h2")).to_have_text("No incident fits these filters")
        page.goto(url + "?since=2025-03-01T12:00&until=2025-03-01T12:30")
        expect(page.locator(".incident > summary strong")).to_have_text("Hold surge")
        page.get_by_label("To (UTC)").fill("2025-03-01T12:00")
        expect(page.locator(".incident")).to_have_count(0)


def test_silencing_and_retiring_on_one_worker_shows_on_another(page, kafka, tmp_path):
    pool, made = Pool(kafka, tmp_path), Logs(tmp_path / "logs")
    crashes(dict.fromkeys(MACHINES, 0))(made)
    pool.logs, other = made.write(), f"127.0.0.1:{free_port()}"
    settings = {"api_token": "sesame"}
    with pool.worker(**settings) as worker, pool.worker(listen=other, **settings) as second:
        with pool.shipper("--once") as shipper:
            assert shipper.wait() == 0
        for address in pool.address, other:
            worker.wait_until(lambda at=address: is_sharing(at), "both workers")
        for address in other, pool.address:
            page.goto(f"http://{address}/?search=old")
            page.get_by_label("Token").fill("sesame")
            page.keyboard.press("Enter")
            page.get_by_role("link", name="Silence…").wait_for()
        page.get_by_role("link", name="Silence…").click()
        expect(page.get_by_label("Machine", exact=True)).to_have_value("old.example.org")
        page.get_by_label("Machine", exact=True).fill("gpu*")
        page.get_by_label("Reason").fill("<b>Being rebuilt.</b>")
        page.keyboard.press("Enter")
        expect(page.locator(".notice")).to_contain_text("The silence is added")
        page.goto(f"http://{pool.address}/?machine=old")
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Retire").click()
        expect(page.locator(".story .tag").first).to_have_text("retired")

        page.goto(f"http://{other}/?view=silences")
        expect(page.locator("tbody tr")).to_contain_text(["<b>Being rebuilt.</b>", "old.example"])
        page.get_by_role("link", name="Incidents").click()
        expect(page.locator(".incident > summary .figures")).to_contain_text("6 daemons (5 open)")
        page.get_by_role("link", name="Silences").click()
        page.get_by_role("button", name="Remove").click()
        expect(page.locator("main")).to_contain_text("Nothing is silenced.")

        worker.kill()
        page.goto(f"http://{other}/")
        expect(page.locator(".notices")).to_contain_text("This is not the whole pool.")
        assert second.running


def is_sharing(address):
    scrape = http_get(f"http://{address}/metrics", "sesame").encode()
    owned = values(scrape, "partitions_owned").get((), 0)
    return 0 < owned < 5 and len(states(address, "sesame") or ()) == len(MACHINES)
