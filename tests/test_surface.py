"""A name that a release showed its users goes only with a step in the changelog."""

import re

from scripts.devtools import ROOT
from scripts.surface import surface

RELEASED = (ROOT / "tests/data/surface-6e172b9.txt").read_text().splitlines()
"""What `scripts/surface.py` printed for that release."""


def unexplained(names, changelog):
    gone = sorted(set(RELEASED) - names)
    steps = set(re.findall(r"[\w/:-]+", " ".join(re.findall(r"`([^`]+)`", changelog))))
    return [name for name in gone if re.split(r"[ .]", name)[-1] not in steps]


def test_every_released_name_is_there_or_has_a_step():
    assert unexplained(surface(ROOT), (ROOT / "CHANGELOG.md").read_text()) == []


def test_a_name_of_each_kind_is_missed():
    names = [
        "/api/findings",
        "PoolwatchStaleAd",
        "event.v1 run_ended.outcome",
        "poolwatch analyze --fail-on",
        "poolwatch_findings",
        "report.v1 findings.evidence.offset",
        "sdk Run.evicted",
        "settings.v1 detectors.crash_loop.deaths",
    ]
    left = set(RELEASED) - set(names)
    assert unexplained(left, "") == names
    assert len(unexplained(left, "Give `--when` for `--fail-on`.")) == len(names) - 1
