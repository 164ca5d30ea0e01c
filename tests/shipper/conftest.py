import pytest

from tests.shipper.following import Follower


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "log").mkdir()
    return tmp_path / "log"


@pytest.fixture
def follower(folder, tmp_path):
    return Follower([folder], tmp_path / "positions.json")
