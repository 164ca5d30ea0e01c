import sys

import pytest

from poolwatch.config_check.checks import run_checks
from poolwatch.config_check.hosts import load_hosts


@pytest.fixture
def check(tmp_path):
    """The results for files with these contents."""

    def check(*contents, separate=False):
        paths = [tmp_path / f"{number}.conf" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        return run_checks(load_hosts([str(path) for path in paths], separate))

    return check


@pytest.fixture
def no_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "classad2", None)


@pytest.fixture(params=["with the library", "without it"])
def either_way(request):
    if request.param == "without it":
        request.getfixturevalue("no_library")
