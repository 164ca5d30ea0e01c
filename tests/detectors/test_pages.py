"""Each built-in detector's page has its settings as they are, and every cause that it gives."""

import re
from datetime import timedelta

import pytest

from poolwatch.settings.values import show_duration
from scripts.devtools import pools
from tests.support import engine

DETECTORS = engine.plugins().detectors


def page(name):
    return (pools.ROOT / f"docs/detectors/{name}.md").read_text()


@pytest.mark.parametrize("name", DETECTORS)
def test_settings_and_defaults(name):
    table = page(name).partition("## Settings")[2].partition("## Logs")[0]
    assert dict(re.findall(r"\| `(\w+)` \| `(.+?)` \|", table)) == {
        setting: show_duration(value) if isinstance(value, timedelta) else str(value)
        for setting, value in DETECTORS[name].settings.items()
    }
    assert f"({name}.md)" in page("README")


def test_the_causes_of_the_recordings():
    wanted = [want for name in pools.names() for want in pools.expected(name)["expect"]]
    for want in wanted:
        text = page(want["detector"].replace("hold_surge", "hold_loop"))
        for cause in want["causes"] + want.get("causes_with_ads", []):
            assert f"| `{cause}` |" in text
