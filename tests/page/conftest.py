from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from scripts import devtools
from tests.reports import logs
from tests.reports.service import analysed, served

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=devtools.tool("chromium"))


@pytest.fixture(scope="package")
def tab(browser):
    """One for all tests, as a new one takes most of a second."""
    tab = browser.new_page()
    tab.set_default_timeout(60_000)
    tab.clock.install()
    return tab


@pytest.fixture
def page(tab):
    """Fails the test if a script raises or breaks the security policy."""
    faults = []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def raised(error):
        faults.append(str(error))

    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.on("console", note)
    tab.on("pageerror", raised)
    yield tab
    tab.remove_listener("console", note)
    tab.remove_listener("pageerror", raised)
    tab.goto("about:blank")
    assert faults == []


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda source, **options: stack.enter_context(served(source, **options))


@pytest.fixture(scope="package")
def crowd(tmp_path_factory):
    return analysed(logs.crowd(tmp_path_factory.mktemp("crowd")))


@pytest.fixture(scope="package")
def hostile(tmp_path_factory):
    folder = logs.write(tmp_path_factory.mktemp("hostile"), logs.exceptions("1.0", 3, logs.HOSTILE))
    (folder / "ap.example.org/jobs.log").rename(folder / "ap.example.org/<img src=x>.log")
    return analysed(folder)
