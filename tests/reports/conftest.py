import pytest
from click.testing import CliRunner

from poolwatch.cli.main import poolwatch
from tests.reports import logs
from tests.reports.service import analysed


@pytest.fixture(scope="package")
def crowd_logs(tmp_path_factory):
    return logs.crowd(tmp_path_factory.mktemp("crowd"))


@pytest.fixture(scope="package")
def crowd(crowd_logs):
    return analysed(crowd_logs)


@pytest.fixture
def command():
    """Runs poolwatch in this process and gives its output. A UserError is raised."""

    def run(*words, status=0, env=None, charset="utf-8"):
        env = {"POOLWATCH_TIMEZONE": "UTC", "FORCE_COLOR": None, **(env or {})}
        result = CliRunner(charset).invoke(
            poolwatch, list(map(str, words)), env=env, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.stdout

    return run
