from poolwatch.settings.load import variables
from scripts.generate import built_in
from scripts.generate.files import ROOT, leftovers, outdated, render


def test_generated_files_are_equal_to_the_code():
    files = render()
    assert outdated(files) + leftovers(files) == [], "run: .venv/bin/python -m scripts.generate"


def test_the_settings_page_has_every_variable_and_detector():
    page = (ROOT / "docs/settings.md").read_text()
    names = [*variables(), *(f"[detectors.{name}]" for name in built_in.detectors())]
    assert [name for name in names if f"`{name}`" not in page] == []
