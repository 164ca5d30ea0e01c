import pytest

from tests.worker.pool import Pool


@pytest.fixture
def pool(kafka, tmp_path):
    return Pool(kafka, tmp_path)
