"""docs/sdk.md is true and complete."""

import dataclasses
import re

import pytest

from poolwatch import sdk
from poolwatch.sdk import testing
from scripts.devtools.pools import ROOT
from tests.plugins.support import analysed, code_blocks, load, write_log

BLOCKS = code_blocks("sdk.md") + code_blocks("keys.md") + code_blocks("rules-and-silences.md")
PYTHON = [code for _, language, code in BLOCKS if language == "python"]


@pytest.mark.parametrize("name", ["test_three_short_runs", "test_kills", "test_lost_hours"])
def test_its_python_runs(name):
    module = {}
    exec("\n".join(PYTHON), module)
    module[name]()


def test_its_settings_work(tmp_path):
    toml = "\n".join(code for _, language, code in BLOCKS if language == "toml")
    plugins = load(tmp_path, re.sub(r"until = \d+", "until = 2999", toml), short_runs=PYTHON[0])
    for host in "gpu1.example.org", "ep1.example.org":
        lines = ["No space left on device: /scratch"] * 3
        write_log(tmp_path / "logs" / host / "StarterLog", *lines)
    findings = analysed(tmp_path / "logs", plugins).report().findings
    assert [(f.summary, f.severity) for f in findings] == [
        ("ep1.example.org could not write 3 times, last to /scratch.", "critical"),
        ("gpu1.example.org could not write 3 times, last to /scratch.", "info"),
    ]


def test_it_names_everything_public():
    page = (ROOT / "docs/sdk.md").read_text()
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    public = {*sdk.__all__, *testing.__all__, *(f.name for f in dataclasses.fields(sdk.Finding))}
    public |= {name for name in vars(testing.Replay) if name[0] != "_"}
    for view in sdk.Job, sdk.Run, sdk.Hold, sdk.Machine, sdk.Pool:
        public |= {name for name in view.__struct_fields__ if not name.endswith("_index")}
    assert public - words == set()
