"""Debian 12 has Python 3.11.2, which the tests themselves may not be run on."""

import re

from scripts.devtools.pools import ROOT

_POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5 that skips text when the group fails halfway. Write (?>...|) instead."""
    assert _POSSESSIVE_GROUP.search(r"(?:slot\d: )?+")
    files = [*(ROOT / "services").rglob("*.py"), *(ROOT / "plugins").rglob("*.py")]
    assert files
    lines = [line for file in files for line in file.read_text().splitlines()]
    assert [line for line in lines if _POSSESSIVE_GROUP.search(line)] == []
