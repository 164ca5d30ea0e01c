import pytest
from playwright.sync_api import expect

from poolwatch.engine.pipeline import Pipeline
from poolwatch.reports.service import Service
from scripts.devtools import free_port
from tests.reports import logs
from tests.reports.service import analysed, ask, plugins_with, recorded, served, source_of

# They share one browser.
pytestmark = pytest.mark.xdist_group("page")


REFRESH_MS = 10_000


def test_an_eviction_loop_shows_its_cause_advice_runs_and_evidence(page, serve):
    page.goto(serve(source_of(recorded("evict-rank-preemption"))))
    expect(page.locator(".incident > summary")).to_contain_text("Eviction loopmachine rank")
    expect(page.locator(".advice").first).to_contain_text("A machine's RANK preempts")
    expect(page.locator(".quotes")).to_contain_text("preempting claim based on machine rank")
    expect(page.locator(".bar.warn")).to_have_count(4)
    expect(page.locator(".lane .name").first).to_have_text("slot1@ep2")
    boxes = [bar.bounding_box() for bar in page.locator(".bar").all()]
    assert [box["x"] for box in boxes] == sorted({box["x"] for box in boxes})
    assert boxes[-1]["width"] / boxes[0]["width"] == pytest.approx(70 / 25, rel=0.02)


def test_deep_links_work_under_a_proxys_sub_path(page, serve):
    analysis = recorded("restart-ep-cut-off")
    stale, restart = (incident.examples[0] for incident in analysis.report().incidents)
    url, main = serve(source_of(analysis), under="/tools/pw"), page.locator("main")
    for link, shown, hidden in [
        (f"/?finding={restart.id}", restart.summary, stale.summary),
        ("/?detector=stale_ad", stale.summary, restart.summary),
        ("?detector=job_restart&cause=lease_expired", restart.summary, stale.summary),
        ("/?detector=job_restart&cause=unknown", restart.summary, stale.summary),
        ("/?detector=hold_loop&cause=unknown", "No incident fits", restart.summary),
        ("/?job=100.0", restart.summary, stale.summary),
        ("/?job=100.0@ap1.example.org", restart.summary, stale.summary),
        ("/?machine=ep1.example.org", stale.summary, restart.summary),
        ("/?job=9.9", "Nothing is known of job 9.9", restart.summary),
        ("/?finding=gone", "No such finding", restart.summary),
    ]:
        page.goto(url + link)
        expect(main).to_contain_text(shown)
        expect(main).not_to_contain_text(hidden)


def test_a_consequence_links_to_its_cause_and_back(page, serve):
    page.goto(serve(source_of(recorded("restart-ep-cut-off"))) + "/?detector=job_restart")
    page.get_by_role("link", name="Stale ad on ep1.example.org").click()
    expect(page.locator(".single .told")).to_contain_text("dropped out of the pool once")
    page.go_back()
    expect(page.locator(".incident")).to_contain_text("Job 100.0 lost its run")


def test_a_machine_is_looked_up_by_keyboard_and_its_absences_drawn(page, serve):
    page.goto(serve(source_of(recorded("stale-udp-flapping"))))
    page.locator(".incident > summary").press("Enter")
    expect(page.locator(".incident .body")).to_have_count(0)
    page.keyboard.press("/")
    page.keyboard.type("slot1@EP2\n")
    expect(page.locator(".story .large")).to_have_text("ep2.example.org")
    expect(page.locator(".bar.bad")).to_have_count(3)


def test_filters(page, serve, crowd):
    page.goto(serve(source_of(crowd)))
    titles = page.locator(".incident > summary strong")
    expect(titles).to_have_text(["Eviction loop", "Shadow exception loop"])
    page.get_by_label("Severity").select_option("critical")
    expect(titles).to_have_text(["Eviction loop"])
    page.get_by_label("Severity").select_option("")
    page.get_by_label("Detector").select_option("shadow_exception_loop")
    expect(titles).to_have_text(["Shadow exception loop"])
    page.get_by_label("Detector").select_option("")
    page.get_by_role("button", name="Resolved").click()
    expect(page.locator(".incident > summary")).to_contain_text(["Job 1.1 was"])
    page.get_by_role("button", name="All", exact=True).click()
    search = page.get_by_role("searchbox", name="Filter")
    search.fill("ep333")
    expect(titles).to_have_text(["Shadow exception loop"])
    expect(search).to_be_focused()
    page.reload()
    expect(search).to_have_value("ep333")


def test_paging_reaches_every_finding_without_fetching_them_all(page, serve, crowd):
    with page.expect_response("**/api/findings*") as first:
        page.goto(serve(source_of(crowd)))
    assert first.value.json()["findings"] == []
    page.get_by_role("button", name="List all 120").click()
    seen = set()
    for start in range(0, 120, 25):
        end = min(start + 25, 120)
        expect(page.locator(".range")).to_have_text(f"{start + 1} to {end} of 120")
        expect(page.locator(".finding")).to_have_count(end - start)
        seen.update(page.locator(".finding .subject").all_inner_texts())
        page.keyboard.press("Enter")
    assert seen == {f"Job 1.{n}" for n in range(120)}


