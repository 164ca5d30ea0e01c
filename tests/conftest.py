import pytest

from scripts import devtools
from scripts.devtools.cache import NotHere, may_skip


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test whose tool this system cannot get is skipped. In CI no test may be."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(NotHere) and may_skip():
        report.outcome = "skipped"
        report.longrepr = item.location[0], item.location[1], str(call.excinfo.value)
    elif report.skipped and not may_skip() and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"SKIP_NO_TEST is set: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def kafka():
    """A broker that the tests of one process share: keep apart by pool name, and never stop it.

    It has the encrypted listeners too, in `kafka.security`.
    """
    with devtools.Kafka(secure=True) as broker:
        yield broker


@pytest.fixture(scope="session")
def example_plugin():
    """A folder with `plugins/example` installed in it, to put on a subprocess's PYTHONPATH."""
    return devtools.example_plugin()
