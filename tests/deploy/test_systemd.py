import re
import sys
from pathlib import Path

import pytest

from scripts.devtools import ROOT, tool
from scripts.devtools.cache import run

UNITS = [ROOT / f"deploy/systemd/poolwatch-{command}.service" for command in ("ship", "run")]


def installed(unit):
    """The unit's text, with this environment in place of /opt/poolwatch."""
    return unit.read_text().replace("/opt/poolwatch/bin", str(Path(sys.executable).parent))


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem)
def test_systemd_has_no_complaint(unit, tmp_path):
    copy = tmp_path / unit.name
    copy.write_text(installed(unit))
    # An unknown key is only a warning, so the exit status is not enough.
    assert unit.name not in run(tool("systemd-analyze"), "verify", copy)


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem)
def test_exposure_is_low(unit):
    report = run(tool("systemd-analyze"), "security", "--offline=true", unit)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 2