def test_a_refresh_keeps_what_is_open_and_focused(page, serve, tmp_path):
    few = [logs.evictions("1.0", 4), logs.evictions("1.1", 3)]
    worse = [logs.evictions(f"3.{n}", 8) for n in range(6)]
    stages = dict(analysed(logs.write(tmp_path / "before", *few)).pipeline.stages)
    page.goto(serve(Service(plugins_with(), stages)))
    row = page.locator(".finding", has_text="Job 1.1")
    row.locator("summary").click()
    page.locator(".finding > summary", has_text="Job 1.0").click()
    page.get_by_label("Look up").fill("half typ")
    stages.update(analysed(logs.write(tmp_path / "after", *few, *worse)).pipeline.stages)
    page.clock.fast_forward(REFRESH_MS)
    expect(page.locator(".incident > summary")).to_contain_text("8 jobs")
    expect(row.locator(".bar")).to_have_count(3)
    expect(page.locator(".finding[open]")).to_have_count(1)
    expect(page.get_by_label("Look up")).to_have_value("half typ")
    expect(page.get_by_label("Look up")).to_be_focused()


def test_an_outage_is_announced_and_the_page_recovers(page, crowd):
    port, notice = free_port(), page.locator(".notice.critical")
    with served(source_of(crowd), port=port) as url:
        page.goto(url)
        expect(page.locator(".bar")).to_have_count(9)
    page.clock.fast_forward(REFRESH_MS)
    expect(notice).to_contain_text("poolwatch cannot be reached. What you see is from")
    expect(page.locator(".incident")).to_have_count(2)
    page.set_viewport_size({"width": 1280, "height": 300})
    page.locator(".incident").last.scroll_into_view_if_needed()
    expect(page.locator(".masthead")).not_to_be_in_viewport()
    expect(notice).to_be_in_viewport(ratio=1)
    with served(source_of(crowd), port=port):
        page.clock.fast_forward(REFRESH_MS)
        expect(notice).to_have_count(0)


def test_no_findings_is_good_news_only_if_the_whole_pool_was_read(page, serve):
    healthy, plugins = recorded("healthy-reconnect").pipeline.stages, plugins_with()
    page.goto(serve(Service(plugins, healthy)))
    expect(page.locator(".empty h2")).to_have_text("Nothing wrong was found")
    page.goto(serve(Service(plugins, Pipeline(plugins.context()).stages)))
    expect(page.locator(".empty h2")).to_have_text("No logs have been read yet")
    page.goto(serve(Service(plugins, healthy, partitions=2)))
    expect(page.locator(".notice")).to_contain_text("2 partitions (slots/1, jobs/1)")
    expect(page.locator(".empty h2")).to_have_text("Nothing found so far")


def test_the_token_is_asked_for_once(page, serve, crowd):
    page.goto(serve(source_of(crowd, api={"token": "sesame"})) + "/?job=2.0")
    token = page.get_by_label("Token")
    for wrong in "guess", "sésame…":
        token.fill(wrong)
        token.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That token was refused.")
    token.fill("sesame")
    token.press("Enter")
    expect(page.locator(".story .large")).to_have_text("Job 2.0")
    page.reload()
    expect(page.locator(".story .large")).to_have_text("Job 2.0")
    assert "sesame" not in page.url


def test_log_text_and_links_are_only_ever_text(page, serve, hostile):
    url = serve(source_of(hostile))
    for link in "/", "/?job=1.0", "/?machine=<img src=x>", "/?detector=<img src=x>":
        page.goto(url + link)
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert page.locator("main img, main script").count() == 0
        assert "\u202e" not in page.locator("main").inner_text()
    policy = ask(url)[1]["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


def test_nothing_overflows_a_narrow_screen(page, serve, crowd, hostile):
    page.set_viewport_size({"width": 340, "height": 700})
    for analysis in crowd, hostile:
        url = serve(source_of(analysis))
        for link, last in {
            "/": ".bar",
            "/?job=1.0": ".bar",
            "/?machine=ep1": "td",
            "/?view=silences": ".silence",
        }.items():
            page.goto(url + link)
            expect(page.locator(last).first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 340
            # Nothing is to be had only by scrolling sideways, and a drawing has room.
            sizes = "parts => parts.map(part => [part.clientWidth, part.scrollWidth])"
            assert all(a >= b for a, b in page.locator(".scroller").evaluate_all(sizes))
            assert all(a >= 220 for a, _ in page.locator(".track").evaluate_all(sizes))


def test_the_theme_follows_the_system_until_one_is_chosen(page, serve, crowd):
    def is_dark():
        colour = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    page.goto(serve(source_of(crowd)))
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_label("Theme: auto").click()
    page.reload()
    expect(page.get_by_label("Theme: light")).to_be_visible()
    assert not is_dark()
    page.emulate_media(color_scheme="light")
