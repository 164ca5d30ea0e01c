import pytest

from scripts import devtools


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
